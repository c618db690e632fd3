"""What executors run: a partition in, one small state out."""

import copy
import itertools
import json
import pickle
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import TaskContext

from ranktally._driver import rank_input, rank_partition
from ranktally._evaluator import Evaluator
from ranktally._inputs import file_input, memory_input
from ranktally._options import Options
from ranktally._ranks import Ranks
from ranktally._types import Inputs
from ranktally.errors import RanktallyError

LABEL, ORDER = "ranktally label", "ranktally order"


class State(NamedTuple):
    # With their labels, which are None if there is no `by`.
    evaluators: list[tuple[Any, Evaluator]]
    checks: list[str]
    inputs: Inputs


class Task(NamedTuple):
    empty: Evaluator
    options: Options
    by: str | None

    def new_evaluator(self) -> Evaluator:
        return copy.copy(self.empty)

    def options_here(self, label: str | None) -> Options:
        context = TaskContext.get()
        threads = self.options.threads or (max(int(context.cpus()), 1) if context else 1)
        return self.options._replace(threads=threads, labels=(label,) if label else ())

    def slices(self, ranks: Ranks, labels: Any) -> list[tuple[Any, Evaluator]]:
        parts = [(label, self.new_evaluator(), part) for label, part in ranks.by(labels).items()]
        for _, evaluator, part in parts:
            evaluator.update(part)
        return [(label, evaluator) for label, evaluator, _ in parts]


def run(work: Callable[[Iterator[Any]], State], batches: Iterator[Any]) -> Iterator[Any]:
    """Bad data is returned rather than raised: trying the task again would not fix it."""
    state: State | Exception = State([], [], {})
    try:
        if (first := next(batches, None)) is not None:
            state = work(itertools.chain([first], batches))
    except RanktallyError as error:
        # A row's number means nothing outside its partition; its key stays in the message.
        if error.file is None:
            error.place = None
        state = error
    yield pa.record_batch({"state": [pickle.dumps(state)]})


def rank_streamed(task: Task, names: list[str], batches: Iterator[Any]) -> State:
    batches = (batch.rename_columns(names) for batch in batches)
    first, failures = next(batches), []

    def watched() -> Iterator[Any]:
        try:
            yield from itertools.chain([first], batches)
        except Exception as failure:
            failures.append(failure)

    try:
        return _rank(task, pa.RecordBatchReader.from_batches(first.schema, watched()), None)
    finally:
        # Trouble with the transport is not bad data: the task must fail, and be tried again.
        if failures:
            raise failures[0]


def rank_shuffled(task: Task, batches: Iterator[Any]) -> State:
    rows = pa.Table.from_batches(list(batches))
    predictions, *targets = (
        pa.Table.from_struct_array(side.drop_null())
        if side.null_count < len(side)
        else pa.schema(side.type).empty_table()
        for side in rows.columns
    )
    if ORDER in predictions.column_names:
        predictions = predictions.sort_by(ORDER).drop_columns(ORDER)
    return _rank(task, predictions, targets[0] if targets else None)


def _rank(task: Task, predictions: Any, targets: Any) -> State:
    evaluator = task.new_evaluator()
    tally = evaluator._tally if task.by is None else None
    options = task.options_here(task.by and LABEL)
    ranked = rank_partition(memory_input(predictions), targets, options, tally)
    if tally is not None:
        return State([(None, evaluator)], [ranked.checks], {})
    slices = task.slices(ranked.ranks, ranked.labels[0] if ranked.labels else [])
    return State([(json.loads(label)[0], part) for label, part in slices], [ranked.checks], {})


def rank_shards(task: Task, shards: list[tuple[Any, Any]], batches: Iterator[Any]) -> State:
    state = State([], [], {})
    for number in (number for batch in batches for number in batch["id"].to_pylist()):
        scores, targets = shards[number]
        ranked = rank_input(file_input(scores), targets, task.options_here(task.by))
        labels = ranked.labels[0] if ranked.labels else [None] * len(ranked.ranks)
        state.evaluators.extend(task.slices(ranked.ranks, labels))
        state.inputs.update(ranked.ranks.inputs)
    return state
