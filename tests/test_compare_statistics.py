"""The tests and intervals, against SciPy and statsmodels and by simulation."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

import ranktally as rt
from ranktally.comparison import compare

TESTS = ["t", "permutation", "bootstrap"]


def clustered_runs(seed, sessions=150, shifts=(0, -0.15)):
    """Models that each do well on some sessions and badly on others, and each case's session."""
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(sessions), random.geometric(0.25, sessions))
    runs = {}
    for model, shift in enumerate(shifts):
        levels = 3 + shift + random.normal(0, 0.7, sessions)[groups]
        runs[f"m{model}"] = rt.Ranks.from_counts(random.lognormal(levels, 1).astype(int))
    return runs, groups


def one_test(runs, metric="mrr@20", **options):
    [record] = compare(runs, metric, **options).records()
    return record


def values(runs, metric="mrr@20"):
    return runs["m1"].per_case(metric), runs["m0"].per_case(metric)


def resampling_error(p):
    """Four standard errors of the gap between two estimates from 10,000 resamples."""
    return 4 * np.sqrt(2 * p * (2 - p) / 10_000)


@pytest.mark.parametrize("metric", ["hit@20", "mrr@20", "ndcg"])
@pytest.mark.parametrize(
    ("sessions", "shift"), [(3, -1), (150, -0.15), (150, -1), (15_000, -0.02), (250_000, 0)]
)
def test_t_agrees_with_scipy(metric, sessions, shift):
    runs, _ = clustered_runs(1, sessions, (0, shift))
    record, (ours, theirs) = one_test(runs, metric, alpha=0.01), values(runs, metric)
    expected = stats.ttest_rel(ours, theirs)
    assert record["p"] == pytest.approx(expected.pvalue, rel=1e-9, abs=0)
    interval = record["diff_low"], record["diff_high"]
    assert interval == pytest.approx(tuple(expected.confidence_interval(0.99)), abs=1e-9)
    own = stats.ttest_1samp(ours, 0).confidence_interval(0.99)
    assert (record["low"], record["high"]) == pytest.approx(tuple(own), abs=1e-9)
    assert record["mean"] == runs["m1"].metrics(metric)[metric]
    assert record["diff"] == pytest.approx(ours.mean() - theirs.mean())
    counts = [np.sum(ours > theirs), np.sum(ours == theirs), np.sum(ours < theirs)]
    assert [record["wins"], record["ties"], record["losses"]] == counts


@pytest.mark.parametrize("sessions", [4, 150, 15_000])
def test_clustered_t_agrees_with_statsmodels(sessions):
    runs, groups = clustered_runs(2, sessions, (0, -0.03))
    record, (ours, theirs) = one_test(runs, groups=groups), values(runs)
    gap, own = (
        sm.OLS(y, np.ones(len(y))).fit(cov_type="cluster", cov_kwds={"groups": groups}, use_t=True)
        for y in (ours - theirs, ours)
    )
    assert record["p"] == pytest.approx(gap.pvalues[0], rel=1e-9, abs=0)
    assert [record["diff_low"], record["diff_high"]] == pytest.approx(gap.conf_int()[0], rel=1e-9)
    assert [record["low"], record["high"]] == pytest.approx(own.conf_int()[0], rel=1e-9)


def sums_and_sizes(sessions, clustered):
    runs, groups = clustered_runs(3, sessions)
    groups = groups if clustered else np.arange(len(groups))
    sums = np.bincount(groups, np.subtract(*values(runs)))
    return runs, groups if clustered else None, sums, np.bincount(groups)


@pytest.mark.parametrize(("sessions", "clustered"), [(100, False), (100, True), (12, True)])
def test_permutation_agrees_with_scipy(sessions, clustered):
    runs, groups, sums, _ = sums_and_sizes(sessions, clustered)
    expected = stats.permutation_test(
        (sums,), np.sum, permutation_type="samples", n_resamples=10_000, random_state=0
    ).pvalue
    slack = 1e-12 if 2**sessions < 10_000 else resampling_error(expected)
    record = one_test(runs, test="permutation", groups=groups)
    assert record["p"] == pytest.approx(expected, abs=slack)


@pytest.mark.parametrize("clustered", [False, True])
def test_bootstrap_agrees_with_scipy(clustered):
    runs, groups, sums, sizes = sums_and_sizes(100, clustered)
    expected = stats.bootstrap(
        (sums, sizes),
        lambda sums, sizes, axis: sums.sum(axis) / sizes.sum(axis),
        paired=True,
        method="percentile",
        n_resamples=10_000,
        random_state=0,
    )
    record = one_test(runs, test="bootstrap", groups=groups)
    assert (record["diff_low"], record["diff_high"]) == pytest.approx(
        tuple(expected.confidence_interval), abs=0.15 * expected.standard_error
    )
    below = np.mean(expected.bootstrap_distribution <= 0)
    p = 2 * min(below, 1 - below)
    assert record["p"] == pytest.approx(p, abs=resampling_error(p))


@pytest.mark.parametrize("correction", ["holm", "bonferroni", "none", None])
def test_corrections_agree_with_statsmodels(correction):
    runs, _ = clustered_runs(4, shifts=(0, -0.1, -0.2, 0.1))
    records = compare(runs, correction=correction).records()
    raw = [record["p"] for record in records]
    expected = raw if correction in ("none", None) else multipletests(raw, method=correction)[1]
    assert [record["p_adjusted"] for record in records] == pytest.approx(expected)
    assert [record["significant"] for record in records] == [p < 0.05 for p in expected]
    assert len(records) == 12


def false_alarms(trials, test, clustered):
    alarms = 0
    for seed in range(trials):
        runs, groups = clustered_runs(seed, 300, (0, 0))
        options = {"test": test, "groups": groups if clustered else None, "resamples": 999}
        alarms += one_test(runs, "hit@20", seed=seed, **options)["significant"]
    return alarms / trials


@pytest.mark.parametrize("test", TESTS)
def test_false_alarms_are_near_5_percent_only_if_clustered(test):
    assert 0.03 < false_alarms(1000, test, clustered=True) < 0.07
    assert false_alarms(200, test, clustered=False) > 0.12


@pytest.mark.parametrize("test", TESTS[1:])
def test_resampling_depends_on_the_seed_and_not_on_the_threads(test):
    runs, groups = clustered_runs(5, 3000, (0, 0))
    one, two, five = (one_test(runs, test=test, groups=groups, threads=n) for n in (1, 2, 5))
    assert one == two == five
    assert one_test(runs, test=test, groups=groups, seed=1)["p"] != one["p"]


@pytest.mark.parametrize("test", TESTS)
def test_identical_runs_give_p_1(test):
    runs, groups = clustered_runs(6)
    for labels in (groups, None):
        record = one_test({"a": runs["m0"], "b": runs["m0"]}, test=test, groups=labels)
        assert (record["p"], record["p_adjusted"], record["ties"]) == (1, 1, len(groups))
        assert (record["diff"], record["diff_low"], record["diff_high"]) == (0, 0, 0)


def test_a_constant_difference_gives_no_nan():
    runs = {"a": rt.Ranks.from_counts([30] * 3), "b": rt.Ranks.from_counts([0] * 3)}
    assert one_test(runs)["p"] == 0
    assert one_test(runs, test="permutation")["p"] == 2 / 2**3
    assert "the permutation test is safer" in str(compare(runs))


def test_rounding_is_not_a_win():
    # Gains that differ by a factor give the same NDCG, but for its last bit.
    scores = np.random.default_rng(7).random((200, 9))
    runs = {
        name: rt.rank_scores(scores, [{0: unit, 1: 3 * unit, 2: 7 * unit}] * 200)
        for name, unit in [("m0", 1), ("m1", 0.1)]
    }
    assert np.subtract(*values(runs, "ndcg")).any()
    record = one_test(runs, "ndcg")
    assert (record["p"], record["ties"]) == (1, 200)


@pytest.mark.parametrize(("name", "ratio"), [("diginetica", 1.26), ("yoochoose1_64", 1.49)])
def test_sessions_widen_the_interval_on_real_data(real_data, name, ratio):
    from ranktally import baselines, datasets

    split = datasets.load(real_data / name)
    runs = {model: baselines.rank(model, split) for model in ("s-pop", "item-knn")}
    records = (one_test(runs, "hit@20", groups=groups) for groups in ("auto", None))
    clustered, naive = (record["diff_high"] - record["diff_low"] for record in records)
    assert clustered / naive == pytest.approx(ratio, abs=0.005)
