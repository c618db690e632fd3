"""`gains`, `min_gain` and `on_empty`, through each entry point."""

import numpy as np
import polars as pl
import pytest
import shop
from shop import GRADED, METRICS, ONE_MODEL, expected

import ranktally as rt

GRADE = pl.col("grade")


def ranked(entry, events, **options):
    if entry in ("list", "long"):
        lists = ONE_MODEL if entry == "list" else shop.as_long(ONE_MODEL)
        return rt.rank_table(lists, events, **options)
    lists = ONE_MODEL.join(events, on="user", how="semi")
    ids, keys = np.array(lists["recs"].to_list()), lists["user"].to_numpy()
    if entry == "lists":
        return rt.rank_lists(ids, events, keys=keys, **options)
    scores = np.zeros((len(ids), shop.ITEMS), np.float32)
    np.put_along_axis(scores, ids, np.arange(shop.WIDTH, 0, -1)[None], axis=1)
    if entry == "scores":
        return rt.rank_scores(scores, events, keys=keys, **options)
    items = np.eye(shop.ITEMS, dtype=np.float32)
    return rt.rank_embeddings(scores, items, events, keys=keys, depth=shop.K, **options)


@pytest.mark.parametrize("entry", ["list", "long", "lists", "scores", "embeddings"])
@pytest.mark.parametrize("min_gain", [None, 3])
@pytest.mark.parametrize("gains", ["max", "sum", "binary", "exp"])
def test_against_polars(entry, gains, min_gain):
    merged = GRADED.group_by("user", "item").agg(GRADE.sum() if gains == "sum" else GRADE.max())
    gain = {"binary": pl.lit(1), "exp": 2.0**GRADE - 1}.get(gains, GRADE)
    targets = merged.filter((min_gain or 1) <= GRADE).with_columns(gain=gain)
    figures = expected(ONE_MODEL, targets)
    result = ranked(entry, GRADED, gains=gains, min_gain=min_gain).metrics(METRICS)
    assert result == pytest.approx(figures)

    share = targets["user"].n_unique() / GRADED["user"].n_unique()
    result = ranked(entry, GRADED, gains=gains, min_gain=min_gain, on_empty="miss").metrics(METRICS)
    assert result.cases == GRADED["user"].n_unique()
    assert result == pytest.approx(
        {name: own * (1 if "pooled" in name else share) for name, own in figures.items()}
    )


def test_rows_with_no_grade_are_counted_by_sum():
    events = pl.DataFrame({"user": 1, "item": [5, 7, 7, 7]})
    assert rt.rank_table({1: [5, 7]}, events, gains="sum", min_gain=2).positions() == [2]
    for lists in ([[5, 7]], np.array([[5, 7]])):
        assert np.isnan(rt.rank_lists(lists, [7], min_gain=2).positions())
    assert np.isnan(rt.rank_scores([[1, 0]], [0], min_gain=2).positions())
    assert rt.rank_scores([[1, 0]], [[0, 1, 1]], gains="sum", min_gain=2).positions() == [2]


def test_an_empty_case_is_a_miss_but_a_skipped_one_is_not(tmp_path):
    ranks = rt.rank_scores(np.eye(3), [[0], [], [9]], on_empty="miss", on_unknown="skip")
    ranks.save(tmp_path / "ranks")
    for own in (ranks, rt.Ranks.load(tmp_path / "ranks")):
        assert own.metrics("ndcg, recall_pooled@1") == {"ndcg": 0.5, "recall_pooled@1": 1}
    assert rt.rank_scores(np.eye(2), [[], []], on_empty="miss").metrics("mrr") == {"mrr": 0}
    table = pl.DataFrame({"query": [1, 1, 2], "score": [2, 1, 2], "relevance": [1, 0, 0]})
    assert rt.rank_table(table, on_empty="miss").metrics("map") == {"map": 0.5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gains": "mean"}, "not a choice for gains"),
        ({"gains": "exp"}, "too large for a float"),
        ({"min_gain": float("nan")}, "must be above 0"),
        ({"min_gain": "2"}, "must be a number"),
        ({"on_empty": "error"}, "not a choice for on_empty"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(rt.RanktallyError, match=message):
        rt.rank_lists([[1]], [{1: 5000}], **options)


def test_flags(cli, tmp_path):
    (tmp_path / "lists").write_text("user,recs\n1,5 7\n2,5 7\n")
    (tmp_path / "events").write_text("user,item\n1,5\n1,7\n1,7\n2,5\n")
    flags = ["--gains", "sum", "--min-gain", 2, "--on-empty", "miss", "-m", "mrr"]
    assert cli("score", "lists", "-t", "events", *flags, cwd=tmp_path).stdout.startswith(
        "mrr  0.25"
    )
