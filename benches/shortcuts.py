"""Depth and top-k lists on score matrices, beside the quickest peers and a plain read.

For AVX2 on a processor that has AVX-512, see docs/benchmarks.md.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from inputs import Array, check, score_matrix
from irspack.evaluation._core_evaluator import EvaluatorCore
from scipy import sparse
from scorer import numpy_lists
from timing import best_times, report

import ranktally as rt
from ranktally import _core

K = 20
CASES, ITEMS = 6_000, 43_097
Peers = dict[str, Callable[[], object]]


def race(workload: str, ours: Callable[[], object], peers: Peers) -> None:
    report(workload, best_times({"ranktally": ours, **peers}, 7, 1))


def race_depth(workload: str, scores: Array, targets: Array, peers: Peers) -> None:
    def ours() -> rt.Result:
        return rt.rank_scores(scores, targets, depth=K).metrics()

    if ours() != rt.rank_scores(scores, targets).metrics():
        raise SystemExit("the answers with and without a depth differ")
    race(f"{workload}, `depth=20`", ours, peers)


def irspack_on(scores: Array, targets: Array) -> Callable[[], object]:
    """Its C++ evaluator, set up beforehand."""
    rows = np.repeat(np.arange(len(scores)), targets.size // len(scores))
    truth = sparse.csr_matrix((np.ones(targets.size), (rows, targets.ravel())), scores.shape)
    run = partial(EvaluatorCore(truth, []).get_metrics_f32, scores, K, 0, os.cpu_count())
    check(rt.rank_scores(scores, targets).metrics("hit@20"), (run().as_dict()["hit"],))
    return run


def full_ranks(workload: str, scores: Array, targets: Array) -> None:
    read = {"plain read": partial(_core.read_through, scores, None)}
    race(workload, lambda: rt.rank_scores(scores, targets).metrics(), read)


def with_depth(scores: Array, targets: Array, weak: Array) -> None:
    read = {"plain read": partial(_core.read_through, scores, None)}
    race_depth("hit@20 of 50%", scores, targets, read | {"irspack": irspack_on(scores, targets)})
    race_depth("hit@20 of 10%", scores, weak, read)
    many = np.random.default_rng(1).integers(1, ITEMS, (CASES, 300))
    topk = partial(torch.from_numpy(scores).topk, K)
    peers = {"`torch.topk`": topk, "irspack": irspack_on(scores, many)}
    race_depth("300 targets", scores, many, peers)


def top_lists(scores: Array) -> None:
    single = torch.from_numpy(scores)
    for name, tensor, k in (
        ("float32", single, K),
        ("float16", single.half(), K),
        ("float32", single, 1),
        ("float32", single, 1_000),
        ("float32, 101 columns", single.ravel()[: 101 * 200_000].reshape(-1, 101), 10),
    ):
        if not np.array_equal(rt.top_scores(tensor, k).scores, tensor.topk(k).values):
            raise SystemExit("the lists differ")
        peers = {"`torch.topk`": partial(tensor.topk, k)}
        race(f"`top_scores`, {name}, k = {k:,}", partial(rt.top_scores, tensor, k), peers)


def inside_a_torch_loop() -> None:
    """Median times right after a product, while torch's threads still spin."""
    queries, items = torch.randn(100, 100), torch.randn(100, ITEMS)
    ranks = np.minimum(np.random.default_rng(0).lognormal(np.log(K), 2, 100), ITEMS - 1)
    targets = (queries @ items).argsort(descending=True).numpy()[np.arange(100), ranks.astype(int)]
    contenders: dict[str, Callable[[torch.Tensor], object]] = {
        "ranktally": lambda scores: rt.rank_scores(scores, targets, depth=K).metrics(),
        "`torch.topk`": lambda scores: numpy_lists(scores.topk(K).indices.numpy(), targets),
    }
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(200):
        for name, run in contenders.items():
            scores = queries @ items
            start = time.perf_counter()
            run(scores)
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    report("a batch of 100 in a torch loop, `depth=20`", medians)


def from_a_file(scores: Array, weak: Array) -> None:
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "scores.npy"), scores)
        race(
            "a cached `.npy`, hit@20 of 10%, `depth=20`",
            partial(rt.rank_scores, path, weak, depth=K),
            {"no depth": partial(rt.rank_scores, path, weak)},
        )


def main() -> None:
    print(f"instruction set: {_core.instruction_set()}")
    scores, targets = score_matrix(CASES, ITEMS)
    random = np.random.default_rng(1)
    weak = np.where(random.random(CASES) < 0.2, targets, random.integers(0, ITEMS, CASES))
    full_ranks("float32, 6,000 x 43,097", scores, targets)
    full_ranks("float16", scores.astype(np.float16), targets)
    full_ranks("one batch, 100 x 43,097", scores[:100], targets[:100])
    full_ranks("1,000,000 x 101", *score_matrix(1_000_000, 101))
    with_depth(scores, targets, weak)
    top_lists(scores)
    inside_a_torch_loop()
    from_a_file(scores, weak)


if __name__ == "__main__":
    main()
