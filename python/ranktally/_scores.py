"""Ranks from a matrix of scores."""

from typing import Any

import numpy as np

from ranktally import _core
from ranktally._cases import Cases, hints_for_arrays
from ranktally._convert import check_matrix_shape, is_path
from ranktally._device import count_on_device, is_on_device
from ranktally._driver import rank_input
from ranktally._frames import has_default_columns, is_frame
from ranktally._index import column_ids
from ranktally._inputs import file_input
from ranktally._matrices import is_stored, open_shards
from ranktally._options import Options
from ranktally._ranks import Ranks
from ranktally.errors import InputError


def rank_scores(
    scores: Any,
    targets: Any,
    *,
    first_id: int = 0,
    item_ids: Any = None,
    exclude: Any = None,
    ignore: Any = None,
    pad: Any = None,
    on_excluded: str = "error",
    on_unknown: str = "error",
    keys: Any = None,
    threads: int | None = None,
) -> Ranks:
    """Find where each case's targets rank among its scores. Higher is better.

    Args:
        scores: cases x items. An array or tensor, a `.npy` or `.safetensors` path, or a list of
            such shards.
        targets: for each case one id, several, or a mapping from id to gain. A dict, a table or
            a labelled Series is joined on `keys`.
        first_id: the id of column 0.
        item_ids: the id of every column, instead of `first_id`.
        exclude: for each case, ids taken out of its ranking.
        ignore: ids taken out of every ranking.
        pad: an id, or several, that fills up rows of ids, as -1, -100, None, NaN and "" do.
        on_excluded: "error", "keep", "miss" or "skip", for a target among its case's exclusions.
        on_unknown: "error", "miss" or "skip", for a target that is ignored or names no column.
        keys: an id, or a tuple of ids, that names each case.
        threads: by default `OMP_NUM_THREADS`, else every core.
    """
    options = Options(
        ids="text",
        first_id=first_id,
        item_ids=item_ids,
        exclude=exclude,
        ignore=ignore,
        pad=pad,
        on_excluded=on_excluded,
        on_unknown=on_unknown,
        threads=threads,
    )
    is_array = type(scores) is np.ndarray
    if not is_array and _are_files(scores):
        with hints_for_arrays("scores"):
            return _rank_files(scores, targets, keys, options._replace(kind="scores"))
    options = options.checked()
    if not is_array and is_frame(scores) and not has_default_columns(scores, first_id):
        _check_labelled_columns(scores, item_ids)
    cases = Cases.of(scores, targets, keys, options)
    if is_on_device(scores):
        check_matrix_shape(tuple(scores.shape), "scores")
        scan = start_scan("scores", tuple(scores.shape), cases, options)
        count_on_device(scores, scan)
        return cases.ranks(scan.finish(), "matrix")
    shards = open_shards(scores, "scores")
    shape = (sum(shard.shape[0] for shard in shards), shards[0].shape[1])
    scan = start_scan("scores", shape, cases, options)
    first_case = 0
    for shard in shards:
        scan.count(shard, first_case)
        first_case += shard.shape[0]
    return cases.ranks(scan.finish(), "matrix")


def _check_labelled_columns(scores: Any, item_ids: Any) -> None:
    if item_ids is None:
        raise InputError(
            "the columns of scores are labelled; keep only those with scores, and pass "
            "item_ids=scores.columns, or pass scores.to_numpy() if the labels are no ids"
        )
    labels = list(map(str, getattr(scores, "column_names", scores.columns)))
    ids = list(map(str, column_ids(item_ids)))
    if labels != ids and set(labels) == set(ids):
        raise InputError(
            "the columns of scores have these ids in another order; pass item_ids=scores.columns",
            input="item_ids",
        )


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


def start_scan(name: str, shape: tuple[int, int], cases: Cases, options: Options) -> _core.Scan:
    item_ids = column_ids(options.item_ids)
    return _core.Scan(name, shape, (cases.targets, cases.exclude), item_ids, options)
