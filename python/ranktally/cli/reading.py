"""The flags that say how a dump is read, for every command that reads one.

A command that is decorated with `@reads_dumps` and has a parameter `reading: Reading` gets them
all.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import typer

from ranktally import _core
from ranktally._options import Options
from ranktally._source import Source
from ranktally.cli.common import Threads
from ranktally.errors import InputError

_INPUTS = ("predictions", "targets", "exclude", "item_ids")


class Reading(NamedTuple):
    options: Options
    predictions: Source
    """With no data yet."""
    targets: Source | None
    given: list[str]
    """The flags that were given."""

    def side_inputs(self) -> list[Source]:
        sources = (self.targets, self.options.exclude, self.options.item_ids)
        return [source for source in sources if source is not None]

    def check_unused(self, allowed: tuple[str, ...] = ()) -> None:
        """Saved ranks are past reading."""
        for flag in self.given:
            if not flag.startswith(("--threads", *allowed)):
                raise InputError(
                    f"{flag} cannot change saved ranks; give it when they are made from the dump"
                )


def _flag(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def _options(
    column: Annotated[
        list[str] | None,
        _flag(
            "ROLE=NAME",
            "Name a column: key, predictions, item, rank, score, distance, target, gain, exclude, "
            "position, target_key or unused. Repeatable; NAME may be a list with commas, or empty.",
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
        str | None, _flag("FILE", "Ids to take out of each case's ranking, by key or in order.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _flag("ID,...", "Ids to take out of every ranking.")
    ] = None,
    pad: Annotated[
        list[str] | None, _flag("ID,...", "Ids that fill up rows, as -1 and -100 do.")
    ] = None,
    depth: Annotated[
        int | None,
        _flag("K", "The largest cutoff. A target that a shorter list lacks is a miss."),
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
) -> Options:
    return Options(
        columns=_columns(column),
        kind=kind,
        header=not no_header,
        ids=ids,
        on_missing=on_missing,
        close_gaps=close_gaps,
        depth=depth,
        first_id=first_id,
        item_ids=item_ids,
        exclude=exclude,
        ignore=_ids(ignore, ids),
        pad=_ids(pad, ids),
        on_excluded=on_excluded,
        on_unknown=on_unknown,
        threads=threads,
    )


def _columns(entries: list[str] | None) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for entry in entries or []:
        role, equals, names = entry.partition("=")
        if not equals:
            raise InputError(f"a column is named as ROLE=NAME, such as target=y, not {entry!r}")
        columns.setdefault(role, []).extend(filter(None, names.split(",")))
    return columns


def _ids(entries: list[str] | None, spelling: str) -> _core.IdRows | None:
    words = [word for entry in entries or [] for word in entry.split(",")]
    return _core.parse_ids(words, spelling) if words else None


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _source_parameters(input: str) -> list[inspect.Parameter]:
    """The flags that describe one input, as a `Source` does."""
    flag = f"--{input.replace('_', '-')}"
    formats = "csv, tsv, json, trec, lines (a key, then its items) or lists (only items)."
    header = typer.Option(f"{flag}-header/{flag}-no-header", help="Whether it has a header.")
    annotations = {
        "format": Annotated[str | None, _flag("NAME", formats)],
        "header": Annotated[bool | None, header],
        "column": Annotated[list[str] | None, _flag("ROLE=NAME", "Name one of its columns.")],
        "separator": Annotated[str | None, _flag("CHARACTER", "Between the ids in its cells.")],
    }
    return [_parameter(f"{input}_{name}", own) for name, own in annotations.items()]


def _source(input: str, arguments: dict[str, Any]) -> Source:
    separator = arguments[f"{input}_separator"]
    return Source(
        arguments.get(input),
        format=arguments[f"{input}_format"],
        header=arguments[f"{input}_header"],
        columns=_columns(arguments[f"{input}_column"]),
        separator="\t" if separator == "\\t" else separator,
    )


_TARGETS = typer.Option(
    "--targets",
    "-t",
    metavar="FILE",
    help="The true items: a table with keys to join on, or a .npy or one id per line.",
    show_default="a column of the predictions",
)
_OPTIONS = inspect.signature(_options).parameters
_PARAMETERS = [
    _parameter("targets", Annotated[str | None, _TARGETS]),
    *_OPTIONS.values(),
    *(parameter for input in _INPUTS for parameter in _source_parameters(input)),
]


def _reading(arguments: dict[str, Any]) -> Reading:
    names = [own.name for own in _PARAMETERS if arguments[own.name] != own.default]
    given = [f"--{name.replace('_', '-')}" for name in names]
    sources: dict[str, Source | None] = {}
    for input in _INPUTS[1:]:
        sources[input] = None if arguments[input] is None else _source(input, arguments)
        if sources[input] is None and any(name.startswith(f"{input}_") for name in names):
            flag = f"--{input.replace('_', '-')}"
            raise InputError(
                f"the flags that start with {flag} describe a file; give it with {flag}"
            )
    options = _options(**{name: arguments[name] for name in _OPTIONS})
    options = options._replace(exclude=sources["exclude"], item_ids=sources["item_ids"])
    return Reading(options, _source("predictions", arguments), sources["targets"], given)


def reads_dumps(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the command's parameter `reading` with the flags that make one."""
    own = inspect.signature(command).parameters

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        flags = {parameter.name: arguments.pop(parameter.name) for parameter in _PARAMETERS}
        command(reading=_reading(flags), **arguments)

    parameters = [*(own[name] for name in own if name != "reading"), *_PARAMETERS]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    vars(with_flags)["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
