"""Writes the s-pop scores of the Diginetica test set (10.5 GB), scores the file, and deletes it."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from inputs import Array
from scorer import numpy_by_row
from timing import best_times, duration, peak_memory, real_data

from ranktally import datasets

EXPECTED = {
    "expected": (0.21084410, 0.13684371),
    "optimistic": (0.21085149, 0.13723263),
    "pessimistic": (0.21081863, 0.13645640),
    "first": (0.21083506, 0.13687623),
}


def write_scores(path: Path) -> Array:
    split = datasets.load(real_data() / "diginetica")
    clicks, prefixes = split.clicks[1:].astype("<f4"), list(split.test.prefixes)
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(prefixes), len(clicks))}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, len(prefixes), 1000):
            block = np.tile(clicks, (len(prefixes[start : start + 1000]), 1))
            for row, prefix in zip(block, prefixes[start:], strict=False):
                np.add.at(row, prefix - 1, 65536)
            file.write(block.data)
        file.flush()
        os.fsync(file.fileno())
    return np.asarray(split.test.target)


def evict(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def read_plainly(path: Path) -> None:
    buffer = bytearray(8 << 20)
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass


def main(scores: Path, targets: Path) -> None:
    np.save(targets, write_scores(scores))
    command = [
        sys.executable,
        "-m",
        "ranktally",
        "score",
        scores,
        "--targets",
        targets,
        "--first-id",
        "1",
        "--json",
    ]
    peak_memory(command)  # The first scan of a new file is slower than the rest.
    for rule, expected in EXPECTED.items():
        printed, seconds, peak = peak_memory([*command, "--ties", rule])
        figures = list(json.loads(printed)["metrics"].values())
        if not np.allclose(figures, expected, rtol=0, atol=5e-9):
            sys.exit(f"{rule}: {figures} should be {expected}")
        shown = " | ".join(f"{figure:.8f}" for figure in figures)
        print(f"| `{rule}` | {shown} | {duration(seconds)} | {peak:.0f} MiB |")

    def with_numpy() -> object:
        return numpy_by_row(np.asarray(np.load(scores, mmap_mode="r")), np.load(targets) - 1)

    print(
        f"NumPy by row, cached, without start-up: {duration(best_times({'': with_numpy}, 3)[''])}"
    )
    for name, run in {
        "ranktally": lambda: peak_memory(command),
        "a plain read": lambda: read_plainly(scores),
        "NumPy": with_numpy,
    }.items():
        evict(scores)
        start = time.perf_counter()
        run()
        print(f"From disk, {name}: {duration(time.perf_counter() - start)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder, "scores.npy"), Path(folder, "targets.npy"))
