"""Ranks a dump for a command, says how it was read, and keeps outputs apart from inputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ranktally import _core
from ranktally._atomic import check_writable
from ranktally._driver import Ranked, rank_input
from ranktally._inputs import file_input, parts_of
from ranktally._source import Source
from ranktally._types import Inputs
from ranktally.cli.output import print_note
from ranktally.cli.progress import progress_bar
from ranktally.cli.reading import Reading
from ranktally.errors import InputError

_MAX_NAMES = 6


def rank_dump(
    parts: Sequence[str], reading: Reading, tally: _core.Tally | None = None, items: Any = None
) -> Ranked:
    """With a progress bar on a terminal. With `items`, the dump holds queries."""
    predictions = file_input(reading.dump(parts))
    with progress_bar():
        return rank_input(predictions, reading.targets, reading.options, tally, items=items)


def print_inputs(inputs: Inputs, run: str | None = None) -> None:
    for name, description in inputs.items():
        print_note(f"{f'{run} ' if run else ''}{name}: {_in_words(description)}")


def _in_words(description: dict[str, Any]) -> str:
    roles = " ".join(f"{role}={_names(names)}" for role, names in description["columns"].items())
    paired, unused = description["paired"], description["unused"]
    parts = [
        f"{description['format']}, {description['layout']} layout",
        roles,
        description["order"],
        paired and ("with their targets" if paired == "inline" else f"paired {paired}"),
        unused and f"unused: {_names(unused)}",
    ]
    return "; ".join(filter(None, parts))


def _names(names: list[str]) -> str:
    return ",".join(names if len(names) <= _MAX_NAMES else [*names[:2], "...", names[-1]])


def check_outputs(outputs: Sequence[Path], dumps: Sequence[Source], reading: Reading) -> None:
    """Before the work, which can take minutes."""
    given = [*dumps, *reading.side_inputs()] if outputs else []
    taken = [part for own in given for part in parts_of(own) if isinstance(part, Path)]
    for output in outputs:
        check_writable(output)
        if any(_is_same_file(output, path) for path in taken):
            raise InputError(f"{output} would be overwritten while in use; write to another file")
        taken.append(output)


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
