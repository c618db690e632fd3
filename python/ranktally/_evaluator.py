"""Metrics over batches, workers or machines."""

from ranktally import _core
from ranktally._ranks import Ranks
from ranktally._result import DEFAULT_METRICS, Result, new_tally
from ranktally._types import Metrics
from ranktally.errors import InputTypeError


class Evaluator:
    """Adds up batches in constant memory. Any split or order gives the same bits."""

    def __init__(self, metrics: Metrics = DEFAULT_METRICS, *, ties: str = "expected") -> None:
        self._tally = new_tally(metrics, ties)

    def update(self, ranks: Ranks) -> None:
        """Add a batch. If this fails, the evaluator stays as it was."""
        if not isinstance(ranks, Ranks):
            raise InputTypeError(
                f"update takes Ranks, not {type(ranks).__name__}; "
                "call update(rank_scores(scores, targets))"
            )
        self._tally.add(ranks._inner)

    def merge(self, other: "Evaluator") -> None:
        """Add, in place, everything that another evaluator with the same settings has seen."""
        if not isinstance(other, Evaluator):
            raise InputTypeError(f"merge takes an Evaluator, not {type(other).__name__}")
        self._tally.merge(other._tally)

    def compute(self) -> Result:
        return Result._of(self._tally)

    def reset(self) -> None:
        self._tally = self._tally.emptied()

    def __getstate__(self) -> str:
        return self._tally.to_json()

    def __setstate__(self, state: str) -> None:
        self._tally = _core.Tally.from_json(state)

    def __repr__(self) -> str:
        return f"Evaluator({self._tally.names()})"
