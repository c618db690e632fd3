"""Each argument as the core takes it: a table to read, or rows in the order of the cases."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ranktally import _core
from ranktally._convert import is_path, is_sparse, key_columns, named_columns, per_case
from ranktally._frames import arrow_column, frame_input, has_default_columns, is_frame
from ranktally._index import index_columns, index_of, index_to_join, names_items
from ranktally._numpy import np
from ranktally._source import Source, conditions_of, locate
from ranktally._types import TableInput
from ranktally.errors import InputError, InputTypeError


def paths_of(value: Any) -> list[str | _core.RemotePath]:
    """A path, URL, folder or glob, or a list of them."""
    given = value.data if isinstance(value, Source) else value
    paths = given if isinstance(given, list | tuple) else [given]
    if not paths or not all(map(is_path, paths)):
        raise InputTypeError(
            f"expected a path, folder, glob or list of paths, not {type(given).__name__}; "
            "rank_table takes tables in memory"
        )
    storage_options = value.storage_options if isinstance(value, Source) else None
    return [locate(path, storage_options) for path in paths]


def file_input(value: Any) -> TableInput:
    return _described(TableInput("files", paths_of(value)), value)


def parts_of(value: Any) -> list[Path | _core.RemotePath]:
    """The files that would be read."""
    table = file_input(value)
    return _core.find_parts(table.data, table.conditions)


def memory_input(value: Any) -> TableInput:
    data = value.data if isinstance(value, Source) else value
    if isinstance(data, Mapping):
        table = TableInput("dict", ([], key_columns(list(data)), list(data.values())))
    else:
        table = frame_input(data)
    return _described(table, value)


def _described(table: TableInput, source: Any) -> TableInput:
    if not isinstance(source, Source):
        return table
    columns = named_columns(source.columns)
    conditions = conditions_of(source)
    return TableInput(
        *table[:2], source.format, source.header, columns, source.separator, conditions
    )


def is_files(value: Any) -> bool:
    """A list of strings is one of files only if they all exist; otherwise it holds ids."""
    if isinstance(value, Source):
        return is_path(value.data) or isinstance(value.data, list | tuple)
    if isinstance(value, list | tuple):
        return bool(value) and all(is_path(one) and os.path.exists(one) for one in value)
    return is_path(value)


def per_case_input(value: Any, name: str, known: Sequence[Any], keys: list[Any] | None) -> Any:
    """Targets or exclusions, as a table or as rows. See `index_to_join` for the rest."""
    is_id_array = type(value) is np.ndarray and value.dtype.kind == "i" and value.ndim
    if is_id_array or type(value) is list:
        return value
    if is_path(value) or (isinstance(value, Source) and is_files(value)):
        return file_input(value)
    if isinstance(value, Mapping | Source):
        return memory_input(value)
    if is_frame(value) and not has_default_columns(value):
        index = index_of(value)
        is_shared = index is not None and index.names == [None] and any(map(index.equals, known))
        return memory_input(value.reset_index(drop=True) if is_shared else value)
    index = index_to_join(value, name, known, keys)
    if index is not None and index.nlevels > 1 and value.ndim == 1 and names_items(index):
        return memory_input(value.to_frame())
    rows = _id_rows(value, name)
    if index is None:
        return rows
    names = [str(own or "index") for own in index.names]
    is_distinct = len(set(names)) == len(names)
    return TableInput("dict", (names if is_distinct else [], index_columns(index), rows))


def _id_rows(value: Any, name: str) -> Any:
    if is_sparse(value):
        return _sparse_rows(value, name)
    column = arrow_column(value)
    return per_case(value, name) if column is None else _core.IdRows.of_arrow(column, name)


def _sparse_rows(value: Any, name: str) -> _core.IdRows:
    if value.ndim != 2:
        raise InputError(f"{name} must have 2 dimensions, not the shape {value.shape}")
    matrix = value.tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return _core.IdRows.of_sparse(
        matrix.indptr.astype(np.uintp),
        matrix.indices.astype(np.int64),
        matrix.data.astype(np.float64),
        matrix.shape[1],
    )
