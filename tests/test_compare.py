"""Pairing, groups, slices and refusals."""

import json
import subprocess
import sys
from datetime import date

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

import ranktally as rt
from ranktally.comparison import compare

KEYS = [(f"s{case // 3}", case % 3) for case in range(120)]
SESSIONS = [session for session, _ in KEYS]
SHUFFLE = np.random.default_rng(0).permutation(120)


def run(seed, keys=KEYS):
    return rt.Ranks.from_counts(np.random.default_rng(seed).integers(0, 40, 120), keys=keys)


def skipping(*cases):
    targets = [[] if case in cases else [case % 4] for case in range(120)]
    return rt.rank_scores(np.random.default_rng(len(cases)).random((120, 4)), targets, keys=KEYS)


def test_a_baseline_has_a_record_without_a_test():
    records = compare({"a": run(1), "b": run(2), "c": run(3)}, "HIT@5", baseline="b").records()
    assert [(r["model"], r["against"], r["metric"]) for r in records] == [
        ("b", None, "hit@5"),
        ("a", "b", "hit@5"),
        ("c", "b", "hit@5"),
    ]
    assert records[0]["p"] is None
    assert records[1]["diff"] == pytest.approx(records[1]["mean"] - records[0]["mean"])


def test_without_a_baseline_all_pairs_are_tested():
    found = compare({"a": run(1), "b": run(2), "c": run(3)}, "hit@5")
    assert [r["model"] + r["against"] for r in found.records()] == ["ba", "ca", "cb"]
    assert [m["mean"] for m in found.means()] == [
        run(n).metrics("hit@5")["hit@5"] for n in (1, 2, 3)
    ]


@pytest.mark.parametrize("groups", ["auto", None, np.arange(120) // 7])
def test_runs_are_paired_by_key_and_labels_follow_the_first(groups):
    options = {"groups": groups, "by": np.arange(120) < 50}
    shuffled = compare({"a": run(1), "b": run(2)[SHUFFLE]}, **options)
    assert shuffled.to_dict() == compare({"a": run(1), "b": run(2)}, **options).to_dict()
    assert "paired by key" in str(shuffled)


def test_auto_clusters_on_the_first_part_of_a_compound_key():
    runs = {"a": run(1), "b": run(2)}
    assert compare(runs).records() == compare(runs, groups=SESSIONS).records()
    assert compare(runs).records() != compare(runs, groups=None).records()
    assert "clustered by the first part of the key (40 clusters)" in str(compare(runs))
    assert "clustered by visit (40" in str(compare(runs, groups={"visit": SESSIONS}))
    assert "not clustered" in str(compare(runs, groups=None))
    for keys in (None, range(120)):
        assert "not clustered" in str(compare({"a": run(1, keys), "b": run(2, keys)}))


def test_a_run_without_keys_is_paired_by_position():
    mixed = compare({"a": run(1, None), "b": run(2)})
    assert mixed.records() == compare({"a": run(1), "b": run(2)}).records()
    assert "paired by position" in str(mixed)


def test_repeated_keys_in_the_same_order_are_paired():
    found = compare({"a": run(1, SESSIONS), "b": run(2, SESSIONS)})
    assert found.records() == compare({"a": run(1, None), "b": run(2, None)}).records()


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([run(1), run(2)[1:]], r"'b' lacks 1 of the cases of 'a', such as the key \('s0', 0\)"),
        ([run(1)[:-2], run(2)], r"'a' lacks 2 of the cases of 'b', such as the key \('s39', 1\)"),
        ([run(1)[1:], run(2)[:-1]], "'b' lacks 1"),
        ([run(1, None), run(2, None)[1:]], "'b' has 119 cases but 'a' has 120"),
        ([run(1), run(2, range(120))], "1 parts but those of 'a' have 2"),
        ([run(1, SESSIONS), run(2, SESSIONS)[SHUFFLE]], "'a' repeats the key 's0'"),
        ([run(1), run(2)[[*range(120), 5]]], r"'b' repeats the key \('s1', 2\)"),
        ([run(1), run(2)[SHUFFLE], run(3, None)], "'c' has no keys"),
        ([skipping(), skipping(4)], r"'b' leaves out the key \('s1', 1\), which 'a' scores"),
        ([skipping(4), skipping(5)], "'a' leaves out .* in 2 of 120 cases"),
        ([run(1)[:1], run(2)[:1]], "too few cases.*only one case"),
        ([run(1)[:3], run(2)[:3]], "too few cases.*only one cluster"),
        ([run(1)[:0], run(2)[:0]], "'a': .*no case"),
        ([run(1)], "at least two runs"),
        ([run(1, None)[:2], rt.rank_lists([[1], [2]], [1, 3])], "'b': hit@20 is refused"),
    ],
)
def test_runs_that_cannot_be_compared(runs, message):
    with pytest.raises(rt.InputError, match=message):
        compare(dict(zip("abc", runs, strict=False)))


def test_cases_that_every_run_leaves_out_are_dropped_with_their_labels():
    runs = {"a": skipping(0, 1, 2, 7), "b": skipping(0, 1, 2, 7, -1)}
    kept, labels = ~np.isnan(runs["a"].positions()), np.arange(120) // 3 * 1000
    found = compare(runs, groups=labels, by=np.minimum(labels, 1))
    rest = {name: ranks[kept] for name, ranks in runs.items()}
    expected = compare(rest, groups=labels[kept], by=np.minimum(labels, 1)[kept])
    assert found.records() == expected.records()
    assert (found.cases, found.clusters, found.notes["a"]["skipped"]) == (116, 39, 4)
    assert "no target: a 4, b 4" in found.to_markdown()


def test_slices_match_ranks_by_and_are_a_family_of_their_own():
    runs, labels = {"a": run(1), "b": run(2)}, ["new", "repeat", "new"] * 40
    records = compare(runs, by={"target": labels}).records()
    where = [(record.pop("by"), record.pop("slice")) for record in records]
    assert where[::2] == [(None, None), ("target", "new"), ("target", "repeat")]
    assert records[:2] == compare(runs).records()
    alone = [
        record
        for label in ("new", "repeat")
        for record in compare({name: runs[name].by(labels)[label] for name in runs}).records()
    ]
    raw = [record["p"] for record in alone]
    assert [record["p"] for record in records[2:]] == raw
    adjusted = multipletests(raw, method="holm")[1]
    assert [record["p_adjusted"] for record in records[2:]] == pytest.approx(adjusted)


def test_a_slice_too_small_to_test_keeps_its_means():
    labels = [date(2024, 1, 1)] * 117 + [float("nan")] * 3
    found = compare({"a": run(1), "b": run(2)}, "hit@20", by=labels)
    _, large, small = json.loads(json.dumps(found.to_dict(), allow_nan=False))["records"]
    assert (large["slice"], large["p_adjusted"]) == ("2024-01-01", large["p"])
    assert (small["slice"], small["cases"], small["low"], small["p"]) == (None, 3, None, None)
    assert small["mean"] == run(2)[117:].metrics()["hit@20"]
    assert "Not tested, for having under two clusters: 1 slice." in str(found)


def test_the_tie_rule_is_used():
    runs = {"a": rt.Ranks.from_counts([0, 0]), "b": rt.Ranks.from_counts([0, 0], [1, 1])}
    rules = ("optimistic", "expected", "pessimistic")
    assert [compare(runs, "hit@1", ties=r).records()[0]["diff"] for r in rules] == [0, -0.5, -1]


def test_too_few_resamples_are_pointed_out():
    runs = {"a": run(1), "b": run(2)}
    assert "Too few resamples" in str(compare(runs, test="permutation", resamples=30))
    assert "Too few resamples" not in str(compare(runs, test="permutation", resamples=50))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "z"}, "'z' is not one of the runs: 'a', 'b'"),
        ({"test": "wilcoxon"}, "choose from t, permutation, bootstrap"),
        ({"correction": "fdr"}, "choose from holm"),
        ({"alpha": 5}, "alpha"),
        ({"alpha": float("nan")}, "alpha"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
        ({"resamples": 0}, "resamples"),
        ({"threads": 0}, "threads"),
        ({"ties": "last"}, "ties"),
        ({"metrics": "p@20"}, "ambiguous"),
        ({"metrics": []}, "metric"),
        ({"groups": "session"}, "a label per case"),
        ({"groups": [1, 2]}, "2 entries but there are 120 cases"),
        ({"groups": dict.fromkeys(KEYS, 1)}, "one label per case"),
        ({"groups": [*SESSIONS[:-1], None]}, r"the key \('s39', 2\) has no group"),
        ({"by": "repeat"}, "one label per case"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(rt.RanktallyError, match=message):
        compare({"a": run(1), "b": run(2)}, **options)


@pytest.mark.parametrize(
    "runs", [[run(1), run(2)], {1: run(1), 2: run(2)}, {"a": run(1), "b": run(2).metrics()}]
)
def test_runs_of_the_wrong_type(runs):
    with pytest.raises(rt.InputTypeError):
        compare(runs)


def test_the_import_is_light():
    code = "import sys, ranktally.comparison; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy", "rich", "ranktally.comparison._formats"} & set(loaded)
