"""Work on threads. NumPy and polars release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import polars as pl

T = TypeVar("T")
U = TypeVar("U")


def in_parallel(work: Callable[[T], U], inputs: Iterable[T]) -> Iterator[U]:
    """Results in order. `Executor.map` would take in the whole file at once."""
    threads = min(pl.thread_pool_size(), 8)
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[U]] = deque()
        for each in inputs:
            running.append(pool.submit(work, each))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        yield from (future.result() for future in running)
