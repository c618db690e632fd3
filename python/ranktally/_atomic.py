"""Output files that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ranktally._urls import require_local
from ranktally.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Lets a command refuse an output before the work."""
    with _scratch_folder(path):
        pass


def _scratch_folder(path: str | os.PathLike[str]) -> "tempfile.TemporaryDirectory[str]":
    require_local(path, "an output")
    final = Path(path).resolve()
    if not final.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {final.parent} does not exist")
    if final.exists() and not final.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file; name a file")
    with _naming(path):
        return tempfile.TemporaryDirectory(prefix=".ranktally-", dir=final.parent)


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """The user knows nothing of scratch files."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path to write; it replaces `path` only if the block succeeds."""
    final = Path(path).resolve()
    # In a folder, the draft keeps its name and gets the usual permissions.
    with _scratch_folder(path) as folder, _naming(path):
        draft = Path(folder, final.name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if final.exists():
            shutil.copymode(final, draft)
        draft.replace(final)
