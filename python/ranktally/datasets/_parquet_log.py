"""Reads a log that is a Parquet file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from ranktally.datasets._table import Rows, Table
from ranktally.errors import InputError

BLOCK_ROWS = 1 << 21


@contextmanager
def reading_parquet(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path.resolve(), glob=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot read {path} ({reason}); write or copy it again") from None


def read_parquet(path: Path) -> Table:
    with reading_parquet(path) as scan:
        header = scan.collect_schema().names()
        height = scan.select(pl.len()).collect().item()

    def block(first: int, columns: Sequence[int]) -> Rows:
        with reading_parquet(path) as scan:
            named = (pl.nth(index).alias(str(index)) for index in columns)
            frame = scan.slice(first, BLOCK_ROWS).select(named).collect()
        return Rows(frame, lambda row: f"{path}, row {first + row + 1}")

    return Table(header, str(path), [partial(block, row) for row in range(0, height, BLOCK_ROWS)])
