"""Chooses among the core's tests, and corrects their p-values for being many."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ranktally import _core
from ranktally._convert import positive, whole
from ranktally._types import Array
from ranktally.errors import InputError

TESTS = {"t": "t-test", "permutation": "permutation test", "bootstrap": "bootstrap test"}
CORRECTIONS = ("holm", "bonferroni", "none")


class Method(NamedTuple):
    test: str
    correction: str
    alpha: float
    seed: int
    resamples: int
    ties: str
    threads: int | None

    def checked(self) -> Method:
        for name, choices in [("test", tuple(TESTS)), ("correction", CORRECTIONS)]:
            if getattr(self, name) not in choices:
                raise InputError(
                    f"the {name} {getattr(self, name)!r} is unknown; choose from "
                    + ", ".join(choices)
                )
        if not (isinstance(self.alpha, float | np.floating) and 0 < self.alpha < 1):
            raise InputError(f"alpha must be a number between 0 and 1, not {self.alpha!r}")
        if not 0 <= whole(self.seed, "seed") < 2**64:
            raise InputError(f"seed must be from 0 to 2**64 - 1, not {self.seed}")
        if not 1 <= whole(self.resamples, "resamples") <= 10_000_000:
            raise InputError(f"resamples must be from 1 to 10,000,000, not {self.resamples}")
        return self._replace(
            alpha=float(self.alpha),
            seed=int(self.seed),
            resamples=int(self.resamples),
            threads=positive(self.threads, "threads"),
        )

    def interval(
        self, values: Array, groups: Array | None, weights: Array | None
    ) -> tuple[float, float]:
        return self._infer(_core.Sample(values, groups, weights))[:2]

    def difference(
        self, values: Array, groups: Array | None, weights: Array | None
    ) -> dict[str, Any]:
        sample = _core.Sample(values, groups, weights)
        low, high, p = self._infer(sample)
        if self.test == "permutation":
            p = sample.permutation_p(self.resamples, self.seed, self.threads)
        return {"diff_low": low, "diff_high": high, "p": p}

    def _infer(self, sample: _core.Sample) -> tuple[float, float, float]:
        if self.test == "bootstrap":
            return sample.bootstrap(self.alpha, self.resamples, self.seed, self.threads)
        return sample.t_test(self.alpha)

    def adjust(self, family: list[dict[str, Any]]) -> None:
        """Fill in `p_adjusted` and `significant` for records that have a p-value."""
        adjusted = 0.0
        for smaller, record in enumerate(sorted(family, key=lambda record: record["p"])):
            factors = {"holm": len(family) - smaller, "bonferroni": len(family), "none": 1}
            adjusted = min(1.0, max(adjusted, record["p"] * factors[self.correction]))
            record.update(p_adjusted=adjusted, significant=adjusted < self.alpha)
