"""The means and the tests of one set of cases: all of them, or a slice."""

from typing import Any, NamedTuple

import numpy as np

from ranktally._types import Array
from ranktally.comparison._inference import Method
from ranktally.comparison._pairing import Paired

Record = dict[str, Any]
_FIELDS = (
    *("model", "against", "metric", "mean", "low", "high", "diff", "diff_low", "diff_high"),
    *("p", "p_adjusted", "significant", "wins", "ties", "losses", "cases", "clusters"),
)


class Section(NamedTuple):
    by: str | None
    """What the cases were sliced by; None for all cases."""
    label: Any
    cases: int
    clusters: int
    means: dict[tuple[str, str], Record]
    """By model and metric."""
    tests: list[Record]

    @property
    def title(self) -> str:
        return "all" if self.by is None else f"{self.by} = {self.label}"


def measure(
    paired: Paired,
    metrics: list[str],
    pairs: list[tuple[str, str]],
    method: Method,
    by: str | None = None,
    label: Any = None,
) -> Section:
    """With under two clusters there are means, but no intervals and no tests."""
    results = {name: run.metrics(metrics, ties=method.ties) for name, run in paired.runs.items()}
    cases, clusters = next(iter(results.values())).cases, paired.clusters()
    means, tests = {}, []
    for metric in metrics:
        values = {name: run.per_case(metric, ties=method.ties) for name, run in paired.runs.items()}
        weights = paired.weights(metric)
        for name, result in results.items():
            mean: Record = dict.fromkeys(_FIELDS)
            mean.update(model=name, metric=metric, mean=result[metric])
            mean.update(cases=cases, clusters=clusters)
            if clusters > 1:
                mean["low"], mean["high"] = method.interval(values[name], paired.groups, weights)
            means[name, metric] = mean
        for model, against in pairs:
            gaps = _gaps(values[model], values[against])
            wins, losses = int(np.count_nonzero(gaps > 0)), int(np.count_nonzero(gaps < 0))
            diff = float(np.average(gaps, weights=weights))
            test = means[model, metric] | {"against": against, "diff": diff}
            test.update(wins=wins, ties=cases - wins - losses, losses=losses)
            if clusters > 1:
                test.update(method.difference(gaps, paired.groups, weights))
            tests.append(test)
    return Section(by, label, cases, clusters, means, tests)


def _gaps(values: Array, others: Array) -> Array:
    # Equal values can come from different formulas. A t-test would find their rounding significant.
    return np.where(np.isclose(values, others, rtol=1e-13, atol=0), 0.0, values - others)
