"""Ranks from query and item embeddings, with no score matrix."""

from typing import Any

from ranktally._cases import Cases
from ranktally._convert import as_array
from ranktally._index import index_of
from ranktally._matrices import Shard, is_stored, open_shards
from ranktally._options import Options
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
    pad: Any = None,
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
        threads=threads,
    ).checked()
    if item_ids is None:
        _check_item_labels(items, options.first_id)
    left, right = _one_matrix(queries, "queries"), _one_matrix(items, "items")
    cases = Cases.of(queries, targets, keys, options)
    scan = start_scan("queries", (left.shape[0], right.shape[0]), cases, options)
    if bias is not None:
        bias = _one_matrix(bias, "bias") if is_stored(bias) else as_array(bias, "bias")
    return cases.ranks(scan.rank_embeddings(left, right, bias, options.depth), "embeddings")


def _check_item_labels(items: Any, first_id: int) -> None:
    index = index_of(items)
    if index is not None and list(index) != list(range(first_id, first_id + len(index))):
        raise InputError(
            "the rows of items are labelled; pass item_ids=items.index, or items.to_numpy() if "
            "the labels are no ids"
        )


def _one_matrix(value: Any, name: str) -> Shard:
    first, *others = open_shards(value, name)
    if others:
        raise InputError(f"{name} must be one matrix; rank shards of queries one at a time")
    return first
