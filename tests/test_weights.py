"""Weights per case, and pooled recall."""

import pickle
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import shop
from shop import EVENTS, LISTS, METRICS, ONE_MODEL, PEOPLE, expected, with_people

import ranktally as rt

SPEND = dict(PEOPLE.select("user", "spend").rows())
WEIGHT = {"weight": "spend"}


@pytest.mark.parametrize("layout", [lambda lists: lists, shop.as_long])
@pytest.mark.parametrize("side", ["predictions", "targets", "inline"])
def test_a_column_of_either_side(layout, side, tmp_path):
    lists = ONE_MODEL if side == "targets" else with_people(ONE_MODEL, "spend")
    events = with_people(EVENTS, "spend") if side == "targets" else EVENTS
    if side == "inline":
        lists, events = lists.join(shop.per_user_lists(EVENTS, "target"), on="user"), None
    layout(lists).write_parquet(tmp_path / "lists.parquet", row_group_size=50)
    result = rt.evaluate_file(tmp_path / "lists.parquet", events, METRICS, columns=WEIGHT)
    assert result == pytest.approx(expected(ONE_MODEL, EVENTS, weighted=True))
    assert "weighted cases" in str(result)
    assert result == rt.rank_table(ONE_MODEL, EVENTS).metrics(METRICS, weights=SPEND)


def test_sums_do_not_depend_on_the_order():
    rng = np.random.default_rng(0)
    above, weights = rng.integers(0, 9, 50_000), 10 ** rng.uniform(-20, 20, 50_000)
    results = [
        rt.Ranks.from_counts(above[order]).metrics("hit@3", weights=weights[order])["hit@3"]
        for order in (np.arange(50_000), np.argsort(weights), rng.permutation(50_000))
    ]
    exact = sum(map(Fraction, weights[above < 3])) / sum(map(Fraction, weights))
    assert results == [results[0]] * 3
    assert results[0] == pytest.approx(float(exact), rel=1e-15)


def test_weights_stay_with_their_cases(tmp_path):
    ranks = rt.rank_table(ONE_MODEL, with_people(EVENTS, "spend"), columns=WEIGHT)
    assert ranks.weights.tolist() == [SPEND[key] for key in ranks.keys]
    ranks.save(tmp_path / "ranks")
    evaluator = rt.Evaluator(METRICS)
    for part in (ranks[1::2], ranks[::2]):
        evaluator.update(part)
        evaluator = pickle.loads(pickle.dumps(evaluator))
    copies = [
        rt.Ranks.load(tmp_path / "ranks"),
        pickle.loads(pickle.dumps(ranks)),
        rt.Ranks.concat([ranks[9:], ranks[:9]]),
    ]
    assert [copy.metrics(METRICS) for copy in copies] == [evaluator.compute()] * 3
    assert evaluator.compute() == ranks.metrics(METRICS)
    plain = rt.rank_table(ONE_MODEL, EVENTS)
    for mix in (lambda: evaluator.update(plain), lambda: rt.Ranks.concat([ranks, plain])):
        with pytest.raises(rt.InputError, match="give all of them weights"):
            mix()


def test_whole_weights_count_as_repeats_under_every_tie_rule():
    ranks = rt.rank_scores([[1, 1, 0], [0, 1, 1], [2, 1, 0]], [[0], [0, 1], [1]])
    for ties in ("expected", "first"):
        weighted = ranks.metrics(["mrr", "recall_pooled@1"], weights=[2, 1, 0], ties=ties)
        repeated = ranks[[0, 0, 1]].metrics(["mrr", "recall_pooled@1"], ties=ties)
        assert weighted == repeated
        assert weighted.tie_range("mrr") == pytest.approx(repeated.tie_range("mrr"))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "case 1: key 'b': the weight is -1"),
        ([1, np.nan], "the weight is empty"),
        ([1, np.inf], "the weight is inf"),
        ([1], "1 weights for 2 cases"),
        ([0, 0], "every case has a weight of 0"),
        ({"a": 1}, "none for the key 'b'"),
        (["1", "2"], "one number per case"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(rt.RanktallyError, match=message):
        rt.rank_lists([[1], [2]], [1, 1], keys=["a", "b"]).metrics("mrr", weights=weights)


def test_a_case_has_one_weight():
    long = shop.as_long(ONE_MODEL).with_row_index("spend")
    for sides in [(ONE_MODEL, EVENTS.with_row_index("spend")), (long, EVENTS)]:
        with pytest.raises(
            rt.InputError, match=r"key \d+: column 'spend': the key has the weights"
        ):
            rt.rank_table(*sides, columns=WEIGHT)
    lists = with_people(ONE_MODEL, "spend")[9:]
    with pytest.raises(rt.InputError, match="no weight to count as a miss with"):
        rt.rank_table(lists, EVENTS, columns=WEIGHT, on_missing="miss")
    result = rt.rank_table(lists, EVENTS, columns=WEIGHT, on_missing="skip").metrics(METRICS)
    assert result == pytest.approx(
        expected(lists, EVENTS.filter(pl.col("user") >= 9), weighted=True)
    )


@pytest.mark.parametrize("metric", ["recall@5", "recall_pooled@5"])
@pytest.mark.parametrize("weighted", [False, True])
def test_compare_tests_the_weighted_mean(metric, weighted):
    from scipy import stats

    runs = rt.rank_table(LISTS, EVENTS, by="model")
    found = rt.compare(runs, metric, baseline="pop", weights=SPEND if weighted else None)
    [test] = [record for record in found.records() if record["model"] == "mf"]
    ours, theirs = (shop.per_user(LISTS.filter(model=own), EVENTS) for own in ("mf", "pop"))
    counted = ours["targets"].clip(upper_bound=5) if "pooled" in metric else ours["targets"]
    gaps = (ours["hits"] / counted - theirs["hits"] / counted).to_numpy()
    weights = np.array([SPEND[user] if weighted else 1.0 for user in ours["user"]])
    weights *= counted.to_numpy() if "pooled" in metric else 1
    diff, cases = np.average(gaps, weights=weights), len(gaps)
    error = np.linalg.norm(weights * (gaps - diff)) / weights.sum() * np.sqrt(cases / (cases - 1))
    assert test["mean"] == pytest.approx(expected(ONE_MODEL, EVENTS, weighted=weighted)[metric])
    assert test["diff"] == pytest.approx(diff)
    assert test["p"] == pytest.approx(2 * stats.t.sf(abs(diff) / error, cases - 1))


def test_compare_uses_the_weights_of_its_runs():
    plain = rt.rank_table(LISTS, EVENTS, by="model")
    weighted = rt.rank_table(LISTS, with_people(EVENTS, "spend"), by="model", columns=WEIGHT)
    for test in ("bootstrap", "permutation"):
        options = {"test": test, "resamples": 200}
        found = rt.compare(weighted, "mrr@5", **options)
        assert found.records() == rt.compare(plain, "mrr@5", weights=SPEND, **options).records()
    assert "weighted cases" in found.to_text()
    other = rt.rank_table(ONE_MODEL, with_people(EVENTS, "tier"), columns={"weight": "tier"})
    with pytest.raises(rt.InputError, match="weighs its cases otherwise"):
        rt.compare({"a": weighted["pop"], "b": other}, "mrr@5")
