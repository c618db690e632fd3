"""Ranks from lists whose order is the ranking."""

from typing import Any

import numpy as np

from ranktally import _core
from ranktally._arrays import arrow_column, check_matrix_shape
from ranktally._options import Options, key_columns, per_case, positive
from ranktally._ranks import Ranks
from ranktally._reading import Reading


def rank_lists(
    lists: Any,
    targets: Any,
    *,
    depth: int | None = None,
    exclude: Any = None,
    ignore: Any = None,
    on_excluded: str = "error",
    on_unknown: str = "error",
    keys: Any = None,
    threads: int | None = None,
) -> Ranks:
    """Find where each case's targets stand in its list of ids, best first.

    Args:
        lists: a sequence of lists, an id matrix or an Arrow list column. -1 and None pad.
        depth: how far down the rankings are known; by default the longest list. With
            `depth=20`, a target that is absent from a shorter list is a miss at 20.

    The other arguments are those of `rank_scores`.
    """
    options = Options(targets, exclude, ignore, on_excluded, on_unknown, threads)
    if (column := arrow_column(lists)) is not None:
        reading = Reading(ids="text", depth=depth).for_core()
        outcome = _core.rank_table(
            {"lists": column}, None, reading, options.converted(), None, None
        )
        return Ranks(outcome["ranks"], key_columns(keys))
    is_text_matrix = type(lists) is np.ndarray and lists.dtype.kind == "U" and lists.ndim == 2
    rows = lists if is_text_matrix else per_case(lists, "lists")
    width = len(rows[0]) if len(rows) and hasattr(rows[0], "__len__") else None
    options, depth = options.converted(list_width=width), positive(depth, "depth")
    if is_text_matrix:
        codes = np.require(rows, rows.dtype.newbyteorder("="), ["C", "A"])[..., None].view(
            np.uint32
        )
        inner = _core.rank_text_matrix(codes, depth, options)
    elif isinstance(rows, np.ndarray):
        check_matrix_shape(rows.shape, "lists")
        inner = _core.rank_lists([rows], len(rows), depth, options)
    else:
        inner = _core.rank_lists(rows, None, depth, options)
    return Ranks(inner, key_columns(keys))
