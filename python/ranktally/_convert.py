"""Arguments in the forms that the core reads. Arrays and tensors are not copied."""

import operator
import os
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

from ranktally._numpy import np
from ranktally._types import Array, NamedColumns
from ranktally.errors import InputError, InputTypeError

# NumPy has no bfloat16, so the core reads two opaque bytes as one.
BFLOAT16 = "V2"
MASK_ADVICE = "pass a mask as a CSR matrix, scipy.sparse.csr_array(mask), or give the ids"


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")


def as_array(value: Any, name: str) -> Array:
    if type(value) is np.ndarray and value.dtype.kind != "V":
        return value
    if is_tensor(value):
        return _from_tensor(value, name)
    if is_sparse(value):
        raise InputTypeError(f"{name} cannot be a sparse matrix; use .toarray(), in batches")
    if hasattr(value, "filled") and np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries; fill them, or pass their ids as exclude")
    try:
        dlpack_only = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
        array = np.from_dlpack(value) if dlpack_only else np.asarray(value)
    except (ValueError, TypeError, RuntimeError, BufferError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from error
    if array.dtype.kind == "V" and array.dtype.name != "bfloat16":
        raise InputTypeError(f"{name} has the dtype {array.dtype}; convert it to a plain one")
    return array


def _from_tensor(tensor: Any, name: str) -> Array:
    torch = sys.modules["torch"]
    try:
        tensor = tensor.detach().cpu().resolve_neg()
        is_bfloat16 = tensor.dtype == torch.bfloat16
        array: Array = (tensor.view(torch.int16) if is_bfloat16 else tensor).numpy()
    except (TypeError, RuntimeError) as error:
        raise InputTypeError(f"{name} must be a dense tensor of plain numbers: {error}") from error
    return array.view(BFLOAT16) if is_bfloat16 else array


def number_matrix(value: Any, name: str) -> Array:
    array = as_array(value, name)
    if array.dtype.kind not in "biufV" or array.itemsize > 8:
        raise InputTypeError(
            f"{name} must hold floats or integers of at most 64 bits, not {array.dtype}"
        )
    check_matrix_shape(array.shape, name)
    return array.view(np.uint8) if array.dtype.kind == "b" else array


def check_matrix_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        advice = "for one row, pass x[None]" if len(shape) < 2 else "for a last step, x[:, -1, :]"
        raise InputError(f"{name} must have 2 dimensions, not the shape {shape}; {advice}")


def id_array(value: Any, name: str = "ids") -> Array:
    if hasattr(value, "filled") and value.dtype.kind == "i":
        value = value.filled(-1)
    array = as_array(value, name)
    if array.dtype.kind == "b":
        raise InputTypeError(f"{name} holds booleans, which are not ids; {MASK_ADVICE}")
    return array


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
    if type(value) in (list, tuple):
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


def named_columns(columns: Any) -> NamedColumns:
    """Each role with its columns' names; a position is written as its digits."""
    if not isinstance(columns, Mapping | None):
        raise InputTypeError('columns must map roles to names, as in {"target": "next_item"}')
    return [(str(role), _names(names)) for role, names in (columns or {}).items()]


def _names(names: Any) -> list[str]:
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [str(name) for name in names]
    return [] if names is None else [str(names)]
