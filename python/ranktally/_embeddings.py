"""Ranks and top-k lists from query and item embeddings, with no score matrix."""

from typing import Any

from ranktally._cases import Cases
from ranktally._items import open_items
from ranktally._matrices import Shard
from ranktally._options import Options
from ranktally._ranks import Ranks
from ranktally._scan import start_scan, start_top_scan
from ranktally._top import TopK
from ranktally._types import Gains, OnEmpty, Similarity
from ranktally._vectors import open_vectors


def rank_embeddings(
    queries: Any,
    items: Any,
    targets: Any,
    *,
    bias: Any = None,
    similarity: Similarity | None = None,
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
    """Rank the targets by `queries @ items.T + bias`, without building that matrix.

    Args:
        queries: cases x dimensions; an array, a tensor, a column of lists, or a file of either.
        items: items x dimensions, in the same forms, or an `ItemIndex`.
        bias: one number for each item.
        similarity: "dot", "cosine", or "l2" for minus the squared distance. The bias is added to
            it. By default "dot", or that of the `ItemIndex`.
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
        gains=gains,
        min_gain=min_gain,
        on_empty=on_empty,
        threads=threads,
    ).checked()
    left, keys = _open_queries(queries, keys)
    right, options = open_items(items, bias, similarity, options)
    cases = Cases.of(queries, targets, keys, options, candidates)
    scan = start_scan("queries", (left.shape[0], right.shape[0]), cases, options)
    scan.add_embeddings(left, right.core)
    return cases.ranks(scan.ranks(), "embeddings")


def top_embeddings(
    queries: Any,
    items: Any,
    k: int,
    *,
    bias: Any = None,
    similarity: Similarity | None = None,
    candidates: Any = None,
    first_id: int = 0,
    item_ids: Any = None,
    exclude: Any = None,
    ignore: Any = None,
    pad: Any = None,
    keys: Any = None,
    threads: int | None = None,
) -> TopK:
    """Find exactly the `k` best items for each query, without building the matrix of scores.

    The other arguments are those of `rank_embeddings`.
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
    left, keys = _open_queries(queries, keys)
    right, options = open_items(items, bias, similarity, options)
    shape = (left.shape[0], right.shape[0])
    scan, cases = start_top_scan("queries", shape, queries, k, keys, candidates, options)
    scan.add_embeddings(left, right.core)
    return TopK._of(scan, k, cases.keys)


def _open_queries(queries: Any, keys: Any) -> tuple[Shard, Any]:
    """Keys that a file has beside the queries serve unless others are given."""
    matrix, columns, _ = open_vectors(queries, "queries")
    if keys is not None or not columns:
        return matrix, keys
    return matrix, columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
