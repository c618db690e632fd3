"""Depth, top-k lists and ItemIndex, beside the quickest peers and a plain read.

For AVX2 on a processor that has AVX-512, set RANKTALLY_SIMD=avx2, OPENBLAS_CORETYPE=Haswell and
ATEN_CPU_CAPABILITY=avx2.
"""

from collections.abc import Callable
from functools import partial

import faiss
import numpy as np
import torch
from embeddings import Problem, random_problem, with_numpy
from inputs import Array, check, score_matrix
from scorer import numpy_lists
from timing import best_times, real_data, report

import ranktally as rt
from ranktally import _core

K = 20


def race(workload: str, ours: Callable[[], object], peers: dict[str, Callable[[], object]]) -> None:
    report(workload, best_times({"ranktally": ours, **peers}, 7, 1))


def race_depth(
    workload: str, scores: Array, targets: Array, peers: dict[str, Callable[[], object]]
) -> None:
    def ours() -> rt.Result:
        return rt.rank_scores(scores, targets, depth=K).metrics()

    if ours() != rt.rank_scores(scores, targets).metrics():
        raise SystemExit("the answers with and without a depth differ")
    race(f"{workload}, `depth=20`", ours, peers)


def matrices() -> None:
    scores, targets = score_matrix(6_000, 43_097)
    random, tensor = np.random.default_rng(1), torch.from_numpy(scores)
    read: dict[str, Callable[[], object]] = {
        "plain read": partial(_core.read_through, scores, None)
    }
    race("float32, 6,000 x 43,097", lambda: rt.rank_scores(scores, targets).metrics(), read)
    race_depth("the same, hit@20 of 50%", scores, targets, read)
    weak = np.where(random.random(6_000) < 0.2, targets, random.integers(0, 43_097, 6_000))
    race_depth("the same, hit@20 of 10%", scores, weak, read)
    many = random.integers(1, 43_097, (6_000, 300))
    race_depth("the same, 300 targets", scores, many, {"`torch.topk`": partial(tensor.topk, K)})
    for name, own in (("float32", tensor), ("float16", tensor.half())):
        if not np.array_equal(rt.top_scores(own, K).scores, own.topk(K).values):
            raise SystemExit("the lists differ")
        race(
            f"`top_scores`, {name}",
            partial(rt.top_scores, own, K),
            {"`torch.topk`": partial(own.topk, K)},
        )


def embeddings(name: str, problem: Problem) -> None:
    queries, items, targets = problem
    index = rt.ItemIndex(items)

    def in_batches() -> rt.Result:
        evaluator = rt.Evaluator()
        for rows in (slice(start, start + 100) for start in range(0, len(queries), 100)):
            evaluator.update(rt.rank_embeddings(queries[rows], index, targets[rows], depth=K))
        return evaluator.compute()

    def at_once() -> rt.Result:
        return rt.rank_embeddings(*problem, depth=K).metrics()

    def with_faiss() -> Array:
        return faiss.knn(queries, items, K, faiss.METRIC_INNER_PRODUCT)[1]

    top = partial(rt.top_embeddings, queries, items, K)
    if in_batches() != at_once():
        raise SystemExit("the answers in batches and at once differ")
    check(at_once(), numpy_lists(top().ids, targets))
    # The peers add up in another order, which can swap near ties.
    check(at_once(), with_numpy(*problem), slack=1e-3)
    check(at_once(), numpy_lists(with_faiss(), targets), slack=1e-3)
    peers = {"NumPy": partial(with_numpy, *problem), "faiss": with_faiss}
    times = best_times({"depth": at_once, "top": top, "batches": in_batches, **peers}, 7, 1.5)
    others = {peer: times[peer] for peer in peers}
    shape = f"{name}, {len(queries):,} x {len(items):,} x {items.shape[1]}"
    report(f"{shape}, `depth=20`", {"ranktally": times["depth"]} | others)
    report("the same, `top_embeddings`", {"ranktally": times["top"]} | others)
    report(
        "batches of 100, `ItemIndex`", {"ranktally": times["batches"], "one call": times["depth"]}
    )
    race(
        "one query, `ItemIndex`, `top_embeddings`",
        partial(rt.top_embeddings, queries[:1], index, K),
        {"NumPy": partial(with_numpy, queries[:1], items, targets)},
    )


def main() -> None:
    with np.load(real_data() / "embeddings" / "diginetica.npz") as saved:
        trained = saved["queries"].astype("f4"), saved["items"].astype("f4"), saved["targets"] - 1
    print(f"instruction set: {_core.instruction_set()}")
    matrices()
    embeddings("trained", trained)
    embeddings("random", random_problem(6_000, 43_097, 96))


if __name__ == "__main__":
    main()
