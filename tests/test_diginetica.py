"""The s-pop scores of the real test set, 60,858 x 43,097, in batches."""

import numpy as np
import pytest

import ranktally as rt
from ranktally import datasets

EXPECTED = {
    "expected": (0.21084410, 0.13684371),
    "optimistic": (0.21085149, 0.13723263),
    "pessimistic": (0.21081863, 0.13645640),
    "first": (0.21083506, 0.13687623),
}


def test_s_pop_under_every_tie_rule(real_data):
    split = datasets.load(real_data / "diginetica")
    evaluators, prefixes = (
        {rule: rt.Evaluator(ties=rule) for rule in EXPECTED},
        list(split.test.prefixes),
    )
    for start in range(0, len(prefixes), 100):
        batch = prefixes[start : start + 100]
        scores = np.tile(split.clicks[1:].astype("f4"), (len(batch), 1))
        for row, prefix in zip(scores, batch, strict=True):
            np.add.at(row, prefix - 1, 65536)
        ranks = rt.rank_scores(scores, split.test.target[start : start + 100], first_id=1)
        for evaluator in evaluators.values():
            evaluator.update(ranks)
    for rule, evaluator in evaluators.items():
        assert tuple(evaluator.compute().values()) == pytest.approx(EXPECTED[rule], abs=5e-9)
