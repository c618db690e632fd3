"""The progress bar of a long job on a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from ranktally._options import progress
from ranktally._types import Progress

# rich takes longer to import than a small job takes to run.
_DELAY_SECONDS = 0.5


@contextmanager
def progress_bar() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    start = time.monotonic()
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(_drawn_bar()))

        def report(done: float, total: float) -> None:
            if time.monotonic() - start > _DELAY_SECONDS:
                bar()(done, total)

        stack.callback(progress.reset, progress.set(report))
        yield


@contextmanager
def _drawn_bar() -> Iterator[Progress]:
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Ranking", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total if done else None)
