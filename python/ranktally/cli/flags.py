"""Flags that `--help` lists in sections, and those that the commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import click

from ranktally._urls import require_local

Function: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Function], Function]


class _Output(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        require_local(value, "an output")
        return Path(value)


# These make shells complete file names. The readers and writers check the paths.
INPUT = click.Path(readable=False)
OUTPUT = _Output()


class _Flag(click.Option):
    def __init__(self, *arguments: Any, section: str, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.section = section


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                title = parameter.section if isinstance(parameter, _Flag) else "Help"
                sections.setdefault(title, []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


def command(*examples: str) -> Callable[[Function], click.Command]:
    """Makes a sub-command of a function, which may return a `Status`."""
    # click does not rewrap a paragraph that starts with \b.
    lines = ["\b", "Example:", *(f"  ranktally {example}" for example in examples)]
    return click.command(cls=_Command, epilog="\n".join(lines))


def section(title: str) -> Callable[..., Decorator]:
    """Gives a `click.option` whose flags stand under this title."""

    def flag(*names: str, **attributes: Any) -> Decorator:
        attributes.setdefault("show_default", True)
        return click.option(*names, cls=_Flag, section=title, **attributes)

    return flag


def flag_name(*words: str | None) -> str:
    return "--" + "-".join(filter(None, words)).replace("_", "-")


metric_flag = section("Metrics")
output_flag = section("Output")

METRICS = metric_flag(
    "--metric",
    "-m",
    "metrics",
    multiple=True,
    metavar="NAME@K",
    help="hit, mrr, recall, precision, map, ndcg, recall_capped or map_capped. Repeatable.",
    show_default="hit@20, mrr@20",
)
TIES = metric_flag(
    "--ties", default="expected", metavar="RULE", help="expected, optimistic, pessimistic or first."
)
JSON = output_flag("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
THREADS = section("Speed")(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="Threads to use.",
    show_default="OMP_NUM_THREADS, else all cores",
)
