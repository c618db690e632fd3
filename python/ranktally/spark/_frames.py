"""Asks Spark for partitions in which each key's predictions and targets are together."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from pyspark.sql import DataFrame

from ranktally import _core
from ranktally._source import Source
from ranktally._types import Inputs
from ranktally.errors import InputError, InputTypeError
from ranktally.spark._columns import column_of, filtered
from ranktally.spark._shuffle import PACKETS, Packer
from ranktally.spark._tasks import State, Task, rank_shuffled, rank_streamed

# For platforms on which the setting is "auto".
_USUAL_PARTITIONS = 200


def is_frame(value: Any) -> bool:
    return isinstance(value.data if isinstance(value, Source) else value, DataFrame)


def arrange(predictions: Any, targets: Any, task: Task) -> tuple[Any, Callable[..., State], Inputs]:
    """The rows to map over, what to do with each partition of them, and how they are read."""
    sources = _sources(predictions=predictions, targets=targets, exclude=task.options.exclude)
    task = task._replace(
        options=task.options._replace(exclude=None),
        sources={name: replace(own, data=None) for name, own in sources.items()},
    )
    frames = {name: filtered(own, name) for name, own in sources.items()}
    task = task._replace(
        schemas={name: own.limit(0).toArrow().schema for name, own in frames.items()}
    )
    inputs, needs = _describe(task)
    for name in frames.keys() - {"predictions"}:
        if inputs[name]["paired"] != "by key":
            raise InputError(
                f"DataFrames have no row order, so the {name} need a key to be joined on"
            )
    task = task._replace(options=task.options._replace(runs=_runs(frames, inputs)))
    read = {
        name: [own for own in frame.columns if own not in needs[name]["unread"]]
        for name, frame in frames.items()
    }
    if len(frames) == 1 and inputs["predictions"]["layout"] != "long":
        names = read["predictions"]
        return _numbered(frames["predictions"], names), partial(rank_streamed, task, names), inputs

    partitions = frames["predictions"].sparkSession.conf.get("spark.sql.shuffle.partitions")
    buckets = int(partitions) if partitions.isdecimal() else _USUAL_PARTITIONS
    packets = []
    for name, frame in frames.items():
        has_one_key = len(inputs[name]["columns"]["key"]) == 1
        # Anonymous rows can be most of a log, and would all go to one task.
        drops_null_keys = task.options.on_empty_key == "skip" and has_one_key
        packer = Packer(name, read[name], needs[name]["keys"], buckets, drops_null_keys)
        packets.append(_numbered(frame, read[name]).mapInArrow(packer.pack, PACKETS))
    rows = reduce(lambda first, second: first.union(second), packets).repartition("bucket")
    # Rows keep their order, which decides ties="first".
    rows = rows.sortWithinPartitions("bucket", "task", "number")
    return rows, partial(rank_shuffled, task), inputs


def _sources(**given: Any) -> dict[str, Source]:
    sources = {}
    for name, value in given.items():
        if is_frame(value):
            sources[name] = value if isinstance(value, Source) else Source(value)
        elif value is not None:
            raise InputTypeError(f"with a DataFrame of predictions, {name} must be a DataFrame too")
    return sources


def _describe(task: Task) -> tuple[Inputs, dict[str, dict[str, list[str]]]]:
    """Names and types settle the layout, so no row is needed."""
    empty = {name: task.table(name, schema.empty_table()) for name, schema in task.schemas.items()}
    arguments = (empty["predictions"], empty.get("targets"), empty.get("exclude"), None)
    described, needs = _core.describe(arguments, task.options.checked())
    inputs = dict(json.loads(described))
    return inputs, dict(zip(inputs, needs, strict=True))


def _runs(frames: dict[str, Any], inputs: Inputs) -> tuple[Any, ...]:
    """A partition cannot tell by itself which runs its keys are missing from."""
    names = inputs["predictions"]["columns"].get("run", [])
    if not names or "targets" not in frames:
        return ()
    frame = frames["predictions"]
    columns = [column_of(frame, name).alias(str(at)) for at, name in enumerate(names)]
    return tuple(own.combine_chunks() for own in frame.select(columns).distinct().toArrow().columns)


def _numbered(frame: Any, names: list[str]) -> Any:
    """mapInArrow takes a dot in a name for a field of a struct."""
    return frame.select([column_of(frame, name).alias(str(at)) for at, name in enumerate(names)])
