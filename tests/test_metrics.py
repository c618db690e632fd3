import json
import pickle

import numpy as np
import oracle
import pytest
import pytrec_eval
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import KINDS, RULES

import ranktally as rt


@settings(max_examples=250)
@given(
    st.lists(st.integers(0, 2), min_size=1, max_size=6),
    st.dictionaries(st.integers(0, 6), st.sampled_from([1, 1, 2, 3.5]), min_size=1),
    st.integers(1, 7),
)
def test_every_metric_and_rule_against_all_permutations(scores, gains, k):
    ranks = rt.rank_scores([scores], [gains], on_unknown="miss")
    for name in [f"{kind}@{k}" for kind in KINDS] + ["hit", "mrr", "recall", "map", "ndcg"]:
        expected = oracle.of_scores(name, dict(enumerate(scores)), gains)
        for rule in RULES:
            result = ranks.metrics(name, ties=rule)
            assert result[name] == pytest.approx(expected[rule], abs=1e-12), (name, rule)
            assert ranks.per_case(name, ties=rule)[0] == pytest.approx(expected[rule], abs=1e-12)
        span = expected["pessimistic"], expected["optimistic"]
        assert result.tie_range(name) == pytest.approx(span, abs=1e-12)
        assert result.notes["tied"] == (span[1] - span[0] > 1e-12)


@pytest.mark.parametrize(("above", "tied"), [(0, 100_000), (900, 300), (50_000, 3)])
def test_large_ties_match_their_term_by_term_mean(above, tied):
    result = rt.Ranks.from_counts([above], [1], [tied - 2]).metrics(
        ["mrr", "ndcg", "map", "hit@1000"]
    )
    ranks = np.arange(above + 1, above + tied + 1)
    expected = [1 / ranks, 1 / np.log2(ranks + 1), 1 / ranks, ranks <= 1000]
    assert list(result.values()) == pytest.approx([values.mean() for values in expected], rel=1e-10)


def test_tie_free_data_against_pytrec_eval():
    random = np.random.default_rng(0)
    scores = random.permuted(np.tile(np.arange(60.0), (200, 1)), axis=1)
    gains = [
        {
            int(id): int(random.integers(1, 4))
            for id in random.choice(70, random.integers(1, 30), replace=False)
        }
        for _ in scores
    ]
    names = {
        "map": "map",
        "mrr": "recip_rank",
        "ndcg": "ndcg",
        "hit@5": "success_5",
        "precision@10": "P_10",
    }
    names |= {"recall@20": "recall_20", "ndcg@10": "ndcg_cut_10", "map@15": "map_cut_15"}
    judged = {
        str(case): {str(id): gain for id, gain in own.items()} for case, own in enumerate(gains)
    }
    run = {
        str(case): {str(id): score for id, score in enumerate(row)}
        for case, row in enumerate(scores)
    }
    theirs = pytrec_eval.RelevanceEvaluator(judged, set(names.values())).evaluate(run)
    ranks = rt.rank_scores(scores, gains, on_unknown="miss")
    for ours, name in names.items():
        assert ranks.per_case(ours) == pytest.approx(
            [theirs[str(case)][name] for case in range(200)]
        )


def test_any_split_order_or_thread_count_gives_the_same_bits():
    random = np.random.default_rng(1)
    scores = random.integers(0, 40, (30_000, 60)).astype(np.float32)
    targets = [random.choice(60, random.integers(0, 3), replace=False) for _ in scores]
    names = ["mrr@20", "ndcg", "map@7", "hit@1"]
    whole = rt.rank_scores(scores, targets, threads=1).metrics(names)
    assert rt.rank_scores(scores, targets, threads=5).metrics(names) == whole
    workers = [rt.Evaluator(names) for _ in range(3)]
    edges = [0, 1, 2, *sorted(random.integers(2, 30_000, 20)), 30_000]
    for at in random.permutation(len(edges) - 1):
        rows = slice(edges[at], edges[at + 1])
        workers[at % 3].update(rt.rank_scores(scores[rows], targets[rows]))
    for other in workers[:2]:
        workers[2].merge(pickle.loads(pickle.dumps(other)))
    assert oracle.outcome(workers[2].compute()) == oracle.outcome(whole)


def test_a_failed_update_or_merge_changes_nothing():
    evaluator = rt.Evaluator("hit@1")
    evaluator.update(rt.rank_lists([[1], [2]], [1, 1]))
    before = pickle.dumps(evaluator)
    with pytest.raises(ValueError, match="NaN"):
        evaluator.update(rt.rank_scores([[1, 0], [np.nan, 0]], [0, 1]))
    with pytest.raises(TypeError, match="takes Ranks"):
        evaluator.update([1, 2])
    with pytest.raises(ValueError, match="same settings"):
        evaluator.merge(rt.Evaluator("hit@2"))
    assert pickle.dumps(evaluator) == before
    evaluator.reset()
    with pytest.raises(ValueError, match="no cases"):
        evaluator.compute()


def test_an_evaluator_judges_depth_as_one_batch_would():
    evaluator = rt.Evaluator("hit@3")
    evaluator.update(rt.rank_lists([[1]], [2]))
    with pytest.raises(ValueError, match="depth=3"):
        evaluator.compute()
    evaluator.update(rt.rank_lists([[1, 2, 3]], [3]))
    assert evaluator.compute() == {"hit@3": 0.5}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("P@20", "hit@20 or precision@20"),
        ("auc", "one of"),
        ("hit@0", "cutoff"),
        ("hit@x", "cutoff"),
        ("precision", "needs a cutoff"),
        ([], "no metric"),
    ],
)
def test_bad_metric_names(name, message):
    with pytest.raises(ValueError, match=message):
        rt.Evaluator(name)


def test_result_is_a_dict_that_explains_itself():
    result = rt.rank_scores([[1, 1], [1, 0], [0, 1]], [[0], [0], []]).metrics(["HR@1", "mrr"])
    assert json.loads(json.dumps(result)) == {"hr@1": 0.75, "mrr": 0.875}
    assert result["HR@1"] == 0.75
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
    assert str(result).splitlines()[0] == "hr@1  0.750000  (0.500000 to 1.000000 by tie order)"
    assert "no target: 1" in str(result)
