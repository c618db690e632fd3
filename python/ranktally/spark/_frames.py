"""Asks Spark for partitions in which each key's predictions and targets are together."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, functions
from pyspark.sql.types import IntegralType

from ranktally import _core
from ranktally._inputs import memory_input
from ranktally._types import Inputs
from ranktally.errors import InputError, InputTypeError
from ranktally.spark._tasks import LABEL, ORDER, State, Task, rank_shuffled, rank_streamed


def arrange(
    predictions: Any, targets: Any, task: Task, in_order: bool
) -> tuple[Any, Callable[..., State], Inputs]:
    """The rows to map over, what to do with each partition of them, and how they are read."""
    if not isinstance(targets, DataFrame | None):
        raise InputTypeError("with a DataFrame of predictions, targets must be a DataFrame too")
    frames = [frame for frame in (predictions, targets) if frame is not None]
    inputs, unread = _describe(frames, task)
    if targets is not None and inputs["targets"]["paired"] != "by key":
        raise InputError("DataFrames have no row order, so the targets need a key to be joined on")
    is_joined = targets is not None or inputs["predictions"]["layout"] == "long"
    keys = [own["columns"].get("key", []) for own in inputs.values()]
    columns = [_columns_to_send(*own, task) for own in zip(frames, unread, strict=True)]
    if task.by is not None:
        # As JSON, a label of any type passes through the core as text and comes back as itself.
        label = functions.array(_column(frames[-1], task.by))
        columns[-1].append(functions.to_json(label).alias(LABEL))
    if not is_joined:
        rows = predictions.select(columns[0])
        # mapInArrow takes a dot in a name for a field of a struct.
        numbered = rows.toDF(*map(str, range(len(columns[0]))))
        return numbered, partial(rank_streamed, task, rows.columns), inputs
    if in_order:
        columns[0].append(functions.monotonically_increasing_id().alias(ORDER))

    are_integers = all(
        _is_integer(frame, name) for frame, own in zip(frames, keys, strict=True) for name in own
    )
    sides = [
        frame.select(_bucket(frame, own, are_integers), functions.struct(*selected).alias(side))
        for frame, own, selected, side in zip(
            frames, keys, columns, ("predictions", "targets"), strict=False
        )
    ]
    rows = sides[0] if targets is None else sides[0].unionByName(sides[1], allowMissingColumns=True)
    return rows.repartition("bucket").drop("bucket"), partial(rank_shuffled, task), inputs


def _describe(frames: list[Any], task: Task) -> tuple[Inputs, list[list[str]]]:
    """Names and types settle the layout, so no row is needed."""
    first, *others = (memory_input(frame.limit(0).toArrow()) for frame in frames)
    options = task.options._replace(labels=() if task.by is None else (task.by,))
    described, unread = _core.describe(
        (first, next(iter(others), None), None, None), options.checked()
    )
    return dict(json.loads(described)), unread


def _columns_to_send(frame: Any, unread: list[str], task: Task) -> list[Any]:
    """Those that are not read go as nulls, which cost nothing and keep the layout as it is."""
    columns = []
    for field in frame.schema.fields:
        if field.name not in unread:
            columns.append(_column(frame, field.name))
        elif task.by is None or _core.normalized_name(field.name) != _core.normalized_name(task.by):
            columns.append(functions.lit(None).cast(field.dataType).alias(field.name))
    return columns


def _column(frame: Any, name: str) -> Any:
    """By its name in any spelling, or by a dotted path."""
    root, path = _core.locate_column(frame.columns, name)
    column = frame["`" + frame.columns[root].replace("`", "``") + "`"]
    for field in path:
        column = column[field]
    return column


def _is_integer(frame: Any, name: str) -> bool:
    return isinstance(frame.select(_column(frame, name)).schema[0].dataType, IntegralType)


def _bucket(frame: Any, keys: list[str], are_integers: bool) -> Any:
    """A hash under which 7, 7.0, "7" and "007" meet, so that the core can judge them."""
    parts = [_column(frame, name) for name in keys]
    if are_integers:
        hashed = [functions.coalesce(part.cast("long"), functions.lit(-1)) for part in parts]
    else:
        texts = [functions.coalesce(part.cast("string"), functions.lit("-1")) for part in parts]
        hashed = [
            functions.coalesce(text.try_cast("double").cast("string"), text) for text in texts
        ]
    return functions.xxhash64(*hashed).alias("bucket")
