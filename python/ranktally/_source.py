"""One input with its own description."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ranktally._types import Format
from ranktally.errors import InputError, InputTypeError


@dataclass(frozen=True)
class Source:
    """A file or table, with what ranktally cannot tell from it. Accepted wherever those are.

    Args:
        data: a path, folder, glob or list of paths; or a table or dict.
        format: by default it is detected. "lines" is a key and then its items on each line, and
            "lists" nothing but items.
        header: whether a text file starts with the names of its columns.
        columns: the column of each role, by name, position or dotted path. None says that a role
            has no column.
        separator: the character between the ids of a list in a cell.
        where: for some columns, the value or the list of values that a row must have to be read.
            None matches an empty cell.

    Example:
        `Source("ratings.dat", header=False, columns={"key": 0, "target": 1, "gain": None})`
    """

    data: Any
    _: KW_ONLY
    format: Format | None = None
    header: bool | None = None
    columns: Mapping[str, str | int | Sequence[str | int] | None] | None = None
    separator: str | None = None
    where: Mapping[str, Any] | None = None


def conditions_of(source: Source) -> list[tuple[str, list[str]]]:
    """Each column of `where`, with its values as a text file would spell them."""
    if not isinstance(source.where, Mapping | None):
        raise InputTypeError('where must map columns to values, as in {"country": ["DE", "FR"]}')
    conditions = []
    for name, given in (source.where or {}).items():
        is_one = isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable)
        values = [text for value in ([given] if is_one else given) for text in _spellings(value)]
        if not values:
            raise InputError(f"where has no value for {name!r}, so no row would be read")
        conditions.append((str(name), list(dict.fromkeys(values))))
    return conditions


def _spellings(value: Any) -> list[str]:
    if value is None or (isinstance(value, float) and value != value):
        return [""]
    if isinstance(value, datetime.datetime):
        in_utc = value.astimezone(datetime.timezone.utc) if value.tzinfo else value
        return [in_utc.replace(tzinfo=None).isoformat(joint) for joint in "T "]
    if isinstance(value, str | int | float | datetime.date):
        return [str(value)]
    if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
        return _spellings(value.item())
    raise InputTypeError(f"where takes strings, numbers, booleans, dates and None, not {value!r}")
