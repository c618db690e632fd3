"""Tables of pandas, polars, pyarrow and DuckDB, made ready for the Arrow C stream interface."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ranktally._types import TableInput
from ranktally.errors import InputTypeError, MissingExtraError


def _library(value: object) -> str:
    return type(value).__module__.partition(".")[0]


def is_frame(value: object) -> bool:
    """Columns export Arrow streams too, but only they have one type."""
    kind = type(value)
    is_column = hasattr(kind, "dtype") or (hasattr(kind, "type") and not hasattr(kind, "columns"))
    is_lazy = hasattr(kind, "collect_schema") or _library(value) == "pyspark"
    return is_lazy or (hasattr(kind, "__arrow_c_stream__") and not is_column)


def has_default_columns(frame: Any, first_id: int = 0) -> bool:
    """Whether the frame is a matrix, whose columns' names only count them."""
    if not hasattr(type(frame), "shape") or not hasattr(type(frame), "__array__"):
        return False
    names = list(getattr(frame, "column_names", frame.columns))
    counts = (list(range(first, first + len(names))) for first in {0, first_id})
    return names in counts or all(name == f"column_{at}" for at, name in enumerate(names))


def arrow_column(value: Any) -> Any:
    """The value as an Arrow stream if it is one column held in Arrow's memory, else None."""
    kind, library = type(value), _library(value)
    if library == "pyarrow" and hasattr(kind, "to_pylist") and hasattr(kind, "buffers"):
        return sys.modules["pyarrow"].chunked_array([value])
    if hasattr(kind, "columns") or not hasattr(kind, "__arrow_c_stream__"):
        return None
    if library == "pandas":
        is_numpy = _library(value.dtype) == "numpy" or "pyarrow" not in sys.modules
        return None if is_numpy else value
    return _portable_series(value) if library == "polars" else value


def frame_input(frame: Any) -> TableInput:
    if _library(frame) == "pyspark":
        raise InputTypeError("this is a Spark DataFrame; pass it to ranktally.spark.evaluate")
    if hasattr(type(frame), "collect"):
        frame = frame.collect()
    if hasattr(type(frame), "reset_index"):
        frame = _from_pandas(frame)
    elif hasattr(type(frame), "get_columns"):
        frame = type(frame)([_portable_series(column) for column in frame.get_columns()])
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InputTypeError(
            f"expected a pandas, polars, pyarrow or DuckDB table, or a dict, not "
            f"{type(frame).__name__}; rank_file reads paths, and rank_lists plain lists"
        )
    is_held = hasattr(type(frame), "num_rows") or hasattr(type(frame), "height")
    return TableInput("table" if is_held else "stream", frame)


def _portable_series(series: Any) -> Any:
    """polars exports some of its types in forms that only it can read."""
    polars = sys.modules["polars"]
    if series.dtype == polars.Object:
        cells = [None if cell is None else str(cell) for cell in series]
        return polars.Series(series.name, cells, polars.String)
    try:
        return series.cast(_portable_type(polars, series.dtype, polars.Int64))
    except polars.exceptions.InvalidOperationError:
        return series.cast(_portable_type(polars, series.dtype, polars.String))


def _portable_type(polars: Any, dtype: Any, substitute: Any) -> Any:
    if isinstance(dtype, polars.List):
        return polars.List(_portable_type(polars, dtype.inner, substitute))
    if isinstance(dtype, polars.Array):
        return polars.Array(_portable_type(polars, dtype.inner, substitute), dtype.size)
    if isinstance(dtype, polars.Struct):
        fields = {own.name: _portable_type(polars, own.dtype, substitute) for own in dtype.fields}
        return polars.Struct(fields)
    return substitute if str(dtype) in ("Null", "Int128", "UInt128") else dtype


def _from_pandas(frame: Any) -> Any:
    """pandas' own export drops some indexes, and fails on cells that have no Arrow type."""
    try:
        import pyarrow as pa
    except ImportError as error:
        raise MissingExtraError("pandas needs pyarrow to hand over a table; install it") from error

    def column(name: str, cells: Any) -> tuple[Any, Any]:
        if cells.dtype != object or not any(isinstance(cell, Mapping) for cell in cells.iloc[:1]):
            with suppress(pa.ArrowException, OverflowError):
                array = pa.array(cells, from_pandas=True)
                return pa.field(name, array.type), array
        # The core reads what Python prints.
        array = pa.array(cells.map(_printed, na_action="ignore"), pa.string(), from_pandas=True)
        return pa.field(name, array.type, metadata={"ranktally.printed": ""}), array

    if frame.ndim != 2:
        raise InputTypeError(
            'this is one column, not a table; pass .to_frame("predictions"), or use rank_lists'
        )
    levels = [name for name in frame.index.names if name not in frame.columns]
    counts_rows = levels == [None] and frame.index.equals(frame.reset_index(drop=True).index)
    frame = frame.reset_index(allow_duplicates=True) if levels and not counts_rows else frame
    columns = [column(str(name), cells) for name, cells in frame.items()]
    schema = pa.schema(field for field, _ in columns)
    return pa.table([array for _, array in columns], schema=schema)


def _printed(cell: Any) -> str:
    return str(cell.tolist() if hasattr(cell, "tolist") else cell)
