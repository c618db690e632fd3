"""Reads a raw log, of any layout, into arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from ranktally.datasets._arrays import Ints, first_appearances
from ranktally.datasets._ids import number_categories, number_runs, read_ids, runs
from ranktally.datasets._layouts import Layout
from ranktally.datasets._parallel import in_parallel
from ranktally.datasets._parquet_log import read_parquet
from ranktally.datasets._table import Rows, Table
from ranktally.datasets._text import read_text
from ranktally.datasets._time_column import TimeColumn, TimePart
from ranktally.errors import InputError


@dataclass(frozen=True)
class Log:
    """One entry per row, in file order. Codes count from 0 by first appearance."""

    sessions: Ints
    items: Ints
    times: Ints
    timeframes: Ints | None
    session_ids: pl.Series
    item_table: pl.DataFrame
    """One row per item code: `raw_id`, then the distinct values of each attribute."""
    titles: int


def read_log(path: Path, layout: Layout, time_format: str | None) -> Log:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        is_parquet = file.buffer.peek(4).startswith(b"PAR1")  # type: ignore[attr-defined]
        table = read_parquet(path) if is_parquet else read_text(file, layout, str(path))
        return _read_table(table, layout, time_format, path)


def _read_table(table: Table, layout: Layout, time_format: str | None, path: Path) -> Log:
    roles = layout.roles(table.header, table.where)
    attributes = layout.attribute_columns(table.header, roles, table.where)
    wanted = [*roles.values(), *attributes.values()]

    blocks = iter(table.blocks)
    first = next((rows for block in blocks if len((rows := block(wanted)).frame)), None)
    if first is None:
        raise InputError(f"{path} has no rows below its header: export or download the log again")
    times = TimeColumn(first, roles["time"], time_format)

    def convert(block: Callable[[Sequence[int]], Rows]) -> tuple[dict[str, pl.Series], TimePart]:
        rows = block(wanted)
        return _convert(rows, roles, attributes, layout), times.read(rows)

    parts = []
    for part, time_part in in_parallel(convert, chain([lambda _: first], blocks)):
        times.add(time_part)
        parts.append(part)

    def column(name: str) -> pl.Series:
        return pl.concat([part.pop(name) for part in parts], rechunk=False)

    clock = times.finish()
    sessions, session_ids = number_runs([part.pop("session") for part in parts], column("run"))
    items, item_ids = number_categories(column("item"))
    timeframes = column("timeframe").to_numpy() if "timeframe" in roles else None
    item_table = item_ids.to_frame("raw_id").with_columns(
        _distinct_values(items, len(item_ids), column(str(index))).alias(name)
        for name, index in attributes.items()
    )
    return Log(sessions, items, clock, timeframes, session_ids, item_table, table.titles)


def _convert(
    rows: Rows, roles: Mapping[str, int], attributes: Mapping[str, int], layout: Layout
) -> dict[str, pl.Series]:
    """A block's columns in narrow types, so that its text can be freed."""
    sessions, lengths = runs(read_ids(rows, roles["session"], "session"))
    items = read_ids(rows, roles["item"], "item", layout.empty_items)
    columns = {"session": sessions, "run": lengths, "item": items.cast(pl.Categorical)}
    if "timeframe" in roles:
        text = rows.column(roles["timeframe"])
        number = text.cast(pl.Float64, strict=False)
        whole = ((number == number.floor()) & (number.abs() < 1e15)).fill_null(False)
        if not whole.all():
            problem = "is not a whole number of milliseconds; write digits only"
            raise rows.error(~whole, text, "timeframe", problem)
        columns["timeframe"] = number.cast(pl.Int64)
    for index in attributes.values():
        values = rows.column(index)
        columns[str(index)] = values.cast(pl.Categorical) if values.dtype == pl.String else values
    return columns


def _distinct_values(items: Ints, count: int, values: pl.Series) -> pl.Series:
    pairs = pl.DataFrame({"item": items, "value": values})
    if values.dtype == pl.Categorical:
        # One integer for each pair hashes several times faster than two columns.
        codes = values.to_physical().fill_null(2**32 - 1).to_numpy()
        keys = np.multiply(codes, count, dtype=np.int64)
        keys += items
        first = first_appearances(keys)
        pairs = pairs[first].cast({"value": pl.String})
    pairs = pairs.drop_nulls().unique(maintain_order=True)
    lists = pairs.group_by("item").agg("value")
    every_item = pl.DataFrame({"item": np.arange(count, dtype=items.dtype)})
    return every_item.join(lists, on="item", how="left", maintain_order="left")["value"]
