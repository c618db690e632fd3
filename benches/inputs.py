"""Seeded inputs in which about half of the targets are in the top 20, as with a real model."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


def likely_ranks(random: np.random.Generator, cases: int, items: int) -> Array:
    """Ranks from 0: log-normal, with median 20."""
    return np.minimum(random.lognormal(np.log(20), 2.0, cases), items - 1).astype(np.int64)


def at_likely_ranks(scores: Array, random: np.random.Generator) -> Array:
    """For each row, the column that stands at a likely rank."""
    ranks = likely_ranks(random, *scores.shape)
    if scores.shape[1] < 1000:
        return np.argsort(-scores, axis=1)[np.arange(len(scores)), ranks]
    return np.array(
        [np.argpartition(-row, rank)[rank] for row, rank in zip(scores, ranks, strict=True)]
    )


def score_matrix(cases: int, items: int, seed: int = 0) -> tuple[Array, Array]:
    random = np.random.default_rng(seed)
    scores = random.standard_normal((cases, items), dtype=np.float32)
    return scores, at_likely_ranks(scores, random)


def top_lists(
    cases: int, width: int = 20, items: int = 43_097, seed: int = 0
) -> tuple[Array, Array]:
    """Lists of distinct ids from 1, and a target for each."""
    random = np.random.default_rng(seed)
    steps = random.integers(1, items // (width + 1), (cases, width + 1)).cumsum(axis=1)
    ids = random.permutation(items)[(steps + random.integers(0, items, (cases, 1))) % items] + 1
    ranks = np.minimum(likely_ranks(random, cases, items), width)
    return np.ascontiguousarray(ids[:, :width]), ids[np.arange(cases), ranks]


def hit_and_mrr(ranks: Array, k: int = 20) -> tuple[float, float]:
    """From ranks that count from 1."""
    return float(np.mean(ranks <= k)), float(np.mean(np.where(ranks <= k, 1 / ranks, 0)))


def check(result: Any, figures: tuple[float, ...], slack: float = 1e-9) -> None:
    """A peer's hit and MRR must lie between our pessimistic and optimistic ones."""
    for name, figure in zip(result, figures, strict=True):
        low, high = result.tie_range(name)
        if not low - slack <= figure <= high + slack:
            raise SystemExit(f"the answers differ: {name} is {figure}, not {result[name]}")
