"""`ranktally demo`"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ranktally._scores import rank_scores
from ranktally._types import Array
from ranktally.cli.flags import command

CASES, ITEMS, K = 3_000, 43_097, 20


@command("demo")
def demo() -> None:
    """Score a generated dump, beside NumPy. Needs no data."""
    with tempfile.TemporaryDirectory(prefix="ranktally-") as folder:
        path = Path(folder, "scores.npy")
        targets = _write_dump(path)
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        print(f"{CASES:,} cases x {ITEMS:,} items, {size}, memory-mapped\n")
        print(f"{'':10}{f'hit@{K}':>10}{f'mrr@{K}':>10}{'time':>12}")
        _show("ranktally", lambda: list(rank_scores(path, targets).metrics().values()))
        _show("NumPy", lambda: _with_numpy(path, targets))


def _write_dump(path: Path) -> Array:
    """Each row is a window on one shuffled run of numbers, so no two scores in it tie."""
    random = np.random.default_rng(0)
    values = np.tile(random.permutation(ITEMS).astype(np.float32), 2)
    shifts = random.integers(0, ITEMS, CASES)
    scores = np.lib.stride_tricks.sliding_window_view(values, ITEMS)[shifts]
    np.save(path, scores)
    # About half of the targets are in the top 20, as with a real model.
    ranks = np.minimum(random.lognormal(np.log(K), 2, CASES), ITEMS - 1).astype(int)
    targets: Array = (np.argsort(-values[:ITEMS])[ranks] - shifts) % ITEMS
    return targets


def _with_numpy(path: Path, targets: Array) -> list[float]:
    scores = np.asarray(np.load(path, mmap_mode="r"))
    above = [np.count_nonzero(row > row[at]) for row, at in zip(scores, targets, strict=True)]
    ranks = np.array(above) + 1
    return [float(np.mean(ranks <= K)), float(np.mean(np.where(ranks <= K, 1 / ranks, 0)))]


def _show(name: str, run: Callable[[], list[float]]) -> None:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        hit, mrr = run()
        times.append(time.perf_counter() - start)
    print(f"{name:10}{hit:10.6f}{mrr:10.6f}{min(times) * 1e3:9.1f} ms")
