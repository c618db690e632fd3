"""One input with its own description."""

import copy
import datetime
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import PurePath
from typing import Any

from ranktally import _core
from ranktally._types import Format
from ranktally._urls import Url, is_collapsed_url, without_credentials
from ranktally.errors import InputError, InputTypeError

# Stands for the credentials that a pickle leaves out.
_LEFT_OUT = {"ranktally": "left out"}


@dataclass(frozen=True, repr=False)
class Source:
    """A file or table, with what ranktally cannot tell from it. Accepted wherever those are.

    Args:
        data: a path, URL, folder, glob or list of paths; or a table or dict.
        format: by default it is detected. "lines" is a key and then its items on each line, and
            "lists" nothing but items.
        header: whether a text file starts with the names of its columns.
        columns: the column of each role, by name, position or dotted path. None says that a role
            has no column.
        separator: the character between the ids of a list in a cell.
        where: for some columns, the value or the list of values that a row must have to be read.
            None matches an empty cell.
        storage_options: for a URL, the arguments of its fsspec file system. These, and the URL's
            user info and query, are left out of a repr and of a pickle.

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
    storage_options: Mapping[str, Any] | None = None

    def __repr__(self) -> str:
        shown = vars(self) | {"data": _public(self.data), "storage_options": None}
        arguments = [f"{name}={value!r}" for name, value in shown.items() if value is not None]
        if self.storage_options:
            arguments.append("storage_options=...")
        return f"Source({', '.join(arguments)})"

    def __getstate__(self) -> dict[str, Any]:
        public = _public(self.data)
        if public is self.data and not self.storage_options:
            return vars(self)
        return vars(self) | {"data": public, "storage_options": _LEFT_OUT}

    # Copies would otherwise lose their credentials as pickles do.
    def __copy__(self) -> "Source":
        return replace(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Source":
        return replace(self, **copy.deepcopy(vars(self), memo))


def _public(data: Any) -> Any:
    """The very object, unless it has a URL with credentials."""
    if isinstance(data, list | tuple):
        public = [_public(path) for path in data]
        return data if all(map(operator.is_, public, data)) else public
    if isinstance(data, str | PurePath) and without_credentials(str(data)) != str(data):
        return without_credentials(str(data))
    return data


def locate(
    path: str | os.PathLike[str], storage_options: Mapping[str, Any] | None
) -> str | _core.RemotePath:
    """A path or URL as the core takes it."""
    url = Url.of(path)
    if url is None:
        if is_collapsed_url(path):
            raise InputError("give a URL as a string, with its //; a Path drops one of the slashes")
        return os.path.expanduser(path)
    if not isinstance(storage_options, Mapping | None):
        raise InputTypeError('storage_options must be a dict, such as {"anon": True}')
    if storage_options == _LEFT_OUT:
        raise InputError(
            "this Source was pickled, which leaves out its storage options and credentials; make "
            "it again where it is read",
            file=str(url),
        )
    # Imported late, since it needs an extra.
    from ranktally._store import locate_url

    return locate_url(url, storage_options or {})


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
        digits = ["auto", "microseconds"] + ["milliseconds"] * (value.microsecond % 1000 == 0)
        return [in_utc.replace(tzinfo=None).isoformat(gap, own) for own in digits for gap in "T "]
    if isinstance(value, str | int | float | datetime.date):
        return [str(value)]
    if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
        return _spellings(value.item())
    raise InputTypeError(f"where takes strings, numbers, booleans, dates and None, not {value!r}")
