"""Evaluation on Spark. Spark moves the rows; the same core as on one machine ranks them."""

import pickle
from functools import partial
from typing import Any

from ranktally import _core
from ranktally._convert import is_path
from ranktally._evaluator import Evaluator
from ranktally._extras import needs_extra
from ranktally._groups import Label, as_asked, results_of
from ranktally._options import Options
from ranktally._result import DEFAULT_METRICS, Result
from ranktally._types import By, Inputs, Metrics
from ranktally.errors import Hint, InputError, InputTypeError

with needs_extra("spark"):
    from pyspark.sql import SparkSession

    from ranktally.spark import _frames, _tasks

__all__ = ["evaluate"]


def evaluate(
    predictions: Any,
    targets: Any = None,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    columns: Any = None,
    ties: str = "expected",
    by: By | None = None,
    **options: Any,
) -> Result | dict[Any, Result]:
    """Evaluate a Spark DataFrame, or score-matrix shards on shared storage.

    Args:
        predictions: a DataFrame in the list, wide or long layout; or a list of shard paths.
        targets: a DataFrame to join on its keys; or a path for each shard. By default they are a
            column of the predictions.
        exclude: a DataFrame to join on its keys.

    The other arguments are those of `evaluate_file`. Any DataFrame can be a `Source`.
    """
    given = Options.of({"columns": columns, **options}, by)
    task = _tasks.Task(Evaluator(metrics, ties=ties), given)
    inputs: Inputs = {}
    if _frames.is_frame(predictions):
        rows, work, inputs = _frames.arrange(predictions, targets, task)
    else:
        if given.exclude is not None:
            hint = Hint({"columns": {"exclude": "NAME"}})
            raise InputError("beside shards, exclusions are a column", hints=[hint])
        shards = _pair_shards(predictions, targets)
        rows = SparkSession.active().range(len(shards), numPartitions=len(shards))
        work = partial(_tasks.rank_shards, task, shards)
    # Spark hands over one output per partition, however often its task was tried.
    states = rows.mapInArrow(partial(_tasks.run, work), "state binary").collect()
    return as_asked(_merge([pickle.loads(row.state) for row in states], task, inputs), by)


def _pair_shards(shards: Any, targets: Any) -> list[tuple[Any, Any]]:
    if not (isinstance(shards, list | tuple) and shards and all(map(is_path, shards))):
        raise InputTypeError("predictions must be a Spark DataFrame or a list of shard paths")
    if targets is None:
        return [(shard, None) for shard in shards]
    if not isinstance(targets, list | tuple) or len(targets) != len(shards):
        raise InputError(f"there are {len(shards)} shards; give a list of as many targets' files")
    return list(zip(shards, targets, strict=True))


def _merge(
    states: list[_tasks.State | Exception], task: _tasks.Task, inputs: Inputs
) -> dict[Label, Result]:
    checks: list[str] = []
    merged: dict[Label, Evaluator] = {} if task.options.by else {(): task.new_evaluator()}
    for state in states:
        if isinstance(state, Exception):
            raise state
        checks += state.checks
        inputs = inputs or state.inputs
        for label, evaluator in state.evaluators:
            merged.setdefault(label, task.new_evaluator()).merge(evaluator)
    _core.check_together(checks, task.options.checked())
    tallies = {label: evaluator._tally for label, evaluator in merged.items()}
    return results_of(tallies, task.options.by, inputs)
