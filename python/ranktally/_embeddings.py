"""Ranks from query and item embeddings, with no score matrix."""

from contextlib import ExitStack
from typing import Any

import numpy as np

from ranktally._arrays import as_array
from ranktally._matrices import Shard, is_path, open_shards
from ranktally._options import Options, key_columns, positive
from ranktally._ranks import Ranks
from ranktally._scores import start_scan
from ranktally.errors import InputError


def rank_embeddings(
    queries: Any,
    items: Any,
    targets: Any,
    *,
    bias: Any = None,
    depth: int | None = None,
    first_id: int = 0,
    item_ids: Any = None,
    exclude: Any = None,
    ignore: Any = None,
    on_excluded: str = "error",
    on_unknown: str = "error",
    keys: Any = None,
    threads: int | None = None,
) -> Ranks:
    """Rank the targets by `queries @ items.T + bias`, without building that matrix.

    Args:
        queries: cases x dimensions; an array, a tensor, or a `.npy` or `.safetensors` path.
        items: items x dimensions, in the same forms.
        bias: one number for each item.
        depth: the largest cutoff that will be asked for. Results up to it are the same, and
            come several times sooner.

    The other arguments are those of `rank_scores`.
    """
    options = Options(targets, exclude, ignore, on_excluded, on_unknown, threads)
    with ExitStack() as files:
        left, right = _one_matrix(queries, "queries", files), _one_matrix(items, "items", files)
        scan = start_scan("queries", (left.shape[0], right.shape[0]), first_id, item_ids, options)
        inner = scan.rank_embeddings(left, right, _bias(bias), positive(depth, "depth"))
    return Ranks(inner, key_columns(keys))


def _one_matrix(value: Any, name: str, files: ExitStack) -> Shard:
    first, *others = open_shards(value, name)
    if others:
        raise InputError(f"{name} must be one matrix; rank shards of queries one at a time")
    return first if isinstance(first, np.ndarray) else files.enter_context(first.unpacked())


def _bias(bias: Any) -> Any:
    if is_path(bias):
        from ranktally._array_files import load_array

        return load_array(bias, "bias")
    return None if bias is None else as_array(bias, "bias")
