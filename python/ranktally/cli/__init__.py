"""The command line."""

import os
import sys
from contextlib import suppress

from ranktally.cli.status import Status


def main() -> None:
    """Python exits 1 after an uncaught exception, which would look like a failed gate."""
    try:
        # Imported here, so that a broken installation counts as a crash too.
        from ranktally.cli.app import run

        status = run()
    except KeyboardInterrupt:
        status = Status.INTERRUPTED
    except BrokenPipeError:
        status = Status.PIPE_CLOSED
    except BaseException:  # A Rust panic is no `Exception`.
        status = Status.CRASHED
        with suppress(OSError):
            sys.excepthook(*sys.exc_info())
    _drop_unwritable_output()
    sys.exit(status)


def _drop_unwritable_output() -> None:
    """Python would fail again, and say so, when it flushes at exit."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
