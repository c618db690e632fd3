"""Score matrices and ranked lists, beside NumPy, torch, the plain loop and a plain read."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from inputs import Array, check, hit_and_mrr, score_matrix, top_lists
from timing import best_times, report

import ranktally as rt
from ranktally import _core
from ranktally._matrices import open_shards

Figures = tuple[float, float]


def numpy_by_row(scores: Array, targets: Array) -> Figures:
    above = [np.count_nonzero(row > row[at]) for row, at in zip(scores, targets, strict=True)]
    return hit_and_mrr(np.array(above) + 1)


def numpy_in_batches(scores: Array, targets: Array) -> Figures:
    own, step = scores[np.arange(len(scores)), targets][:, None], 2**18 // scores.shape[1] + 1
    above = [
        (scores[at : at + step] > own[at : at + step]).sum(axis=1, dtype=np.int32)
        for at in range(0, len(scores), step)
    ]
    return hit_and_mrr(np.concatenate(above) + 1)


def torch_topk(scores: torch.Tensor, targets: Array) -> Figures:
    return numpy_lists(scores.topk(20).indices.numpy(), targets)


def numpy_lists(lists: Array, targets: Array) -> Figures:
    places = np.flatnonzero(lists == targets[:, None]) % lists.shape[1]
    return len(places) / len(lists), float((1 / (places + 1)).sum()) / len(lists)


def plain_loop(lists: list[list[Any]], targets: list[Any]) -> Figures:
    hits, reciprocals = 0, 0.0
    for ranked, target in zip(lists, targets, strict=True):
        top = ranked[:20]
        if target in top:
            hits += 1
            reciprocals += 1 / (top.index(target) + 1)
    return hits / len(lists), reciprocals / len(lists)


def race(
    workload: str,
    ours: Callable[[], rt.Ranks],
    peers: dict[str, Callable[[], Figures]],
    read: Any = None,
    rounds: int = 9,
) -> None:
    for peer in peers.values():
        check(ours().metrics(), peer())
    contenders: dict[str, Callable[[], object]] = {"ranktally": lambda: ours().metrics(), **peers}
    if read is not None:
        contenders["plain read"] = partial(_core.read_through, open_shards(read, "scores")[0], None)
    report(workload, best_times(contenders, rounds))


def matrix(
    workload: str, given: Any, tensor: torch.Tensor, targets: Array, rounds: int = 9
) -> None:
    peers = {"`torch.topk`": partial(torch_topk, tensor, targets)}
    if tensor.dtype == torch.float32:
        scores = (
            np.load(given, mmap_mode="r").view(np.ndarray) if isinstance(given, Path) else given
        )
        peers["NumPy by row"] = partial(numpy_by_row, scores, targets)
        peers["NumPy in batches"] = partial(numpy_in_batches, scores, targets)
    race(workload, partial(rt.rank_scores, given, targets), peers, given, rounds)


def matrices() -> None:
    scores, targets = score_matrix(12_000, 43_097)
    tensor = torch.from_numpy(scores)
    matrix("float32, 12,000 x 43,097", scores, tensor, targets)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "scores.npy"), scores)
        matrix("the same, a cached `.npy`", path, tensor, targets)
    for dtype in ("float16", "bfloat16"):
        half = tensor.to(getattr(torch, dtype))
        matrix(f"the same, {dtype}", half, half, targets)
    matrix("one batch, 100 x 43,097", scores[:100], tensor[:100], targets[:100], rounds=25)
    scores, targets = score_matrix(1_000_000, 101)
    matrix("sampled candidates, 1,000,000 x 101", scores, torch.from_numpy(scores), targets)


def lists() -> None:
    ids, targets = top_lists(338_115)
    peers = {"NumPy": partial(numpy_lists, ids, targets)}
    race("int64 id matrix, 338,115 x 20", partial(rt.rank_lists, ids, targets), peers, ids, 30)
    as_text = (
        [[f"item{item}" for item in row] for row in ids.tolist()],
        [f"item{t}" for t in targets],
    )
    for kind, arguments in (("int", (ids.tolist(), targets.tolist())), ("str", as_text)):
        peers = {"plain loop": partial(plain_loop, *arguments)}
        race(f"Python lists of {kind}, 338,115 x 20", partial(rt.rank_lists, *arguments), peers)


def first_result() -> None:
    programs = {
        "ranktally": "import ranktally as rt; rt.rank_scores([[0.1, 0.9]], [1]).metrics()",
        "importing NumPy": "import numpy",
    }
    runs = {
        name: partial(subprocess.check_call, [sys.executable, "-c", code])
        for name, code in programs.items()
    }
    report("first result in a new process", best_times(runs, 15))


if __name__ == "__main__":
    matrices()
    lists()
    first_result()
