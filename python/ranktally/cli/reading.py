"""The flags that say how a dump is read, for every command that reads one.

A command that is decorated with `@reads_dumps` and has a parameter `reading: Reading` gets them
all. It then calls `rank_dump`. To have columns of the targets' file returned for each case, in
`Ranked.labels`, it passes `reading._replace(labels=("name", ...))`.
"""

import functools
import inspect
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from ranktally import _core
from ranktally._dumps import Ranked, rank_files
from ranktally._options import progress
from ranktally._reading import Reading
from ranktally.cli.common import Threads
from ranktally.errors import InputError

TargetsFile = Annotated[
    str | None,
    typer.Option(
        "--targets",
        "-t",
        metavar="FILE",
        help="The true items: a table with keys to join on, or a .npy or one id per line.",
        show_default="a column of the predictions",
    ),
]


def _flag(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _reading(
    column: Annotated[
        list[str] | None,
        _flag(
            "ROLE=NAME",
            "Name a column: key, predictions, item, rank, score, target, gain, exclude or "
            "target_key. Repeatable; NAME may be a list with commas.",
        ),
    ] = None,
    no_header: Annotated[
        bool, typer.Option("--no-header", help="Text files have no header; columns count from 0.")
    ] = False,
    kind: Annotated[
        str | None, _flag("WHAT", "What a matrix of integers holds: lists or scores.")
    ] = None,
    first_id: Annotated[int, _flag("N", "The id of a score matrix's column 0.")] = 0,
    item_ids: Annotated[
        str | None, _flag("FILE", "The id of each column of a score matrix.")
    ] = None,
    exclude: Annotated[
        str | None, _flag("FILE", "For each case, ids to take out of its ranking.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _flag("ID,...", "Ids to take out of every ranking.")
    ] = None,
    depth: Annotated[
        int | None,
        _flag("K", "Count a target that a short list lacks as a miss, up to this cutoff."),
    ] = None,
    on_missing: Annotated[
        str, _flag("DO", "For a target with no prediction: error, miss or skip.")
    ] = "error",
    on_unknown: Annotated[
        str, _flag("DO", "For a target that is no item: error, miss or skip.")
    ] = "error",
    on_excluded: Annotated[
        str, _flag("DO", "For an excluded target: error, keep, miss or skip.")
    ] = "error",
    ids: Annotated[
        str, _flag("AS", "How 0123 and 123 compare: auto (an error), text or number.")
    ] = "auto",
    close_gaps: Annotated[
        bool, typer.Option("--close-gaps", help="Accept a long table that lacks some ranks.")
    ] = False,
    threads: Threads = None,
) -> Reading:
    columns: dict[str, list[str]] = {}
    for entry in column or []:
        role, equals, names = entry.partition("=")
        if not equals:
            raise InputError(f"--column takes ROLE=NAME, such as --column target=y, not {entry!r}")
        columns.setdefault(role, []).extend(filter(None, names.split(",")))
    ignored = [word for entry in ignore or [] for word in entry.split(",")]
    return Reading(
        columns=columns,
        kind=kind,
        header=not no_header,
        ids=ids,
        on_missing=on_missing,
        close_gaps=close_gaps,
        depth=depth,
        first_id=first_id,
        item_ids=item_ids,
        exclude=exclude,
        ignore=_core.parse_ids(ignored, ids) if ignored else None,
        on_excluded=on_excluded,
        on_unknown=on_unknown,
        threads=threads,
    )


def reads_dumps(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the command's parameter `reading` with the flags that make one."""
    flags, own = inspect.signature(_reading).parameters, inspect.signature(command).parameters

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        command(reading=_reading(**{name: arguments.pop(name) for name in flags}), **arguments)

    parameters = [*(own[name] for name in own if name != "reading"), *flags.values()]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(with_flags)["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags


def rank_dump(
    parts: Sequence[str], targets: str | None, reading: Reading, tally: _core.Tally | None = None
) -> Ranked:
    """Ranks one dump, with a progress bar on a terminal."""
    if "-" in parts and targets == "-":
        raise InputError("standard input can hold the predictions or the targets, not both")
    with _progress_bar(), _interruptible("-" in (*parts, targets)):
        return rank_files(list(parts), targets, reading, tally)


@contextmanager
def _interruptible(reads_input: bool) -> Iterator[None]:
    """Python's handler cannot run during a read that blocks, and reading leaves nothing to undo."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL) if reads_input else None
    try:
        yield
    finally:
        if handler is not None:
            signal.signal(signal.SIGINT, handler)


@contextmanager
def _progress_bar() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Ranking", total=None)
        token = progress.set(
            lambda done, total: bar.update(task, completed=done, total=total if done else None)
        )
        try:
            yield
        finally:
            progress.reset(token)
