import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same

import ranktally as rt

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ml_dtypes.bfloat16, "i4", ">f4"])
@pytest.mark.parametrize(
    ("cases", "count", "dimensions"), [(1, 1, 1), (7, 65, 3), (50, 2500, 33), (5000, 70, 16)]
)
def test_whole_numbers_equal_the_score_matrix(dtype, cases, count, dimensions):
    queries, items, bias = (
        RANDOM.integers(-3, 4, shape) for shape in [(cases, dimensions), (count, dimensions), count]
    )
    targets = RANDOM.integers(1, count + 1, (cases, 6))
    options = {"first_id": 1, "exclude": RANDOM.integers(0, count + 1, (cases, 5)), "ignore": [2]}
    options |= {"on_excluded": "miss", "on_unknown": "skip"}
    given = queries.astype(dtype), np.asfortranarray(items.astype(dtype))
    assert_same(
        rt.rank_embeddings(*given, targets[:, 0], first_id=1),
        rt.rank_scores(queries @ items.T, targets[:, 0], first_id=1),
    )
    expected = rt.rank_scores(queries @ items.T + bias, targets, **options)
    assert_same(rt.rank_embeddings(*given, targets, bias=bias.astype(dtype), **options), expected)
    assert_same(
        rt.rank_embeddings(*given, targets, bias=bias.astype(dtype), depth=40, **options),
        expected,
        ["ndcg@40", "map@9"],
    )


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    dimensions=st.sampled_from([8, 13, 32, 100]),
    exponents=st.tuples(*[st.sampled_from([0, 0, 0, -40, -20, -9, 9, 15])] * 2),
    spread=st.sampled_from([0, 1, 12]),
    noise=st.sampled_from([0, 1e-7, 1e-3]),
    bias_scale=st.sampled_from([None, 1, 1e6]),
    depth=st.sampled_from([1, 5, 20]),
    target_count=st.sampled_from([1, 3]),
)
def test_depth_changes_nothing(
    seed, dimensions, exponents, spread, noise, bias_scale, depth, target_count
):
    """Near ties, repeated rows, and huge and tiny norms."""
    random = np.random.default_rng(seed)
    queries, items = (
        random.standard_normal((rows, dimensions))
        * 10.0 ** (exponent - spread * random.random((rows, 1)))
        for rows, exponent in zip((40, 4500), exponents, strict=True)
    )
    items[random.choice(4500, 1500)] = items[:1500] * (
        1 + noise * random.standard_normal((1500, dimensions))
    )
    queries[0], items[0] = 0, 0
    bias = (
        None if bias_scale is None else random.choice([-1.0, 0, 1], 4500).astype("f4") * bias_scale
    )
    best = np.argsort(-(queries @ items.T + (0 if bias is None else bias)), axis=1)
    targets = np.take_along_axis(best, random.integers(0, 2 * depth, (40, target_count)), axis=1)
    given = queries.astype("f4"), items.astype("f4"), targets
    options = {"bias": bias, "exclude": best[:, 1:2], "on_excluded": "keep", "pad": -1}
    metrics = [f"ndcg@{depth}", f"mrr@{depth}"]
    assert_same(
        rt.rank_embeddings(*given, depth=depth, **options),
        rt.rank_embeddings(*given, threads=1, **options),
        metrics,
    )


def test_equal_items_tie_exactly_wherever_they_stand():
    items = RANDOM.standard_normal((3001, 50), np.float32)
    items[[63, 64, 1500, 3000]] = items[0]
    ranks = rt.rank_embeddings(RANDOM.standard_normal((13, 50), np.float32), items, [1500] * 13)
    assert (ranks.positions(ties="pessimistic") - ranks.positions(ties="optimistic") == 4).all()
    assert (ranks.positions() - ranks.positions(ties="optimistic") == 3).all()


def test_float64_is_not_narrowed():
    assert rt.rank_embeddings(np.ones((1, 1), "f4"), [[0.5], [0.500000001]], [0]).metrics(
        "mrr"
    ) == {"mrr": 0.5}
    ones = np.ones((2, 1), "f4")
    assert rt.rank_embeddings(ones[:1], ones, [0], bias=[0, 1e-12]).metrics("mrr") == {"mrr": 0.5}


def test_files(tmp_path):
    arrays = {
        "queries": RANDOM.random((9, 70), "f4"),
        "items": RANDOM.random((3000, 70), "f4"),
        "bias": RANDOM.random(3000, "f4"),
    }
    np.savez(tmp_path / "all.npz", **arrays)
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    expected = rt.rank_embeddings(targets=range(9), **arrays)
    assert_same(
        rt.rank_embeddings(targets=range(9), **{name: tmp_path / f"{name}.npy" for name in arrays}),
        expected,
    )
    assert_same(
        rt.rank_embeddings(targets=range(9), **dict.fromkeys(arrays, tmp_path / "all.npz")),
        expected,
    )


@pytest.mark.parametrize("metric", ["hit@6", "mrr"])
def test_a_cutoff_past_the_depth_is_refused(metric):
    ranks = rt.rank_embeddings([[1.0]], np.arange(9.0)[:, None], [0], depth=5)
    with pytest.raises(ValueError, match="past depth 5"):
        ranks.metrics(metric)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    ("name", "message"),
    [("queries", "case 29"), ("items", "items .* row 4999"), ("bias", "bias .* row 4999")],
)
def test_values_that_are_not_finite(name, message, value):
    arrays = {
        "queries": RANDOM.random((30, 8), "f4"),
        "items": RANDOM.random((5000, 8), "f4"),
        "bias": np.zeros(5000, "f4"),
    }
    arrays[name][-1] = value
    for depth in (None, 1):
        with pytest.raises(ValueError, match=message):
            rt.rank_embeddings(targets=[0] * 30, depth=depth, **arrays)


def test_shapes_that_do_not_fit():
    with pytest.raises(ValueError, match="3 dimensions but items have 5"):
        rt.rank_embeddings(np.ones((1, 3)), np.ones((3, 5)), [0])
    with pytest.raises(ValueError, match="bias has 2 values but there are 3"):
        rt.rank_embeddings(np.ones((1, 5)), np.ones((3, 5)), [0], bias=[1, 2])
    with pytest.raises(ValueError, match="overflows"):
        rt.rank_embeddings(np.full((1, 1), 1e30, "f4"), np.full((1, 1), 1e30, "f4"), [0])
