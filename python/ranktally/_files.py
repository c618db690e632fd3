"""Ranks and metrics from dumps and tables."""

from typing import Any, overload

from ranktally._driver import rank_input
from ranktally._groups import as_asked
from ranktally._index import indexes_of
from ranktally._inputs import file_input, memory_input
from ranktally._options import Options
from ranktally._ranks import Ranks
from ranktally._result import DEFAULT_METRICS, Result, new_tally
from ranktally._types import By, Metrics


@overload
def rank_file(
    predictions: Any, targets: Any = None, *, by: None = None, **options: Any
) -> Ranks: ...
@overload
def rank_file(
    predictions: Any, targets: Any = None, *, by: By, **options: Any
) -> dict[Any, Ranks]: ...
def rank_file(
    predictions: Any, targets: Any = None, *, by: By | None = None, **options: Any
) -> Ranks | dict[Any, Ranks]:
    """Rank the targets in a dump, in the order of the targets.

    Args:
        predictions: a path, folder, glob or list of parts, or "-" for standard input. Parquet,
            Arrow, CSV, TSV, JSON, TREC, `.npy`, `.npz` or `.safetensors`; plain, gzip, zstd or
            zip. Any input can be a `Source`, which describes it on its own.
        targets: a file, table or dict, joined on its keys if both sides have them; or a sequence
            in the order of the rows. By default, a column of the predictions.
        columns: the names of columns by role, such as `{"key": "visit", "target": "y"}`. A
            `weight` or `exclude` column may be on either side.
        by: a column of either side, or a list of them. The result is then a dict, with an entry
            for each value or tuple of values that has a case to score.
        kind: "lists" or "scores", for a matrix of integers.
        on_missing: "error", "miss" or "skip", for a target whose key has no prediction.
        on_empty_key: "error" or "skip", for a row of any input whose key is empty.
        header: False for a text file whose columns are known only as 0, 1, and so on.
        ids: "auto", "text" or "number": whether `0123` and `123` are one id.
        close_gaps: accept a long table that lacks some ranks.

    `depth` is as in `rank_lists` or `rank_scores`. `first_id`, `item_ids`, `exclude`, `ignore`,
    `pad`, `on_excluded`, `on_unknown`, `gains`, `min_gain`, `on_empty` and `threads` are as in
    `rank_scores`.
    """
    ranked = rank_input(file_input(predictions), targets, Options.of(options, by))
    return as_asked(ranked.ranks_by_label(), by)


@overload
def evaluate_file(
    predictions: Any,
    targets: Any = None,
    metrics: Metrics = ...,
    *,
    ties: str = ...,
    by: None = None,
    **options: Any,
) -> Result: ...
@overload
def evaluate_file(
    predictions: Any,
    targets: Any = None,
    metrics: Metrics = ...,
    *,
    ties: str = ...,
    by: By,
    **options: Any,
) -> dict[Any, Result]: ...
def evaluate_file(
    predictions: Any,
    targets: Any = None,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    ties: str = "expected",
    by: By | None = None,
    **options: Any,
) -> Result | dict[Any, Result]:
    """Like `rank_file(...).metrics(...)`, but keeps nothing per case that a join does not need.

    Example:
        `evaluate_file("lists/", "events.parquet", "recall@10", by="country")["DE"]`
    """
    tally = new_tally(metrics, ties)
    ranked = rank_input(file_input(predictions), targets, Options.of(options, by), tally)
    return as_asked(ranked.results(), by)


@overload
def rank_table(
    predictions: Any, targets: Any = None, *, by: None = None, **options: Any
) -> Ranks: ...
@overload
def rank_table(
    predictions: Any, targets: Any = None, *, by: By, **options: Any
) -> dict[Any, Ranks]: ...
def rank_table(
    predictions: Any, targets: Any = None, *, by: By | None = None, **options: Any
) -> Ranks | dict[Any, Ranks]:
    """Like `rank_file`, for a pandas, polars, pyarrow or DuckDB table.

    It also takes dicts: `{key: ranked list}` or `{key: {item: score}}`.
    """
    table, indexes = memory_input(predictions), indexes_of(predictions)
    ranked = rank_input(table, targets, Options.of(options, by), None, indexes)
    return as_asked(ranked.ranks_by_label(), by)
