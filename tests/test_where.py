"""`Source(where=...)` and `on_empty_key` give what filtering with polars first does."""

import datetime
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import ranktally as rt

USERS = 60
DAY = datetime.date(2024, 5, 1)
WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": lambda frame, path: pq.write_table(frame.to_arrow(), path, row_group_size=16),
    "arrow": pl.DataFrame.write_ipc,
}


@pytest.fixture(scope="module")
def lists():
    rng = np.random.default_rng(0)
    return {user: rng.permutation(30)[:10].tolist() for user in range(USERS)}


@pytest.fixture(scope="module")
def events():
    rng, rows = np.random.default_rng(1), 400
    frame = pl.DataFrame(
        {
            "user": rng.integers(0, USERS, rows),
            "item": rng.integers(0, 30, rows),
            "kind": [[None, "buy", "cart", "view"][at] for at in rng.integers(0, 4, rows)],
            "shelf": rng.integers(-1, 12, rows),
            "date": [DAY + datetime.timedelta(int(days)) for days in rng.integers(0, 3, rows)],
            "paid": rng.random(rows) < 0.5,
        }
    )
    return frame.sort("kind", "date", "shelf")


def recall(lists, events):
    top = pl.DataFrame({"user": list(lists), "top": list(lists.values())})
    found = events.unique(["user", "item"]).join(top, on="user")
    per_user = found.group_by("user").agg(pl.col("top").list.contains(pl.col("item")).mean())
    return pytest.approx(per_user["top"].mean())


def stored(frame, form, folder):
    if form in WRITERS:
        WRITERS[form](frame, folder / f"events.{form}")
        return folder / f"events.{form}"
    if form == "folders":
        pq.write_to_dataset(frame.to_arrow(), folder / "events", partition_cols=["kind", "date"])
        return folder / "events"
    return frame.cast({"kind": pl.Categorical}) if form == "categorical" else frame


@pytest.mark.parametrize("form", [*WRITERS, "folders", "table", "categorical"])
@pytest.mark.parametrize(
    ("where", "expression"),
    [
        ({"kind": "buy"}, pl.col("kind") == "buy"),
        ({"Kind": ["cart", None]}, (pl.col("kind") == "cart") | pl.col("kind").is_null()),
        ({"shelf": [-1, "03", 11]}, pl.col("shelf").is_in([-1, 3, 11])),
        ({"date": DAY, "paid": True}, (pl.col("date") == DAY) & pl.col("paid")),
        (
            {"date": "2024-05-03", "user": range(9)},
            (pl.col("date").dt.day() == 3) & (pl.col("user") < 9),
        ),
    ],
)
def test_rows_are_those_of_a_filter(lists, events, form, where, expression, tmp_path):
    source = rt.Source(stored(events, form, tmp_path), where=where, columns={"gain": None})
    result = rt.rank_table(lists, source).metrics("recall@10")
    assert result["recall@10"] == recall(lists, events.filter(expression))
    assert result.inputs["targets"]["columns"]["where"] == list(where)


def test_a_filtered_column_is_accounted_for(lists, events):
    events = events.select("user", "item", "kind")
    with pytest.raises(rt.InputError, match="'kind' could say which rows"):
        rt.rank_table(lists, events)
    ranks = rt.rank_table(lists, rt.Source(events, where={"kind": ["buy", "cart"]}))
    wanted = events.filter(pl.col("kind").is_in(["buy", "cart"]))
    assert ranks.metrics("recall@10")["recall@10"] == recall(lists, wanted)


def test_one_model_is_picked_and_two_are_not_mixed():
    table = pl.DataFrame({"model": ["a", "b", "c"], "recs": [[1, 2], [2, 1], [2, 1]], "target": 1})
    assert rt.rank_table(rt.Source(table, where={"model": "b"})).metrics("mrr") == {"mrr": 0.5}
    with pytest.raises(rt.InputError, match="would be mixed"):
        rt.rank_table(rt.Source(table, where={"model": ["a", "b"]}))


def test_other_folders_are_not_looked_into(tmp_path):
    for day in ("01", "02"):
        (tmp_path / f"day={day}").mkdir()
    (tmp_path / "day=01/part.csv").write_text("recs,target\n5 7,7\n")
    (tmp_path / "day=02/part.parquet").write_bytes(b"PAR1 half written")
    (tmp_path / "day=02/_temporary").mkdir()
    (tmp_path / "day=02/_temporary/part").write_text("running")
    for given in (tmp_path, tmp_path / "*/part.*", sorted(tmp_path.glob("*/part.*"))):
        assert rt.evaluate_file(rt.Source(given, where={"day": 1}), None, "mrr") == {"mrr": 0.5}
    with pytest.raises(rt.InputError, match="no row has 'day' among '3'"):
        rt.evaluate_file(rt.Source(tmp_path, where={"day": 3}))


@pytest.mark.parametrize("values", [["a", "b"], [1, 2], [DAY, DAY + datetime.timedelta(1)]])
def test_other_row_groups_are_not_read(values, tmp_path):
    path = tmp_path / "lists.parquet"
    table = pl.DataFrame({"part": values, "recs": [[5, 7], [7, 5]], "target": 7}).to_arrow()
    pq.write_table(table, path, row_group_size=1)
    group, content = pq.read_metadata(path).row_group(1), bytearray(path.read_bytes())
    for column in map(group.column, range(group.num_columns)):
        content[column.data_page_offset : column.data_page_offset + 8] = b"\xff" * 8
    path.write_bytes(content)
    assert rt.evaluate_file(rt.Source(path, where={"part": values[0]}), None, "mrr") == {"mrr": 0.5}
    with pytest.raises(rt.InputError, match="damaged"):
        rt.evaluate_file(rt.Source(path, where={"part": values[1]}))


@pytest.mark.parametrize("form", WRITERS)
def test_errors_are_only_about_wanted_rows_and_name_their_place(form, tmp_path):
    frame = pl.DataFrame({"user": [None, 1, None], "item": 7, "kind": ["bot", "buy", "cart"]})
    path, lists = stored(frame, form, tmp_path), {1: [5, 7]}
    assert rt.rank_table(lists, rt.Source(path, where={"kind": "buy"})).positions() == [2]
    place = {"csv": "line 4", "jsonl": "line 3"}.get(form, "row 2")
    with pytest.raises(rt.InputError, match=f"{place}: .*key is empty.*on_empty_key"):
        rt.rank_table(lists, rt.Source(path, where={"kind": ["buy", "cart"]}))


@pytest.mark.parametrize("form", [*WRITERS, "table"])
def test_rows_with_no_key_are_left_out(lists, events, form, tmp_path):
    known = pl.when(pl.col("shelf") > 2).then("user")
    events = events.select(known.alias("user"), "item")
    ranks = rt.rank_table(lists, stored(events, form, tmp_path), on_empty_key="skip")
    assert ranks.metrics("recall@10")["recall@10"] == recall(lists, events.drop_nulls())


@pytest.mark.parametrize("form", WRITERS)
def test_wanted_rows_are_paired_in_order(form, tmp_path):
    rows = range(5000)
    frame = pl.DataFrame({"third": [row % 3 for row in rows], "rec_1": -2, "rec_2": rows})
    source = rt.Source(stored(frame, form, tmp_path), where={"third": 1})
    assert rt.evaluate_file(source, list(rows[1::3]), "mrr") == {"mrr": 0.5}


def test_times_are_matched_in_utc():
    times = pd.to_datetime(["2024-05-01 02:00", "2024-05-01 03:00"]).tz_localize("Europe/Oslo")
    table = pd.DataFrame({"hour": times, "recs": [[5, 7], [7, 5]], "target": 7})
    for value in (times[0], "2024-05-01T00:00:00"):
        assert rt.rank_table(rt.Source(table, where={"hour": value})).positions() == [2]


def test_fractions(tmp_path):
    lists, where = {1: [7], 2: [7], 3: [7]}, {"rate": [0.1, 1e-5]}
    events = pl.DataFrame({"user": [1, 2, 3], "item": 7, "rate": [0.1, 1e-5, 0.5]})
    for kind in (pl.Float32, pl.Float64):
        assert rt.rank_table(lists, rt.Source(events.cast({"rate": kind}), where=where)).keys == [
            1,
            2,
        ]
    events = events.with_columns(rate=pl.Series(["0.1", "0.10", "0.5"]))
    events.to_pandas().to_parquet(tmp_path / "folders", partition_cols=["rate"])
    for given in (
        stored(events, "csv", tmp_path),
        stored(events, "parquet", tmp_path),
        tmp_path / "folders",
    ):
        source = rt.Source(given, where=where)
        with pytest.raises(rt.InputError, match=r"'0\.1' and '0\.10' are one number"):
            rt.rank_table(lists, source)
        assert rt.rank_table(lists, source, ids="text").keys == [1]
        assert sorted(rt.rank_table(lists, source, ids="number").keys) == [1, 2]


def test_dicts_and_arrays(tmp_path):
    lists, truth = {1: [5, 7], 2: [7, 5]}, {1: 7, 2: 7}
    (tmp_path / "truth.json").write_text(json.dumps({key: [7] for key in truth}))
    np.savez(tmp_path / "truth.npz", key=[1, 2], target=[7, 7])
    for targets in (truth, tmp_path / "truth.json", tmp_path / "truth.npz"):
        assert rt.rank_table(lists, rt.Source(targets, where={"key": 2})).keys == [2]
    np.savez(tmp_path / "scores.npz", scores=np.eye(2), key=[1, 2], target=[0, 1])
    with pytest.raises(rt.InputError, match="only by name=value folders"):
        rt.evaluate_file(rt.Source(tmp_path / "scores.npz", where={"key": 2}))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"kind": "sell"}, "no row has 'kind' among 'sell'"),
        ({"kind": "Buy"}, "another letter case"),
        ({"sort": "buy"}, "there is no column 'sort'"),
        ({"kind": []}, "no value for 'kind'"),
        ({"kind": {"not": "buy"}}, "where takes strings"),
        ("kind = 'buy'", "must map columns to values"),
    ],
)
def test_mistakes(lists, events, where, message):
    with pytest.raises(rt.RanktallyError, match=message):
        rt.rank_table(lists, rt.Source(events, where=where, columns={"gain": None}))
