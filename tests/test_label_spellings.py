"""Values in `where` and `by` that can be written in several ways."""

import datetime

import polars as pl
import pytest

import ranktally as rt

LISTS = {"u1": ["a", "b"], "u2": ["a", "b"]}


@pytest.fixture
def targets(tmp_path):
    def write(first, second, **source):
        path = tmp_path / "targets.csv"
        path.write_text(f"user,target,tier\nu1,a,{first}\nu2,b,{second}\n")
        return rt.Source(path, **source)

    return write


def mrr(targets, **options):
    return rt.rank_table(LISTS, targets, **options).metrics("mrr")["mrr"]


@pytest.mark.parametrize(("cell", "value"), [("-1.0", -1), ("-01", -1), ("-05", -5), ("-1", -1.0)])
def test_negative_numbers_match_in_any_spelling(targets, cell, value):
    assert mrr(targets(cell, 1, where={"tier": [value, 1]})) == 0.75
    typed = pl.DataFrame({"user": ["u1", "u2"], "target": ["a", "b"], "tier": [int(value), 1]})
    assert mrr(rt.Source(typed, where={"tier": [float(value), 1.0]})) == 0.75


@pytest.mark.parametrize("cell", ["1e+05", "1.0E5", "1.0e+05"])
def test_a_whole_number_with_an_exponent(targets, cell):
    assert mrr(targets(cell, 1, where={"tier": [100_000, 1]})) == 0.75
    with pytest.raises(rt.InputError, match="spelled in two ways"):
        rt.rank_table(LISTS, targets(cell, 100_000), by="tier")


def test_a_filter_that_meets_two_spellings_asks(targets):
    with pytest.raises(rt.InputError, match="spelled in two ways"):
        mrr(targets("01", "1", where={"tier": "01"}))
    assert mrr(targets("01", "1", where={"tier": "01"}), ids="text") == 1
    assert mrr(targets("01", "1", where={"tier": "01"}), ids="number") == 0.75
    assert mrr(targets("01", "1", where={"tier": ["01", "1"]})) == 0.75


@pytest.mark.parametrize("cells", [("1", "1.0"), ("01", "1"), ("true", "True"), ("-1", "-1.0")])
def test_groups_in_two_spellings_ask(targets, cells):
    with pytest.raises(rt.InputError, match="spelled in two ways"):
        rt.rank_table(LISTS, targets(*cells), by="tier")
    assert len(rt.rank_table(LISTS, targets(*cells), by="tier", ids="text")) == 2


def test_a_time_as_polars_writes_it(targets):
    nine = datetime.datetime(2024, 5, 1, 9)
    assert mrr(targets("", "2024-05-01T09:00:00.000000", where={"tier": nine})) == 0.5


@pytest.mark.parametrize("word", ["NA", "null", "nan", "None"])
def test_words_for_a_missing_key(tmp_path, word):
    (path := tmp_path / "targets.csv").write_text(f"user,target\nu1,a\n{word},b\n")
    assert mrr(path, on_empty_key="skip") == 1
    assert mrr(path, on_empty_key="skip", ids="text", on_missing="miss") == 0.5


def test_a_float32_grade_reaches_its_own_threshold():
    grades = pl.Series([0.7, 0.9], dtype=pl.Float32)
    table = pl.DataFrame({"user": ["u1", "u2"], "item": ["a", "b"], "relevance": grades})
    assert mrr(table, min_gain=0.7) == 0.75
    assert mrr(table, min_gain=0.71) == 0.5


@pytest.mark.parametrize("name", ["model", "day"])
def test_exclusions_with_a_column_of_the_groups_ask(name):
    lists = pl.DataFrame({"user": ["u1", "u1"], name: ["x", "y"], "recs": [list("abc")] * 2})
    seen = pl.DataFrame({"user": ["u1"], name: ["y"], "item": ["a"]})
    options = {"by": name, "columns": {"run": name}}
    with pytest.raises(rt.InputError, match="not joined on"):
        rt.rank_table(lists, {"u1": "c"}, exclude=seen, **options)
    for_all = rt.Source(seen, columns={"unused": name})
    groups = rt.rank_table(lists, {"u1": "c"}, exclude=for_all, **options)
    assert [ranks.positions()[0] for ranks in groups.values()] == [2, 2]


def test_another_letter_case_is_asked_about(tmp_path, targets):
    pl.DataFrame(
        {"user": ["u2", "u3", "u1"], "target": ["b", "a", "a"], "tier": ["Buy", "Cart", "buy"]}
    ).write_parquet(path := tmp_path / "targets.parquet", row_group_size=2)
    for data in (path, targets("buy", "Buy").data):
        with pytest.raises(rt.InputError, match="another letter case"):
            mrr(rt.Source(data, where={"tier": "buy"}))
        assert mrr(rt.Source(data, where={"tier": "buy"}), ids="text") == 1
        assert mrr(rt.Source(data, where={"tier": ["buy", "Buy"]})) == 0.75
