"""Writes the file of `Ranks.save`: plain arrays in an .npz. See docs/saved-ranks.md."""

import os
from typing import Any

from ranktally import _core
from ranktally._atomic import replacing
from ranktally._numpy import np
from ranktally._types import Array

_MARKER = "ranktally_ranks"
_COUNTS = {"above": "<u4", "ends": "<u8", "gains": "<f8", "ties": "<u4", "missing": "<u8"}


def save(ranks: _core.Ranks, path: str | os.PathLike[str]) -> None:
    parts = ranks.parts()
    # Ranks that version 1 can hold stay readable by the releases that know no other.
    version = 2 if parts["weights"].size or not parts["gains"].all() else 1
    arrays: dict[str, Any] = {_MARKER: np.array([version], "<u8")}
    if version > 1:
        arrays["weights"] = parts["weights"].astype("<f8", copy=False)
    arrays |= {name: parts[name].astype(dtype, copy=False) for name, dtype in _COUNTS.items()}
    for name in ("longest", "declared", "stopped"):
        arrays[name] = np.array([] if parts[name] is None else parts[name], "<u4", ndmin=1)
    arrays["unmatched"] = np.array([parts["unmatched"]], "<u8")
    arrays["key_parts"] = np.array([ranks.key_parts], "<u8")
    for part, column in enumerate(ranks.key_columns()):
        arrays |= _key_arrays(f"key_{part}", column)
    # Given a path, NumPy would add a suffix to it.
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def _key_arrays(name: str, column: Any) -> dict[str, Array]:
    if not isinstance(column, list):
        return {name: column.astype(f"<{column.dtype.kind}8", copy=False)}
    # NumPy's own strings drop trailing NULs, and pad every key to the longest.
    spelled = [str(key).encode() for key in column]
    return {
        name: np.frombuffer(b"".join(spelled), "u1"),
        f"{name}_ends": np.cumsum([len(key) for key in spelled], dtype=np.uint64).astype("<u8"),
        f"{name}_integers": np.flatnonzero([isinstance(key, int) for key in column]).astype("<u8"),
    }
