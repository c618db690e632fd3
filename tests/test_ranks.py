import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ranktally as rt


@pytest.fixture
def ranks():
    targets = [0, [1, 2], None, 9]
    return rt.rank_scores(
        [[1, 1, 0]] * 4, targets, keys=[("a", 0), ("a", 1), ("7", 0), ("b", 0)], on_unknown="miss"
    )


def test_positions(ranks):
    assert_array_equal(ranks.positions(), [1, 2, np.nan, np.inf])
    assert_array_equal(ranks.positions(ties="pessimistic"), [2, 2, np.nan, np.inf])
    with pytest.raises(ValueError, match="no one position"):
        ranks.positions(ties="expected")


@pytest.mark.parametrize(
    "which", [[False, True, False, True], np.array([1, -1]), slice(1, None, 2)]
)
def test_picking_cases(ranks, which):
    assert ranks[which].keys == [("a", 1), ("b", 0)]
    assert_array_equal(ranks[which].per_case("recall@2"), [0.5, 0])


def test_bad_picks(ranks):
    with pytest.raises(ValueError, match="1 entries for 4 cases"):
        ranks[[True]]
    with pytest.raises(IndexError):
        ranks[[4]]


def test_slices_join_up_again(ranks):
    slices = ranks.by(["y", "x", "y", "x"])
    assert {label: part.keys for label, part in slices.items()} == {
        "x": [("a", 1), ("b", 0)],
        "y": [("a", 0), ("7", 0)],
    }
    assert rt.Ranks.concat(slices.values()).metrics().to_dict() == ranks.metrics().to_dict()
    assert list(ranks.by(np.array([np.nan, 1.5, np.nan, 1.5]))) == [1.5, None]
    with pytest.raises(ValueError, match="different kinds of keys"):
        rt.Ranks.concat([ranks, rt.rank_lists([[1]], [1])])


def test_pickle(ranks):
    again = pickle.loads(pickle.dumps(ranks))
    assert again.keys == ranks.keys
    assert again.metrics("ndcg").to_dict() == ranks.metrics("ndcg").to_dict()


@pytest.mark.parametrize("keys", [[2**64 - 1, 0], [-5, 2**63], ["1", "01"], ["", "é\0"], [-1, 3]])
def test_keys_come_back_as_given(keys):
    assert rt.rank_lists([[1], [1]], [1, 1], keys=keys).keys == keys


def test_keys_of_two_types_are_refused():
    with pytest.raises(TypeError, match="keys"):
        rt.rank_lists([[1], [1]], [1, 1], keys=["7", 7])


def test_from_counts():
    assert rt.Ranks.from_counts([0, 1], [1, 0], [2, 0]).per_case("hit@2").tolist() == [0.5, 1]
    with pytest.raises(ValueError, match="case 1: above is -1"):
        rt.Ranks.from_counts([0, -1])
    with pytest.raises(ValueError, match="1 counts but above has 2"):
        rt.Ranks.from_counts([0, 1], [1])
    with pytest.raises(TypeError, match="one integer per case"):
        rt.Ranks.from_counts([0.5])


def test_pickles_from_the_first_release():
    """Checkpoints hold these, so they must open in every later release."""
    ranks, evaluator, result = pickle.loads(
        (Path(__file__).parent / "data" / "objects_v1.pickle").read_bytes()
    )
    assert (ranks.keys, result, result.cases) == (["a", "b"], {"mrr@2": 0.375}, 2)
    evaluator.update(ranks)
    assert (evaluator.compute(), evaluator.compute().cases) == (result, 4)
