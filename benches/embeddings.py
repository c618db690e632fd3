"""Embeddings, beside NumPy, torch and faiss, and beside the processor's peak."""

import os
import pickle
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import torch
from inputs import Array, check, hit_and_mrr, likely_ranks
from scipy import sparse
from scipy.sparse.linalg import svds
from scorer import numpy_lists
from timing import best_times, report

import ranktally as rt
from ranktally import _core, datasets

Problem = tuple[Array, Array, Array]


def random_problem(cases: int, count: int, dimensions: int) -> Problem:
    random = np.random.default_rng(0)
    items = random.standard_normal((count, dimensions), np.float32)
    queries = random.standard_normal((cases, dimensions), np.float32)
    ranks, targets = likely_ranks(random, cases, count), []
    for start in range(0, cases, 64):
        rows = zip(queries[start : start + 64] @ items.T, ranks[start:], strict=False)
        targets += [
            np.flatnonzero(row == np.partition(row, -1 - rank)[-1 - rank])[0] for row, rank in rows
        ]
    return queries, items, np.array(targets)


def real_problem(folder: Path, dimensions: int) -> Problem:
    """A truncated SVD of Diginetica's sessions; a query is the sum of its prefix's items."""
    split = datasets.load(folder)
    sessions = pickle.loads((folder / "all_train_seq.txt").read_bytes())

    def bags(rows: list[Array]) -> sparse.csr_array:
        ends = np.cumsum([0, *map(len, rows)])
        return sparse.csr_array(
            (np.ones(ends[-1], np.float32), np.concatenate(rows) - 1, ends), (len(rows), 43_097)
        )

    clicks = bags(sessions)
    weights = sparse.diags_array(clicks.sum(axis=0) ** -0.25)
    items = np.ascontiguousarray(
        svds(clicks @ weights, dimensions, random_state=0)[2].T, np.float32
    )
    return bags(list(split.test.prefixes)) @ items, items, np.asarray(split.test.target) - 1


def with_numpy(queries: Array, items: Array, targets: Array) -> tuple[float, float]:
    step = 256 if len(items) < 100_000 else 128
    buffer, above = np.empty((min(step, len(queries)), len(items)), np.float32), []
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        scores = np.matmul(block, items.T, out=buffer[: len(block)])
        above += [
            np.count_nonzero(row > row[at])
            for row, at in zip(scores, targets[start:], strict=False)
        ]
    return hit_and_mrr(np.array(above) + 1)


def with_torch(queries: Array, items: Array, targets: Array) -> tuple[float, float]:
    blocks, table = torch.from_numpy(queries).split(128), torch.from_numpy(items).T
    return numpy_lists(
        torch.cat([(block @ table).topk(20).indices for block in blocks]).numpy(), targets
    )


def with_faiss(queries: Array, items: Array, targets: Array) -> tuple[float, float]:
    return numpy_lists(faiss.knn(queries, items, 20, faiss.METRIC_INNER_PRODUCT)[1], targets)


def race(name: str, problem: Problem, all_peers: bool) -> None:
    queries, items, _ = problem
    peers: dict[str, Callable[[], tuple[float, float]]] = {"NumPy": partial(with_numpy, *problem)}
    if all_peers:
        peers |= {"torch": partial(with_torch, *problem), "faiss": partial(with_faiss, *problem)}
    ours = {
        depth: lambda depth=depth: rt.rank_embeddings(*problem, depth=depth).metrics()
        for depth in (None, 20)
    }
    if ours[None]() != ours[20]():
        raise SystemExit("the answers with and without a depth differ")
    for peer in peers.values():
        # The peers add up in another order, which can swap near ties.
        check(ours[None](), peer(), slack=1e-3)
    steps = len(queries) * items.size
    limit = partial(_core.multiply_add, steps, None)
    times = best_times(
        {"full": ours[None], "FMA peak": limit, "top": ours[20], **peers},
        5 if steps > 1e10 else 25,
        2,
    )
    shape = f"{name}, {len(queries):,} x {len(items):,} x {items.shape[1]}"
    report(
        shape, {"ranktally": times["full"]} | {peer: times[peer] for peer in [*peers, "FMA peak"]}
    )
    report(
        "the same, `depth=20`", {"ranktally": times["top"]} | {peer: times[peer] for peer in peers}
    )


def main() -> None:
    if "OPENBLAS_CORETYPE" in os.environ:
        sys.exit("unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE: they hold NumPy back")
    race("random", random_problem(12_000, 43_097, 100), True)
    race("random", random_problem(2_000, 1_000_000, 64), True)
    for cases, dimensions in ((4_000, 32), (4_000, 512), (1, 100), (64, 100), (512, 100)):
        race("random", random_problem(cases, 43_097, dimensions), False)
    if folder := os.environ.get("RANKTALLY_DATA"):
        race("Diginetica SVD", real_problem(Path(folder, "diginetica"), 100), True)


if __name__ == "__main__":
    main()
