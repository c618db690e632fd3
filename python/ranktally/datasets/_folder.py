"""Output folders that appear whole or not at all, and never cost the user a file."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from ranktally.datasets._description import FILE, read_description
from ranktally.errors import Hint, InputError

_COMMON = (FILE, "items.parquet")
FILES = {
    "parquet": (
        *_COMMON,
        "sessions.parquet",
        "train.parquet",
        "validation.parquet",
        "test.parquet",
    ),
    "pickle": (*_COMMON, "train.txt", "test.txt", "all_train_seq.txt"),
}


def check_destination(folder: Path, format: str, overwrite: bool) -> None:
    if format not in FILES:
        raise InputError(f"the format {format!r} is unknown; choose {' or '.join(FILES)}")
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"cannot write {folder}: it is a file; name a new folder")
    found = read_description(folder)
    ours = FILES.get(found[0], ()) if found else ()
    others = sorted(p.name for p in folder.iterdir() if p.name not in ours or p.is_dir())
    if others:
        raise InputError(
            f"{folder} exists and holds {others[0]}, which is no part of a split that ranktally "
            "wrote; name a new folder, or move that away"
        )
    if not overwrite:
        raise InputError(
            f"{folder} exists; name a new folder",
            hints=[Hint({"overwrite": True}, "to replace it")],
        )


@contextmanager
def replacing_folder(folder: Path, format: str, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder to fill; it becomes `folder` only if the block succeeds."""
    final = folder.resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".ranktally-", dir=final.parent) as scratch:
        draft = Path(scratch, final.name)
        draft.mkdir()
        try:
            yield draft
        except pl.exceptions.PolarsError as error:
            # This is how polars reports a full disk.
            raise OSError(f"cannot write {folder}: {error}") from error
        for path in draft.iterdir():
            with path.open("rb+") as written:
                os.fsync(written.fileno())
        # Writing takes long enough for someone to have put a file there.
        check_destination(folder, format, overwrite)
        if final.exists():
            _swap(draft, final, final.with_name(f"{final.name}.previous{Path(scratch).name}"))
        else:
            draft.rename(final)


def _swap(draft: Path, final: Path, previous: Path) -> None:
    """`previous` lies outside the scratch folder, so that no clean-up can take it too early."""
    shutil.copymode(final, draft)
    try:
        final.rename(previous)
        draft.rename(final)
    finally:
        if not final.exists():
            previous.rename(final)
    shutil.rmtree(previous)
