"""Some rows of a log, which know where they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ranktally import _core
from ranktally.errors import Hint, InputError


@dataclass(frozen=True)
class Rows:
    columns: dict[int, pl.Series]
    """Those that were asked for, by their index in the header."""
    places: "_core.RowPlaces"

    @classmethod
    def of(cls, indexes: Sequence[int], arrays: Sequence[Any], places: "_core.RowPlaces") -> "Rows":
        return cls(dict(zip(indexes, map(pl.Series, arrays), strict=True)), places)

    def error(self, row: int, reason: str, hints: Iterable[Hint] = ()) -> InputError:
        place = self.places.place(row)
        return InputError(reason, input="raw", file=self.places.file, place=place, hints=hints)

    def bad_value(
        self, bad: pl.Series, values: pl.Series, what: str, problem: str, hints: Iterable[Hint] = ()
    ) -> InputError:
        """The error for the first row at which `bad` is true."""
        row = bad.arg_true()[0]
        if values[row] in (None, ""):
            return self.error(row, f"the {what} is empty; fill it or remove the row")
        return self.error(row, f"the {what} {str(values[row])[:80]!r} {problem}", hints)
