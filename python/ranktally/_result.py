"""Figures, with what is needed to trust them."""

import copy
from typing import Any

from ranktally import _core
from ranktally._types import Inputs, Metrics
from ranktally.errors import InputTypeError

DEFAULT_METRICS = ("hit@20", "mrr@20")
_NOTES = {
    "tied": "cases in which the tie rule matters",
    "skipped": "cases left out for having no target",
    "missing": "targets whose key has no prediction",
    "unmatched": "predictions whose key has no target",
}


def new_tally(metrics: Metrics, ties: str) -> _core.Tally:
    try:
        names = DEFAULT_METRICS if metrics is None else metrics
        listed = names if isinstance(names, str) else ",".join(names)
    except TypeError:
        raise InputTypeError(f'metrics must be names such as "hit@20", not {metrics!r}') from None
    return _core.Tally(listed.split(",") if listed else [], ties)


class Result(dict[str, float]):
    """Each metric's mean over the cases, as a fraction from 0 to 1."""

    cases: int
    notes: dict[str, int]
    settings: dict[str, Any]
    inputs: Inputs
    _tie_ranges: dict[str, tuple[float, float]]

    @classmethod
    def _of(cls, tally: _core.Tally, inputs: Inputs | None = None) -> "Result":
        result = cls()
        result.inputs = inputs or {}
        means, result._tie_ranges, result.cases, result.notes, ties, depth, is_weighted = (
            tally.summary()
        )
        result.update(means)
        result.settings = {"ties": ties, "depth": depth}
        if is_weighted:
            result.settings["weighted"] = True
        return result

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of version 0.1.0 have no `inputs`.
        vars(self).update({"inputs": {}} | state)

    def _name(self, metric: str) -> str:
        name = "".join(str(metric).lower().split())
        if name not in self:
            raise KeyError(f"{metric} was not asked for; this result has {', '.join(self)}")
        return name

    def __missing__(self, metric: str) -> float:
        return self[self._name(metric)]

    def tie_range(self, metric: str) -> tuple[float, float]:
        """The metric under pessimistic and under optimistic ties."""
        return self._tie_ranges[self._name(metric)]

    def to_dict(self) -> dict[str, Any]:
        """What `ranktally score --json` prints."""
        return {
            "metrics": dict(self),
            "cases": self.cases,
            "notes": dict(self.notes),
            "settings": dict(self.settings),
            "inputs": copy.deepcopy(self.inputs),
        }

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        lines = []
        for name, value in self.items():
            low, high = self._tie_ranges.get(name, (value, value))
            span = f"  ({low:.6f} to {high:.6f} by tie order)" if low != high else ""
            lines.append(f"{name:<{width}}  {value:.6f}{span}")
        kind = "weighted case" if "weighted" in self.settings else "case"
        lines.append(
            f"{self.cases:,} {kind}{'s' * (self.cases != 1)}, ties: {self.settings['ties']}"
        )
        lines += [f"{_NOTES[note]}: {count:,}" for note, count in self.notes.items() if count]
        return "\n".join(lines)
