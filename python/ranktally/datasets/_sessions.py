"""Whole sessions, stored end to end."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ranktally.datasets._arrays import Ints, Mask, changes, offsets_of


@dataclass(frozen=True, eq=False, repr=False)
class Sessions:
    """A sequence of sessions, each a read-only view of `items`."""

    ids: pl.Series
    lengths: Ints
    items: Ints
    intervals: NDArray[np.float64] | None
    """Each click's seconds since the click before it, 0 for a session's first."""

    def __post_init__(self) -> None:
        # Prefixes share this memory: padding one in place would change the others.
        for array in (self.lengths, self.items, self.intervals):
            if array is not None:
                array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: int) -> Ints:
        index = range(len(self))[index]
        return self.items[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[Ints]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self):,} sessions of {len(self.items):,} clicks>"

    @cached_property
    def offsets(self) -> Ints:
        """Where each session starts in `items`, then where the last one ends."""
        return offsets_of(self.lengths)

    @cached_property
    def repeats(self) -> Mask:
        """Whether each click's item came earlier in its session."""
        stride = int(self.items.max()) + 1
        pairs = np.repeat(np.arange(len(self)) * stride, self.lengths)
        pairs += self.items
        order = np.argsort(pairs, kind="stable")
        repeats = np.empty(len(pairs), np.bool_)
        repeats[order] = ~changes(pairs[order])
        return repeats
