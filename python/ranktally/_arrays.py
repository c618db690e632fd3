"""Tensors and other array-likes as NumPy arrays that share their memory."""

import sys
from typing import Any, TypeAlias

import numpy as np

from ranktally.errors import InputError, InputTypeError

Array: TypeAlias = "np.ndarray[Any, Any]"

# NumPy has no bfloat16, so the core reads two opaque bytes as one.
BFLOAT16 = np.dtype("V2")
MASK_ADVICE = "pass a mask as a CSR matrix, scipy.sparse.csr_array(mask), or give the ids"


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")


def arrow_column(value: Any) -> Any:
    """The value as an Arrow stream if it is one column held in Arrow's memory, else None."""
    kind = type(value)
    if kind is list or kind is np.ndarray:
        return None
    library = kind.__module__.partition(".")[0]
    if library == "pyarrow" and hasattr(kind, "to_pylist") and hasattr(kind, "buffers"):
        return sys.modules["pyarrow"].chunked_array([value])
    if hasattr(kind, "columns") or not hasattr(kind, "__arrow_c_stream__"):
        return None
    is_numpy = library == "pandas" and (
        isinstance(value.dtype, np.dtype) or "pyarrow" not in sys.modules
    )
    return None if is_numpy else value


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
