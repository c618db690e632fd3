"""The command line."""

import os
import shlex
import sys
from typing import Annotated

import typer

from ranktally import _core
from ranktally.cli.common import print_note
from ranktally.cli.compare import compare
from ranktally.cli.datasets import baselines, prepare
from ranktally.cli.demo import demo
from ranktally.cli.score import score
from ranktally.errors import Hint, RanktallyError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (score, compare, prepare, baselines, demo):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ranktally {_core.VERSION} ({_core.instruction_set()})")
        raise typer.Exit


@app.callback()
def _ranktally(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Exact, fast evaluation of next-item recommenders."""


def _as_flags(hint: Hint) -> str:
    prefix = f"--{hint.input}-" if hint.input else "--"
    words = []
    for option, value in hint.options.items():
        if option == "columns":
            for role, names in value.items():
                listed = names if isinstance(names, str) else ",".join(names or [])
                words += [f"{prefix}column".replace("_", "-"), f"{role}={listed}"]
        elif isinstance(value, bool):
            words.append(f"{prefix}{'' if value else 'no-'}{option}".replace("_", "-"))
        else:
            words += [f"{prefix}{option}".replace("_", "-"), str(value)]
    return shlex.join(words)


def _message(error: Exception) -> str:
    if isinstance(error, RanktallyError):
        return error.message(_as_flags)
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"


def main() -> None:
    try:
        try:
            app(prog_name="ranktally")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python would fail again, and say so, when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (RanktallyError, OSError, MemoryError) as error:
        print_note(f"ranktally: {_message(error)}")
        sys.exit(2)
