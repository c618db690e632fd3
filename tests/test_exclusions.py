"""Exclusions and targets that are joined by key, against polars."""

import numpy as np
import polars as pl
import pytest
import scipy.sparse
import shop
from hypothesis import given
from hypothesis import strategies as st
from shop import EVENTS, HISTORY, METRICS, ONE_MODEL, expected

import ranktally as rt

OPTIONS = {"on_excluded": "miss", "depth": shop.K}
SEEN = shop.per_user_lists(HISTORY, "seen")
FIGURES = pytest.approx(expected(ONE_MODEL, EVENTS, HISTORY))


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    HISTORY.write_parquet("history.parquet", row_group_size=50)
    HISTORY.write_csv("history.csv")
    EVENTS.write_csv("events.csv")


@pytest.mark.parametrize("layout", [lambda lists: lists, shop.as_wide, shop.as_long])
@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize(
    "form", ["parquet", "csv", "table", "lists", "dict", "predictions", "targets"]
)
def test_each_form(layout, inline, form):
    sides = {"predictions": ONE_MODEL, "targets": shop.per_user_lists(EVENTS, "target")}
    if form in sides:
        sides[form] = sides[form].join(SEEN, on="user", how="left")
        options = {"columns": {"exclude": "seen"}}
    else:
        forms = {"table": HISTORY, "lists": SEEN, "dict": dict(SEEN.rows())}
        options = {"exclude": forms.get(form, f"history.{form}")}
    lists, targets = sides.values()
    if inline:
        lists, targets = lists.join(targets, on="user"), None
    assert rt.rank_table(layout(lists), targets, **options, **OPTIONS).metrics(METRICS) == FIGURES


def test_a_history_serves_each_step_of_its_user():
    lists = pl.DataFrame({"user": [1, 1, 2], "step": [1, 2, 1], "recs": [[5, 7]] * 3})
    truth = lists.select("step", "user", target=7).reverse()
    history = pl.DataFrame({"user": [3, 1], "item": 5})
    assert rt.rank_table(lists, truth, exclude=history).positions().tolist() == [2, 1, 1]
    with pytest.raises(rt.InputError, match="no key in common"):
        rt.rank_table(lists, truth, exclude=history[:1])


def test_a_column_beside_scores():
    np.savez("scores.npz", scores=[[2.0, 1], [2, 1]], user=[1, 2], seen=[[0], [-1]])
    ranks = rt.rank_file("scores.npz", {2: 1, 1: 1}, columns={"exclude": "seen"})
    assert ranks.positions().tolist() == [2, 1]


def test_a_column_of_the_predictions_called_exclude_is_asked_about():
    with pytest.raises(rt.InputError, match="'exclude' could hold ids"):
        rt.rank_table(ONE_MODEL.with_columns(exclude=[1]), EVENTS)


@pytest.mark.parametrize(
    ("targets", "exclude"),
    [("events.csv", "history.parquet"), (EVENTS, HISTORY)],
    ids=["files", "tables"],
)
def test_beside_arrays_with_keys(targets, exclude):
    lists = ONE_MODEL.reverse()
    ids, scores = np.array(lists["recs"].to_list()), np.zeros((shop.USERS, shop.ITEMS))
    np.put_along_axis(scores, ids, np.arange(shop.WIDTH, 0, -1)[None], axis=1)
    options = {"keys": lists["user"].to_numpy(), "exclude": exclude, **OPTIONS}
    assert rt.rank_lists(ids, targets, **options).metrics(METRICS) == FIGURES
    # Here the unlisted items come after the listed ones.
    for ranks in (
        rt.rank_scores(scores, targets, **options),
        rt.rank_embeddings(scores, np.eye(shop.ITEMS), targets, **options),
    ):
        assert ranks.metrics(METRICS, ties="pessimistic") == FIGURES


def test_files_beside_arrays_are_not_misread(tmp_path):
    def positions(text, **source):
        (tmp_path / "seen").write_text(text)
        exclude = rt.Source("seen", **source)
        return rt.rank_scores(
            [[3, 2, 1]], ["c"], item_ids=list("abc"), keys=[1], exclude=exclude
        ).positions()

    with pytest.raises(rt.InputError, match="could be one id, or a list"):
        positions("user,items\n1,a b\n")
    assert positions("user,items\n1,a b\n", separator=" ") == [1]
    with pytest.raises(rt.InputError, match="could be its key or one of its ids"):
        positions("1 a b\n", separator=" ")
    assert positions("1 a b\n", format="lines") == [1]
    (tmp_path / "truth").write_text("user,item\n1,07\n")
    with pytest.raises(rt.InputTypeError, match="never match"):
        rt.rank_lists([[5, 7]], "truth", keys=[1])
    scipy.sparse.save_npz("truth.npz", scipy.sparse.csr_array([[0, 1, 0]]))
    assert rt.rank_scores([[3, 2, 1]], "truth.npz", first_id=1).positions() == [2]


IDS = st.lists(st.integers(-1, 6), max_size=7)


@given(IDS, st.sets(st.integers(0, 6), max_size=3), IDS, st.sampled_from(["keep", "miss", "skip"]))
def test_few_exclusions_give_what_many_do(ids, targets, exclude, choice):
    few, many = (
        rt.rank_lists([ids], [targets], exclude=[own], on_excluded=choice)
        for own in (exclude, [*exclude, *range(100, 120)])
    )
    assert few._inner.parts()["above"].tolist() == many._inner.parts()["above"].tolist()
    assert few.depth == many.depth
