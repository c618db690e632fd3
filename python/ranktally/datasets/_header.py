"""Finds the separator, the header and the first row of a text log."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from ranktally.datasets._layouts import Layout
from ranktally.errors import InputError

SEPARATORS = "\t;,|"


@dataclass(frozen=True)
class Start:
    header: Sequence[str]
    separator: str
    quoted: bool
    skipped: int
    """The number of lines before the first row."""
    titles: int


def find_start(lines: Sequence[str], layout: Layout, name: str) -> Start:
    filled = [(index, line) for index, line in enumerate(lines) if line.strip(SEPARATORS + ' "\n')]
    if not filled:
        raise InputError(f"{name} is empty: export or download the log again")

    def header_score(start: Start) -> tuple[int, int]:
        return sum(map(bool, layout.matches(start.header).values())), len(start.header)

    headers = [
        _split(line, separator, layout, index + 1, titles)
        for titles, (index, line) in enumerate(filled)
        for separator in SEPARATORS
    ]
    for start in headers:
        if all(layout.matches(start.header).values()):
            _check_titles(filled[: start.titles], start, layout, name)
            return start
    best = max(headers, key=header_score)
    if not layout.order or layout.chosen or header_score(best)[0] > 1:
        return best  # refused by `Layout.roles`, which names the missing column
    return _first_row(filled, layout, name)


def _check_titles(
    titles: Sequence[tuple[int, str]], start: Start, layout: Layout, name: str
) -> None:
    for index, line in titles:
        fields = [field for field in _split(line, start.separator, layout, 0, 0).header if field]
        if len(fields) >= len(layout.names) and not _is_heading(fields):
            raise InputError(
                f"{name}, line {index + 1}: {line.strip()[:80]!r} looks like a row, but the header "
                f"is on line {start.skipped}; move the header up, or remove the lines above it"
            )


def _first_row(filled: Sequence[tuple[int, str]], layout: Layout, name: str) -> Start:
    """Without a known header, columns stand in the data set's own order."""
    needed = 1 + max(layout.roles(layout.order, name).values())
    for titles, (index, line) in enumerate(filled):
        splits = [_split(line, separator, layout, index, titles) for separator in SEPARATORS]
        row = next((split for split in splits if len(split.header) >= needed), None)
        if _is_heading(row.header if row else max((s.header for s in splits), key=len)):
            continue
        if row is None:
            raise InputError(
                f"{name}, line {index + 1}: {line.strip()[:80]!r} is neither a header nor a row of "
                f"{', '.join(layout.order)}; correct or remove the line"
            )
        # The first row may itself be the one with a field too many.
        widths = (
            len(_split(text, row.separator, layout, 0, 0).header) for _, text in filled[titles:]
        )
        width = max(needed, mode(widths))
        header = [*layout.order, *[""] * width][:width]
        return Start(header, row.separator, row.quoted, index, titles)
    raise InputError(f"{name} starts with no row of {', '.join(layout.order)}: is it the raw log?")


def _is_heading(fields: Sequence[str]) -> bool:
    """Strict, so that a damaged first row is reported rather than passed over."""
    words = [field for field in fields if field]
    if len(words) == 1:
        return any(character.isalpha() for character in words[0])
    return not any(re.search(r"^\d|\d\d", word) for word in words)


def _split(line: str, separator: str, layout: Layout, skipped: int, titles: int) -> Start:
    quoted = not (layout.plain_tabs and separator == "\t") or line.startswith('"')
    # The csv module refuses NUL (before Python 3.11) and very long fields.
    text = line.replace("\0", "")[: csv.field_size_limit()]
    fields = next(csv.reader([text], delimiter=separator), []) if quoted else text.split(separator)
    return Start([field.strip() for field in fields], separator, quoted, skipped, titles)
