"""What the index of a pandas object says: nothing, the order of its rows, or keys to join on."""

import sys
from collections.abc import Sequence
from typing import Any

from ranktally import _core
from ranktally._convert import flat_ids, id_array
from ranktally._numpy import np
from ranktally._types import Array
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


def key_names(keys: Any) -> list[str]:
    """The names of the parts of a MultiIndex or a frame of keys, if it has several."""
    names = list(getattr(keys, "names", getattr(keys, "columns", [])))
    return names if len(names) > 1 and all(isinstance(name, str) for name in names) else []


def with_levels_as(value: Any, names: list[str]) -> Any:
    """The value with the levels of its index in the order of `names`, if it has those."""
    index = index_of(value) if names else None
    return (
        value.reorder_levels(names)
        if index is not None and set(index.names) == set(names)
        else value
    )


def column_ids(item_ids: Any) -> Any:
    """An index that numbers the items in another order could name their columns."""
    if item_ids is None:
        return None
    index = index_of(item_ids)
    if (
        index is not None
        and index.dtype.kind in "iu"
        and not _counts_rows(index)
        and _counts_rows(index.sort_values())
    ):
        raise InputError(
            "its index could be the columns of the scores; if so pass .sort_index(), and if the "
            "ids are in the order of the columns, .to_numpy()",
            input="item_ids",
        )
    return flat_ids(item_ids, "item_ids")


def id_row(row: Any) -> Array:
    """One case's ids, for the core. A Series with an index of its own could map ids to scores."""
    index = index_of(row)
    if index is not None and row.ndim == 1 and (row.name is None or names_items(index)):
        raise InputError(
            "a Series could hold the ids in its index or as its values; pass .to_dict() or "
            ".tolist()"
        )
    return id_array(row)


def names_items(index: Any) -> bool:
    return any(_core.role_of(str(name)) == "item" for name in index.names)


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
