"""The groups that `by` makes, and their results."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from ranktally import _core
from ranktally._result import Result
from ranktally._types import By, Inputs
from ranktally.errors import InputError, RanktallyError

Label: TypeAlias = tuple[Any, ...]
"""A group's value in each column."""

_T = TypeVar("_T")


def describe(label: Label, columns: Sequence[str]) -> str:
    values = ("" if value is None else value for value in label)
    return " ".join(f"{name}={value}" for name, value in zip(columns, values, strict=True))


def scored(tallies: Mapping[Label, _core.Tally], by: Sequence[str], inputs: Inputs) -> list[Label]:
    """The labels of the groups that have a case to score, in order. Each run must have one."""
    if not by:
        return [()]
    labels = [label for label, tally in tallies.items() if tally.cases]
    if not labels:
        raise InputError("there are no cases to score in any group: none has a target to rank")
    names = inputs["predictions"]["columns"].get("run", [])

    def run(label: Label) -> Label:
        return tuple(label[by.index(name)] for name in names if name in by)

    if lost := set(map(run, tallies)) - set(map(run, labels)):
        shown = describe(min(lost, key=_order), [name for name in names if name in by])
        raise InputError(f"there are no cases to score for {shown}; leave it out with where")
    return sorted(labels, key=_order)


def _order(label: Label) -> list[tuple[bool, bool, Any]]:
    return [(value is None, isinstance(value, str), value) for value in label]


def results_of(
    tallies: Mapping[Label, _core.Tally], by: Sequence[str], inputs: Inputs
) -> dict[Label, Result]:
    results = {}
    for label in scored(tallies, by, inputs):
        try:
            results[label] = Result._of(tallies[label], inputs)
        except RanktallyError as error:
            if by:
                error.reason = f"for {describe(label, by)}, {error.reason}"
            raise
    return results


def as_asked(groups: dict[Label, _T], by: By | None) -> _T | dict[Any, _T]:
    """The one value without `by`; and a dict by plain labels if `by` is one name."""
    if by is None:
        return groups[()]
    return {label[0]: own for label, own in groups.items()} if isinstance(by, str) else groups
