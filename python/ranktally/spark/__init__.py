"""Evaluation on Spark. Spark moves the rows; the same core as on one machine ranks them."""

import pickle
from functools import partial
from typing import Any

from ranktally import _core
from ranktally._convert import is_path
from ranktally._evaluator import Evaluator
from ranktally._extras import needs_extra
from ranktally._options import Options
from ranktally._result import DEFAULT_METRICS, Result
from ranktally._types import Inputs, Metrics
from ranktally.errors import Hint, InputError, InputTypeError

with needs_extra("spark"):
    from pyspark.sql import DataFrame, SparkSession

    from ranktally.spark import _frames, _tasks

__all__ = ["evaluate"]


def evaluate(
    predictions: Any,
    targets: Any = None,
    metrics: Metrics = DEFAULT_METRICS,
    *,
    columns: Any = None,
    ties: str = "expected",
    by: str | None = None,
    **options: Any,
) -> Result | dict[Any, Result]:
    """Evaluate a Spark DataFrame, or score-matrix shards on shared storage.

    Args:
        predictions: a DataFrame in the list, wide or long layout; or a list of shard paths.
        targets: a DataFrame to join on its keys; or a path for each shard. By default they are a
            column of the predictions.
        by: a column beside the targets. The result is then a dict, with a `Result` per value.

    The other arguments are those of `evaluate_file`.
    """
    given = Options.of({"columns": columns, **options})
    if given.exclude is not None:
        hint = Hint({"columns": {"exclude": "NAME"}})
        raise InputError("on Spark, exclusions are a column", hints=[hint])
    task = _tasks.Task(Evaluator(metrics, ties=ties), given, by)
    inputs: Inputs = {}
    if isinstance(predictions, DataFrame):
        rows, work, inputs = _frames.arrange(predictions, targets, task, ties.lower() == "first")
    else:
        shards = _pair_shards(predictions, targets)
        rows = SparkSession.active().range(len(shards), numPartitions=len(shards))
        work = partial(_tasks.rank_shards, task, shards)
    # Spark hands over one output per partition, however often its task was tried.
    states = rows.mapInArrow(partial(_tasks.run, work), "state binary").collect()
    return _merge([pickle.loads(row.state) for row in states], task, inputs)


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
) -> Result | dict[Any, Result]:
    checks: list[str] = []
    merged = {None: task.new_evaluator()} if task.by is None else {}
    for state in states:
        if isinstance(state, Exception):
            raise state
        checks += state.checks
        inputs = inputs or state.inputs
        for label, evaluator in state.evaluators:
            merged.setdefault(label, task.new_evaluator()).merge(evaluator)
    _core.check_together(checks, task.options.checked())
    if task.by is None or not merged:
        return Result._of(merged.get(None, task.new_evaluator())._tally, inputs)
    labels = sorted(merged, key=lambda label: (label is None, label))
    return {label: Result._of(merged[label]._tally, inputs) for label in labels}
