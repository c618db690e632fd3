"""The papers' baselines, fitted on all training sessions and ranked through the core.

No model builds its cases x items matrix. Each is one row that all cases share, plus a few
entries for each case, and scores in small integers that order exactly as its formula does.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ranktally._extras import needs_extra
from ranktally._ranks import Ranks
from ranktally._scores import rank_scores
from ranktally.errors import InputError, InputTypeError

with needs_extra("datasets"):
    import polars as pl
    from scipy import sparse

from ranktally.datasets import Cases, Split
from ranktally.datasets._arrays import Ints, changes, offsets_of, ranges
from ranktally.datasets._cases import check_prefixes

__all__ = ["MODELS", "item_knn", "pop", "rank", "s_pop"]

_SHRINKAGE = 20
_BATCH_BYTES = 16 << 20
_CHUNK_ENTRIES = 1 << 22


class _Scores(NamedTuple):
    cases: Ints
    """Indices into the test cases."""
    shared: Ints
    added: Any
    """A CSR matrix with no entry twice."""
    rows: Ints
    """Which row of `added` each of `cases` has. Equal ones stand together."""


_Model = Callable[[Split, Cases], Iterator[_Scores]]


def rank(
    model: str,
    split: Split,
    *,
    ignore_unseen: bool = False,
    threads: int | None = None,
) -> Ranks:
    """Where `model`, one of `MODELS`, ranks each test target; keyed by (session, position).

    `ignore_unseen` ranks the training vocabulary only: a target outside it is a miss.
    """
    if model not in _MODELS:
        raise InputError(f"there is no model {model!r}; choose from {', '.join(MODELS)}")
    if not isinstance(split, Split):
        raise InputTypeError(f"split is a {type(split).__name__}; open it with datasets.load")
    test = split.test
    options: dict[str, Any] = {"first_id": split.first_id, "threads": threads}
    if ignore_unseen and len(split.unseen_items):
        options |= {"ignore": split.unseen_items, "on_unknown": "miss"}
    keys, parts, order = test.keys, [], []
    for scores in _MODELS[model](split, test):
        for cases, batch in _batches(scores):
            named = [keys[case] for case in cases] if isinstance(keys, list) else keys[cases]
            parts.append(rank_scores(batch, test.target[cases], keys=named, **options))
            order.append(cases)
    return Ranks.concat(parts)[np.argsort(np.concatenate(order))]


def pop(split: Split, *, ignore_unseen: bool = False, threads: int | None = None) -> Ranks:
    """Items by their training clicks."""
    return rank("pop", split, ignore_unseen=ignore_unseen, threads=threads)


def s_pop(split: Split, *, ignore_unseen: bool = False, threads: int | None = None) -> Ranks:
    """Items by how often they occur in the prefix, then by their training clicks."""
    return rank("s-pop", split, ignore_unseen=ignore_unseen, threads=threads)


def item_knn(split: Split, *, ignore_unseen: bool = False, threads: int | None = None) -> Ranks:
    """Items j by co(i, j) / sqrt((clicks(i) + 20)(clicks(j) + 20)), i ending the prefix."""
    return rank("item-knn", split, ignore_unseen=ignore_unseen, threads=threads)


def _batches(scores: _Scores) -> Iterator[tuple[Ints, NDArray[Any]]]:
    """Cases and their scores, in one buffer that stays in cache.

    Each line of the buffer works through consecutive cases, and changes only when their row does.
    """
    added, width, count = scores.added, len(scores.shared), len(scores.cases)
    dtype = np.min_scalar_type(int(scores.shared.max()) + int(added.data.max(initial=0)))
    shared = scores.shared.astype(dtype)
    values = shared[added.indices] + added.data.astype(dtype)
    steps = -(-count // max(1, _BATCH_BYTES // shared.nbytes))
    held = np.full(-(-count // steps), -1)
    buffer = np.tile(shared, (len(held), 1))
    flat, sizes = buffer.reshape(-1), np.append(np.diff(added.indptr), 0)  # row -1 is empty

    def entries(lines: Ints) -> tuple[Ints, Ints]:
        rows = held[lines]
        indices = ranges(added.indptr[rows], sizes[rows])
        return indices, np.repeat(lines * width, sizes[rows]) + added.indices[indices]

    for step in range(steps):
        wanted = scores.rows[step::steps]
        if len(lines := np.flatnonzero(wanted != held[: len(wanted)])):
            indices, places = entries(lines)
            flat[places] = shared[added.indices[indices]]
            held[lines] = wanted[lines]
            indices, places = entries(lines)
            flat[places] = values[indices]
        yield scores.cases[step::steps], buffer[: len(wanted)]


def _chunks(entries: Ints) -> Iterator[slice]:
    """Consecutive rows whose entries fit in a bounded amount of memory."""
    starts = np.flatnonzero(changes(offsets_of(entries)[:-1] // _CHUNK_ENTRIES))
    return starmap(slice, pairwise([*starts, len(entries)]))


def _popularity(split: Split) -> tuple[Ints, Ints]:
    """The distinct click counts in ascending order, and which of them each column has."""
    return np.unique(split.clicks[split.first_id :], return_inverse=True)


def _click_counts(split: Split, items: Ints, lengths: Ints) -> Any:
    """A CSR matrix of how often each run of `items` holds each item."""
    matrix = sparse.csr_array(
        (np.ones(len(items), np.int64), items - split.first_id, offsets_of(lengths)),
        shape=(len(lengths), len(split.items)),
    )
    matrix.sum_duplicates()
    return matrix


def _pop(split: Split, test: Cases) -> Iterator[_Scores]:
    nothing = sparse.csr_array((1, len(split.items)), dtype=np.int64)
    yield _Scores(
        np.arange(len(test)), _popularity(split)[1], nothing, np.zeros(len(test), np.int64)
    )


def _s_pop(split: Split, test: Cases) -> Iterator[_Scores]:
    check_prefixes(test)
    counts, levels = _popularity(split)
    for chunk in _chunks(test.position):
        lengths = test.position[chunk]
        prefixes = test.sessions.items[ranges(test.starts[chunk], lengths)]
        added, rows = _click_counts(split, prefixes, lengths) * len(counts), np.arange(len(lengths))
        yield _Scores(chunk.start + rows, levels, added, rows)


def _item_knn(split: Split, test: Cases) -> Iterator[_Scores]:
    counts, levels = _popularity(split)
    by_session = _click_counts(split, split.train_sessions.items, split.train_sessions.lengths)
    by_item, holds = by_session.T.tocsr(), by_session.sign()
    last = test.sessions.items[test.starts + test.position - 1] - split.first_id
    most_neighbours = np.minimum(by_item @ np.diff(holds.indptr), len(levels))
    order = np.argsort(last)
    items, cases_of_item = np.unique(last, return_counts=True)
    first_case = offsets_of(cases_of_item)
    for chunk in _chunks(most_neighbours[items]):
        co = by_item[items[chunk]] @ holds
        co.data[co.indices == np.repeat(items[chunk], np.diff(co.indptr))] = 0
        co.data = _similarity_order(co.data, levels[co.indices], counts)
        cases = order[first_case[chunk.start] : first_case[chunk.stop]]
        rows = np.repeat(np.arange(co.shape[0]), cases_of_item[chunk])
        yield _Scores(cases, np.zeros_like(levels), co, rows)


def _similarity_order(co: Ints, levels: Ints, counts: Ints) -> NDArray[np.uint32]:
    """Integers that order and tie as co / sqrt(counts[levels] + 20) does, and are 0 where co is.

    The last item's own factor is the same along a row. Floats would not do: 1 / sqrt(21) and
    3 / sqrt(189) are equal, and need not round alike.
    """
    pairs = pl.Series(co * len(counts) + levels)
    distinct = pairs.unique()
    shrunk = (counts + _SHRINKAGE).tolist()
    # Squares in fixed point. Unequal fractions with 64-bit denominators differ by over 2**-128.
    squares = [
        (together**2 << 128) // shrunk[level]
        for together, level in (divmod(pair, len(counts)) for pair in distinct.to_list())
    ]
    place = {square: index for index, square in enumerate(sorted({0, *squares}))}
    places = pl.Series([place[square] for square in squares], dtype=pl.UInt32)
    return pairs.replace_strict(distinct, places, return_dtype=pl.UInt32).to_numpy(writable=True)


_MODELS: dict[str, _Model] = {"pop": _pop, "s-pop": _s_pop, "item-knn": _item_knn}
MODELS = tuple(_MODELS)
