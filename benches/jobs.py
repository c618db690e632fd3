"""Nightly jobs and competition entries, beside DuckDB and polars.

Name sections to run only those: `jobs.py calls commands variants growth`.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
from job_files import Job, inline_lists, nightly, reranker, submission
from timing import best_run, best_times, duration, report

import ranktally as rt

Maker = Callable[..., Job]
JOBS: dict[str, Maker] = {
    "submission": submission,
    "reranker": reranker,
    "nightly": nightly,
    "nightly, less a history": partial(nightly, has_history=True),
    "1M x 50, integers": inline_lists,
    "1M x 50, text ids": partial(inline_lists, is_text=True),
}
VARIANTS: list[tuple[str, dict[str, object]]] = [
    ("submission", {"buyers": 1.0}),
    ("submission", {"buyers": 0.001}),
    ("submission", {"key_length": 8}),
    ("submission", {"width": 100}),
    ("reranker", {"width": 5}),
    ("reranker", {"width": 1_000}),
    ("nightly", {"key_length": 12}),
    ("nightly", {"key_length": 128}),
    ("nightly", {"width": 10}),
    ("nightly", {"width": 200}),
    ("nightly", {"compression": "zstd"}),
    ("nightly", {"compression": "none"}),
    ("nightly", {"buyers": 0.02}),
    ("nightly", {"buyers": 1.0}),
]
DUCKDB = "import duckdb, sys; print(duckdb.sql(sys.argv[1]).fetchall()[0][0])"
POLARS = (
    "import polars, sys\n"
    "print(polars.LazyFrame.deserialize(sys.argv[1]).collect(engine='streaming').item())"
)


def check_same(*figures: float) -> None:
    if max(figures) - min(figures) > 1e-9:
        raise SystemExit(f"the answers differ: {figures}")


def race_calls(name: str, job: Job) -> None:
    contenders = {
        "ranktally": lambda: rt.evaluate_file(*job.files, job.metric, **job.options)[job.metric],
        "DuckDB": lambda: duckdb.sql(job.query).fetchall()[0][0],
        "polars": lambda: job.frame.collect(engine="streaming").item(),
    }
    check_same(*(run() for run in contenders.values()))
    report(name, best_times(contenders, 3, 2))


def command_of(job: Job) -> list[str | Path]:
    predictions, targets = job.files
    flags = {"targets": targets, "metric": job.metric, **job.options}
    words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value]
    return [sys.executable, "-m", "ranktally", "score", predictions, "--json", *words]


def race_commands(name: str, job: Job, folder: Path) -> None:
    job.frame.serialize(plan := folder / "plan")
    printed, seconds, peak = best_run(command_of(job), 2)
    cells = []
    for peer, arguments in {"DuckDB": [DUCKDB, job.query], "polars": [POLARS, plan]}.items():
        figure, theirs, their_peak = best_run([sys.executable, "-c", *arguments], 2)
        check_same(json.loads(printed)["metrics"][job.metric], float(figure.split()[-1]))
        cells.append(f"{peer} {duration(theirs)} ({theirs / seconds:.2f}x), {their_peak:.0f} MiB")
    print(f"| {name} | {duration(seconds)}, {peak:.0f} MiB | {'; '.join(cells)} |", flush=True)


def tiny_command(folder: Path) -> None:
    pl.DataFrame({"predictions": ["7 13"], "target": [13]}).write_csv(path := folder / "tiny.csv")
    commands = {
        "ranktally": ["-m", "ranktally", "score", path],
        "importing NumPy": ["-c", "import numpy"],
    }
    run = partial(subprocess.run, capture_output=True, check=True)
    runs = {name: partial(run, [sys.executable, *words]) for name, words in commands.items()}
    report("a CSV of one row", best_times(runs, 15))


def growth(name: str, make: Maker) -> None:
    cells = []
    for scale in (0.3, 3):
        with tempfile.TemporaryDirectory() as folder:
            _, seconds, peak = best_run(command_of(make(Path(folder), scale)), 2)
        cells.append(f"{duration(seconds)}, {peak:.0f} MiB")
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main(sections: list[str]) -> None:
    duckdb.sql("SET enable_progress_bar = false")
    for name, make in JOBS.items() if {"calls", "commands"} & set(sections) else ():
        with tempfile.TemporaryDirectory() as folder:
            job = make(Path(folder), 1)
            if "calls" in sections:
                race_calls(name, job)
            if "commands" in sections:
                race_commands(f"{name}, as a command", job, Path(folder))
    if "commands" in sections:
        with tempfile.TemporaryDirectory() as folder:
            tiny_command(Path(folder))
    for name, changes in VARIANTS if "variants" in sections else ():
        with tempfile.TemporaryDirectory() as folder:
            [(setting, value)] = changes.items()
            race_calls(f"{name}, `{setting}={value}`", JOBS[name](Path(folder), 0.3, **changes))
    for name in list(JOBS)[:4] if "growth" in sections else ():
        growth(name, JOBS[name])


if __name__ == "__main__":
    main(sys.argv[1:] or ["calls", "commands", "variants", "growth"])
