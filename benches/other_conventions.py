"""Checks the table of conventions in docs/other-evaluators.md, for each library that is installed.

Each check gives the library's figure, and ours or a formula's under the convention in the table.
"""

import importlib.util
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from other_evaluators import ITEMS, MASK, RUN, SCORES, TARGETS, K

import ranktally as rt

Pairs = dict[str, tuple[float, float]]

RANDOM = np.random.default_rng(1)
GRADES = MASK * RANDOM.integers(1, 5, MASK.shape)
# Every seventh case has no relevant item.
WITH_EMPTY = GRADES * (np.arange(len(GRADES)) % 7 > 0)[:, None]
TOP = np.argsort(-SCORES)[:, :K]
HITS = np.take_along_axis(MASK, TOP, 1)
PLACES = np.arange(1, K + 1)


def graded(grades: Any) -> list[dict[int, int]]:
    return [dict(enumerate(row)) for row in grades.tolist()]


def ours(metric: str, targets: Any = TARGETS, **options: Any) -> float:
    return rt.rank_scores(SCORES, targets, **options).metrics(metric)[metric]


def pytrec_eval() -> Pairs:
    from pytrec_eval import RelevanceEvaluator

    judged = {
        str(case): {str(item): grade for item, grade in own.items()}
        for case, own in enumerate(graded(WITH_EMPTY))
    }
    cases = RelevanceEvaluator(judged, {f"ndcg_cut_{K}"}).evaluate(RUN).values()
    theirs = float(np.mean([case[f"ndcg_cut_{K}"] for case in cases]))
    return {
        "no relevant document": (theirs, ours(f"ndcg@{K}", graded(WITH_EMPTY), on_empty="miss"))
    }


def implicit() -> Pairs:
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.evaluation import ranking_metrics_at_k
    from scipy.sparse import csr_matrix

    model = AlternatingLeastSquares(factors=ITEMS)
    model.user_factors, model.item_factors = SCORES.astype("f4"), np.eye(ITEMS, dtype="f4")
    seen, counts = csr_matrix(RANDOM.random(MASK.shape) < 0.2, dtype="f4"), csr_matrix(GRADES)
    theirs = ranking_metrics_at_k(model, seen, counts, K=K, show_progress=False)
    options = {"exclude": seen, "on_excluded": "miss", "gains": "binary"}
    names = {"ndcg": "ndcg", "map": "map_capped", "precision": "recall_pooled"}
    return {
        name: (theirs[name], ours(f"{own}@{K}", counts, **options)) for name, own in names.items()
    }


def rectools() -> Pairs:
    import pandas as pd
    from rectools.metrics import NDCG

    users = np.repeat(np.arange(len(TOP)), K)
    lists = pd.DataFrame(
        {"user_id": users, "item_id": TOP.ravel(), "rank": np.tile(PLACES, len(TOP))}
    )
    events = pd.DataFrame(np.argwhere(MASK), columns=["user_id", "item_id"])
    discounts = 1 / np.log2(PLACES + 1)
    return {
        "default": (NDCG(K).calc(lists, events), (HITS @ discounts).mean() / discounts.sum()),
        "achievable": (NDCG(K, divide_by_achievable=True).calc(lists, events), ours(f"ndcg@{K}")),
    }


def lenskit() -> Pairs:
    from lenskit.data import ItemList
    from lenskit.metrics import NDCG, LogRankWeight

    def theirs(**options: Any) -> float:
        cases = zip(TOP, TARGETS, strict=True)
        lists = (
            (ItemList(item_ids=top, ordered=True), ItemList(item_ids=own)) for top, own in cases
        )
        return float(np.mean([NDCG(K, **options).measure_list(*both) for both in lists]))

    discounts = 1 / np.log2(np.maximum(PLACES, 2))
    ideal = discounts.cumsum()[np.minimum(MASK.sum(1), K) - 1]
    return {
        "default": (theirs(), (HITS @ discounts / ideal).mean()),
        "offset": (theirs(weight=LogRankWeight(offset=1)), ours(f"ndcg@{K}")),
    }


def lightgbm() -> Pairs:
    from lightgbm import Booster, Dataset

    # With no tree, the initial scores are the predictions.
    rows = Dataset(
        SCORES.reshape(-1, 1),
        WITH_EMPTY.ravel(),
        group=[ITEMS] * len(SCORES),
        init_score=SCORES.ravel(),
    )
    settings = {"objective": "lambdarank", "metric": "ndcg", "eval_at": [K], "verbose": -1}
    [(_, _, theirs, *_)] = Booster(settings, rows).eval_train()
    values = rt.rank_scores(SCORES, graded(WITH_EMPTY), gains="exp").per_case(f"ndcg@{K}")
    return {"ndcg": (theirs, np.nan_to_num(values, nan=1).mean())}


def agrees(run: Callable[[], Pairs]) -> bool:
    if not importlib.util.find_spec(run.__name__):
        print(f"{run.__name__}: not installed")
        return True
    gaps = {name: abs(theirs - own) for name, (theirs, own) in run().items()}
    print(f"{run.__name__}: " + ", ".join(f"{name} ({gap:.0e})" for name, gap in gaps.items()))
    return max(gaps.values()) < 1e-6


if __name__ == "__main__":
    verdicts = [agrees(run) for run in (pytrec_eval, implicit, rectools, lenskit, lightgbm)]
    sys.exit(not all(verdicts))
