"""Calls the core's one driver for files, tables and dicts."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from ranktally import _core
from ranktally._convert import is_sparse
from ranktally._groups import Label, results_of, scored
from ranktally._index import column_ids, indexes_of
from ranktally._inputs import file_input, is_files, memory_input, per_case_input
from ranktally._options import Options, progress
from ranktally._ranks import Ranks
from ranktally._result import Result, new_tally
from ranktally._source import Source
from ranktally._types import Inputs, TableInput
from ranktally.errors import InputError


class Group(NamedTuple):
    ranks: Ranks
    """It has no cases if they went to the tally instead."""
    tally: _core.Tally | None
    labels: list[Any]
    """For each column of `Options.labels`, each case's value."""


class Ranked(NamedTuple):
    groups: dict[Label, Group]
    """Without `by`, there is one, whose label is ()."""
    by: tuple[str, ...]
    key_names: list[str]
    inputs: Inputs
    checks: str = ""
    """What can be judged only over all partitions."""

    @classmethod
    def of(cls, outcome: dict[str, Any], by: tuple[str, ...] = ()) -> "Ranked":
        inputs = dict(json.loads(outcome["inputs"]))
        groups = {
            tuple(json.loads(own["label"])): Group(
                Ranks(own["ranks"], inputs=inputs), own["tally"], own["labels"]
            )
            for own in outcome["groups"]
        }
        return cls(groups, by, outcome["key_names"], inputs, outcome["checks"])

    @property
    def ranks(self) -> Ranks:
        return self.groups[()].ranks

    def ranks_by_label(self) -> dict[Label, Ranks]:
        if not self.by:
            return {(): self.ranks}
        tallies = {label: new_tally("hit", "first") for label in self.groups}
        for label, group in self.groups.items():
            tallies[label].add(group.ranks._inner)
        return {label: self.groups[label].ranks for label in scored(tallies, self.by, self.inputs)}

    def results(self) -> dict[Label, Result]:
        """If the cases went to tallies."""
        tallies = {label: own.tally for label, own in self.groups.items() if own.tally is not None}
        return results_of(tallies, self.by, self.inputs)


def rank_input(
    predictions: TableInput,
    targets: Any,
    options: Options,
    tally: _core.Tally | None = None,
    indexes: Sequence[Any] = (),
    items: Any = None,
) -> Ranked:
    """Ranks, and raises what the checks find.

    Args:
        tally: if given, the cases of each group go to a new one like it, and are not kept.
        indexes: pandas indexes that are in the order of the predictions' rows.
        items: item embeddings as the core takes them, if the predictions are queries.
    """
    ranked = rank_partition(predictions, targets, options, tally, indexes, items)
    _core.check_together([ranked.checks], options.checked())
    return ranked


def rank_partition(
    predictions: TableInput,
    targets: Any,
    options: Options,
    tally: _core.Tally | None = None,
    indexes: Sequence[Any] = (),
    items: Any = None,
) -> Ranked:
    """Its figures count only once its checks have passed, with those of any other partitions."""
    if predictions.form == "dict" and (is_sparse(targets) or is_sparse(options.exclude)):
        _check_keys_are_rows(predictions)
    own_targets = _side_input(targets, "targets", indexes)
    # Exclusions that have no keys go by the order of the targets.
    in_case_order = [] if isinstance(own_targets, TableInput) else list(indexes)
    exclude = _side_input(options.exclude, "exclude", in_case_order + indexes_of(targets))
    arguments = (predictions, own_targets, exclude, _item_ids(options.item_ids))
    files = [own.data for own in arguments if isinstance(own, TableInput) and own.form == "files"]
    if sum("-" in paths for paths in files) > 1:
        raise InputError("standard input can hold only one input; write the others to files")
    outcome = _core.evaluate(arguments, options.checked(), tally, progress.get(), items)
    return Ranked.of(outcome, options.by)


def _check_keys_are_rows(mapping: TableInput) -> None:
    _, keys, lists = mapping.data
    if len(keys) != 1 or list(keys[0]) != list(range(len(lists))):
        raise InputError(
            "its keys could be the rows of a sparse matrix, but do not count from 0; give "
            "rank_lists a list for each row",
            input="predictions",
        )


def _side_input(value: Any, name: str, indexes: Sequence[Any]) -> Any:
    if value is None or isinstance(value, _core.IdRows | TableInput):
        return value
    return file_input(value) if is_files(value) else per_case_input(value, name, indexes, None)


def _item_ids(value: Any) -> Any:
    if is_files(value):
        return file_input(value)
    if isinstance(value, Source):
        return memory_input(value)
    return column_ids(value)
