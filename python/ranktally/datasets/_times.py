"""Times in their usual spellings, as microseconds since 1970 in UTC."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl

from ranktally.errors import InputError

SECOND = 1_000_000
DAY = 86_400 * SECOND

Reading = Callable[[pl.Series], pl.Series]
"""One way to read a column of text. It gives null where it does not fit."""

# Microseconds in a unit, and the microsecond at which its count starts.
_UNITS = {
    "s": (SECOND, 0),
    "ms": (1000, 0),
    "us": (1, 0),
    "ns": (0.001, 0),
    "spreadsheet": (DAY, -25_569 * DAY),
}
_DATES = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y%m%d",
    *(
        mark.join(parts)
        for mark in "/.-"
        for parts in (
            ("%d", "%m", "%Y"),
            ("%m", "%d", "%Y"),
            ("%d", "%m", "%y"),
            ("%m", "%d", "%y"),
            ("%y", "%m", "%d"),
        )
    ),
    *("%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y", "%a, %d %B %Y"),
]
_CLOCK = re.compile(
    r"(?P<joint>,? +|T)\d\d?:\d\d((?P<seconds>:\d\d)(?P<fraction>\.\d+)?)?(?P<half> ?[AP]M)?"
    r"(?P<zone> ?(Z|UTC|GMT))?(?P<offset> ?[+-]\d\d(:?\d\d)?)?$",
    re.IGNORECASE,
)
# A guess must land in these years: that tells the units apart, and 24 from 2024.
_EPOCH_YEARS = (1985, 2100)
_DATE_YEARS = (1900, 2200)


def readings(first: str, time_format: str | None) -> dict[str, Reading]:
    """The readings to try on a log, by the `time_format` that would ask for each."""
    if time_format in _UNITS:
        return {time_format: partial(_count, unit=time_format, years=(1, 9999))}
    if time_format is not None and time_format not in _DATES:
        return {time_format: partial(_formatted, pattern=time_format)}
    dates: dict[str, Reading] = {date: partial(_date_and_clock, date=date) for date in _DATES}
    if time_format is not None:
        return {time_format: dates[time_format]}
    units = {
        unit: partial(_count, unit=unit, years=_EPOCH_YEARS) for unit in ("s", "ms", "us", "ns")
    }
    sample = pl.Series([first], dtype=pl.String)
    fitting = {name: read for name, read in (dates | units).items() if read(sample).count()}
    return fitting or {_DATES[0]: dates[_DATES[0]]}


def _within(times: pl.Series, years: tuple[int, int]) -> pl.Series:
    low, high = (round((year - 1970) * 365.2425) * DAY for year in years)
    inside = times.is_between(low, high)
    return times if inside.all() else pl.select(pl.when(inside).then(times)).to_series()


def _count(text: pl.Series, unit: str, years: tuple[int, int]) -> pl.Series:
    scale, origin = _UNITS[unit]
    whole = text.cast(pl.Int64, strict=False)
    if unit == "ns" and not whole.has_nulls():
        return _within(whole // 1000, years)
    # Floats hold every microsecond up to the year 2255.
    counts = text.cast(pl.Float64, strict=False)
    if counts.has_nulls():
        # After four digits, a comma is a decimal mark and no thousands separator.
        decimal = r"^(\d{4,}),(\d+)$"
        counts = text.str.replace(decimal, "${1}.${2}").cast(pl.Float64, strict=False)
    times = (counts * scale + origin).round()
    return _within(times.cast(pl.Int64, strict=False), years)


def _formatted(text: pl.Series, pattern: str) -> pl.Series:
    try:
        times = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        if "%" in pattern:
            return times.to_physical()
    except pl.exceptions.PolarsError:
        pass
    raise InputError(
        f"the time format {pattern!r} is neither a whole strftime pattern, such as "
        f"%d/%m/%Y %H:%M, nor one of {', '.join(_UNITS)}"
    )


def _date_and_clock(text: pl.Series, date: str) -> pl.Series:
    """Rows may differ in their clock: exports drop zero fractions, seconds and midnights."""
    times = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
    while times.has_nulls():
        row = times.is_null().arg_max() or 0
        found = _formatted(text, date + _clock_pattern(text[row] or ""))
        times = times.fill_null(found) if times.count() else found
        if times[row] is None:
            break
    return _within(times, _DATE_YEARS)


def _clock_pattern(value: str) -> str:
    """As literal as can be: polars parses a pattern of fixed width four times faster."""
    clock = _CLOCK.search(value[-64:])
    if clock is None:
        return "%H%M%S" if len(value) == 14 and value.isdigit() else ""
    part = clock.groupdict("")
    digits = len(part["fraction"]) - 1
    return "".join(
        [
            part["joint"],
            "%I:%M" if part["half"] else "%H:%M",
            part["seconds"] and ":%S",
            part["fraction"] and (f".%{digits}f" if digits in (3, 6, 9) else "%.f"),
            part["half"] and part["half"][:-2] + "%p",
            part["zone"],
            part["offset"] and "%#z",
        ]
    )
