"""Finds the files of a dump that was written in parts."""

import errno
import glob
import os
import re
from pathlib import Path
from typing import Any

from ranktally.errors import InputError, InputTypeError

STANDARD_INPUT = Path("-")


def find_parts(source: Any) -> list[Path]:
    """A path, folder, glob or list of them, as files. A folder or glob is in natural order."""
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources or not all(isinstance(one, str | os.PathLike) for one in sources):
        raise InputTypeError(
            f"expected a path, folder, glob or list of paths, not {type(source).__name__}; "
            "rank_table takes tables in memory"
        )
    parts = [part for one in sources for part in _expand(Path(os.path.expanduser(one)))]
    seen = set()
    for part in parts:
        if part.resolve() in seen:
            raise InputError(f"{part} is given twice, so its cases would count twice; drop one")
        seen.add(part.resolve())
    return parts


def _expand(path: Path) -> list[Path]:
    if path == STANDARD_INPUT or (path.exists() and not path.is_dir()):
        return [path]
    if path.is_dir():
        found = [path]
    elif found := [Path(match) for match in glob.glob(str(path), recursive=True)]:
        found = [match for match in found if not _is_marker(match)]
    else:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    parts = sorted({part for match in found for part in _files(match)}, key=_natural_order)
    # Writers leave empty parts for empty partitions.
    parts = [part for part in parts if part.stat().st_size]
    if not parts:
        raise InputError(f"{path} holds no data files")
    return parts


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if any(part.is_file() for part in path.glob("_temporary/**/*")):
        raise InputError(f"{path} has files under _temporary: its job is unfinished, or failed")
    return [part for entry in path.iterdir() if not _is_marker(entry) for part in _files(entry)]


def _is_marker(path: Path) -> bool:
    """Spark's _SUCCESS and .crc files, and other hidden files."""
    return path.name.startswith(("_", ".")) and "=" not in path.name


def _natural_order(path: Path) -> tuple[list[Any], str]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], str(path)
