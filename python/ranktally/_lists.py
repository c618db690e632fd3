"""Ranks from lists whose order is the ranking."""

from typing import Any

import numpy as np

from ranktally import _core
from ranktally._cases import Cases, hints_for_arrays
from ranktally._convert import check_matrix_shape, per_case
from ranktally._driver import rank_input
from ranktally._frames import arrow_column, has_default_columns, is_frame
from ranktally._index import indexes_of
from ranktally._inputs import memory_input
from ranktally._options import Options
from ranktally._ranks import Ranks
from ranktally._source import Source
from ranktally._types import Gains, OnEmpty, TableInput


def rank_lists(
    lists: Any,
    targets: Any,
    *,
    depth: int | None = None,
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
    """Find where each case's targets stand in its list of ids, best first.

    Args:
        lists: a sequence of lists, an id matrix or an Arrow list column.
        depth: how far down the rankings are known; by default the longest list. With
            `depth=20`, a target that is absent from a shorter list is a miss at 20.

    The other arguments are those of `rank_scores`.
    """
    given = Options(
        ids="text",
        depth=depth,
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
    options = given.checked()
    is_plain = type(lists) is list or type(lists) is np.ndarray
    if not is_plain and (_is_table(lists) or arrow_column(lists) is not None):
        with hints_for_arrays("lists"):
            return _rank_table(lists, targets, keys, given)
    cases = Cases.of(lists, targets, keys, options)
    rows = (cases.targets, cases.exclude)
    if type(lists) is np.ndarray and lists.dtype.kind == "U" and lists.ndim == 2:
        native = np.require(lists, lists.dtype.newbyteorder("="), ["C", "A"])
        code_points = native[..., None].view(np.uint32)
        return cases.ranks(_core.rank_text_matrix(code_points, rows, options), "list")
    lists = per_case(lists, "lists")
    if isinstance(lists, np.ndarray):
        check_matrix_shape(lists.shape, "lists")
    return cases.ranks(_core.rank_lists(lists, rows, options), "list")


def _is_table(lists: Any) -> bool:
    return isinstance(lists, Source) or (is_frame(lists) and not has_default_columns(lists))


def _rank_table(lists: Any, targets: Any, keys: Any, options: Options) -> Ranks:
    """A table, whose columns have roles, or one Arrow column."""
    table = memory_input(lists) if _is_table(lists) else TableInput("column", arrow_column(lists))
    if keys is None and table.form != "column":
        return rank_input(table, targets, options, None, indexes_of(lists)).ranks
    cases = Cases.of(lists, targets, keys, options.checked())
    ranked = rank_input(table, cases.targets, options._replace(exclude=cases.exclude))
    return cases.ranks(ranked.ranks._inner, "list")
