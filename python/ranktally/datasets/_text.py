"""Reads a delimited log in blocks of whole rows, keeping track of line numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TextIO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ranktally.datasets._arrays import Ints
from ranktally.datasets._header import Start, find_start
from ranktally.datasets._layouts import Layout
from ranktally.datasets._table import Rows, Table
from ranktally.errors import InputError

BLOCK_CHARACTERS = 1 << 22
HEAD_LINES = 50
LINES_IN_A_FIELD = 10_000


def read_text(file: TextIO, layout: Layout, name: str) -> Table:
    """`file` must be open with errors="surrogateescape", so that a bad byte's line is known."""
    head = list(islice(file, HEAD_LINES))
    _encode("".join(head), name, 1)
    start = find_start(head, layout, name)
    blocks = (block.parse for block in _blocks(file, "".join(head[start.skipped :]), start, name))
    return Table(start.header, f"{name}, line {start.skipped}", blocks, start.titles)


def _encode(text: str, name: str, line: int) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        line += text.count("\n", 0, error.start)
        raise InputError(
            f"{name}, line {line}: byte {ord(text[error.start]) & 0xFF:#04x} is not UTF-8; "
            "save the log as UTF-8 text, and unpack it if it is compressed"
        ) from None


def _blocks(file: TextIO, pending: str, start: Start, name: str) -> Iterator["_Block"]:
    line = start.skipped + 1
    while text := pending + file.read(BLOCK_CHARACTERS) + file.readline():
        pending = ""
        if start.quoted and '"' in text and text.count('"') % 2:
            text += "".join(_rest_of_field(file))
        data = _encode(text if text.endswith("\n") else text + "\n", name, line)
        block = _Block(data, line, start, name)
        yield block
        line += block.count("\n")


def _rest_of_field(file: TextIO) -> Iterator[str]:
    for line in islice(file, LINES_IN_A_FIELD):
        yield line
        if line.count('"') % 2:
            return


@dataclass
class _Block:
    data: bytes
    line: int
    start: Start
    name: str

    def parse(self, columns: Sequence[int]) -> Rows:
        self._check_quotes()
        width, separator = len(self.start.header), self.start.separator
        # A header of our own gives every block one width, whatever its first row looks like.
        header = separator.join(map(str, range(width))) + "\n"
        frame = pl.read_csv(
            header.encode() + self.data,
            separator=separator,
            quote_char='"' if len(self.quotes) else None,
            columns=sorted({*columns, width - 1}),
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        if b" " in self.data or len(self.quotes):
            trimmed = pl.all().str.strip_chars(" ")
            frame = frame.select(pl.when(trimmed != "").then(trimmed))
        # No row is short if its last field is filled, and then the total shows that none is long.
        full = not frame[str(width - 1)].has_nulls()
        if full and self.count(separator) == len(frame) * (width - 1):
            return Rows(frame, self._place)
        kept = self._filled_rows()
        return Rows(frame[kept], lambda row: self._place(int(kept[row])))

    @cached_property
    def bytes(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def quotes(self) -> Ints:
        if self.start.quoted and b'"' in self.data:
            return np.flatnonzero(self.bytes == ord('"'))
        return np.empty(0, np.int64)

    @cached_property
    def row_starts(self) -> Ints:
        return np.append(0, self._unquoted("\n")[:-1] + 1)

    def count(self, character: str) -> int:
        return int(np.count_nonzero(self.bytes == ord(character)))

    def _unquoted(self, character: str) -> Ints:
        found = np.flatnonzero(self.bytes == ord(character))
        return found[np.searchsorted(self.quotes, found) % 2 == 0] if len(self.quotes) else found

    def _place(self, row: int) -> str:
        return self._place_of_byte(int(self.row_starts[row]))

    def _place_of_byte(self, offset: int) -> str:
        line = self.line + self.data.count(b"\n", 0, offset)
        return f"{self.name}, line {line}"

    def _error(self, offset: int, problem: str) -> InputError:
        line = self.data[self.data.rfind(b"\n", 0, offset) + 1 : self.data.index(b"\n", offset)]
        return InputError(f"{self._place_of_byte(offset)}: {line.decode()[:80]!r} {problem}")

    def _check_quotes(self) -> None:
        """A stray quote would swallow the rows up to the next one."""
        opening, closing = self.quotes[::2], self.quotes[1::2]
        edges = [ord(self.start.separator), ord("\n"), ord('"')]
        # The block ends with a line end, which index -1 finds for a quote at its very start.
        fits = np.isin(self.bytes[opening - 1], edges)
        fits[: len(closing)] &= np.isin(self.bytes[closing + 1], edges)
        fits[len(closing) :] = False
        if not fits.all():
            raise self._error(
                int(opening[fits.argmin()]),
                "has a stray quote; put the whole field in quotes and double those inside it",
            )

    def _filled_rows(self) -> Ints:
        """The rows that are not blank. Each must have as many fields as the table."""
        separator, width = self.start.separator, len(self.start.header)
        content = np.ones(256, np.bool_)
        content[list(f'{separator} \t"\n'.encode())] = False
        filled = np.logical_or.reduceat(content[self.bytes], self.row_starts)
        separators = self._unquoted(separator)
        fields = 1 + np.diff(np.searchsorted(separators, self.row_starts), append=len(separators))
        wrong = filled & (fields != width)
        if wrong.any():
            row = wrong.argmax()
            raise self._error(
                int(self.row_starts[row]),
                f"has {fields[row]} fields where the table has {width}; correct or remove the row",
            )
        return np.flatnonzero(filled)
