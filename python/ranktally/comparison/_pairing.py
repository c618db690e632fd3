"""Puts the cases of all runs in the first run's order, and finds their groups."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ranktally import _core
from ranktally._labels import labels_in_order, number_labels
from ranktally._ranks import Ranks
from ranktally._types import Array
from ranktally.errors import Hint, InputError, InputTypeError, RanktallyError

_SAME_CASES = "runs must cover the same cases, so rank them against the same targets"
_COUNT_MISSES = [Hint({"on_missing": "miss"}, "when ranking, if a model lacks some predictions")]


class Paired(NamedTuple):
    """Runs in which a position means the same case."""

    runs: dict[str, Ranks]
    groups: Array | None

    def take(self, cases: Array) -> Paired:
        runs = {name: ranks[cases] for name, ranks in self.runs.items()}
        return Paired(runs, None if self.groups is None else _first_cases(self.groups[cases]))

    def weights(self, metric: str) -> Array | None:
        """How much each case counts in the metric; None if all count alike."""
        first, *others = (ranks._inner.case_weights(metric) for ranks in self.runs.values())
        if first is not None and not all(np.array_equal(first, np.asarray(own)) for own in others):
            raise InputError(
                f"the runs differ in their numbers of targets, which {metric} counts; "
                "rank them against the same targets"
            )
        return first

    def clusters(self) -> int:
        if self.groups is None:
            return len(next(iter(self.runs.values())))
        return int(np.count_nonzero(np.bincount(self.groups.astype(np.intp))))


@contextmanager
def naming_run(name: str) -> Iterator[None]:
    """Says which of the runs an error is about."""
    try:
        yield
    except RanktallyError as error:
        error.run = name
        raise


def align(runs: Mapping[str, Ranks]) -> dict[str, Ranks]:
    orders = case_orders(runs)
    return {name: ranks[orders[name]] if name in orders else ranks for name, ranks in runs.items()}


def case_orders(runs: Mapping[str, Ranks]) -> dict[str, Array]:
    """For each run that is in another order than the first, where it has the first one's cases."""
    keyed = [name for name, ranks in runs.items() if ranks._inner.key_parts]
    orders = _key_orders({name: runs[name] for name in keyed}) if len(keyed) > 1 else {}
    first = next(iter(runs))
    for name, ranks in runs.items():
        if len(ranks) != len(runs[first]):
            raise InputError(
                f"{name!r} has {len(ranks):,} cases but {first!r} has {len(runs[first]):,}: "
                f"{_SAME_CASES}",
                hints=_COUNT_MISSES,
            )
        if orders and name not in keyed:
            raise InputError(
                f"{name!r} has no keys, and {keyed[0]!r} and {next(iter(orders))!r} have their "
                "cases in different orders, so it is unclear how to pair it; give it keys too"
            )
    return orders


def _key_orders(runs: dict[str, Ranks]) -> dict[str, Array]:
    first, *others = runs
    parts = runs[first]._inner.key_parts
    for name in others:
        if runs[name]._inner.key_parts != parts:
            raise InputError(
                f"the keys of {name!r} have {runs[name]._inner.key_parts} parts but those of "
                f"{first!r} have {parts}; rank both with the same key columns"
            )
    numbered = _core.number_keys([ranks._inner for ranks in runs.values()], parts)
    numbers = dict(zip(runs, numbered, strict=True))
    orders = {}
    for name in others:
        if np.array_equal(numbers[name], numbers[first]):
            continue
        for one, other in [(first, name), (name, first)]:
            lone = np.flatnonzero(~np.isin(numbers[one], numbers[other]))
            if len(lone):
                raise InputError(
                    f"{other!r} lacks {len(lone):,} of the cases of {one!r}, such as "
                    f"{_case(runs[one], lone[0])}: {_SAME_CASES}",
                    hints=_COUNT_MISSES,
                )
            for case in np.flatnonzero(np.bincount(numbers[one])[numbers[one]] > 1)[:1]:
                raise InputError(
                    f"{one!r} repeats {_case(runs[one], case)}, and {other!r} has its keys in "
                    "another order, so the cases cannot be paired; give each case its own key, "
                    "such as (session, position)"
                )
        # The first run's distinct keys are numbered 0, 1, 2 and so on.
        orders[name] = np.argsort(numbers[name])
    return orders


def _case(ranks: Ranks, case: Any) -> str:
    keys = ranks[case].keys
    return f"the key {keys[0]!r}" if keys else f"case {case}"


def scored_cases(runs: dict[str, Ranks]) -> Array:
    """A mask of the cases that have a target, which must be the same in every run."""
    scored = {name: ~np.isnan(ranks.positions()) for name, ranks in runs.items()}
    first, *others = runs
    for name in others:
        differing = np.flatnonzero(scored[name] != scored[first])
        if len(differing):
            has, lacks = (name, first) if scored[name][differing[0]] else (first, name)
            raise InputError(
                f"{lacks!r} leaves out {_case(runs[lacks], differing[0])}, which {has!r} scores, "
                f"and they differ so in {len(differing):,} of {len(runs[has]):,} cases. Skipping "
                "can flatter a model, so count misses when ranking",
                hints=[Hint({f"on_{why}": "miss"}) for why in ("missing", "unknown", "excluded")],
            )
    return scored[first]


def with_weights(runs: dict[str, Ranks], weights: Any, scored: Array) -> dict[str, Ranks]:
    """Gives every run the same weights: these, or else those that some of the runs have."""
    if weights is not None:
        weights = next(iter(runs.values()))._weighted(weights).weights
    else:
        given = [(name, own) for name, ranks in runs.items() if (own := ranks.weights) is not None]
        if not given:
            return runs
        (first, weights), *others = given
        for name, own in others:
            if not np.array_equal(own[scored], weights[scored]):
                raise InputError(
                    f"{name!r} weighs its cases otherwise than {first!r}; give both the same"
                )
    return {name: ranks._weighted(weights) for name, ranks in runs.items()}


def named_labels(labels: Any, name: str) -> dict[str, Any]:
    """Labels come alone, or as {name: labels} so that the output can say what they are."""
    if not isinstance(labels, Mapping):
        return {name: labels}
    return {str(own): column for own, column in labels.items()}


def find_groups(runs: dict[str, Ranks], groups: Any) -> tuple[Array | None, str | None]:
    """Each case's group number, and what the groups are."""
    if groups is None:
        return None, None
    if isinstance(groups, str):
        if groups != "auto":
            raise InputError(f'groups must be "auto", None or a label per case, not {groups!r}')
        compound = [ranks._inner for ranks in runs.values() if ranks._inner.key_parts > 1]
        if not compound:
            return _repeated_keys(next(iter(runs.values())))
        return _core.number_keys(compound[:1], 1)[0].astype(np.uintp), "the first part of the key"
    named = named_labels(groups, "the given groups")
    if len(named) != 1:
        raise InputTypeError("groups must be one label per case, or {name: those labels}")
    [(name, labels)], first = named.items(), next(iter(runs.values()))
    labels = labels_in_order(labels, first._inner.key_columns, "groups")
    distinct, numbers = number_labels(labels, len(first), "groups")
    if None in distinct:
        case = np.argmax(numbers == distinct.index(None))
        raise InputError(f"{_case(first, case)} has no group; give every case a label")
    return _first_cases(numbers), name


def _repeated_keys(ranks: Ranks) -> tuple[Array | None, str | None]:
    """A join on labels, such as a day, can give a key several cases, which are not independent."""
    is_joined = ranks.inputs.get("targets", {}).get("paired") == "by key"
    if is_joined and "by" in ranks.inputs["predictions"]["columns"]:
        numbers = _core.number_keys([ranks._inner], 1)[0].astype(np.uintp)
        if numbers.max() + 1 < len(numbers):
            return numbers, "the key"
    return None, None


def _first_cases(groups: Array) -> Array:
    """Numbers each group by its first case, so that renaming groups cannot change a resample."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return first.astype(np.uintp)[inverse]
