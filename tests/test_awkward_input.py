"""Mistakes that users of other evaluators have reported."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import ranktally as rt


def figures(ranks, expected):
    assert ranks.metrics(list(expected)) == pytest.approx(expected, abs=1e-6)


def position(ranks):
    return ranks.positions()[0]


def test_all_scores_equal():
    ranks = rt.rank_scores([[0.5] * 4], [0])
    figures(ranks, {"hit@2": 0.5, "mrr@2": 0.375, "ndcg@2": 0.407732})
    assert ranks.metrics("hit@2").notes["tied"] == 1
    assert ranks.metrics("hit@4").notes["tied"] == 0


def test_expected_is_not_the_metric_of_the_mean_rank():
    result = rt.rank_scores([[1, 1, 1, 0]], [0]).metrics("mrr@3")
    assert result["mrr@3"] == pytest.approx(0.611111, abs=1e-6)
    assert result.tie_range("mrr@3") == pytest.approx((1 / 3, 1))


def test_several_targets_in_one_tie():
    expected = {
        "hit@2": 2 / 3,
        "recall@2": 1 / 3,
        "mrr@3": 4 / 9,
        "map@3": 1 / 3,
        "ndcg@3": 0.462284,
    }
    figures(rt.rank_scores([[2, 1, 1, 1]], [{1, 2}]), expected)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("targets", [[3, 3], [70, 70], [[3, 4], list(range(60, 80))]])
def test_nan_is_an_error_unless_it_is_taken_out(dtype, targets):
    scores = np.zeros((2, 100), dtype)
    scores[1, 70] = np.nan
    with pytest.raises(ValueError, match=r"case 1: .*column 70 is NaN"):
        rt.rank_scores(scores, targets)
    assert rt.rank_scores(scores, [3, 3], ignore=[70]).positions(ties="pessimistic").tolist() == [
        99,
        99,
    ]
    assert rt.rank_scores(scores, [3, 3], exclude=[[], [70]]).positions(
        ties="pessimistic"
    ).tolist() == [100, 99]


def test_negative_infinite_and_zero_scores():
    figures(rt.rank_scores([[-0.2, -1.5, -3]], [0]), {"mrr": 1})
    assert rt.rank_scores([[-np.inf, 0, np.inf]] * 3, [0, 1, 2]).positions().tolist() == [3, 2, 1]
    figures(rt.rank_scores([[-0.0, 0.0]], [0]), {"hit@1": 0.5})


@pytest.mark.parametrize(
    "scores", [[[0.5, 0.500000001]], np.array([[2**62, 2**62 + 1]]), [[2**63, 2**63 + 1]]]
)
def test_scores_are_never_narrowed(scores):
    assert rt.rank_scores(scores, [0]).metrics("mrr").tie_range("mrr") == (0.5, 0.5)


@pytest.mark.parametrize("target", [0, 4, -1, -2, 2**32 + 1, 2**64 - 1])
def test_a_target_outside_the_columns(target):
    arguments = [[0.9, 0.1, 0.2]] * 2, [target, 1]
    with pytest.raises(ValueError, match=rf"case 0: target {target} .*first_id.*on_unknown"):
        rt.rank_scores(*arguments, first_id=1)
    figures(rt.rank_scores(*arguments, first_id=1, on_unknown="miss"), {"hit": 0.5})
    figures(rt.rank_scores(*arguments, first_id=1, on_unknown="skip"), {"hit": 1})


def test_ignore():
    assert position(rt.rank_scores([[9, 0.2, 0.7]], [2], ignore=[0])) == 1
    assert position(rt.rank_lists([[0, 2, 1]], [2], ignore={0})) == 1
    for rank in (rt.rank_scores, rt.rank_lists):
        with pytest.raises(ValueError, match=r"ignored.*on_unknown"):
            rank([[9, 0, 7]], [0], ignore=[0])


def test_repeated_or_stray_exclusions_are_harmless():
    assert position(rt.rank_scores([[0.9, 0.8, 0.7, 0.1]], [2], exclude=[[0, 1, 1]])) == 1
    assert (
        position(rt.rank_scores([[0.9, 0.8, 0.7, 0.1]], [2], exclude=[[0, 99, -7, -1, None]])) == 2
    )


@pytest.mark.parametrize(
    ("rank", "row"), [(rt.rank_scores, [0.9, 0.8, 0.1]), (rt.rank_lists, [0, 1, 2])]
)
def test_an_excluded_target(rank, row):
    with pytest.raises(ValueError, match=r"case 0: target 1 .*on_excluded"):
        rank([row], [1], exclude=[[0, 1]])
    for choice, expected in {"keep": 1, "miss": np.inf, "skip": np.nan}.items():
        np.testing.assert_equal(
            position(rank([row], [1], exclude=[[0, 1]], on_excluded=choice)), expected
        )
    figures(rank([row], [1], exclude=[[0, 1]], on_excluded="miss"), {"hit@1000": 0})
    figures(rank([row], [[1, 2]], exclude=[[1]], on_excluded="miss"), {"recall": 0.5})
    figures(rank([row], [[1, 2]], exclude=[[1]], on_excluded="skip"), {"recall": 1})


@pytest.mark.parametrize("form", [list, np.array])
def test_padding(form):
    figures(rt.rank_lists(form([[7, -1, -1]]), [0]), {"hit@3": 0})
    assert position(rt.rank_lists(form([[-1, 7, -1, 0]]), [0])) == 2
    assert position(rt.rank_lists(form([[None, "b", "a"]]), ["a"])) == 2
    figures(rt.rank_lists(form([[7, 8]]), form([[7, -1]])), {"recall": 1})
    assert rt.rank_lists(form([[7], [7]]), form([[7], [-1]])).metrics("hit").notes["skipped"] == 1
    with pytest.raises(ValueError, match="on_unknown"):
        rt.rank_lists(form([[7, -1]]), form([-1]))


@pytest.mark.parametrize(
    "call",
    [
        lambda: rt.rank_lists([["10", "20"]], [20]),
        lambda: rt.rank_lists(np.array([[10, 20]]), ["20"]),
        lambda: rt.rank_lists(np.array([["10", "20"]]), np.array([20])),
        lambda: rt.rank_lists([[10, 20]], [20], exclude=[["10"]]),
        lambda: rt.rank_lists([["a"]], ["a"], ignore=[0]),
        lambda: rt.rank_scores([[1, 2]], ["1"]),
        lambda: rt.rank_scores([[1, 2]], [1], item_ids=["1", "2"], on_unknown="miss"),
    ],
)
def test_text_against_integers(call):
    with pytest.raises(TypeError, match=r"int.*str"):
        call()


def test_large_ids_are_exact():
    assert position(rt.rank_lists([[9007199254740992]], [9007199254740993])) == np.inf
    assert position(rt.rank_lists([[-(2**63), 2**63, 2**64 - 1]], [2**64 - 1])) == 3
    assert (
        position(rt.rank_lists(np.array([[2**64 - 2, 2**64 - 1]], np.uint64), np.array([-2])))
        == np.inf
    )
    assert position(rt.rank_lists(np.array([[2**64 - 1, 5]], np.uint64), [5])) == 2
    assert position(rt.rank_lists(np.array([[3.0, 7.0]]), [7.0])) == 2
    for lists in (
        [[2.0**53]],
        np.array([[2**24]], np.float32),
        [[np.float32(2**24)]],
        [[0.5]],
        [[2**64]],
    ):
        with pytest.raises(ValueError, match=r"case 0.*id"):
            rt.rank_lists(lists, [1])


def test_repeats_in_a_list():
    figures(rt.rank_lists([["x", "a", "a"]], ["a"]), {"ndcg@3": 0.630930})
    figures(rt.rank_lists([["x", "a", "a"]], [["a", "a"]]), {"ndcg@3": 0.630930, "recall@3": 1})
    assert position(rt.rank_lists([["x", "x", "a"]], ["a"])) == 3


def test_a_cutoff_past_the_lists():
    figures(rt.rank_lists([["b", "a"]], ["a"]), {"mrr@10": 0.5})
    lists = [list(range(10))] * 2
    with pytest.raises(ValueError, match=r"hit@20.*depth 10.*depth=20"):
        rt.rank_lists(lists, [3, 99]).metrics("hit@20")
    with pytest.raises(ValueError, match="depth=20"):
        rt.rank_lists(lists, [3, 99]).per_case("hit@20")
    figures(rt.rank_lists(lists, [3, 99], depth=20), {"hit@20": 0.5})
    figures(rt.rank_lists(lists, [3, [4, 99]]), {"hit@20": 1})
    with pytest.raises(ValueError, match="recall@20"):
        rt.rank_lists(lists, [3, [4, 99]]).metrics("recall@20")


def test_exclusions_shorten_what_is_known_of_a_list():
    ranks = rt.rank_lists([[1, 2, 3], [1, 2, 3]], [9, 9], exclude=[[1], []])
    figures(ranks, {"hit@2": 0})
    with pytest.raises(ValueError, match="exclusions leave only 2"):
        ranks.metrics("hit@3")
    figures(rt.rank_lists([[1, 0, 0]], [9], ignore=[0]), {"hit@3": 0})


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, list])
def test_masks_are_not_ids(dtype, form):
    scores, mask = [[0.1, 0.2, 0.3]], np.array([[0, 0, 1]], dtype)
    with pytest.raises((ValueError, TypeError), match="CSR"):
        rt.rank_scores(scores, form(mask))
    with pytest.raises((ValueError, TypeError), match="CSR"):
        rt.rank_scores(scores, [1], exclude=form(mask))
    with pytest.raises((ValueError, TypeError), match="CSR"):
        rt.rank_lists([[5, 6, 7]], form(mask))
    for named in ({}, {"first_id": 1}, {"item_ids": ["a", "b", "c"]}):
        assert position(rt.rank_scores(scores, sparse.csr_array(mask), **named)) == 1


def test_masks_in_arrow_or_beside_a_table_are_not_ids():
    mask, lists = [[0, 0, 1]], pa.array([[5, 6, 7]])
    for call in (
        lambda: rt.rank_scores([[0.1, 0.2, 0.3]], pa.array(mask)),
        lambda: rt.rank_scores([[0.1, 0.2, 0.3]], [1], exclude=pl.Series(mask)),
        lambda: rt.rank_lists(lists, np.array(mask)),
        lambda: rt.rank_table(pa.table({"preds": lists}), mask),
    ):
        with pytest.raises(ValueError, match="CSR"):
            call()
    assert position(rt.rank_lists([[5, 1]], [[1, 1, 1]])) == 2


def test_more_targets_than_the_cutoff():
    expected = {"recall@3": 1 / 4, "recall_capped@3": 1 / 3, "precision@3": 1 / 3}
    expected |= {"map@3": 1 / 8, "map_capped@3": 1 / 6, "ndcg@3": 0.296082}
    figures(rt.rank_lists([["x", "a", "y"]], [set("abcd")]), expected)


def test_gains():
    figures(rt.rank_lists([["b", "a"]], [{"a": 3, "b": 1}]), {"ndcg@2": 0.796708})
    figures(rt.rank_lists([["b", "a"]], [{"a": 3e307, "b": 1e307}]), {"ndcg@2": 0.796708})
    figures(
        rt.rank_lists([["b", "c", "a"]], [{"a": 3, "b": 0, "c": -1}]), {"mrr": 1 / 3, "recall": 1}
    )
    with pytest.raises(ValueError, match="finite"):
        rt.rank_lists([["a"]], [{"a": np.nan}])


def test_batches_are_weighted_by_their_cases():
    evaluator = rt.Evaluator("hit@1")
    evaluator.update(rt.rank_lists([[1]] * 3, [1] * 3))
    evaluator.update(rt.rank_lists([[1]], [2]))
    assert evaluator.compute() == {"hit@1": 0.75}


def test_a_case_with_no_target():
    result = rt.rank_lists([[1]] * 4, [[1], [], None, {}]).metrics("hit@1")
    assert (result, result.cases, result.notes["skipped"]) == ({"hit@1": 1}, 1, 3)
    for ranks in (
        rt.rank_lists([[1]], [[]]),
        rt.rank_lists([], []),
        rt.rank_scores(np.empty((0, 5)), []),
    ):
        with pytest.raises(ValueError, match="no cases"):
            ranks.metrics()


@pytest.mark.parametrize("form", [list, np.array])
@pytest.mark.parametrize("rank", [rt.rank_scores, rt.rank_lists])
def test_unequal_lengths(rank, form):
    with pytest.raises(ValueError, match=r"2 rows but targets has 3"):
        rank(form([[1, 2], [2, 1]]), [1, 1, 1])
    for option in ("exclude", "keys"):
        with pytest.raises(ValueError, match=rf"{option} has 1 rows but targets has 2"):
            rank(form([[1, 2], [2, 1]]), [1, 1], **{option: [0]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rt.rank_scores([1.0, 2.0], [0]), r"x\[None\]"),
        (lambda: rt.rank_scores(np.zeros((1, 2, 3)), [0]), r"x\[:, -1, :\]"),
        (lambda: rt.rank_scores([[1.0], [1.0, 2.0]], [0, 0]), "array"),
        (lambda: rt.rank_scores([["a"]], [0]), "floats or integers"),
        (lambda: rt.rank_scores(np.zeros((1, 2), complex), [0]), "floats or integers"),
        (lambda: rt.rank_scores(np.ma.masked_equal([[1, 2]], 2), [0]), "masked"),
        (lambda: rt.rank_scores([[1, 2]], 0), "ordered sequence"),
        (lambda: rt.rank_scores([[1, 2]], None), "targets"),
        (lambda: rt.rank_scores([[1, 2]], {5: 1}), "has keys but the cases have none"),
        (lambda: rt.rank_scores([[1, 2]], [True]), "not ids"),
        (lambda: rt.rank_scores([[1, 2]], [5], item_ids=[5, 5]), "both column 0 and column 1"),
        (lambda: rt.rank_scores([[1, 2]], [5], item_ids=[5]), "1 ids but there are 2"),
        (lambda: rt.rank_scores([[1, 2]], [5], item_ids=[5, 6], first_id=1), "not both"),
        (lambda: rt.rank_scores([[1, 2]], [0], first_id=2**200), "first_id"),
        (lambda: rt.rank_scores([[1, 2]], [0], on_unknown="keep"), "error, miss, skip"),
        (lambda: rt.rank_scores([[1, 2]], [0], threads=0), "threads"),
        (lambda: rt.rank_scores([[1, 2]], [0], ignore="1"), "ignore"),
        (lambda: rt.rank_scores([[1, 2]], [0]).metrics(ties="mean"), "expected, optimistic"),
        (lambda: rt.rank_lists([{1, 2}], [1]), "no order"),
        (lambda: rt.rank_lists(["a b"], ["a"]), "split it"),
        (lambda: rt.rank_lists([1, 2], [1, 2]), "list of ids"),
        (lambda: rt.rank_lists([[(1, 0.5)]], [1]), "not an id"),
        (lambda: rt.rank_lists([[b"a"]], ["a"]), "not an id"),
        (lambda: rt.rank_lists([[1]], [1], depth=0), "depth"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(rt.RanktallyError, match=message):
        call()
