"""Array helpers for data that is stored as consecutive runs."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]


def offsets_of(lengths: Ints) -> Ints:
    """Where each run starts, then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges [start, start + length), one after another."""
    offsets = offsets_of(lengths)
    indices = np.repeat(starts - offsets[:-1], lengths)
    # In pieces: a second array of this size costs more to map than to fill.
    for first in range(0, len(indices), 1 << 16):
        piece = indices[first : first + (1 << 16)]
        piece += np.arange(first, first + len(piece))
    return indices


def changes(values: Ints) -> Mask:
    """True for the first value, and for each that differs from the one before it."""
    changed = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def run_lengths(is_start: Mask) -> Ints:
    return np.diff(np.flatnonzero(is_start), append=len(is_start))


def stable_order(*keys: Ints) -> Ints:
    """The order that sorts by the first key, then by the next, and leaves equals as they stand."""
    frame = pl.DataFrame(list(keys), orient="col")
    order = frame.select(pl.arg_sort_by(frame.columns, maintain_order=True))
    return order.to_series().to_numpy().astype(np.int64)


def first_appearances(codes: Ints) -> Ints:
    """The index at which each distinct code first appears, in ascending order."""
    return pl.Series(codes).arg_unique().to_numpy().astype(np.int64)


def totals(codes: Ints, size: int = 0) -> Ints:
    """`np.bincount`, without its 64-bit copy of the codes."""
    counts = np.zeros(max(size, int(codes.max()) + 1), np.int64)
    np.add.at(counts, codes, 1)
    return counts


def numbering(codes: Ints, size: int, first: int = 0) -> NDArray[np.int32]:
    """A table that takes codes[k] to first + k, and every other code below `size` to -1."""
    table = np.full(size, -1, np.int32)
    table[codes] = np.arange(first, first + len(codes))
    return table
