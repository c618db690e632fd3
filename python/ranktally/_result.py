"""Figures, with what is needed to trust them."""

from typing import Any

from ranktally import _core

_NOTES = {
    "tied": "cases in which the tie rule matters",
    "skipped": "cases left out for having no target",
    "missing": "targets whose key has no prediction",
    "unmatched": "predictions whose key has no target",
}


class Result(dict[str, float]):
    """Each metric's mean over the cases, as a fraction from 0 to 1."""

    cases: int
    notes: dict[str, int]
    settings: dict[str, Any]
    _tie_ranges: dict[str, tuple[float, float]]

    @classmethod
    def _of(cls, tally: _core.Tally) -> "Result":
        result = cls()
        means, result._tie_ranges, result.cases, result.notes, ties, depth = tally.summary()
        result.update(means)
        result.settings = {"ties": ties, "depth": depth}
        return result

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
        }

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        lines = []
        for name, value in self.items():
            low, high = self._tie_ranges.get(name, (value, value))
            span = f"  ({low:.6f} to {high:.6f} by tie order)" if low != high else ""
            lines.append(f"{name:<{width}}  {value:.6f}{span}")
        lines.append(f"{self.cases:,} case{'s' * (self.cases != 1)}, ties: {self.settings['ties']}")
        lines += [f"{_NOTES[note]}: {count:,}" for note, count in self.notes.items() if count]
        return "\n".join(lines)
