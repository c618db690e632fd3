"""Asks Spark for partitions in which each key's predictions and targets are together."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from pyspark.sql import DataFrame, functions
from pyspark.sql.types import IntegralType

from ranktally import _core
from ranktally._source import Source
from ranktally._types import Inputs
from ranktally.errors import InputError, InputTypeError
from ranktally.spark._columns import column_of, filtered, type_of
from ranktally.spark._tasks import ORDER, State, Task, rank_shuffled, rank_streamed


def is_frame(value: Any) -> bool:
    return isinstance(value.data if isinstance(value, Source) else value, DataFrame)


def arrange(
    predictions: Any, targets: Any, task: Task, in_order: bool
) -> tuple[Any, Callable[..., State], Inputs]:
    """The rows to map over, what to do with each partition of them, and how they are read."""
    sources = _sources(predictions=predictions, targets=targets, exclude=task.options.exclude)
    task = task._replace(
        options=task.options._replace(exclude=None),
        sources={name: replace(own, data=None) for name, own in sources.items()},
    )
    frames = {name: filtered(own, name) for name, own in sources.items()}
    inputs, needs = _describe(frames, task)
    for name in frames.keys() - {"predictions"}:
        if inputs[name]["paired"] != "by key":
            raise InputError(
                f"DataFrames have no row order, so the {name} need a key to be joined on"
            )
    task = task._replace(options=task.options._replace(runs=_runs(frames, inputs)))
    columns = {
        name: _columns_to_send(frame, needs[name]["unread"]) for name, frame in frames.items()
    }
    if len(frames) == 1 and inputs["predictions"]["layout"] != "long":
        rows = frames["predictions"].select(columns["predictions"])
        # mapInArrow takes a dot in a name for a field of a struct.
        numbered = rows.toDF(*map(str, range(len(rows.columns))))
        return numbered, partial(rank_streamed, task, rows.columns), inputs
    if in_order:
        columns["predictions"].append(functions.monotonically_increasing_id().alias(ORDER))

    keys = {name: needs[name]["keys"] for name in frames}
    key_types = [type_of(frames[name], key) for name in frames for key in keys[name]]
    are_integers = all(isinstance(kind, IntegralType) for kind in key_types)
    if task.options.on_empty_key == "skip" and len(keys["predictions"]) == 1:
        # Anonymous rows can be most of a log, and would all go to one task.
        frames = {
            name: own.filter(column_of(own, keys[name][0]).isNotNull())
            for name, own in frames.items()
        }
    sides = [
        frame.select(
            _bucket(frame, keys[name], are_integers), functions.struct(*columns[name]).alias(name)
        )
        for name, frame in frames.items()
    ]
    rows = reduce(partial(DataFrame.unionByName, allowMissingColumns=True), sides)
    return rows.repartition("bucket").drop("bucket"), partial(rank_shuffled, task), inputs


def _sources(**given: Any) -> dict[str, Source]:
    sources = {}
    for name, value in given.items():
        if is_frame(value):
            sources[name] = value if isinstance(value, Source) else Source(value)
        elif value is not None:
            raise InputTypeError(f"with a DataFrame of predictions, {name} must be a DataFrame too")
    return sources


def _describe(frames: dict[str, Any], task: Task) -> tuple[Inputs, dict[str, dict[str, list[str]]]]:
    """Names and types settle the layout, so no row is needed."""
    empty = {name: task.table(name, frame.limit(0).toArrow()) for name, frame in frames.items()}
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


def _columns_to_send(frame: Any, unread: list[str]) -> list[Any]:
    """Those that are not read go as nulls, which cost nothing and keep the layout as it is."""
    return [
        functions.lit(None).cast(field.dataType).alias(field.name)
        if field.name in unread
        else column_of(frame, field.name)
        for field in frame.schema.fields
    ]


def _bucket(frame: Any, keys: list[str], are_integers: bool) -> Any:
    """A hash under which 7, 7.0, "7" and "007" meet, so that the core can judge them."""
    parts = [column_of(frame, name) for name in keys]
    if are_integers:
        hashed = [functions.coalesce(part.cast("long"), functions.lit(-1)) for part in parts]
    else:
        texts = [functions.coalesce(part.cast("string"), functions.lit("-1")) for part in parts]
        hashed = [
            functions.coalesce(text.try_cast("double").cast("string"), text) for text in texts
        ]
    return functions.xxhash64(*hashed).alias("bucket")
