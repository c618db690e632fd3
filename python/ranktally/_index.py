"""What the index of a pandas object says: nothing, the order of its rows, or keys to join on."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ranktally.errors import InputError


def _is_pandas(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def _is_unnamed_numbers(index: Any) -> bool:
    return index.names == [None] and index.dtype.kind in "iu"


def _counts_rows(index: Any) -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))


def _keeps_order(index: Any) -> bool:
    """As the index of a filtered frame does."""
    return _is_unnamed_numbers(index) and index.is_monotonic_increasing and index.is_unique


def _is_shuffled(index: Any) -> bool:
    return _is_unnamed_numbers(index) and _counts_rows(index.sort_values())


def index_of(value: Any) -> Any:
    """The index of a Series or DataFrame, unless it is the default one."""
    if not _is_pandas(value) or not len(value):
        return None
    return None if value.index.names == [None] and _counts_rows(value.index) else value.index


def indexes_of(*values: Any) -> list[Any]:
    return [index for index in map(index_of, values) if index is not None]


def index_columns(index: Any) -> list[Any]:
    levels = (np.asarray(index.get_level_values(level)) for level in range(index.nlevels))
    return [level if level.dtype.kind in "iu" else level.tolist() for level in levels]


def keys_in(index: Any) -> list[Any]:
    """The columns of an index that names its rows with ids; otherwise none."""
    if index is None or _keeps_order(index):
        return []
    columns = index_columns(index)
    are_ids = (isinstance(own, np.ndarray) or set(map(type, own)) == {str} for own in columns)
    return columns if all(are_ids) else []


def index_to_join(value: Any, name: str, known: Sequence[Any], keys: list[Any] | None) -> Any:
    """The index that ties the value's rows to the cases; None if they are in the cases' order.

    Args:
        known: indexes that are in the order of the cases.
        keys: the columns of the cases' keys; None if they are not known yet.
    """
    index = index_of(value)
    if index is None:
        if _is_pandas(value) and any(map(_is_shuffled, known)):
            raise _unclear_order(name)
        return None
    if any(map(index.equals, known)) or (keys and _equals_keys(index, keys)):
        return None
    if keys is not None and _keeps_order(index) and not known:
        return index if len(keys) == 1 and index.isin(keys[0]).all() else None
    if keys == [] and _counts_rows(index):
        return None
    if keys == [] or _is_shuffled(index):
        raise _unclear_order(name)
    return index


def _equals_keys(index: Any, keys: list[Any]) -> bool:
    columns = index_columns(index)
    return len(columns) == len(keys) and all(map(np.array_equal, columns, keys))


def _unclear_order(name: str) -> InputError:
    return InputError(
        "its index could put its rows in another order than the cases. Pass .to_numpy() if the "
        "rows are in the order of the cases; to join on the index, name it and give the cases keys",
        input=name,
    )
