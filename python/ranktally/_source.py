"""One input with its own description."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ranktally._types import Format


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

    Example:
        `Source("ratings.dat", header=False, columns={"key": 0, "target": 1, "gain": None})`
    """

    data: Any
    _: KW_ONLY
    format: Format | None = None
    header: bool | None = None
    columns: Mapping[str, str | int | Sequence[str | int] | None] | None = None
    separator: str | None = None
