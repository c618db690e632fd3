"""A split as Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars.io.plugins import register_io_source

from ranktally.datasets._arrays import Ints, ranges
from ranktally.datasets._cases import POPULARITY, Cases, popularity_buckets
from ranktally.datasets._parts import Parts
from ranktally.datasets._sessions import Sessions
from ranktally.errors import InputError

VALUES_PER_BATCH = 1 << 24


@contextmanager
def reading_parquet(path: Path) -> Iterator[pl.LazyFrame]:
    try:
        yield pl.scan_parquet(path.resolve(), glob=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"cannot read {path} ({reason}); write or copy it again") from None


def write(folder: Path, train: Cases, validation: Cases, test: Cases) -> None:
    parts = {"training": train.sessions, "test": test.sessions}
    pl.concat(_session_rows(*part) for part in parts.items()).write_parquet(
        folder / "sessions.parquet"
    )
    for name, cases in (("train", train), ("validation", validation), ("test", test)):
        _write_cases(folder / f"{name}.parquet", cases)


def read(folder: Path) -> Parts:
    with reading_parquet(folder / "sessions.parquet") as scan:
        parts = (scan.filter(pl.col("part") == part).collect() for part in ("training", "test"))
        training, test = map(_sessions, parts)
    return Parts(training, test, read_items(folder, training, test))


def read_items(folder: Path, *parts: Sessions) -> pl.DataFrame:
    with reading_parquet(folder / "items.parquet") as scan:
        items = scan.sort("number").collect()
    numbers = items["number"].to_numpy()
    whole = len(numbers) and (np.diff(numbers) == 1).all()
    if not whole or not all(
        len(part) and numbers[0] <= part.items.min() and part.items.max() <= numbers[-1]
        for part in parts
    ):
        raise InputError(f"the files in {folder} do not belong together; prepare a new folder")
    return items


def _sessions(frame: pl.DataFrame) -> Sessions:
    def flat(name: str) -> NDArray[Any]:
        return frame[name].explode().to_numpy()

    lengths = frame["clicks"].list.len().cast(pl.Int64).to_numpy()
    intervals = flat("intervals") if "intervals" in frame else None
    return Sessions(frame["session"], lengths, flat("clicks"), intervals)


def _session_rows(part: str, sessions: Sessions) -> pl.DataFrame:
    lists = _lists(sessions, "clicks", sessions.offsets[:-1], sessions.lengths)
    return pl.DataFrame({"session": sessions.ids, **lists}).with_columns(part=pl.lit(part))


def _case_rows(cases: Cases) -> pl.DataFrame:
    position = cases.position.astype(np.int64)
    return pl.DataFrame(
        {
            "session": cases.sessions.ids.gather(cases.session_index),
            "position": position,
            "target": cases.target,
            **_lists(cases.sessions, "prefix", cases.starts, position),
            "repeat": cases.repeat,
            "prefix_length": position,
            "target_popularity": pl.Series(POPULARITY).gather(popularity_buckets(cases)),
        }
    )


def _lists(sessions: Sessions, name: str, starts: Ints, lengths: Ints) -> dict[str, pl.Series]:
    """The clicks and the intervals of the given spans, as list columns."""
    clicks = ranges(starts, lengths)
    columns = {name: sessions.items, "intervals": sessions.intervals}
    flat = pl.DataFrame({key: each[clicks] for key, each in columns.items() if each is not None})
    span = pl.Series("span", np.repeat(np.arange(len(starts), dtype=np.int32), lengths))
    lists = flat.with_columns(span.set_sorted()).group_by("span", maintain_order=True).all()
    return lists.drop("span").to_dict()


def _write_cases(path: Path, cases: Cases) -> None:
    """In batches: spelled out, the prefixes take several times the memory of their sessions."""
    rows = int(np.clip(VALUES_PER_BATCH // cases.position.max(initial=1), 512, 1 << 18))

    def batches(*_: object) -> Iterator[pl.DataFrame]:
        return (_case_rows(cases[first : first + rows]) for first in range(0, len(cases), rows))

    source = register_io_source(batches, schema=_case_rows(cases[:0]).schema)
    source.sink_parquet(path, row_group_size=rows)
