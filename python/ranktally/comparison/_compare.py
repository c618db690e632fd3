"""From runs to a `Comparison`."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ranktally._labels import labels_in_order, number_labels
from ranktally._ranks import Ranks
from ranktally._result import DEFAULT_METRICS, new_tally
from ranktally._types import Array, Metrics
from ranktally.comparison._comparison import Comparison
from ranktally.comparison._inference import Method
from ranktally.comparison._pairing import (
    Paired,
    align,
    find_groups,
    named_labels,
    naming_run,
    scored_cases,
    with_weights,
)
from ranktally.comparison._section import measure
from ranktally.errors import InputError, InputTypeError


def compare(
    runs: Mapping[str, Ranks],
    metrics: Metrics = DEFAULT_METRICS,
    *,
    baseline: str | None = None,
    test: str = "t",
    groups: Any = "auto",
    correction: str | None = "holm",
    alpha: float = 0.05,
    seed: int = 0,
    by: Any = None,
    weights: Any = None,
    ties: str = "expected",
    resamples: int = 10_000,
    threads: int | None = None,
) -> Comparison:
    """Test each run against `baseline`, or all pairs, on the same cases.

    `test` is "t", "permutation" or "bootstrap"; `correction` is "holm", "bonferroni" or None.
    `groups` gives each case's cluster: "auto" takes the first part of a compound key, and None
    treats cases as independent. `by` adds a slice for each label. Labels follow the first run's
    order or are joined on its keys, and can be named: `by={"repeat": labels}`. So do `weights`,
    which are by default those that the runs were read with.
    """
    _check_runs(runs)
    pairs = model_pairs(list(runs), baseline)
    correction = "none" if correction is None else correction
    method = Method(test, correction, alpha, seed, resamples, ties, threads).checked()
    names = new_tally(metrics, ties).names()
    notes = {}
    for name, ranks in runs.items():
        with naming_run(name):
            notes[name] = ranks.metrics(names, ties=ties).notes
    aligned = align(runs)
    numbers, clustered_by = find_groups(aligned, groups)
    scored = scored_cases(aligned)
    given = Paired(with_weights(aligned, weights, scored), numbers)
    case_weights = next(iter(given.runs.values())).weights
    if case_weights is not None:
        scored &= case_weights > 0
    slices = [] if by is None else list(_slices(by, scored, next(iter(aligned.values()))))
    paired = given if scored.all() else given.take(np.flatnonzero(scored))
    if paired.clusters() < 2:
        reason = "only one case" if scored.sum() < 2 else f"only one cluster, by {clustered_by}"
        raise InputError(f"too few cases to compare: there is {reason}, and a test needs two")
    sections = [measure(paired, names, pairs, method)]
    sections += [measure(given.take(cases), names, pairs, method, *name) for name, cases in slices]
    # Slices are a family apart, so that asking for them leaves the main result as it was.
    for family in (sections[:1], sections[1:]):
        method.adjust([test for part in family if part.clusters > 1 for test in part.tests])
    paired_by = "key" if all(ranks._inner.key_parts for ranks in runs.values()) else "position"
    settings: dict[str, Any] = {
        "baseline": baseline,
        "paired_by": paired_by,
        "clustered_by": clustered_by,
    }
    if case_weights is not None:
        settings["weighted"] = True
    return Comparison(paired, names, sections, method, settings, notes)


def _check_runs(runs: Mapping[str, Ranks]) -> None:
    if not isinstance(runs, Mapping):
        raise InputTypeError(f"runs must map model names to Ranks, not be a {type(runs).__name__}")
    for name, ranks in runs.items():
        if not isinstance(name, str):
            raise InputTypeError(f"the model name {name!r} must be a string")
        if not isinstance(ranks, Ranks):
            raise InputTypeError(
                f"the run {name!r} is a {type(ranks).__name__}; a paired test needs the Ranks "
                "that rank_scores, rank_lists or rank_file returns"
            )


def model_pairs(models: list[str], baseline: str | None) -> list[tuple[str, str]]:
    """Each model to test, with the one it is tested against."""
    if len(models) < 2:
        raise InputError(f"a comparison takes at least two runs, not {len(models)}")
    if baseline is None:
        return [(later, earlier) for earlier, later in combinations(models, 2)]
    if baseline not in models:
        raise InputError(
            f"the baseline {baseline!r} is not one of the runs: {', '.join(map(repr, models))}"
        )
    return [(model, baseline) for model in models if model != baseline]


def _slices(by: Any, scored: Array, first: Ranks) -> Iterator[tuple[tuple[str, Any], Array]]:
    for name, labels in named_labels(by, "slice").items():
        in_order = labels_in_order(labels, first._inner.key_columns, "by")
        distinct, numbers = number_labels(in_order, len(scored), "by")
        cases = np.flatnonzero(scored)[np.argsort(numbers[scored], kind="stable")]
        for part in np.split(cases, np.flatnonzero(np.diff(numbers[cases])) + 1):
            yield (name, distinct[numbers[part[0]]]), part
