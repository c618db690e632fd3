"""Finds the arrays in `.npy`, `.npz` and `.safetensors` files, without reading their values."""

import io
import json
import math
import tempfile
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ranktally import _core
from ranktally._arrays import BFLOAT16, Array
from ranktally.errors import InputError

MOST_HEADER_BYTES = 100_000_000
_BLOCK_BYTES = 16 << 20
_USUAL_NAMES = {
    "scores": ("scores", "logits", "predictions", "preds", "recommendations"),
    "targets": ("targets", "target", "labels", "label", "ground_truth"),
}
_SAFETENSORS_TYPES: dict[str, Any] = {
    "BF16": BFLOAT16,
    **{f"F{bits}": f"<f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{kind}{bits}": f"<{kind.lower()}{bits // 8}" for kind in "IU" for bits in (8, 16, 32, 64)},
}
_DAMAGE = (ValueError, EOFError, OSError, zlib.error, zipfile.BadZipFile, tokenize.TokenError)


class Stored(NamedTuple):
    """An array in a file. If `packed`, it can only be streamed, and not mapped."""

    path: Path
    member: str | None
    packed: bool
    offset: int
    shape: tuple[int, ...]
    dtype: "np.dtype[Any]"
    by_column: bool
    name: str = ""

    @property
    def code(self) -> str:
        return "bf2" if self.dtype == BFLOAT16 else self.dtype.str[1:]

    @property
    def swapped(self) -> bool:
        return not self.dtype.isnative

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def load(self) -> Array:
        with self._values() as stream:
            values = np.frombuffer(self._read(stream, self.nbytes), self.dtype)
        return values.reshape(self.shape, order="F" if self.by_column else "C")

    def blocks(self) -> Iterator["Array | Stored"]:
        """Runs of whole rows, in forms that the core reads."""
        if not self.packed:
            yield self
        elif self.by_column:
            with self.unpacked() as plain:
                yield plain
        else:
            rows, row_bytes = self.shape[0], self.shape[1] * self.dtype.itemsize
            step = max(1, _BLOCK_BYTES // max(row_bytes, 1))
            with self._values() as stream:
                for start in range(0, rows, step):
                    count = min(step, rows - start)
                    values = np.frombuffer(self._read(stream, count * row_bytes), self.dtype)
                    yield values.reshape(count, self.shape[1])

    @contextmanager
    def unpacked(self) -> Iterator["Stored"]:
        """The array in a file that can be mapped, which is a temporary one if need be."""
        if not self.packed:
            yield self
            return
        with tempfile.TemporaryDirectory(prefix="ranktally-") as folder:
            plain = Path(folder, "values")
            with self._values() as stream, plain.open("wb") as out:
                for done in range(0, self.nbytes, _BLOCK_BYTES):
                    out.write(self._read(stream, min(_BLOCK_BYTES, self.nbytes - done)))
            yield self._replace(path=plain, member=None, packed=False, offset=0)

    @contextmanager
    def _values(self) -> Iterator[IO[bytes]]:
        with _reading(self.path, self.member) as stream:
            _skip(stream, self.offset)
            yield stream
            # A checksum is only tested at the end of its stream.
            while self.packed and stream.read(_BLOCK_BYTES):
                pass

    def _read(self, stream: IO[bytes], size: int) -> bytes:
        # In pieces, so that a header that lies cannot ask for more memory than the file fills.
        sizes = (min(_BLOCK_BYTES, size - done) for done in range(0, size, _BLOCK_BYTES))
        pieces = []
        for wanted in sizes:
            pieces.append(stream.read(wanted))
            if len(pieces[-1]) < wanted:
                raise EOFError("it ends before its last row")
        return b"".join(pieces)


class _Decompressed(io.RawIOBase):
    def __init__(self, path: Path) -> None:
        self._stream = _core.Decompressed(path)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._stream.read_into(np.frombuffer(buffer, np.uint8))


@contextmanager
def _reading(path: Path, member: str | None = None) -> Iterator[IO[bytes]]:
    try:
        with ExitStack() as stack:
            if member is not None:
                yield stack.enter_context(stack.enter_context(zipfile.ZipFile(path)).open(member))
            elif _core.sniff(path)[1]:
                yield io.BufferedReader(_Decompressed(path))
            else:
                yield stack.enter_context(path.open("rb"))
    except (*_DAMAGE, RuntimeError) as error:
        if isinstance(error, InputError) and str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: the file is damaged or cut short: {error}") from None


def _skip(stream: IO[bytes], size: int) -> None:
    if stream.seekable():
        stream.seek(size, io.SEEK_CUR)
        return
    for done in range(0, size, _BLOCK_BYTES):
        stream.read(min(_BLOCK_BYTES, size - done))


def holds_arrays(path: Path) -> bool:
    # Looking at the start of a pipe would use it up.
    return (
        str(path) != "-"
        and path.is_file()
        and _core.sniff(path)[0] in ("npy", "npz", "safetensors")
    )


def list_arrays(path: Path) -> dict[str, Stored]:
    kind, packed = _core.sniff(path)
    if kind == "npy":
        arrays = {"": _npy(path, None, packed)}
    elif kind == "safetensors":
        arrays = _safetensors(path, packed)
    elif kind == "npz":
        with _reading(path) as stream, zipfile.ZipFile(stream) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name.removesuffix(".npy"): _npy(path, name, True) for name in members}
    else:
        raise InputError(
            f"{path}: this is not a .npy, .npz or .safetensors file; rank_file reads tables"
        )
    size, end = path.stat().st_size, max((a.offset + a.nbytes for a in arrays.values()), default=0)
    if not packed and kind != "npz" and size != end:
        last = max(arrays.values(), key=lambda array: array.offset, default=None)
        if last and size < end:
            row = max(size - last.offset, 0) * math.prod(last.shape[:1]) // max(last.nbytes, 1)
            problem = f"is cut short: it ends early, in row {row}; write it again"
        else:
            problem = "goes on after its array; save each array to a file of its own"
        raise InputError(f"{path}: the file has {size} bytes, not {end}, and {problem}")
    return arrays


def _npy(path: Path, member: str | None, packed: bool) -> Stored:
    with _reading(path, member) as stream:
        head = io.BytesIO(stream.read(1 << 14))
        read_header = np.lib.format.read_array_header_2_0
        if np.lib.format.read_magic(head) == (1, 0):
            read_header = np.lib.format.read_array_header_1_0
        shape, by_column, dtype = read_header(head)
        if min(shape, default=0) < 0:
            raise ValueError(f"its shape is {shape}")
    if dtype.hasobject:
        raise InputError(
            f"{path}: the array holds Python objects as a pickle, which can run code when it is "
            "loaded; save numbers, padded with -1, or write Parquet"
        )
    if dtype.kind == "V":
        raise InputError(
            f"{path}: the dtype {dtype} is not a number; use .safetensors for bfloat16"
        )
    return Stored(path, member, packed, head.tell(), shape, dtype, by_column and len(shape) > 1)


def _safetensors(path: Path, packed: bool) -> dict[str, Stored]:
    arrays = {}
    with _reading(path) as stream:
        length = int.from_bytes(stream.read(8), "little")
        if length > MOST_HEADER_BYTES:
            raise ValueError(f"its header has {length} bytes; the limit is {MOST_HEADER_BYTES}")
        try:
            for name, entry in json.loads(stream.read(length)).items():
                if name != "__metadata__":
                    (start, end), shape = entry["data_offsets"], tuple(entry["shape"])
                    if not all(type(size) is int and size >= 0 for size in (start, end, *shape)):
                        raise ValueError(f"the sizes of {name!r} are not whole numbers")
                    # A type that cannot be scored keeps its size, so that the rest still opens.
                    size = (end - start) // max(math.prod(shape), 1)
                    dtype = np.dtype(_SAFETENSORS_TYPES.get(entry["dtype"], f"S{size}"))
                    arrays[name] = Stored(
                        path, None, packed, 8 + length + start, shape, dtype, False
                    )
                    if arrays[name].nbytes != end - start:
                        raise ValueError(f"{name!r} has {end - start} bytes for the shape {shape}")
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"its header is malformed ({error!r})") from None
    return arrays


def pick_array(path: Path, role: str, name: str | None = None, alone: bool = True) -> Stored:
    """The array that is named, has a usual name for `role`, or is `alone` in its file."""
    arrays = list_arrays(path)
    names = [name] if name else [n for n in arrays if n.lower() in _USUAL_NAMES.get(role, (role,))]
    if not names and alone:
        names = [
            n
            for n, a in arrays.items()
            if len(arrays) == 1 or (role != "targets" and len(a.shape) == 2)
        ]
    if len(names) != 1 or names[0] not in arrays:
        raise InputError(
            f"{path}: cannot tell which array holds the {role} among {list(arrays)}; "
            f'name it with columns={{"{role}": "NAME"}} in rank_file'
        )
    return arrays[names[0]]._replace(name=names[0])


def load_array(path: Any, role: str, name: str | None = None) -> Array:
    return pick_array(Path(path), role, name).load()


def open_matrix(path: Path, role: str, name: str | None = None) -> Stored:
    matrix = pick_array(path, role, name)
    if matrix.dtype.kind not in "iufV" or matrix.dtype.itemsize > 8:
        raise InputError(f"{path}: the {role} must be floats or integers of 8 to 64 bits")
    return matrix
