"""What executors run: a partition in, one small state out."""

import copy
import itertools
import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import TaskContext

from ranktally._driver import Ranked, rank_input, rank_partition
from ranktally._evaluator import Evaluator
from ranktally._groups import Label
from ranktally._inputs import file_input, memory_input
from ranktally._options import Options
from ranktally._source import Source
from ranktally._types import Inputs, TableInput
from ranktally.errors import RanktallyError
from ranktally.spark._shuffle import unpack


class State(NamedTuple):
    evaluators: list[tuple[Label, Evaluator]]
    checks: list[str]
    inputs: Inputs


class Task(NamedTuple):
    empty: Evaluator
    options: Options
    sources: Mapping[str, Source] = {}
    """The description of each DataFrame, without its data."""
    schemas: Mapping[str, Any] = {}
    """The Arrow schema of each."""

    def new_evaluator(self) -> Evaluator:
        return copy.copy(self.empty)

    def options_here(self) -> Options:
        context = TaskContext.get()
        threads = self.options.threads or (max(int(context.cpus()), 1) if context else 1)
        return self.options._replace(threads=threads)

    def table(self, name: str, data: Any) -> TableInput:
        return memory_input(replace(self.sources[name], data=data))

    def with_all_columns(self, name: str, batch: Any) -> Any:
        """Columns that are not read are not sent. As nulls, they keep the layout as it is."""
        schema, sent = self.schemas[name], set(batch.schema.names)
        columns = [
            batch[field.name] if field.name in sent else pa.nulls(len(batch), field.type)
            for field in schema
        ]
        return pa.record_batch(columns, schema.names)

    def evaluators(self, ranked: Ranked) -> list[tuple[Label, Evaluator]]:
        """Unlike tallies, they can be pickled."""
        evaluators = []
        for label, group in ranked.groups.items():
            evaluator = self.new_evaluator()
            evaluator._tally = group.tally or evaluator._tally
            evaluators.append((label, evaluator))
        return evaluators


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
    batches = (
        task.with_all_columns("predictions", batch.rename_columns(names)) for batch in batches
    )
    first, failures = next(batches), []

    def watched() -> Iterator[Any]:
        try:
            yield from itertools.chain([first], batches)
        except Exception as failure:
            failures.append(failure)

    try:
        stream = pa.RecordBatchReader.from_batches(first.schema, watched())
        return _rank(task, {"predictions": stream})
    finally:
        # Trouble with the transport is not bad data: the task must fail, and be tried again.
        if failures:
            raise failures[0]


def rank_shuffled(task: Task, batches: Iterator[Any]) -> State:
    merged: dict[Label, Evaluator] = {}
    checks = []
    for inputs in unpack(batches):
        tables = {name: schema.empty_table() for name, schema in task.schemas.items()}
        for name, own in inputs.items():
            tables[name] = pa.Table.from_batches(
                [task.with_all_columns(name, part) for part in own]
            )
        state = _rank(task, tables)
        checks += state.checks
        for label, evaluator in state.evaluators:
            merged.setdefault(label, task.new_evaluator()).merge(evaluator)
    return State(list(merged.items()), checks, {})


def _rank(task: Task, tables: dict[str, Any]) -> State:
    inputs = {name: task.table(name, data) for name, data in tables.items()}
    options = task.options_here()._replace(exclude=inputs.get("exclude"))
    ranked = rank_partition(
        inputs["predictions"], inputs.get("targets"), options, task.empty._tally
    )
    return State(task.evaluators(ranked), [ranked.checks], {})


def rank_shards(task: Task, shards: list[tuple[Any, Any]], batches: Iterator[Any]) -> State:
    state = State([], [], {})
    for number in (number for batch in batches for number in batch["id"].to_pylist()):
        scores, targets = shards[number]
        ranked = rank_input(file_input(scores), targets, task.options_here(), task.empty._tally)
        state.evaluators.extend(task.evaluators(ranked))
        state.inputs.update(ranked.inputs)
    return state
