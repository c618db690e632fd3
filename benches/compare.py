"""10,000 resamples of the per-case differences between two baselines on Diginetica.

Both sides are handed the differences. For reference, a whole `compare` call also pairs the runs
by key and, for the bootstrap, resamples each of the two models' means.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from timing import best_times, real_data, report

from ranktally import Ranks, _core, baselines, datasets
from ranktally.comparison import compare

RESAMPLES = 10_000
# SciPy's bootstrap gains from staying in cache; its permutations pay a Python loop per batch.
BATCHES = {"bootstrap": 20, "permutation": 250}


def ours(runs: dict[str, Ranks], metric: str, test: str, **options: Any) -> dict[str, Any]:
    return compare(runs, metric, test=test, groups=None, resamples=RESAMPLES, **options).records()[
        0
    ]


def core(gaps: Any, test: str) -> object:
    sample = _core.Sample(gaps, None)
    if test == "bootstrap":
        return sample.bootstrap(0.05, RESAMPLES, 0, None)
    return sample.permutation_p(RESAMPLES, 0, None)


def scipy(gaps: Any, test: str) -> Any:
    random = np.random.default_rng(0)
    options = {"n_resamples": RESAMPLES, "batch": BATCHES[test], "random_state": random}
    if test == "bootstrap":
        return stats.bootstrap((gaps,), np.mean, method="percentile", **options)
    return stats.permutation_test((gaps,), np.mean, permutation_type="samples", **options)


def agrees(test: str, record: dict[str, Any], peer: Any) -> bool:
    """Within four standard errors of the resampling."""
    if test == "permutation":
        return bool(abs(record["p"] - peer.pvalue) <= 4 * np.sqrt(4 * peer.pvalue / RESAMPLES))
    interval = record["diff_low"], record["diff_high"]
    return np.allclose(interval, peer.confidence_interval, 0, 0.15 * peer.standard_error)


def measure(runs: dict[str, Ranks], metric: str, test: str) -> None:
    before, after = (ranks.per_case(metric) for ranks in runs.values())
    answers = []
    times = best_times(
        {
            "ranktally": partial(core, after - before, test),
            "SciPy": lambda: answers.append(scipy(after - before, test)),
            "a whole compare call": partial(ours, runs, metric, test),
        },
        rounds=3,
    )
    record = ours(runs, metric, test)
    if not agrees(test, record, answers[0]):
        raise SystemExit(f"the answers differ: {record} and {answers[0]}")
    if record != ours(runs, metric, test, threads=1):
        raise SystemExit("the answer depends on the number of threads")
    report(f"{test}, {RESAMPLES:,} resamples of {len(after):,} cases, {metric}", times)


def main() -> None:
    split = datasets.load(real_data() / "diginetica")
    runs = {model: baselines.rank(model, split) for model in ("s-pop", "item-knn")}
    for test in ("bootstrap", "permutation"):
        measure(runs, "mrr@20", test)


if __name__ == "__main__":
    main()
