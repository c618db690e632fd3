import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ranktally import recipes

RECORDED = json.loads((Path(__file__).parent / "data" / "recipes.json").read_text())


class plain:
    """The three recipes as loops."""

    @staticmethod
    def kstt(lists, targets, k=None):
        ranks = [
            row[:k].index(id) + 1 for row, id in zip(lists, targets, strict=True) if id in row[:k]
        ]
        return len(ranks) / len(lists), sum(1 / rank for rank in ranks) / len(lists)

    @staticmethod
    def share(lists, targets, K=20):
        return tuple(100 * figure for figure in plain.kstt(lists, targets, K))

    @staticmethod
    def repeatnet(lists, targets, k=20):
        return dict(zip([f"Recall@{k}", f"MRR@{k}"], plain.share(lists, targets, k), strict=True))


@pytest.mark.parametrize("module", [recipes, plain])
@pytest.mark.parametrize("case", RECORDED, ids=lambda case: case["name"])
def test_recorded_outputs_of_the_originals(module, case):
    given = case["predictions"], case["targets"]
    for k, figures in case["share"].items():
        assert module.share(*given, K=int(k)) == pytest.approx(tuple(figures), rel=1e-9)
    for k, figures in case["repeatnet"].items():
        assert module.repeatnet(*given, k=int(k)) == pytest.approx(figures, rel=1e-9)
    assert module.kstt(*given) == pytest.approx(tuple(case["kstt"]), rel=1e-9)


ID_KINDS = [
    st.integers(-3, 8),
    st.sampled_from([2**63, 2**64, 2**64 + 1, -(2**70), 5]),
    st.text("aé€😀", max_size=2),
    st.tuples(st.integers(0, 2), st.sampled_from("ab")),
    st.sampled_from([1, 1.0, True, 0, 2.5, None, np.int64(1)]),
]


@given(st.data(), st.sampled_from(ID_KINDS), st.integers(1, 12))
def test_equal_to_the_loop_for_any_ids(data, ids, k):
    cases = data.draw(st.lists(st.tuples(st.lists(ids, max_size=15), ids), min_size=1, max_size=30))
    given = [row for row, _ in cases], [id for _, id in cases]
    for name in ("share", "repeatnet", "kstt"):
        assert getattr(recipes, name)(*given, k) == pytest.approx(
            getattr(plain, name)(*given, k), rel=1e-9
        )
    assert recipes.kstt(*given) == pytest.approx(plain.kstt(*given), rel=1e-9)


@pytest.mark.parametrize("lowest", [0, -1])
def test_arrays_and_generators(lowest):
    ids = np.random.default_rng(0).integers(lowest, 30, (500, 26))
    lists, targets = ids[:, 1:], ids[:, 0]
    expected = pytest.approx(plain.share(lists.tolist(), targets.tolist()))
    assert recipes.share(lists, targets) == expected
    assert recipes.share(list(lists), list(targets)) == expected
    assert recipes.share(iter(lists.tolist()), iter(targets.tolist())) == expected


@pytest.mark.parametrize(
    ("lists", "targets", "message"),
    [
        ([[1], [2]], [1], "2 lists but 1 targets"),
        ([], [], "no cases"),
        ([[1], ["10", "20"]], [1, 20], r"case 1.*str.*int"),
        ([[10, 20]], ["20"], r"case 0.*str.*int"),
        (np.array([[10, 20]]), np.array(["20"]), r"str.*int"),
        ([[1, 2]], [[1]], "one true id"),
        ([[(7, 0.9)]], [7], "without their scores"),
        ([1, 2], [1, 2], "list of ids"),
    ],
)
def test_mistakes_that_the_loop_hides(lists, targets, message):
    for recipe in (recipes.share, recipes.repeatnet, recipes.kstt):
        with pytest.raises((ValueError, TypeError), match=message):
            recipe(lists, targets)


OTTO_LABELS = [
    {"session": 1, "labels": {"clicks": 5, "carts": [5, 6, 7], "orders": [6]}},
    {"session": 2, "labels": {"clicks": 8, "carts": [9]}},
    {"session": 3, "labels": {"clicks": 4, "orders": list(range(100, 125))}},
]
OTTO_ROWS = {
    **{"1_clicks": [3, 5], "1_carts": [5, 5, 1], "1_orders": [6]},
    **{"2_clicks": [1, 2], "2_carts": [9], "3_clicks": [4], "3_orders": range(90, 115)},
}


def otto(folder, rows, labels=OTTO_LABELS):
    lines = [f"{key},{' '.join(map(str, ids))}\n" for key, ids in rows.items()]
    (folder / "submission.csv").write_text("session_type,labels\n" + "".join(lines))
    (folder / "labels.jsonl").write_text("".join(json.dumps(own) + "\n" for own in labels))
    return recipes.otto(folder / "submission.csv", folder / "labels.jsonl")


def test_otto(tmp_path):
    figures = {"clicks": 2 / 3, "carts": 2 / 4, "orders": 11 / 21, "total": 0.530952380952}
    assert otto(tmp_path, OTTO_ROWS) == pytest.approx(figures, abs=1e-12)
    assert otto(tmp_path, OTTO_ROWS | {"2_orders": [1], "9_carts": []}) == pytest.approx(figures)


def test_otto_counts_missing_predictions_and_item_zero(tmp_path):
    labels = [*OTTO_LABELS, {"session": 4, "labels": {"clicks": 0}}]
    figures = otto(tmp_path, {"1_orders": [6], "4_clicks": [0]}, labels)
    assert figures == pytest.approx(
        {"clicks": 1 / 4, "carts": 0, "orders": 1 / 21, "total": 0.025 + 0.6 / 21}
    )
    with pytest.raises(ValueError, match="no key in common"):
        otto(tmp_path, {"9_clicks": [5]})
