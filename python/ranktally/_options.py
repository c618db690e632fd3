"""Puts the arguments that all ranking functions share into the forms that the core reads."""

import operator
from collections.abc import Callable, Iterable, Mapping, Set
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from ranktally import _core
from ranktally._arrays import MASK_ADVICE, arrow_column, id_array, is_sparse
from ranktally.errors import InputError, InputTypeError

Progress = Callable[[float, float], None]
# Told the work done and the work expected; the command line draws a bar from it.
progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


class Items(NamedTuple):
    """The columns of a score matrix, which a mask of the same width lines up with."""

    width: int
    first_id: int
    ids: Any


class Options(NamedTuple):
    targets: Any
    exclude: Any = None
    ignore: Any = None
    on_excluded: str = "error"
    on_unknown: str = "error"
    threads: int | None = None
    check_spelling: bool = False

    def converted(self, items: Items | None = None, list_width: int | None = None) -> "Options":
        # Lists of two ids can really be [0, 1]; from three on, zeros and ones must be a mask.
        width = items.width if items else 1 if list_width in (0, 1, 2) else list_width
        return Options(
            id_rows(self.targets, "targets", items, width),
            None if self.exclude is None else id_rows(self.exclude, "exclude", items, width),
            None if self.ignore is None else flat_ids(self.ignore, "ignore"),
            self.on_excluded,
            self.on_unknown,
            positive(self.threads, "threads"),
            self.check_spelling,
        )


def whole(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InputTypeError(f"{name} must be an integer, not {value!r}")
    if not -(2**63) <= operator.index(value) < 2**64:
        raise InputError(f"{name} is {value}, which does not fit in 64 bits")
    return operator.index(value)


def positive(value: Any, name: str) -> int | None:
    if value is not None and not 1 <= whole(value, name) < 2**32 - 3:
        raise InputError(f"{name} must be at least 1 and below 2**32 - 3, not {value}")
    return None if value is None else int(value)


def flat_ids(value: Any, name: str) -> Any:
    if isinstance(value, Set):
        return list(value)
    ids = per_case(value, name)
    if isinstance(ids, np.ndarray) and ids.ndim != 1:
        raise InputError(f"{name} must be one flat sequence of ids, not of shape {ids.shape}")
    return ids


def per_case(value: Any, name: str) -> Any:
    """A list or tuple, or an array of numbers, with an entry for each case."""
    if type(value) in (list, tuple) or isinstance(value, _core.IdRows):
        return value
    if hasattr(value, "__array__") or hasattr(value, "__dlpack__"):
        array = id_array(value, name)
        if array.ndim == 0:
            raise InputTypeError(f"{name} must be a sequence, not the one value {value!r}")
        return array if array.dtype.kind in "iufV" else array.tolist()
    if isinstance(value, Mapping):
        raise InputTypeError(f"{name} must be a sequence in row order, not a dict")
    if isinstance(value, str | bytes | Set) or not isinstance(value, Iterable):
        raise InputTypeError(f"{name} must be an ordered sequence, not {type(value).__name__}")
    return list(value)


def id_rows(value: Any, name: str, items: Items | None = None, width: int | None = None) -> Any:
    if is_sparse(value):
        return _sparse_rows(value, name, items)
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype.kind == "i":
        return value
    column = arrow_column(value)
    rows = per_case(value, name) if column is None else column
    # Even if the predictions' width is unknown, targets of only zeros and ones are a mask.
    if (width or name == "targets") and hasattr(rows, "__iter__") and _is_mask(rows, width):
        raise InputError(
            f"{name} is a 0/1 matrix shaped like the predictions, which would be read as the "
            f"ids 0 and 1; {MASK_ADVICE}"
        )
    return rows if column is None else _core.arrow_rows(column, name)


def _is_mask(rows: Any, width: int | None) -> bool:
    def is_mask_row(row: Any) -> bool:
        row = row.as_py() if hasattr(row, "as_py") else row
        ordered = hasattr(row, "__getitem__") and not isinstance(row, str | Mapping)
        if not ordered or getattr(row, "ndim", 1) != 1:
            return False
        if not (len(row) == width > 1 if width else len(row) > 2):
            return False
        return set(row.tolist() if hasattr(row, "tolist") else map(_plain, row)) <= {0, 1}

    return hasattr(rows, "__len__") and len(rows) > 0 and all(map(is_mask_row, rows))


def _plain(value: Any) -> Any:
    return value if isinstance(value, int | float | np.number) else None


def _sparse_rows(value: Any, name: str, items: Items | None) -> _core.IdRows:
    if value.ndim != 2:
        raise InputError(f"{name} must have 2 dimensions, not the shape {value.shape}")
    matrix = value.tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    ids: Any = matrix.indices.astype(np.int64)
    if items and matrix.shape[1] == items.width:
        if items.ids is None:
            ids = (
                ids + items.first_id
                if abs(items.first_id) < 2**62
                else ids.astype(object) + items.first_id
            )
        else:
            named = items.ids
            ids = named[ids] if isinstance(named, np.ndarray) else [named[at] for at in ids]
    elif items and (
        items.ids is not None
        or (items.first_id and matrix.shape[1] != items.width + items.first_id)
    ):
        raise InputError(
            f"{name} has {matrix.shape[1]} columns but there are {items.width} items; "
            "give it one column for each"
        )
    return _core.IdRows(matrix.indptr.astype(np.uintp), ids, matrix.data.astype(np.float64))


def key_columns(keys: Any) -> list[Any]:
    """Keys are one id per case, or a tuple of ids per case."""
    if keys is None:
        return []
    rows = per_case(keys, "keys")
    if isinstance(rows, np.ndarray):
        return [rows] if rows.ndim == 1 else list(rows.T)
    if not (rows and isinstance(rows[0], tuple | list)):
        return [rows]
    if not all(isinstance(key, tuple | list) and len(key) == len(rows[0]) for key in rows):
        raise InputError(f"every key must have {len(rows[0])} parts, as the first one has")
    return [[key[part] for key in rows] for part in range(len(rows[0]))]
