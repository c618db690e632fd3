"""Prepares a generated log of YooChoose's size, against the same steps in plain Python.

Run: python benches/prepare.py [ROWS]. Needs 3 GB of temporary disk at the default size.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import best_times, duration, peak_memory, report

from ranktally import datasets

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import protocol_oracle

ITEMS = 52_739
DAYS = 183


def write_log(path: Path, rows: int) -> None:
    """As in the real log: 3.6 clicks a session, skewed items, sessions not in time order."""
    rng = np.random.default_rng(0)
    lengths = np.minimum(rng.geometric(1 / 3.57, rows // 3), 200)
    session = np.repeat(np.arange(len(lengths)), lengths)[:rows]
    elapsed = np.cumsum(rng.integers(1, 240_000, rows))
    elapsed -= elapsed[np.searchsorted(session, session)]
    start = rng.integers(0, DAYS * 86_400_000, len(lengths)) + 1_396_310_400_000
    item = (rng.random(rows) ** 4 * ITEMS).astype(np.int64)
    categories = pl.Series(["0", "S", *map(str, range(1, 13))])
    pl.DataFrame(
        {
            "session": session + 1,
            "time": pl.Series(start[session] + elapsed).cast(pl.Datetime("ms")),
            "item": rng.permutation(ITEMS)[item] * 7 + 214_500_000,
            "category": categories.gather(np.where(rng.random(rows) < 0.5, item % 14, 0)),
        }
    ).write_csv(path, include_header=False, datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")


def with_ranktally(path: Path) -> tuple[np.ndarray, np.ndarray]:
    split = datasets.prepare("yoochoose", path)
    # Cases are cut on first use, so ask for them.
    return split.all_train.target, split.test.target


def with_python(path: Path) -> tuple[list[int], list[int]]:
    train, test = map(protocol_oracle.cases, protocol_oracle.yoochoose(path))
    return train[1], test[1]


def main(rows: int = 33_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        whole, tenth = Path(folder, "whole.dat"), Path(folder, "tenth.dat")
        write_log(whole, rows)
        write_log(tenth, rows // 10)
        assert all(map(np.array_equal, with_ranktally(tenth), with_python(tenth)))

        peer = "plain Python, 10 x its time on a tenth"
        contenders = {"ranktally": lambda: with_ranktally(whole), peer: lambda: with_python(tenth)}
        times = best_times(contenders, rounds=2, patience=30)
        times[peer] *= 10
        report(f"prepare yoochoose, {rows:,} rows", times)

        script = "import sys; from ranktally.datasets import prepare; "
        script += "split = prepare('yoochoose', sys.argv[1]); split.all_train.target; "
        for name, more in (("prepare", ""), ("prepare and save", "split.save(sys.argv[2])")):
            command = [sys.executable, "-c", script + more, whole, Path(folder, "split")]
            _, seconds, peak = peak_memory(command)
            print(f"{name}, in a new process: {duration(seconds)}, peak {peak / 1024:.2f} GiB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
