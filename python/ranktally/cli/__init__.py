"""The command line."""

import json
import os
import re
import shlex
import sys
from typing import Annotated

import typer

from ranktally import _core
from ranktally.cli.compare import compare
from ranktally.cli.datasets import baselines, prepare
from ranktally.cli.demo import demo
from ranktally.cli.score import score
from ranktally.errors import RanktallyError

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


def _with_flags(message: str) -> str:
    """Rewrites the Python arguments that a message suggests as the flags that set them."""
    commands = getattr(typer.main.get_command(app), "commands", {})
    parameters = [parameter for command in commands.values() for parameter in command.params]
    flags = {flag for parameter in parameters for flag in parameter.opts}

    def columns(match: re.Match[str]) -> str:
        try:
            roles = json.loads(match[1].replace(": None", ": []"))
        except ValueError:
            return match[0]
        pairs = (
            f"{role}={names if isinstance(names, str) else ','.join(names)}"
            for role, names in roles.items()
        )
        return " ".join(
            f"--column {pair!r}" if " " in pair else f"--column {pair}" for pair in pairs
        )

    def option(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2].strip('"')
        value = shlex.quote(value) if " " in value else value
        flag = f"--no-{name}" if value == "False" else f"--{name}"
        if flag not in flags:
            return match[0]
        return flag if value in ("True", "False") else f"{flag} {value}"

    message = re.sub(r'columns=(\{"[^{}]*\})', columns, message)
    return re.sub(r"""(?<![\w/.'-])([a-z_]+)=("[^"]*"|[\w-]+)(?![\w/])""", option, message)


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
        message = _with_flags(str(error) or "out of memory")
        if isinstance(error, OSError) and error.filename and error.strerror:
            message = f"{error.filename}: {error.strerror}"
        shown = "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)
        print(f"ranktally: {shown}", file=sys.stderr)
        sys.exit(2)
