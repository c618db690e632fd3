"""Depth, top-k lists and ItemIndex on embeddings, beside NumPy, faiss and ScaNN's brute force.

For AVX2 on a processor that has AVX-512, see docs/benchmarks.md.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import polars as pl
import scann
from embeddings import Problem, random_problem, with_numpy
from inputs import Array, check
from scorer import numpy_lists
from timing import best_run, best_times, duration, real_data, report

import ranktally as rt
from ranktally import _core

K = 20


def list_makers(queries: Array, items: Array, k: int) -> dict[str, Callable[[], Array]]:
    """ScaNN's searcher is built beforehand."""
    searcher = scann.scann_ops_pybind.builder(items, k, "dot_product").score_brute_force().build()
    searcher.set_num_threads(os.cpu_count())
    return {
        "faiss": lambda: faiss.knn(queries, items, k, faiss.METRIC_INNER_PRODUCT)[1],
        "ScaNN": lambda: searcher.search_batched_parallel(queries)[0],
    }


def check_lists(ours: Array, theirs: Array) -> None:
    # The peers add up in another order, which can swap near ties.
    if np.mean(ours == theirs) < 0.99:
        raise SystemExit("the lists differ")


def shape_of(queries: Array, items: Array) -> str:
    return f"{len(queries):,} x {len(items):,} x {items.shape[1]}"


def at_k_20(name: str, problem: Problem) -> None:
    queries, items, targets = problem
    index = rt.ItemIndex(items)

    def in_batches() -> rt.Result:
        evaluator = rt.Evaluator()
        for rows in (slice(start, start + 100) for start in range(0, len(queries), 100)):
            evaluator.update(rt.rank_embeddings(queries[rows], index, targets[rows], depth=K))
        return evaluator.compute()

    def at_once() -> rt.Result:
        return rt.rank_embeddings(*problem, depth=K).metrics()

    top = partial(rt.top_embeddings, queries, items, K)
    if in_batches() != at_once():
        raise SystemExit("the answers in batches and at once differ")
    check(at_once(), numpy_lists(top().ids, targets))
    check(at_once(), with_numpy(*problem), slack=1e-3)
    makers = list_makers(queries, items, K)
    for make in makers.values():
        check_lists(top().ids, make())
    peers = {"NumPy": partial(with_numpy, *problem), **makers}
    times = best_times({"depth": at_once, "top": top, "batches": in_batches, **peers}, 7, 1.5)
    others = {peer: times[peer] for peer in peers}
    report(
        f"{name}, {shape_of(queries, items)}, `depth=20`", {"ranktally": times["depth"]} | others
    )
    report("the same, `top_embeddings`", {"ranktally": times["top"]} | others)
    report(
        "batches of 100, `ItemIndex`", {"ranktally": times["batches"], "one call": times["depth"]}
    )
    # Queries differ in how soon their search ends, so each is taken once.
    some = [slice(row, row + 1) for row in range(100)]
    singly = {
        "ranktally": lambda: [rt.top_embeddings(queries[row], index, K) for row in some],
        "NumPy": lambda: [with_numpy(queries[row], items, targets[row]) for row in some],
    }
    each = {name: taken / len(some) for name, taken in best_times(singly, 7, 1).items()}
    report("one query, `ItemIndex`, `top_embeddings`", each)


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def other_shapes(trained: Problem) -> None:
    draw = partial(np.random.default_rng(2).standard_normal, dtype=np.float32)
    queries, items = trained[0][:2_000], trained[1]
    shapes = [("trained", queries, items, k) for k in (1, 100, 1_000)] + [
        ("trained, unit vectors", unit(queries), unit(items), K),
        ("random, unit vectors", unit(draw((2_000, 32))), unit(draw((50_000, 32))), 10),
        ("random, unit vectors", unit(draw((1_000, 512))), unit(draw((30_000, 512))), 10),
        ("all positive", abs(draw((2_000, 64))), abs(draw((50_000, 64))), K),
        ("far from the origin", draw((1_000, 256)) + 3, draw((30_000, 256)) + 3, K),
        ("random", draw((500, 64)), draw((1_000_000, 64)), 100),
    ]
    for name, queries, items, k in shapes:
        ours, peers = partial(rt.top_embeddings, queries, items, k), list_makers(queries, items, k)
        for make in peers.values():
            check_lists(ours().ids, make())
        times = best_times({"ranktally": ours, **peers}, 3, 1)
        report(f"{name}, {shape_of(queries, items)}, k = {k:,}", times)


def run_command(workload: str, queries: Path, items: Path, targets: Path) -> None:
    arguments = ["score", "--queries", queries, "--items", items, "--targets", targets]
    _, seconds, peak = best_run([sys.executable, "-m", "ranktally", *arguments], 3)
    print(f"| {workload} | {duration(seconds)} | peak {peak:.0f} MiB |", flush=True)


def from_files(trained: Problem, folder: Path) -> None:
    queries, items, targets = trained
    for name, array in (("queries", queries), ("items", items), ("targets", targets)):
        np.save(folder / f"{name}.npy", array)
    for name, array in (("queries", queries), ("items", items)):
        pl.DataFrame({name: array}).write_parquet(folder / f"{name}.parquet")
    for suffix in ("npy", "parquet"):
        files = folder / f"queries.{suffix}", folder / f"items.{suffix}", folder / "targets.npy"
        run_command(f"the command, trained, `.{suffix}`", *files)
    np.save(folder / "queries.npy", queries[:500])
    np.save(folder / "targets.npy", targets[:500])
    for copies in (20, 200):
        with open(folder / "items.npy", "wb") as file:
            shape = (copies * len(items), items.shape[1])
            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            for copy in range(copies):
                # Shorter copies leave the targets near the top, so that every item is read.
                (items * np.float32(0.5 if copy else 1)).tofile(file)
        files = (folder / f"{name}.npy" for name in ("queries", "items", "targets"))
        run_command(
            f"the command, 500 queries, {copies * items.nbytes / 1e9:.1f} GB of items", *files
        )


def main() -> None:
    with np.load(real_data() / "embeddings" / "diginetica.npz") as saved:
        trained = saved["queries"].astype("f4"), saved["items"].astype("f4"), saved["targets"] - 1
    print(f"instruction set: {_core.instruction_set()}")
    at_k_20("trained", trained)
    at_k_20("random", random_problem(6_000, 43_097, 96))
    other_shapes(trained)
    with tempfile.TemporaryDirectory() as folder:
        from_files(trained, Path(folder))


if __name__ == "__main__":
    main()
