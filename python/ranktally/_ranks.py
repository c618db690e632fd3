"""Where each case's targets stand."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from ranktally import _core
from ranktally._convert import as_array, key_columns
from ranktally._labels import labels_in_order, number_labels
from ranktally._numpy import np
from ranktally._result import DEFAULT_METRICS, Result, new_tally
from ranktally._source import Source, locate
from ranktally._types import Array, Inputs, Metrics
from ranktally.errors import InputError, InputTypeError


class Ranks:
    """For each target, how many candidates beat it and how many tie with it.

    One scan serves every metric, cutoff and tie rule. Made by the `rank_*` functions.
    """

    def __init__(
        self, inner: _core.Ranks, key_columns: Sequence[Any] = (), inputs: Inputs | None = None
    ) -> None:
        if key_columns:
            inner.set_keys(key_columns)
        self._inner = inner
        self.inputs = inputs or {}
        """How each input was read. It is not saved with the ranks."""

    def metrics(
        self, metrics: Metrics = DEFAULT_METRICS, *, ties: str = "expected", weights: Any = None
    ) -> Result:
        """The mean of each metric over the cases.

        Args:
            weights: a number for each case, or a dict or labelled Series that is joined on the
                keys. By default those that were read with the ranks, if any were.
        """
        tally = new_tally(metrics, ties)
        tally.add((self if weights is None else self._weighted(weights))._inner)
        return Result._of(tally, self.inputs)

    def _weighted(self, weights: Any) -> "Ranks":
        numbers = as_array(labels_in_order(weights, self._inner.key_columns, "weights"), "weights")
        if numbers.ndim != 1 or numbers.dtype.kind not in "biuf":
            raise InputTypeError("weights must be one number per case, or a dict of them by key")
        return Ranks(self._inner.with_weights(numbers.astype(np.float64)), inputs=self.inputs)

    def per_case(self, metric: str, *, ties: str = "expected") -> Array:
        """The metric for each case, in the order of the targets; NaN where one is left out."""
        return self._inner.per_case(metric, ties)

    def positions(self, *, ties: str = "first") -> Array:
        """The best target's rank, from 1; inf if it is absent, NaN if the case is left out."""
        return self._inner.positions(ties)

    @cached_property
    def keys(self) -> list[Any] | None:
        """Each case's key (a tuple, if it has several parts), or None if there are no keys."""
        columns = [c if isinstance(c, list) else c.tolist() for c in self._inner.key_columns()]
        if len(columns) > 1:
            return list(zip(*columns, strict=True))
        return columns[0] if columns else None

    @property
    def weights(self) -> "Array | None":
        """Each case's weight, if a column was named as the `weight`."""
        return self._inner.weights

    @property
    def depth(self) -> int | None:
        """How far down the rankings are known; None if they are known whole."""
        return self._inner.depth

    def __len__(self) -> int:
        return len(self._inner)

    def __getitem__(self, which: Any) -> "Ranks":
        """The cases that a boolean mask, an array of indices or a slice picks."""
        if isinstance(which, slice):
            return self._take(np.arange(*which.indices(len(self))))
        if getattr(which, "dtype", None) == np.bool_:
            which = labels_in_order(which, self._inner.key_columns, "the mask")
        picks = np.atleast_1d(as_array(which, "the index"))
        if picks.ndim != 1 or (picks.size and picks.dtype.kind not in "biu"):
            raise InputTypeError("index ranks with a boolean mask, integers or a slice")
        if picks.dtype.kind == "b":
            if len(picks) != len(self):
                raise InputError(f"the mask has {len(picks)} entries for {len(self)} cases")
            return self._take(np.flatnonzero(picks))
        if picks.size and not -len(self) <= int(picks.min()) <= int(picks.max()) < len(self):
            raise IndexError(f"an index is out of range for {len(self)} cases")
        return self._take(picks.astype(np.int64) % max(len(self), 1))

    def _take(self, cases: Array) -> "Ranks":
        return Ranks(self._inner.take(cases.astype(np.uintp)), inputs=self.inputs)

    def by(self, labels: Any) -> dict[Any, "Ranks"]:
        """The cases of each label, given one label per case or a label for each key."""
        labels = labels_in_order(labels, self._inner.key_columns, "labels")
        names, numbers = number_labels(labels, len(self), "labels")
        order = np.argsort(numbers, kind="stable")
        slices = np.split(order, np.cumsum(np.bincount(numbers, minlength=len(names))))
        return {name: self._take(cases) for name, cases in zip(names, slices, strict=False)}

    @staticmethod
    def concat(parts: Iterable["Ranks"]) -> "Ranks":
        """All cases of the parts, in order."""
        parts = list(parts)
        if not all(isinstance(part, Ranks) for part in parts):
            raise InputTypeError("concat takes a list of Ranks")
        inputs = [part.inputs for part in parts if len(part)]
        is_alike = inputs and inputs.count(inputs[0]) == len(inputs)
        whole = _core.Ranks.concat([part._inner for part in parts])
        return Ranks(whole, inputs=inputs[0] if is_alike else None)

    @staticmethod
    def from_counts(
        above: Any, tied_before: Any = None, tied_after: Any = None, *, keys: Any = None
    ) -> "Ranks":
        """Ranks from counts made elsewhere, for one target per case.

        `above` counts the candidates that score higher. The others count those with an equal
        score in earlier and in later columns, without the target itself.
        """
        higher = _counts(above, "above")
        ties = np.zeros((len(higher), 2), np.uint32)
        for side, (name, given) in enumerate(
            [("tied_before", tied_before), ("tied_after", tied_after)]
        ):
            if given is not None:
                ties[:, side] = _counts(given, name, len(higher))
        parts = _core.Ranks.concat([]).parts()
        parts.update(above=higher, ties=ties.ravel() if ties.any() else ties[:0].ravel())
        return Ranks(_core.Ranks(parts), key_columns(keys))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the ranks and their keys to exactly this path, whole or not at all."""
        # Imported late, to keep `import ranktally` quick.
        from ranktally import _saved

        _saved.save(self._inner, path)

    @staticmethod
    def load(path: str | os.PathLike[str] | Source) -> "Ranks":
        """Read what `save` wrote, from a path or URL. A damaged or newer format is refused."""
        source = path if isinstance(path, Source) else Source(path)
        return Ranks(_core.load_ranks(locate(source.data, source.storage_options)))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._inner.parts(), self._inner.key_columns(), self.inputs

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        # Pickles of version 0.1.0 have no weights, and no inputs.
        self._inner = _core.Ranks({"weights": np.empty(0)} | state[0])
        self._inner.set_keys(state[1])
        self.inputs = state[2] if len(state) > 2 else {}

    def __repr__(self) -> str:
        depth = "" if self.depth is None else f", known to depth {self.depth}"
        return f"<Ranks of {len(self):,} cases{depth}>"


def _counts(value: Any, name: str, cases: int | None = None) -> Array:
    counts = as_array(value, name)
    if counts.ndim != 1 or (counts.size and counts.dtype.kind not in "iu"):
        raise InputTypeError(f"{name} must be one integer per case")
    if cases is not None and len(counts) != cases:
        raise InputError(f"{name} has {len(counts)} counts but above has {cases}")
    for case in np.flatnonzero((counts < 0) | (counts.astype(np.uint64) >= 2**32 - 3))[:1]:
        raise InputError(f"case {case}: {name} is {counts[case]}, which is not a count")
    return counts.astype(np.uint32)
