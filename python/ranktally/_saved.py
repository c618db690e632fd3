"""The file that `Ranks.save` writes: plain arrays in an .npz. See docs/saved-ranks.md."""

import io
import os
import zipfile
from itertools import pairwise
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ranktally import _core
from ranktally._arrays import Array
from ranktally._atomic import replacing
from ranktally.errors import InputError

VERSION = 1
_MARKER = "ranktally_ranks"
_COUNTS = {"above": "<u4", "ends": "<u8", "gains": "<f8", "ties": "<u4", "missing": "<u8"}
# What zipfile, NumPy's header parser and the core raise for bytes that make no sense.
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
)


def is_saved_ranks(path: str | os.PathLike[str]) -> bool:
    """Whether a file starts as saved ranks do, even if the rest is damaged. Reads no pipe."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        start = file.read(64)
    # A zip file gives the name of its first member at byte 30.
    return start.startswith(b"PK\x03\x04") and start[30:].startswith(f"{_MARKER}.npy".encode())


def save(ranks: _core.Ranks, path: str | os.PathLike[str]) -> None:
    parts = ranks.parts()
    arrays: dict[str, Any] = {_MARKER: np.array([VERSION], "<u8")}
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


def load(path: str | os.PathLike[str]) -> _core.Ranks:
    size = os.stat(path).st_size
    if not is_saved_ranks(path):
        raise InputError(f"{path} does not hold saved ranks; name a file that Ranks.save wrote")
    try:
        with zipfile.ZipFile(path) as archive:
            members = _Members(archive, size)
            version = members.number(_MARKER)
            if version == VERSION:
                return _ranks(members)
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged ({error}); copy it or save it again") from error
    raise InputError(
        f"{path} holds ranks in format {version}, and ranktally {_core.VERSION} reads format "
        f"{VERSION}; upgrade ranktally, or save the ranks again"
    )


class _Members:
    """Hands out each array once. `np.load` would allocate whatever size a header claims."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive, self._bytes_left = archive, size
        self.unread = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}

    def array(self, name: str, *dtypes: str) -> Array:
        info = self.unread.pop(name, None)
        if info is None:
            raise ValueError(f"{name} is missing")
        self._bytes_left -= max(info.file_size, info.compress_size)
        if info.compress_type != zipfile.ZIP_STORED or self._bytes_left < 0:
            raise ValueError(f"{name} is compressed, or larger than the file")
        data = self._archive.read(info)
        stream = io.BytesIO(data)
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype not in map(np.dtype, dtypes):
            raise ValueError(f"{name} has the dtype {dtype}")
        array = np.frombuffer(data, dtype, offset=stream.tell())
        if array.shape != shape:
            raise ValueError(f"{name} claims the shape {shape} but has {len(array)} entries")
        return np.require(array, dtype.newbyteorder("="), "A")

    def number(self, name: str) -> int:
        return int(self.array(name, "<u8").item())


def _ranks(members: _Members) -> _core.Ranks:
    parts: dict[str, Any] = {name: members.array(name, dtype) for name, dtype in _COUNTS.items()}
    for name in ("ends", "missing"):
        parts[name] = parts[name].astype(np.uintp, copy=False)
    for name in ("declared", "stopped"):
        depth = members.array(name, "<u4")
        parts[name] = depth.item() if depth.size else None
    parts["longest"] = tuple(members.array("longest", "<u4").tolist()) or None
    parts["unmatched"] = members.number("unmatched")
    ranks = _core.Ranks(parts)
    ranks.set_keys([_key_column(members, f"key_{at}") for at in range(members.number("key_parts"))])
    if members.unread:
        raise ValueError(f"{min(members.unread)!r} does not belong in it")
    return ranks


def _key_column(members: _Members, name: str) -> Any:
    if f"{name}_ends" not in members.unread:
        return members.array(name, "<i8", "<u8")
    text = members.array(name, "u1").tobytes()
    bounds = [0, *members.array(f"{name}_ends", "<u8").tolist()]
    integers = set(members.array(f"{name}_integers", "<u8").tolist())
    if bounds != sorted(bounds) or bounds[-1] != len(text):
        raise ValueError(f"{name}_ends does not fit the text")
    keys = (text[start:end].decode() for start, end in pairwise(bounds))
    return [int(key) if case in integers else key for case, key in enumerate(keys)]
