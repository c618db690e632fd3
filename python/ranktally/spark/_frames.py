"""Asks Spark for partitions in which each key's predictions and targets are together."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, functions
from pyspark.sql.types import IntegralType

from ranktally import _core
from ranktally.errors import InputError, InputTypeError
from ranktally.spark._tasks import LABEL, ORDER, State, Task, rank_shuffled, rank_streamed

_SAMPLE_ROWS = 1000
_TARGET_ROLES = ("target", "gain", "exclude")


def arrange(
    predictions: Any, targets: Any, task: Task, in_order: bool
) -> tuple[Any, Callable[..., State]]:
    """The rows to map over, and what to do with each partition of them."""
    if not isinstance(targets, DataFrame | None):
        raise InputTypeError("with a DataFrame of predictions, targets must be a DataFrame too")
    frames = [frame for frame in (predictions, targets) if frame is not None]
    samples: list[Any] = [{"stream": frame.limit(_SAMPLE_ROWS).toArrow()} for frame in frames]
    reading = task.reading.for_core()
    layout = _core.describe_tables(samples[0], samples[1] if samples[1:] else None, reading)
    if targets is not None and not layout["joined"]:
        raise InputError("DataFrames have no row order, so the targets need a key to be joined on")

    # The sample has settled each column's role, and no partition may judge otherwise.
    roles = dict(layout["roles"])
    given = {role: names for role, names in reading.columns if role not in roles}
    task = task._replace(reading=task.reading._replace(columns=given | roles))
    keys = [layout["keys"], layout["target_keys"]][: len(frames)]
    names = [list(own) for own in keys]
    for role, own in roles.items():
        names[-1 if role in _TARGET_ROLES else 0] += own
    columns = [
        [_column(frame, name) for name in dict.fromkeys(own)]
        for frame, own in zip(frames, names, strict=True)
    ]
    if task.by is not None:
        # As JSON, a label of any type passes through the core as text and comes back as itself.
        label = functions.array(_column(frames[-1], task.by))
        columns[-1].append(functions.to_json(label).alias(LABEL))
    if not layout["joined"]:
        rows = predictions.select(columns[0])
        # mapInArrow takes a dot in a name for a field of a struct.
        return rows.toDF(*map(str, range(len(columns[0])))), partial(
            rank_streamed, task, rows.columns
        )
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
    return rows.repartition("bucket").drop("bucket"), partial(rank_shuffled, task)


def _column(frame: Any, name: str) -> Any:
    quoted = _core.find_column(frame.columns, name).replace("`", "``")
    return frame[f"`{quoted}`"]


def _is_integer(frame: Any, name: str) -> bool:
    return isinstance(frame.schema[_core.find_column(frame.columns, name)].dataType, IntegralType)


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
