"""The flags that say how a dump is read, for every command that reads one.

A command that is decorated with `@reads_dumps` gets them all, as its parameter `reading`. A flag in
`_OPTION_FLAGS` sets the field of `Options` that has its name, and must default to the same value. A
flag in `_source_flags` exists once for each input, and sets a field of that input's `Source`.
"""

import csv
import functools
import inspect
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, NamedTuple

import click

from ranktally import _core
from ranktally._options import Options
from ranktally._source import Source
from ranktally.cli.flags import INPUT, THREADS, Decorator, Function, flag_name, section
from ranktally.errors import InputError

_SIDE_INPUTS = ("targets", "exclude", "item_ids")
_INPUTS = ("predictions", *_SIDE_INPUTS)
_FLAGS_FOR_ANY_INPUT = ("--threads", "--storage-options", "--predictions-storage-options")
_SOURCE_FIELDS = [field.name for field in fields(Source) if field.name != "data"]


class Reading(NamedTuple):
    options: Options
    predictions: Source
    """With no data yet."""
    targets: Source | None
    given: list[str]
    """The flags that were given."""

    def dump(self, parts: Sequence[str]) -> Source:
        return replace(self.predictions, data=list(parts))

    def grouped(self, by: Sequence[str]) -> "Reading":
        if not by:
            return self
        options = self.options._replace(by=Options.of({}, by).by)
        return self._replace(options=options, given=[*self.given, "--by"])

    def beside_dump(self, path: str) -> Source:
        """A file with no flags of its own."""
        return Source(path, storage_options=self.predictions.storage_options)

    def side_inputs(self) -> list[Source]:
        sources = (self.targets, self.options.exclude, self.options.item_ids)
        return [source for source in sources if source is not None]

    def check_unused(self, allowed: tuple[str, ...] = ()) -> None:
        """Saved ranks are past reading."""
        for flag in self.given:
            if not flag.startswith((*_FLAGS_FOR_ANY_INPUT, *allowed)):
                raise InputError(
                    f"{flag} cannot change saved ranks; give it when they are made from the dump"
                )


def _parse_columns(_: Any, __: Any, entries: tuple[str, ...]) -> dict[str, list[str]] | None:
    columns: dict[str, list[str]] = {}
    for entry in entries:
        role, equals, names = entry.partition("=")
        if not equals:
            raise InputError(f"a column is named as ROLE=NAME, such as target=y, not {entry!r}")
        columns.setdefault(role, []).extend(filter(None, names.split(",")))
    return columns or None


def _parse_where(_: Any, __: Any, entries: tuple[str, ...]) -> dict[str, list[str]] | None:
    where: dict[str, list[str]] = {}
    for entry in entries:
        name, equals, values = entry.partition("=")
        if not equals or name.endswith(("!", "<", ">")) or "\n" in values:
            raise InputError(f"rows are chosen as COLUMN=VALUE, such as day=7,8, not {entry!r}")
        where.setdefault(name, []).extend(next(csv.reader([values])) or [""])
    return where or None


def _parse_storage_options(_: Any, __: Any, text: str | None) -> dict[str, Any] | None:
    """The error must not quote the text, which may hold a key."""
    if text is None:
        return None
    with suppress(ValueError):
        if isinstance(options := json.loads(text), dict):
            return options
    raise InputError("storage options are a JSON object, such as '{\"anon\": true}'")


def _split_ids(_: Any, __: Any, entries: tuple[str, ...]) -> list[str] | None:
    return [word for entry in entries for word in entry.split(",")] or None


_file_flag = functools.partial(section("Inputs"), type=INPUT, metavar="FILE")
_reading_flag = section("Reading")
_case_flag = section("Cases and items")

_OPTION_FLAGS = [
    _file_flag(
        "--targets",
        "-t",
        help="The true items: a table with keys to join on, or a .npy or one id per line.",
        show_default="a column of the predictions",
    ),
    _file_flag("--exclude", help="Ids to take out of each case's ranking, by key or in order."),
    _file_flag("--item-ids", help="The id of each column of a score matrix."),
    section("Inputs")(
        "--storage-options",
        callback=_parse_storage_options,
        metavar="JSON",
        help="For inputs that are URLs, such as s3://bucket/run: the arguments for fsspec.",
    ),
    _reading_flag(
        "--column",
        "columns",
        multiple=True,
        callback=_parse_columns,
        metavar="ROLE=NAME",
        help="Name a column: key, predictions, item, rank, score, distance, target, gain, exclude, "
        "weight, run, position, target_key or unused. Repeatable; NAME may be a list with commas, "
        "or empty.",
    ),
    _reading_flag(
        "--no-header",
        "header",
        is_flag=True,
        callback=lambda _, __, is_given: not is_given,
        help="Text files have no header; columns count from 0.",
    ),
    _reading_flag(
        "--kind", metavar="WHAT", help="What a matrix of integers holds: lists or scores."
    ),
    _reading_flag(
        "--first-id", default=0, metavar="N", help="The id of a score matrix's column 0."
    ),
    _reading_flag(
        "--ids",
        default="auto",
        metavar="AS",
        help="How 0123 and 123 compare: auto (an error), text or number.",
    ),
    _reading_flag("--close-gaps", is_flag=True, help="Accept a long table that lacks some ranks."),
    _case_flag(
        "--ignore",
        multiple=True,
        callback=_split_ids,
        metavar="ID,...",
        help="Ids to take out of every ranking.",
    ),
    _case_flag(
        "--pad",
        multiple=True,
        callback=_split_ids,
        metavar="ID,...",
        help="Ids that fill up rows, as -1 and -100 do.",
    ),
    _case_flag(
        "--depth",
        type=int,
        metavar="K",
        help="The largest cutoff. A target that a shorter list lacks is a miss.",
    ),
    _case_flag(
        "--on-missing",
        default="error",
        metavar="DO",
        help="For a target with no prediction: error, miss or skip.",
    ),
    _case_flag(
        "--on-empty-key",
        default="error",
        metavar="DO",
        help="For a row with no key: error or skip.",
    ),
    _case_flag(
        "--on-unknown",
        default="error",
        metavar="DO",
        help="For a target that is no item: error, miss or skip.",
    ),
    _case_flag(
        "--on-excluded",
        default="error",
        metavar="DO",
        help="For an excluded target: error, keep, miss or skip.",
    ),
    _case_flag(
        "--on-empty",
        default="skip",
        metavar="DO",
        help="For a case that is given no target: skip or miss.",
    ),
    _case_flag(
        "--gains",
        metavar="HOW",
        help="A target's gain, from the grades of its rows: max, sum, binary or exp (2^max - 1).",
    ),
    _case_flag("--min-gain", type=float, metavar="N", help="The lowest grade of a target."),
    THREADS,
]


def _source_flags(input: str) -> list[Decorator]:
    flag, prefix = section(f"Reading {input} alone"), flag_name(input)
    return [
        flag(
            f"{prefix}-format",
            metavar="NAME",
            help="csv, tsv, json, trec, lines (a key, then its items) or lists (only items).",
        ),
        flag(f"{prefix}-header/{prefix}-no-header", default=None, help="Whether it has a header."),
        flag(
            f"{prefix}-column",
            f"{input}_columns",
            multiple=True,
            callback=_parse_columns,
            metavar="ROLE=NAME",
            help="Name one of its columns.",
        ),
        flag(
            f"{prefix}-separator",
            callback=lambda _, __, given: "\t" if given == "\\t" else given,
            metavar="CHARACTER",
            help="Between the ids in its cells.",
        ),
        flag(
            f"{prefix}-where",
            multiple=True,
            callback=_parse_where,
            metavar="COLUMN=VALUE,...",
            help="Read only the rows, or name=value folders, with one of these values. Repeatable.",
        ),
        flag(
            f"{prefix}-storage-options",
            callback=_parse_storage_options,
            metavar="JSON",
            help="In place of --storage-options.",
        ),
    ]


def _source(input: str, values: dict[str, Any]) -> Source:
    own = {name: values[f"{input}_{name}"] for name in _SOURCE_FIELDS}
    if own["storage_options"] is None:
        own["storage_options"] = values["storage_options"]
    return Source(values.get(input), **own)


def _side_input(input: str, values: dict[str, Any]) -> Source | None:
    if values[input] is not None:
        return _source(input, values)
    if any(values[f"{input}_{name}"] is not None for name in _SOURCE_FIELDS):
        flag = flag_name(input)
        raise InputError(f"the flags that start with {flag} describe a file; give it with {flag}")
    return None


def _reading(values: dict[str, Any]) -> Reading:
    given = [
        parameter.opts[0]
        for parameter in click.get_current_context().command.params
        if parameter.name in values
        and values[parameter.name] != Options._field_defaults.get(parameter.name)
    ]
    options = {name: values[name] for name in Options._fields if name in values}
    for name in ("ignore", "pad"):
        options[name] = values[name] and _core.parse_ids(values[name], values["ids"])
    options |= {input: _side_input(input, values) for input in _SIDE_INPUTS}
    targets = options.pop("targets")
    return Reading(Options(**options), _source("predictions", values), targets, given)


def reads_dumps(command: Function) -> Function:
    """Adds the flags, and passes their values to the command as one `Reading`."""
    own = inspect.signature(command).parameters

    @functools.wraps(command)
    def with_reading(**values: Any) -> Any:
        arguments = {name: values.pop(name) for name in own if name != "reading"}
        return command(reading=_reading(values), **arguments)

    decorated: Function = with_reading
    flags = [*_OPTION_FLAGS, *(flag for input in _INPUTS for flag in _source_flags(input))]
    for flag in reversed(flags):
        decorated = flag(decorated)
    return decorated
