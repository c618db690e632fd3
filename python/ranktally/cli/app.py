"""Finds the sub-command, runs it, and words its errors."""

import io
import shlex
import sys
from importlib import import_module

import click

from ranktally import _core
from ranktally.cli.flags import flag_name
from ranktally.cli.output import print_note
from ranktally.cli.status import Status
from ranktally.errors import Hint, RanktallyError

_MODULE_OF = {
    "score": "score",
    "compare": "compare",
    "prepare": "datasets",
    "baselines": "datasets",
    "demo": "demo",
}


class _LazyGroup(click.Group):
    """Imports only the sub-command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF:
            return None
        module = import_module(f"ranktally.cli.{_MODULE_OF[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command


def _show_version(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        print(f"ranktally {_core.VERSION} ({_core.instruction_set()})")
        context.exit()


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nCompletion in bash (likewise zsh and fish):\n"
    '  eval "$(_RANKTALLY_COMPLETE=bash_source ranktally)"',
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Print the version.",
)
def app() -> None:
    """Exact, fast evaluation of next-item recommenders."""


def run() -> Status:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console may lack the letters of a run's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch()
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        raise
    except click.ClickException as error:
        error.show()
    except (RanktallyError, OSError, MemoryError) as error:
        print_note(f"ranktally: {_message(error)}")
    return Status.BAD_INPUT


def _dispatch() -> Status:
    try:
        return Status(app.main(prog_name="ranktally", standalone_mode=False) or Status.OK)
    except click.Abort as abort:
        # click's name for both Ctrl-C and an EOFError.
        raise (abort.__cause__ or abort) from None
    except SystemExit as ending:
        # click exits by itself: with 0 after completing a word, and with 1 on a closed pipe.
        return Status.PIPE_CLOSED if ending.code else Status.OK


def _message(error: Exception) -> str:
    if isinstance(error, RanktallyError):
        return error.message(as_flags)
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error) or "out of memory"


def as_flags(hint: Hint) -> str:
    words = []
    for option, value in hint.options.items():
        if option == "columns":
            for role, names in value.items():
                listed = names if isinstance(names, str) else ",".join(names or [])
                words += [flag_name(hint.input, "column"), f"{role}={listed}"]
        elif isinstance(value, bool):
            words.append(flag_name(hint.input, None if value else "no", option))
        else:
            words += [flag_name(hint.input, option), str(value)]
    return shlex.join(words)
