"""Ranks the three baselines on the published splits, against NumPy counting row by row.

Run: RANKTALLY_DATA=... python benches/baselines.py
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from timing import best_times, real_data, report

from ranktally import Ranks, baselines, datasets

METRICS = ["hit@20", "mrr@20"]


def score_rows(model: str, split: datasets.Split) -> Iterator[np.ndarray]:
    """Each test case's float32 scores, in one reused row: NumPy's fastest way."""
    test, training = split.test, split.train_sessions
    clicks = split.clicks[1:].astype(np.float32)
    if model == "pop":
        yield from [clicks] * len(test)
    elif model == "s-pop":
        row = clicks.copy()
        for prefix in test.prefixes:
            columns = prefix - 1
            np.add.at(row, columns, np.float32(65_536))
            yield row
            row[columns] = clicks[columns]
    else:
        entries = (np.ones(len(training.items)), training.items - 1, training.offsets.copy())
        counts = sparse.csr_array(entries, shape=(len(training), len(clicks)))
        counts.sum_duplicates()
        co = counts.T.tocsr() @ counts.sign()
        rows = np.repeat(np.arange(len(clicks)), np.diff(co.indptr))
        shrunk = split.clicks[1:] + 20
        scores = co.data / np.sqrt(shrunk[rows] * shrunk[co.indices]) * (rows != co.indices)
        scores, row = scores.astype(np.float32), np.zeros_like(clicks)
        for last in (test.sessions.items[test.starts + test.position - 1] - 1).tolist():
            span = slice(co.indptr[last], co.indptr[last + 1])
            columns = co.indices[span]
            row[columns] = scores[span]
            yield row
            row[columns] = 0


def with_numpy(models: tuple[str, ...], split: datasets.Split) -> list[Any]:
    results = []
    for model in models:
        above, tied = [], []
        for row, target in zip(score_rows(model, split), split.test.target.tolist(), strict=True):
            score = row[target - 1]
            above.append(np.count_nonzero(row > score))
            tied.append(np.count_nonzero(row == score) - 1)
        results.append(Ranks.from_counts(np.array(above), np.array(tied)).metrics(METRICS))
    return results


def with_ranktally(models: tuple[str, ...], split: datasets.Split) -> list[Any]:
    return [baselines.rank(model, split).metrics(METRICS) for model in models]


def main() -> None:
    for name in ("diginetica", "yoochoose1_64"):
        split = datasets.load(real_data() / name)
        both = (way(baselines.MODELS, split) for way in (with_ranktally, with_numpy))
        for ours, theirs in zip(*both, strict=True):
            assert all(abs(ours[metric] - theirs[metric]) < 2e-5 for metric in METRICS)
        for models in (baselines.MODELS, *((model,) for model in baselines.MODELS)):
            ways = {"ranktally": with_ranktally, "NumPy, row by row": with_numpy}
            times = best_times({label: partial(way, models, split) for label, way in ways.items()})
            report(f"{name}: {', '.join(models)}", times)


if __name__ == "__main__":
    main()
