"""What the readers of text and of Parquet hand on: rows that know where they came from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from ranktally.errors import InputError


@dataclass(frozen=True)
class Rows:
    frame: pl.DataFrame
    """The columns that were asked for, each named by its index in the header."""
    place: Callable[[int], str]
    """The file and line of a row. Slow: for errors only."""

    def column(self, index: int) -> pl.Series:
        return self.frame[str(index)]

    def error(self, bad: pl.Series, values: pl.Series, what: str, problem: str) -> InputError:
        """The error for the first row at which `bad` is true."""
        row = bad.arg_true()[0]
        if values[row] in (None, ""):
            return InputError(f"{self.place(row)}: the {what} is empty; fill it or remove the row")
        return InputError(f"{self.place(row)}: the {what} {str(values[row])[:80]!r} {problem}")


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    where: str
    """The place of the header."""
    blocks: Iterable[Callable[[Sequence[int]], Rows]]
    """Each parses the given columns of its share of the rows, on any thread."""
    titles: int = 0
    """How many lines of text above the table were passed over."""
