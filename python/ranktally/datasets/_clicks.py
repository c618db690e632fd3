"""The state that passes from step to step."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ranktally.datasets._arrays import Ints, Mask, offsets_of, ranges
from ranktally.datasets._parallel import in_parallel

SESSIONS_PER_PIECE = 1 << 15


@dataclass(frozen=True)
class Clicks:
    """Clicks grouped into sessions. No session is empty."""

    codes: Ints
    ends: Ints
    """The time by which each session is sorted and cut."""
    lengths: Ints
    items: Ints
    times: Ints

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.lengths)

    @property
    def is_start(self) -> Mask:
        mask = np.zeros(len(self.items), np.bool_)
        mask[self.offsets[:-1]] = True
        return mask

    def where_sessions(self, keep: Mask) -> "Clicks":
        return self if keep.all() else self.take_sessions(np.flatnonzero(keep))

    def take_sessions(self, order: Ints) -> "Clicks":
        lengths, starts = self.lengths[order], self.offsets
        offsets = offsets_of(lengths)
        codes, ends = (np.empty_like(old, shape=len(order)) for old in (self.codes, self.ends))
        items, times = (np.empty_like(old, shape=offsets[-1]) for old in (self.items, self.times))

        # In pieces whose indices stay in cache, and on threads, since this waits on memory.
        def copy(first: int) -> None:
            last = min(first + SESSIONS_PER_PIECE, len(order))
            sessions = order[first:last]
            codes[first:last], ends[first:last] = self.codes[sessions], self.ends[sessions]
            clicks = ranges(starts[sessions], lengths[first:last])
            items[offsets[first] : offsets[last]] = self.items.take(clicks)
            times[offsets[first] : offsets[last]] = self.times.take(clicks)

        list(in_parallel(copy, range(0, len(order), SESSIONS_PER_PIECE)))
        return Clicks(codes, ends, lengths, items, times)

    def slice_sessions(self, start: int, stop: int) -> "Clicks":
        return self._select(slice(start, stop), slice(self.offsets[start], self.offsets[stop]))

    def where_clicks(self, keep: Mask) -> "Clicks":
        gone = np.flatnonzero(~keep)
        if not len(gone):
            return self
        owners = np.searchsorted(self.offsets, gone, side="right") - 1
        lengths = self.lengths - np.bincount(owners, minlength=len(self.lengths))
        return replace(self, lengths=lengths)._select(lengths > 0, keep)

    def _select(self, sessions: Mask | slice, clicks: Mask | slice) -> "Clicks":
        return Clicks(
            self.codes[sessions],
            self.ends[sessions],
            self.lengths[sessions],
            self.items[clicks],
            self.times[clicks],
        )
