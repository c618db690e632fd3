"""Model names for the runs on a command line."""

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ranktally._urls import without_credentials
from ranktally.errors import InputError

_ENDINGS = re.compile(
    r"(?<=.)(\.(ranks|npz|npy|safetensors|parquet|csv|tsv|txt|jsonl?|trec|run|gz|zst))+$", re.I
)


def name_runs(arguments: Sequence[str]) -> dict[str, str]:
    """Each run's name and path, from PATH or NAME=PATH."""
    split = [_split(argument) for argument in arguments]
    for name, count in Counter(name for name, _ in split if name).items():
        if count > 1:
            raise InputError(f"{count} runs are named {name!r}; give each its own name")
    choices = [[name] if name else _choices(path, at + 1) for at, (name, path) in enumerate(split)]
    while True:
        counts = Counter(names[0] for names in choices)
        clashing = [names for names in choices if counts[names[0]] > 1 and len(names) > 1]
        if not clashing:
            break
        for names in clashing:
            del names[0]
    if len(counts) < len(arguments):
        raise InputError("two runs would have the same name; write each as NAME=PATH")
    return {names[0]: path for names, (_, path) in zip(choices, split, strict=True)}


def _split(argument: str) -> tuple[str | None, str]:
    name, _, path = argument.partition("=")
    # Partitioned folders have equals signs of their own.
    if (
        not (name and path)
        or {"/", os.sep} & set(name)
        or os.path.exists(argument)
        or glob.glob(argument)
    ):
        return None, argument
    return name, path


def _choices(path: str, number: int) -> list[str]:
    """Ever longer names, for when a shorter one is shared."""
    if path == "-":
        return ["stdin"]
    path = without_credentials(path)
    file = Path(os.path.abspath(path))
    while glob.has_magic(file.name) and not file.exists():
        file = file.parent
    stem = _ENDINGS.sub("", file.name)
    return [stem, f"{file.parent.name}/{stem}", path, f"{path} ({number})"]
