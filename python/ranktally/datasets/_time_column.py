"""Settles on the one reading that fits every time in a log."""

import numpy as np
import polars as pl

from ranktally.datasets._arrays import Ints
from ranktally.datasets._rows import Rows
from ranktally.datasets._times import readings
from ranktally.errors import Hint, InputError

TimePart = dict[str, Ints | tuple[int, InputError]]
"""For each reading, a block's times, or the row at which it failed and why."""


class TimeColumn:
    """Every reading is carried along: only a late 31/01 may show what 01/02 meant."""

    def __init__(self, first: Rows, index: int, time_format: str | None) -> None:
        column = first.columns[index]
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            raise first.error(0, f"the time is {column.dtype}; store timestamps")
        self._index = index
        self._first_rows = first
        self._first_value = column.head(1).cast(pl.String)[0]
        self._typed = column.dtype in (pl.Datetime, pl.Date)
        self._readings = readings(self._first_value, time_format)
        if self._typed:
            self._readings = {"timestamps": lambda times: times.dt.epoch("us")}
        self._parts: dict[str, list[Ints]] = {name: [] for name in self._readings}

    def read(self, rows: Rows) -> TimePart:
        """Safe on any thread."""
        column = rows.columns[self._index]
        if self._typed != (column.dtype in (pl.Datetime, pl.Date)):
            raise rows.error(0, "some parts store times as such and some do not; write all alike")
        column = column if self._typed else column.cast(pl.String)
        part: TimePart = {}
        for name, read in self._readings.items():
            times = read(column)
            if times.has_nulls():
                error = rows.bad_value(times.is_null(), column, "time", "cannot be read", _FORMATS)
                part[name] = (times.is_null().arg_true()[0], error)
            else:
                part[name] = times.to_numpy()
        return part

    def add(self, part: TimePart) -> None:
        """Take the next block in file order."""
        failures = []
        for name in list(self._parts):
            times = part[name]
            if isinstance(times, tuple):
                failures.append(times)
                del self._parts[name]
            else:
                self._parts[name].append(times)
        if not self._parts:
            raise max(failures, key=lambda failure: failure[0])[1]

    def finish(self) -> Ints:
        names = list(self._parts)
        times, *others = (np.concatenate(self._parts.pop(name)) for name in names)
        if not all(np.array_equal(times, other) for other in others):
            raise self._first_rows.error(
                0,
                f"the order of day and month in {self._first_value!r} is ambiguous, and no other "
                "row settles it",
                [Hint({"time_format": name}) for name in names],
            )
        return times


_FORMATS = [
    Hint({"time_format": "PATTERN"}, "with the strftime pattern of every row, such as %d/%m/%Y"),
    Hint({"time_format": "UNIT"}, "with a unit: s, ms, us, ns or spreadsheet"),
]
