"""Ranks from a matrix of scores."""

from typing import Any

import numpy as np

from ranktally import _core
from ranktally._arrays import check_matrix_shape
from ranktally._device import count_on_device, is_on_device
from ranktally._matrices import Shard, each_block, open_shards
from ranktally._options import Items, Options, flat_ids, key_columns, whole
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
    on_excluded: str = "error",
    on_unknown: str = "error",
    keys: Any = None,
    threads: int | None = None,
) -> Ranks:
    """Find where each case's targets rank among its scores. Higher is better.

    Args:
        scores: cases x items. An array or tensor, a `.npy` or `.safetensors` path, or a list of
            such shards.
        targets: for each case one id, several, or a mapping from id to gain.
        first_id: the id of column 0.
        item_ids: the id of every column, instead of `first_id`.
        exclude: for each case, ids taken out of its ranking.
        ignore: ids taken out of every ranking.
        on_excluded: "error", "keep", "miss" or "skip", for a target among its case's exclusions.
        on_unknown: "error", "miss" or "skip", for a target that is ignored or names no column.
        keys: an id, or a tuple of ids, that names each case.
        threads: by default `OMP_NUM_THREADS`, else every core.
    """
    options = Options(targets, exclude, ignore, on_excluded, on_unknown, threads)
    labels = getattr(scores, "columns", None) if item_ids is None else None
    if labels is not None and np.asarray(labels).dtype.kind in "iu":
        is_plain = (np.diff(labels) == 1).all() and {*labels[:1]} <= {0, first_id}
        if not is_plain:
            raise InputError("the columns of scores are labelled; pass item_ids=scores.columns")
    if is_on_device(scores):
        check_matrix_shape(tuple(scores.shape), "scores")
        scan = start_scan("scores", tuple(scores.shape), first_id, item_ids, options)
        count_on_device(scores, scan)
        inner = scan.finish()
    else:
        inner = count_shards(open_shards(scores, "scores"), first_id, item_ids, options)
    return Ranks(inner, key_columns(keys))


def start_scan(
    name: str, shape: tuple[int, int], first_id: int, item_ids: Any, options: Options
) -> _core.Scan:
    ids = None if item_ids is None else flat_ids(item_ids, "item_ids")
    items = Items(shape[1], whole(first_id, "first_id"), ids)
    return _core.Scan(name, shape, items.first_id, ids, options.converted(items))


def count_shards(
    shards: list[Shard], first_id: int, item_ids: Any, options: Options
) -> _core.Ranks:
    shape = (sum(shard.shape[0] for shard in shards), shards[0].shape[1])
    scan = start_scan("scores", shape, first_id, item_ids, options)
    each_block(shards, scan.count)
    return scan.finish()
