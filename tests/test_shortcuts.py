"""Depth, candidates, top-k lists, sparse scores and similarities, against brute force."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from oracle import RULES, assert_same, outcome
from scipy import sparse

import ranktally as rt

CUT = ["hit@1", "mrr@20", "ndcg@20", "map@9", "recall@20"]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def best_columns(scores, k):
    return np.argsort(-scores.astype(float), axis=1, kind="stable")[:, :k]


def likely_targets(random, scores, count=1):
    places = random.integers(0, min(60, scores.shape[1]), (len(scores), count))
    return np.take_along_axis(best_columns(scores, 60), places, 1)


def all_but(ids, count):
    return [sorted(set(range(count)) - set(row)) for row in ids.tolist()]


def similarities(queries, items, similarity):
    if similarity == "l2":
        return -((queries[:, None] - items) ** 2).sum(axis=2)
    if similarity == "cosine":
        queries, items = (
            own / np.linalg.norm(own, axis=1, keepdims=True).clip(1e-300)
            for own in (queries, items)
        )
    return queries @ items.T


@pytest.mark.parametrize("count", [1, 4, 300])
@pytest.mark.parametrize("levels", [50, 10**6])
def test_depth_keeps_every_figure(random, tmp_path, count, levels):
    scores = random.integers(0, levels, (40, 9000)).astype("f4")
    targets = likely_targets(random, scores, count) + 1
    targets[:, 3:] = random.integers(1, 9001, targets[:, 3:].shape)
    options = {"first_id": 1, "exclude": best_columns(scores, 3) + 1, "on_excluded": "miss"}
    np.save(path := tmp_path / "scores.npy", scores)
    whole = rt.rank_scores(scores, targets, **options)
    for given in (scores, path, [scores[:7], scores[7:]]):
        ranks = rt.rank_scores(given, targets, depth=20, **options)
        assert_same(ranks, whole, CUT)
        assert ranks.depth == 20
    for metrics in (CUT, ["hit@5", "mrr"]):
        for ties in RULES:
            result = rt.evaluate_file(path, targets, metrics, ties=ties, **options)
            assert outcome(result) == outcome(whole.metrics(metrics, ties=ties))
            assert result.settings["depth"] is None


@pytest.mark.parametrize("metric", ["mrr", "hit@21"])
def test_a_figure_past_the_depth_is_refused(metric):
    with pytest.raises(rt.InputError, match="past depth 20"):
        rt.rank_scores(-np.arange(50)[None], [20], depth=20).metrics(metric)


def test_nan_is_an_error_if_it_is_read(tmp_path):
    scores = -np.arange(9000.0)[None]
    scores[0, -1] = np.nan
    np.save(path := tmp_path / "scores.npy", scores)
    assert rt.rank_scores(scores, [500], depth=20).metrics("hit@20") == {"hit@20": 0}
    assert rt.evaluate_file(path, [500], "hit@20") == {"hit@20": 0}
    assert rt.rank_scores(scores, [5], candidates=[[1, 9]]).positions() == [2]
    for call in (
        lambda: rt.rank_scores(scores, [5], depth=20),
        lambda: rt.rank_scores(scores, [8999], depth=20),
        lambda: rt.rank_scores(scores, [5], candidates=[[8999]]),
        lambda: rt.rank_scores(sparse.csr_array(scores), [5]),
        lambda: rt.evaluate_file(path, [500], "mrr"),
        lambda: rt.top_scores(scores, 3),
    ):
        with pytest.raises(rt.InputError, match="column 8999 is NaN"):
            call()


@pytest.mark.parametrize("count", [1, 30])
def test_candidates_equal_excluding_the_rest(random, tmp_path, count):
    queries, items = random.integers(-2, 3, (60, 9)), random.integers(-2, 3, (200, 9))
    scores = queries @ items.T
    targets = np.argsort(random.random((60, 200)))[:, :count]
    listed = np.argsort(random.random((60, 200)))[:, :50]
    rest = all_but(np.hstack([listed, targets]), 200)
    expected = rt.rank_scores(scores, targets, exclude=rest)
    np.save(path := tmp_path / "scores.npy", scores)
    for given in (scores, path, sparse.csr_array(scores)):
        assert_same(rt.rank_scores(given, targets, candidates=listed), expected)
    for given in (items, rt.ItemIndex(items)):
        assert_same(rt.rank_embeddings(queries, given, targets, candidates=listed), expected)
    by_key = {f"u{case}": listed[case].tolist() for case in reversed(range(60))}
    keys = [f"u{case}" for case in range(60)]
    assert_same(rt.rank_scores(scores, targets, candidates=by_key, keys=keys), expected)
    masked = scores.astype(float)
    np.put_along_axis(masked, np.array(all_but(listed, 200)), -np.inf, 1)
    for top in (
        rt.top_scores(scores, 10, candidates=listed),
        rt.top_embeddings(queries, items, 10, candidates=listed),
    ):
        assert np.array_equal(top.ids, best_columns(masked, 10))


def test_candidates_that_could_mislead():
    scores, padded = np.array([[9, 1, 2, 3, 0]] * 2), np.array([[2, 0, 0], [2, 3, 4]])
    with pytest.raises(rt.InputError, match=r"candidates are filled up with zeros.*pad=0"):
        rt.rank_scores(scores, [1, 1], candidates=padded)
    assert rt.rank_scores(scores, [1, 1], candidates=padded, pad=0).positions().tolist() == [2, 3]
    assert rt.rank_scores(scores, [1, 1], candidates=padded, pad=-1).positions().tolist() == [3, 3]
    for candidates, message in [
        ([[2], [5]], "candidates: case 1: 5 is not an item"),
        ([[2]], "candidates has 1 rows"),
        ([["a"], ["b"]], "candidates"),
        (np.eye(2, 5, dtype=int), "candidates is a 0/1 matrix"),
        ({"a": [2]}, "candidates: case 1: there are none"),
        ({"c": [2]}, "candidates: no case has the key"),
    ]:
        with pytest.raises(rt.RanktallyError, match=message):
            rt.rank_scores(scores, [1, 1], candidates=candidates, keys=["a", "b"])


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ">f4", "i8", "u1"])
def test_top_scores_equal_a_stable_sort(random, tmp_path, dtype):
    scores = random.integers(0, 200, (30, 700)).astype(dtype)
    np.save(path := tmp_path / "scores.npy", scores)
    for given in (scores, np.asfortranarray(scores), path, [scores[:4], scores[4:]]):
        top = rt.top_scores(given, 25, first_id=1)
        assert np.array_equal(top.ids, best_columns(scores, 25) + 1)
        assert np.array_equal(top.scores, np.take_along_axis(scores, top.ids - 1, 1))
    without = rt.top_scores(scores, 20, exclude=best_columns(scores, 5))
    assert np.array_equal(without.ids, best_columns(scores, 25)[:, 5:])


def test_short_lists_are_padded():
    top = rt.top_scores([[1, 3, 2]], 4, item_ids=["a", "b", "7"], ignore=["a"])
    assert top.ids.tolist() == [["b", "7", -1, -1]]
    assert top.scores.tolist() == [[3, 2, -np.inf, -np.inf]]
    assert rt.top_scores([[1, 3]], 3, first_id=5).ids.tolist() == [[6, 5, -1]]
    assert rt.top_scores(np.zeros((0, 5)), 3).ids.shape == (0, 3)
    assert rt.top_embeddings(np.ones((1, 8)), np.ones((0, 8)), 2).ids.tolist() == [[-1, -1]]


def test_bad_arguments_for_lists(tmp_path):
    for k in (0, None, 2.0):
        with pytest.raises(rt.RanktallyError, match="k must be"):
            rt.top_scores([[1, 2]], k)
    with pytest.raises(rt.InputError, match="scores has 1 rows but exclude has 2"):
        rt.top_scores([[1, 2]], 1, exclude=[[0], [1]])
    np.savez(path := tmp_path / "both.npz", scores=np.eye(2), item_ids=[7, 8])
    with pytest.raises(rt.InputError, match="'item_ids' would be ignored"):
        rt.top_scores(path, 1)
    huge = np.full((2, 8), 1e30, "f4")
    with pytest.raises(rt.InputError, match="overflows"):
        rt.top_embeddings(huge, huge, 1)
    top = rt.top_scores(np.eye(2), 1)
    for name, keys, message in [
        ("top.csv", None, "must end in .parquet"),
        ("top.parquet", [1], "key"),
        ("top.parquet", [(1, 2), (1, 3)], "need names"),
    ]:
        with pytest.raises(rt.InputError, match=message):
            top.save(tmp_path / name, keys)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("spell", [int, str, "item {}".format])
@pytest.mark.parametrize("k", [20, 40])
def test_saved_lists_are_a_dump(random, tmp_path, spell, k):
    scores, ids = random.random((50, 30)), [spell(id) for id in range(100, 130)]
    targets = [ids[column] for column in random.integers(0, 30, 50)]
    expected = rt.rank_scores(scores, targets, item_ids=ids).metrics()
    top = rt.top_scores(scores, k, item_ids=ids, keys=np.arange(50) * 3)
    top.save(path := tmp_path / "top.parquet")
    table = pd.DataFrame({"session_id": np.arange(50) * 3, "position": 1, "target": targets})
    table.drop(columns="position")[::-1].to_csv(tmp_path / "targets.csv", index=False)
    command = [
        sys.executable,
        "-m",
        "ranktally",
        "score",
        path,
        "--targets",
        "targets.csv",
        "--json",
    ]
    printed = subprocess.check_output(command, cwd=tmp_path)
    assert json.loads(printed)["metrics"] == expected
    top.save(path, keys={name: table[name] for name in ("session_id", "position")})
    assert rt.evaluate_file(path, table[::-1].reset_index(drop=True)) == expected
    rt.top_scores(scores, k, item_ids=ids).save(path)
    assert pq.read_schema(path).names == ["predictions"]
    assert rt.evaluate_file(path, targets) == expected


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_scores_equal_dense_ones(random, form):
    scores = random.integers(-2, 3, (40, 150)) * (random.random((40, 150)) < 0.1)
    targets = random.integers(2, 151, (40, 3))
    options = {"first_id": 1, "exclude": random.integers(0, 151, (40, 9)), "ignore": [1]}
    ranks = [
        rt.rank_scores(own, targets, on_excluded="keep", **options)
        for own in (scores, form(scores))
    ]
    assert_same(*ranks)
    dense, top = (rt.top_scores(own, 145, **options) for own in (scores, form(scores)))
    assert np.array_equal(top.ids, dense.ids)
    assert np.array_equal(top.scores, dense.scores)


def test_sparse_scores_stay_sparse_and_exact():
    repeated = sparse.csr_array(([1.0, 2.5, 2.0], [9, 5, 9], [0, 3]), (1, 10**9))
    assert rt.top_scores(repeated, 3).ids.tolist() == [[9, 5, 0]]
    assert rt.rank_scores(repeated, [10**8]).positions() == [10**8 + 1]
    assert repeated.nnz == 3
    with pytest.raises(rt.InputError, match=r"past 2\*\*53"):
        rt.rank_scores(sparse.csr_array([[2**53, 2**53 + 1]]), [0])


@pytest.mark.parametrize("similarity", ["dot", "cosine", "l2"])
@pytest.mark.parametrize("has_bias", [False, True])
def test_similarities_equal_numpy(random, similarity, has_bias):
    queries, items = random.normal(3, 1, (60, 24)), random.normal(3, 1, (900, 24))
    bias = random.normal(0, 0.05, 900) if has_bias else None
    scores = similarities(queries, items, similarity) + (bias if has_bias else 0)
    targets = likely_targets(random, scores)
    options = {"bias": bias, "similarity": similarity}
    for given, own in [(items, options), (rt.ItemIndex(items, **options), {})]:
        expected = rt.rank_scores(scores, targets)
        assert_same(rt.rank_embeddings(queries, given, targets, **own), expected)
        assert_same(rt.rank_embeddings(queries, given, targets, depth=20, **own), expected, CUT)
        top = rt.top_embeddings(queries, given, 20, exclude=best_columns(scores, 2), **own)
        assert np.array_equal(top.ids, best_columns(scores, 22)[:, 2:])
        assert np.allclose(top.scores, np.take_along_axis(scores, top.ids, 1), 1e-10, 1e-10)


@pytest.mark.parametrize("similarity", ["dot", "cosine", "l2"])
@pytest.mark.parametrize("query_type", ["f2", "f4", "f8"])
def test_an_index_changes_no_bit(random, similarity, query_type):
    queries = random.normal(size=(70, 16)).astype(query_type)
    items = random.normal(size=(300, 16)).astype("f4")[random.integers(0, 300, 800)]
    index = rt.ItemIndex(items, similarity=similarity)
    top = rt.top_embeddings(queries, items, 30, similarity=similarity)
    targets = top.ids[np.arange(70), np.arange(70) % 30]
    whole = rt.rank_embeddings(queries, items, targets, similarity=similarity)
    assert np.array_equal(whole.positions(), np.arange(70) % 30 + 1)
    items[:] = 0
    assert np.array_equal(rt.top_embeddings(queries, index, 30).scores, top.scores)
    assert_same(rt.rank_embeddings(queries, index, targets), whole)
    assert_same(rt.rank_embeddings(queries[:1], index, targets[:1], depth=20), whole[:1], CUT)


def test_zero_vectors_tie_under_cosine():
    items = np.array([[0, 0], [-1e-30, 0], [1e30, 0], [0, 0]], "f4")
    top = rt.top_embeddings(np.array([[2, 0], [0, 0]], "f4"), items, 4, similarity="cosine")
    assert top.ids.tolist() == [[2, 0, 3, 1], [0, 1, 2, 3]]
    assert top.scores.tolist() == [[1, 0, 0, -1], [0, 0, 0, 0]]


def test_l2_far_from_the_origin(random):
    queries, items = (random.integers(0, 9, (rows, 8)) + 10**5 for rows in (20, 300))
    top = rt.top_embeddings(queries.astype("f4"), items.astype("f4"), 10, similarity="l2")
    assert np.array_equal(top.ids, best_columns(similarities(queries, items, "l2"), 10))


def test_items_in_several_chunks_of_a_file(random, tmp_path):
    queries = random.integers(-9, 10, (50, 64)).astype("f4")
    items = random.integers(-9, 10, (140_000, 64), "i1").astype("f4")
    np.save(path := tmp_path / "items.npy", items)
    scores = queries @ items.T
    top = rt.top_embeddings(queries, path, 30)
    assert np.array_equal(top.ids, rt.top_scores(scores, 30).ids)
    targets = top.ids[np.arange(50), np.arange(50) % 30]
    ranks = rt.rank_embeddings(queries, path, targets, depth=20)
    assert_same(ranks, rt.rank_scores(scores, targets), CUT)


def test_bad_arguments_for_an_index():
    items = np.eye(3, 8)
    index = rt.ItemIndex(items, similarity="cosine")
    assert repr(index) == "<ItemIndex of 3 x 8, similarity='cosine'>"
    for options in ({"similarity": "dot"}, {"bias": np.ones(3)}):
        with pytest.raises(rt.InputError, match="its own bias and similarity"):
            rt.top_embeddings(items, index, 1, **options)
    with pytest.raises(rt.InputError, match="similarity"):
        rt.ItemIndex(items, similarity="angle")
    with pytest.raises(rt.InputError, match="rows of items are labelled"):
        rt.top_embeddings(items, rt.ItemIndex(pd.DataFrame(items, index=[5, 3, 4])), 1)
    items[1, 2] = np.nan
    for similarity in ("dot", "cosine", "l2"):
        with pytest.raises(rt.InputError, match="NaN or an infinity in row 1"):
            rt.ItemIndex(items, similarity=similarity)
