"""Reads a raw log, of any layout, into arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from ranktally import _core
from ranktally._inputs import file_input, is_files, memory_input
from ranktally._options import Options
from ranktally.datasets._arrays import Ints, first_appearances
from ranktally.datasets._ids import number_categories, number_runs, read_ids, runs
from ranktally.datasets._layouts import Layout
from ranktally.datasets._rows import Rows
from ranktally.datasets._time_column import TimeColumn, TimePart
from ranktally.errors import InputError

# The bytes of text and the rows in a batch: enough to make polars' cost per call vanish.
BATCH = (4 << 20, 1 << 16)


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


def read_log(raw: Any, layout: Layout, time_format: str | None) -> Log:
    table = file_input(raw) if is_files(raw) else memory_input(raw)
    # The names that the layout looks for mark a line as the header.
    table = table._replace(columns=[("unused", layout.known_names())])
    log = _core.Log(table, layout.plain_tabs, Options(batch=BATCH).checked())
    header = log.names if log.has_header else layout.header_for(len(log.names))
    roles = layout.roles(header, log.file)
    attributes = layout.attribute_columns(header, roles, log.file)
    ids = [roles["session"], roles["item"]]
    others = [index for index in [*roles.values(), *attributes.values()] if index not in ids]
    names = [log.names[index] for index in ids], [log.names[index] for index in others]

    first = log.first_rows(*names)
    if first is None:
        raise InputError("there are no rows; export the log again", input="raw", file=log.file)
    times = TimeColumn(Rows.of(ids + others, *first), roles["time"], time_format)

    def convert(arrays: list[Any], places: Any) -> tuple[dict[str, pl.Series], TimePart]:
        rows = Rows.of(ids + others, arrays, places)
        return _convert(rows, roles, attributes, layout), times.read(rows)

    parts = []
    batches = log.read(*names, convert)[::-1]
    while batches:
        part, time_part = batches.pop()
        times.add(time_part)
        parts.append(part)

    def column(name: str) -> pl.Series:
        frames = [part.pop(name).to_frame(name) for part in parts]
        return pl.concat(frames, how="vertical_relaxed", rechunk=False)[name]

    clock = times.finish()
    sessions, session_ids = number_runs([part.pop("session") for part in parts], column("run"))
    items, item_ids = number_categories(column("item"))
    timeframes = column("timeframe").to_numpy() if "timeframe" in roles else None
    item_table = item_ids.to_frame("raw_id").with_columns(
        _distinct_values(items, len(item_ids), column(str(index))).alias(name)
        for name, index in attributes.items()
    )
    return Log(sessions, items, clock, timeframes, session_ids, item_table, log.title_lines)


def _convert(
    rows: Rows, roles: Mapping[str, int], attributes: Mapping[str, int], layout: Layout
) -> dict[str, pl.Series]:
    """A block's columns in narrow types, so that its text can be freed."""
    sessions, lengths = runs(read_ids(rows, roles["session"], "session"))
    items = read_ids(rows, roles["item"], "item", layout.empty_items)
    categories = items.cast(pl.String).cast(pl.Categorical)
    columns = {"session": sessions, "run": lengths, "item": categories}
    if "timeframe" in roles:
        text = rows.columns[roles["timeframe"]]
        number = text.cast(pl.Float64, strict=False)
        whole = ((number == number.floor()) & (number.abs() < 1e15)).fill_null(False)
        if not whole.all():
            problem = "is not a whole number of milliseconds; write digits only"
            raise rows.bad_value(~whole, text, "timeframe", problem)
        columns["timeframe"] = number.cast(pl.Int64)
    for index in attributes.values():
        values = rows.columns[index]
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
