"""Ranks and top-k lists from a matrix of scores."""

from typing import Any

import numpy as np

from ranktally import _core
from ranktally._cases import Cases, hints_for_arrays
from ranktally._convert import check_matrix_shape, is_path, is_sparse
from ranktally._device import count_on_device, is_on_device
from ranktally._driver import rank_input
from ranktally._frames import has_default_columns, is_frame
from ranktally._index import column_ids
from ranktally._inputs import file_input
from ranktally._matrices import Shard, compressed_rows, is_stored, open_shards
from ranktally._options import Options
from ranktally._ranks import Ranks
from ranktally._scan import start_scan, start_top_scan
from ranktally._top import TopK
from ranktally._types import Gains, OnEmpty
from ranktally.errors import InputError


def rank_scores(
    scores: Any,
    targets: Any,
    *,
    depth: int | None = None,
    candidates: Any = None,
    first_id: int = 0,
    item_ids: Any = None,
    exclude: Any = None,
    ignore: Any = None,
    pad: Any = None,
    on_excluded: str = "error",
    on_unknown: str = "error",
    gains: Gains | None = None,
    min_gain: float | None = None,
    on_empty: OnEmpty = "skip",
    keys: Any = None,
    threads: int | None = None,
) -> Ranks:
    """Find where each case's targets rank among its scores. Higher is better.

    Args:
        scores: cases x items. An array or tensor, a `.npy` or `.safetensors` path, a list of
            such shards, or a SciPy sparse matrix, in which an absent score is 0.
        targets: for each case one id, several, or a mapping from id to gain. A dict, a table, a
            file or a labelled Series is joined on `keys`.
        depth: the largest cutoff that will be asked for. Results up to it are the same, and a
            row is read only until so many items beat its targets.
        candidates: for each case, the only ids that compete with its targets.
        first_id: the id of column 0.
        item_ids: the id of every column, instead of `first_id`.
        exclude: for each case, ids taken out of its ranking, in the forms of `targets`.
        ignore: ids taken out of every ranking.
        pad: an id, or several, that fills up rows of ids, as -1, -100, None, NaN and "" do.
        on_excluded: "error", "keep", "miss" or "skip", for a target among its case's exclusions.
        on_unknown: "error", "miss" or "skip", for a target that is ignored or names no column.
        gains: for a target that is listed several times, the "max" or the "sum" of its grades;
            "binary" for 1; or "exp" for 2^max - 1. By default its grades must be equal.
        min_gain: the lowest grade, or sum of grades, that makes a target.
        on_empty: "skip" or "miss", for a case that is given no target.
        keys: an id, or a tuple of ids, that names each case.
        threads: by default `OMP_NUM_THREADS`, else every core.
    """
    options = Options(
        ids="text",
        depth=depth,
        first_id=first_id,
        item_ids=item_ids,
        exclude=exclude,
        ignore=ignore,
        pad=pad,
        on_excluded=on_excluded,
        on_unknown=on_unknown,
        gains=gains,
        min_gain=min_gain,
        on_empty=on_empty,
        threads=threads,
    )
    if candidates is None and type(scores) is not np.ndarray and _are_files(scores):
        with hints_for_arrays("scores"):
            return _rank_files(scores, targets, keys, options._replace(kind="scores"))
    options = options.checked()
    _check_column_labels(scores, options)
    cases = Cases.of(scores, targets, keys, options, candidates)
    if candidates is None and is_on_device(scores):
        check_matrix_shape(tuple(scores.shape), "scores")
        scan = start_scan("scores", tuple(scores.shape), cases, options)
        count_on_device(scores, scan)
    else:
        shape, shards = _open(scores)
        scan = start_scan("scores", shape, cases, options)
        _add(scan, scores, shards)
    return cases.ranks(scan.ranks(), "matrix")


def top_scores(
    scores: Any,
    k: int,
    *,
    candidates: Any = None,
    first_id: int = 0,
    item_ids: Any = None,
    exclude: Any = None,
    ignore: Any = None,
    pad: Any = None,
    keys: Any = None,
    threads: int | None = None,
) -> TopK:
    """Find the `k` items with the highest scores in each case.

    The other arguments are those of `rank_scores`.
    """
    options = Options(
        ids="text",
        first_id=first_id,
        item_ids=item_ids,
        exclude=exclude,
        ignore=ignore,
        pad=pad,
        threads=threads,
    ).checked()
    _check_column_labels(scores, options)
    shape, shards = _open(scores)
    scan, cases = start_top_scan("scores", shape, scores, k, keys, candidates, options)
    _add(scan, scores, shards)
    return TopK._of(scan, k, cases.keys)


def _check_column_labels(scores: Any, options: Options) -> None:
    is_table = type(scores) is not np.ndarray and is_frame(scores)
    if not is_table or has_default_columns(scores, options.first_id):
        return
    if options.item_ids is None:
        raise InputError(
            "the columns of scores are labelled; keep only those with scores, and pass "
            "item_ids=scores.columns, or pass scores.to_numpy() if the labels are no ids"
        )
    labels = list(map(str, getattr(scores, "column_names", scores.columns)))
    ids = list(map(str, column_ids(options.item_ids)))
    if labels != ids and set(labels) == set(ids):
        raise InputError(
            "the columns of scores have these ids in another order; pass item_ids=scores.columns",
            input="item_ids",
        )


def _open(scores: Any) -> tuple[tuple[int, int], list[Shard] | None]:
    """The whole shape, and the shards unless the matrix is sparse."""
    if is_sparse(scores):
        check_matrix_shape(scores.shape, "scores")
        return scores.shape, None
    shards = open_shards(scores, "scores")
    return (sum(shard.shape[0] for shard in shards), shards[0].shape[1]), shards


def _add(scan: _core.Scan, scores: Any, shards: list[Shard] | None) -> None:
    if shards is None:
        scan.add_sparse(*compressed_rows(scores))
        return
    first_case = 0
    for shard in shards:
        scan.add_scores(shard, first_case)
        first_case += shard.shape[0]


def _are_files(scores: Any) -> bool:
    if isinstance(scores, list | tuple):
        return bool(scores) and all(map(is_path, scores))
    return is_stored(scores)


def _rank_files(scores: Any, targets: Any, keys: Any, options: Options) -> Ranks:
    """Through the driver, which accounts for any arrays beside the scores."""
    if keys is None:
        return rank_input(file_input(scores), targets, options).ranks
    cases = Cases.of(None, targets, keys, options.checked())
    ranked = rank_input(file_input(scores), cases.targets, options._replace(exclude=cases.exclude))
    return cases.ranks(ranked.ranks._inner, "matrix", ranked.ranks.inputs["predictions"]["format"])
