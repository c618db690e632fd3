"""Checks the table in docs/other-evaluators.md by running each evaluator that is installed."""

import importlib.util
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import ranktally as rt

K, ITEMS = 5, 40
RANDOM = np.random.default_rng(0)
SCORES = RANDOM.permuted(np.tile(np.arange(1.0, ITEMS + 1), (200, 1)), axis=1)
# Some cases have more targets than the cutoff, which is where the definitions part.
TARGETS = [RANDOM.choice(ITEMS, RANDOM.integers(1, 12), replace=False).tolist() for _ in SCORES]
RUN = {
    str(case): {str(item): score for item, score in enumerate(row)}
    for case, row in enumerate(SCORES)
}
JUDGED = {str(case): {str(item): 1 for item in own} for case, own in enumerate(TARGETS)}
MASK = np.array([np.isin(np.arange(ITEMS), own) for own in TARGETS])


def ranx() -> dict[str, tuple[str, float]]:
    from ranx import Qrels, Run, evaluate

    names = [f"{name}@{K}" for name in ("hit_rate", "mrr", "recall", "precision", "map", "ndcg")]
    return {
        name: (name, figure) for name, figure in evaluate(Qrels(JUDGED), Run(RUN), names).items()
    }


def pytrec_eval() -> dict[str, tuple[str, float]]:
    from pytrec_eval import RelevanceEvaluator

    cut = {
        "success": "hit",
        "recall": "recall",
        "P": "precision",
        "map_cut": "map",
        "ndcg_cut": "ndcg",
    }
    names = {f"{theirs}_{K}": f"{ours}@{K}" for theirs, ours in cut.items()} | {"recip_rank": "mrr"}
    cases = RelevanceEvaluator(JUDGED, set(names)).evaluate(RUN).values()
    return {
        theirs: (ours, np.mean([case[theirs] for case in cases])) for theirs, ours in names.items()
    }


def recbole() -> dict[str, tuple[str, float]]:
    # RecBole still uses names that NumPy has dropped.
    vars(np).update(float_=np.float64, float=float)
    from recbole.evaluator import metrics

    hits, config = (
        np.take_along_axis(MASK, np.argsort(-SCORES)[:, :K], 1),
        {"topk": [K], "metric_decimal_place": 9},
    )
    figures = {}
    for theirs in ("Hit", "MRR", "Recall", "Precision", "MAP", "NDCG"):
        given = (hits, MASK.sum(1)) if theirs in ("Recall", "MAP", "NDCG") else (hits,)
        ours = "map_capped" if theirs == "MAP" else theirs
        figures[theirs] = (
            f"{ours}@{K}",
            getattr(metrics, theirs)(config).metric_info(*given)[:, -1].mean(),
        )
    return figures


def torchmetrics() -> dict[str, tuple[str, float]]:
    import torch
    from torchmetrics import retrieval

    names = {
        "HitRate": "hit",
        "MRR": "mrr",
        "Recall": "recall",
        "Precision": "precision",
        "NormalizedDCG": "ndcg",
    }
    given = [torch.tensor(array).flatten() for array in (SCORES, MASK, np.indices(MASK.shape)[0])]
    figures = {
        theirs: (f"{ours}@{K}", float(getattr(retrieval, f"Retrieval{theirs}")(top_k=K)(*given)))
        for theirs, ours in names.items()
    }
    # With a cutoff, its MAP divides by the targets found, which none of ours does.
    return figures | {"MAP": ("map", float(retrieval.RetrievalMAP()(*given)))}


def pyspark() -> dict[str, tuple[str, float]]:
    from pyspark.ml.evaluation import RankingEvaluator
    from pyspark.sql import SparkSession

    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.ui.enabled", False)
        .getOrCreate()
    )
    rows = zip(np.argsort(-SCORES).tolist(), TARGETS, strict=True)
    frame = spark.createDataFrame(
        [[[*map(float, ids)] for ids in row] for row in rows], ["prediction", "label"]
    )
    names: dict[Any, str] = {
        "recallAtK": f"recall@{K}",
        "precisionAtK": f"precision@{K}",
        "ndcgAtK": f"ndcg@{K}",
    }
    names |= {"meanAveragePrecisionAtK": f"map_capped@{K}", "meanAveragePrecision": "map"}
    return {
        theirs: (ours, RankingEvaluator(metricName=theirs, k=K).evaluate(frame))
        for theirs, ours in names.items()
    }


def agrees(run: Callable[[], dict[str, tuple[str, float]]]) -> bool:
    if not importlib.util.find_spec(run.__name__):
        print(f"{run.__name__}: not installed")
        return True
    ranks, figures = rt.rank_scores(SCORES, TARGETS), run()
    gaps = {
        theirs: abs(ranks.per_case(ours).mean() - figure)
        for theirs, (ours, figure) in figures.items()
    }
    print(
        f"{run.__name__}: "
        + ", ".join(f"{theirs} = {figures[theirs][0]} ({gap:.0e})" for theirs, gap in gaps.items())
    )
    return max(gaps.values()) < 1e-6


if __name__ == "__main__":
    verdicts = [agrees(run) for run in (ranx, pytrec_eval, recbole, torchmetrics, pyspark)]
    sys.exit(not all(verdicts))
