"""A DataFrame's columns by the names that the core knows them by, and filters on them."""

import operator
from functools import reduce
from typing import Any

from pyspark.sql import functions, types

from ranktally import _core
from ranktally._source import Source, conditions_of
from ranktally.errors import InputError


def column_of(frame: Any, name: str) -> Any:
    """By its name in any spelling, or by a dotted path."""
    root, path = _core.locate_column(frame.columns, name)
    column = frame["`" + frame.columns[root].replace("`", "``") + "`"]
    for field in path:
        column = column[field]
    return column


def _type_of(frame: Any, name: str) -> Any:
    return frame.select(column_of(frame, name)).schema[0].dataType


def filtered(source: Source, input: str) -> Any:
    """Lets Spark skip what fails `where`. The core tests the rows that are left once more."""
    frame, conditions = source.data, conditions_of(source)
    for name, values in conditions:
        frame = frame.filter(_passes(column_of(frame, name), _type_of(frame, name), values))
    if conditions and frame.isEmpty():
        reason = f"no row has {dict(conditions)}; check how the values are spelled"
        raise InputError(reason, input=input)
    return frame


def _passes(column: Any, kind: Any, values: list[str]) -> Any:
    tests = [column.isNull()] if "" in values else []
    if isinstance(kind, types.StringType):
        tests.append(column.isin(values))
        # Numbers and booleans match in any spelling.
        if numbers := [number for number in map(_as_float, values) if number is not None]:
            tests.append(column.try_cast("double").isin(numbers))
        if words := [own.lower() for own in values if own.lower() in ("true", "false")]:
            tests.append(functions.lower(column).isin(words))
    else:
        zone = "Z" if isinstance(kind, types.TimestampType) else ""
        tests.append(column.isin([functions.lit(own + zone).try_cast(kind) for own in values]))
    return reduce(operator.or_, tests)


def _as_float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
