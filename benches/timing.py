"""What every benchmark shares: fair timing, and one table of ratios."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path


def best_times(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 5, patience: float = 4.0
) -> dict[str, float]:
    """Each contender's best time in seconds. They take turns, so that drift hits all alike.

    A turn repeats a quick contender for 20 ms, since the idle threads of the one before may spin
    for a while. A contender sits out once it has used `patience` seconds.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            left = min(0.02, patience - sum(times[name]))
            while left > 0:
                start = time.perf_counter()
                run()
                times[name].append(time.perf_counter() - start)
                left -= times[name][-1]
    return {name: min(taken) for name, taken in times.items()}


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} us"


def report(workload: str, times: Mapping[str, float]) -> None:
    """Print a Markdown row: the time of "ranktally", then each peer's and its ratio to ours."""
    ours = times["ranktally"]
    peers = (
        f"{name} {duration(taken)} ({taken / ours:.2f}x)"
        for name, taken in times.items()
        if name != "ranktally"
    )
    print(f"| {workload} | {duration(ours)} | {'; '.join(peers)} |", flush=True)


def peak_memory(command: Sequence[str | Path]) -> tuple[str, float, float]:
    """A command's output, seconds and peak resident MiB, on Linux."""
    # A child's peak starts at its parent's, so a small fresh process does the launching.
    launcher = (
        "import resource, subprocess, sys, time\n"
        "start = time.perf_counter()\n"
        "run = subprocess.run(sys.argv[1:], stderr=subprocess.PIPE, text=True)\n"
        "if run.returncode: sys.exit(run.stderr)\n"
        "peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss\n"
        "print(time.perf_counter() - start, peak / 1024)"
    )
    output = subprocess.check_output([sys.executable, "-c", launcher, *command], text=True)
    printed, _, figures = output.rstrip().rpartition("\n")
    seconds, peak = map(float, figures.split())
    return printed, seconds, peak


def best_run(command: Sequence[str | Path], rounds: int) -> tuple[str, float, float]:
    """The `peak_memory` of the quickest of some runs."""
    return min((peak_memory(command) for _ in range(rounds)), key=lambda run: run[1])


def real_data() -> Path:
    folder = os.environ.get("RANKTALLY_DATA")
    if not folder:
        sys.exit("set RANKTALLY_DATA to the folder of real data (docs/development.md)")
    return Path(folder)
