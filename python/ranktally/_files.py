"""Ranks and metrics from dumps and tables."""

from typing import Any

from ranktally._evaluator import DEFAULT_METRICS, Metrics, new_tally
from ranktally._ranks import Ranks
from ranktally._reading import Reading, table_source
from ranktally._result import Result

# `_dumps` is imported late throughout, to keep `import ranktally` quick.


def rank_file(predictions: Any, targets: Any = None, **options: Any) -> Ranks:
    """Rank the targets in a dump, in the order of the targets.

    Args:
        predictions: a path, folder, glob or list of parts, or "-" for standard input. Parquet,
            CSV, TSV, JSONL, JSON, TREC, `.npy`, `.npz` or `.safetensors`; plain, gzip or zstd.
        targets: a file, table or dict, joined on its keys if both sides have them; or a sequence
            in the order of the rows. By default, a column of the predictions.
        columns: the names of columns by role, such as `{"key": "visit", "target": "y"}`.
        kind: "lists" or "scores", for a matrix of integers.
        on_missing: "error", "miss" or "skip", for a target whose key has no prediction.
        header: False for a text file whose columns are known only as 0, 1, and so on.
        ids: "auto", "text" or "number": whether `0123` and `123` are one id.
        close_gaps: accept a long table that lacks some ranks.

    `depth` is as in `rank_lists`. `first_id`, `item_ids`, `exclude`, `ignore`, `on_excluded`,
    `on_unknown` and `threads` are as in `rank_scores`.
    """
    from ranktally._dumps import rank_files

    return rank_files(predictions, targets, Reading.of(options)).ranks


def evaluate_file(
    predictions: Any,
    targets: Any = None,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    ties: str = "expected",
    **options: Any,
) -> Result:
    """Like `rank_file(...).metrics(...)`, but keeps nothing per case that a join does not need."""
    from ranktally._dumps import rank_files

    tally = new_tally(metrics, ties)
    rank_files(predictions, targets, Reading.of(options), tally)
    return Result._of(tally)


def rank_table(predictions: Any, targets: Any = None, **options: Any) -> Ranks:
    """Like `rank_file`, for a pandas, polars, pyarrow or DuckDB table.

    It also takes dicts: `{key: ranked list}` or `{key: {item: score}}`.
    """
    from ranktally._dumps import rank_source

    return rank_source(table_source(predictions, False), targets, Reading.of(options)).ranks
