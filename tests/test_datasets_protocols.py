import json
import os
import pickle

import generated_logs as logs
import numpy as np
import protocol_oracle as oracle
import pytest
from generated_logs import pair, write

from ranktally import datasets
from ranktally.datasets import _clicks, _prepare
from ranktally.errors import InputError

LASTFM = "raw_lastfm/userid-timestamp-artid-artname-traid-traname.tsv"


def expected(folder, name):
    return json.loads((folder / "expected" / f"{name}.json").read_text())


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Pacific/Chatham"])
def test_diginetica_equals_the_released_script_in_any_time_zone(real_data, cli, tmp_path, zone):
    raw, out = real_data / "raw_diginetica", tmp_path / "out"
    arguments = ["prepare", "diginetica", raw / "train-item-views.csv", out, "--format", "pickle"]
    printed = cli(*arguments, env=os.environ | {"TZ": zone}).stdout
    for name in ("train", "test", "all_train_seq"):
        assert list(pickle.loads((out / f"{name}.txt").read_bytes())) == expected(raw, name)
    lines = [line.split() for line in printed.splitlines()]
    assert ["sessions", "of", "one", "click", "933", "933"] in lines
    assert ["test", "cases", "99", "60,858"] in lines


@pytest.mark.parametrize("share", [4, 64])
def test_yoochoose_equals_the_released_script(real_data, share):
    raw = real_data / "raw_yoochoose"
    split = datasets.prepare(f"yoochoose-1/{share}", raw / "yoochoose-clicks.dat")
    assert list(pair(split.all_train)) == expected(raw, f"train_1_{share}")
    assert list(pair(split.test)) == expected(raw, "test")


def test_lastfm_repeatnet_equals_the_released_script(real_data):
    split = datasets.prepare("lastfm-repeatnet", real_data / LASTFM)
    for name, cases in (("train", split.train), ("valid", split.validation), ("test", split.test)):
        lines = (real_data / f"raw_lastfm/expected/{name}.tsv").read_text().splitlines()
        assert [f"{case.prefix.tolist()}\t{case.target}" for case in cases] == lines


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["yoochoose", "diginetica"])
def test_click_protocols_equal_plain_python(tmp_path, monkeypatch, name, seed):
    monkeypatch.setattr(_clicks, "SESSIONS_PER_PIECE", 7)
    raw = write(tmp_path, getattr(logs, name)(seed))
    train, test = getattr(oracle, name)(raw)
    split = datasets.prepare(name, raw)
    assert [session.tolist() for session in split.train_sessions] == train
    assert pair(split.all_train) == oracle.cases(train)
    assert pair(split.test) == oracle.cases(test)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("share", [4, 64])
def test_a_fraction_keeps_the_last_cases_and_every_id(tmp_path, share, seed):
    raw = write(tmp_path, logs.yoochoose(seed))
    train, test = oracle.yoochoose(raw)
    prefixes, targets = oracle.cases(train)
    count = len(targets) // share
    split = datasets.prepare(f"yoochoose-1/{share}", raw)
    assert pair(split.all_train) == (prefixes[-count:], targets[-count:])
    assert pair(split.test) == oracle.cases(test)
    seen = {item for prefix in prefixes[-count:] for item in prefix} | set(targets[-count:])
    assert set(split.unseen_items) == {item for items in train for item in items} - seen


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("artists", [20, 40_000])
@pytest.mark.parametrize("name", ["lastfm", "lastfm-repeatnet"])
def test_listening_protocols_equal_plain_python(tmp_path, monkeypatch, name, artists, seed):
    monkeypatch.setitem(_prepare._PROTOCOLS[name].settings, "artists", artists)
    raw = write(tmp_path, logs.lastfm(seed))
    split = datasets.prepare(name, raw)
    parts = getattr(oracle, name.replace("-", "_"))(raw, artists)
    for cases, sessions in zip((split.train, split.validation, split.test), parts, strict=True):
        assert pair(cases) == oracle.cases(sessions, shortest_first=name != "lastfm")


@pytest.mark.parametrize("name", ["yoochoose", "diginetica", "lastfm", "lastfm-repeatnet"])
def test_the_filters_account_for_every_row(tmp_path, name):
    text = getattr(logs, name.partition("-")[0])(0)
    split = datasets.prepare(name, write(tmp_path, text))
    kept = len(split.train_sessions.items) + len(split.test_sessions.items)
    dropped = sum(step.clicks for step in split.description.dropped)
    assert kept + dropped == text.count("\n") - (name == "diginetica")


OWN_LOG = """session,item,time,brand
late,b,2024-03-05 10:00:30,Bo
late,a,2024-03-05 10:00:00,Ax
late,new,2024-03-05 10:00:40,
late,a,2024-03-05 10:01:00,Ay
late,b,2024-03-05 10:02:00,Bo
early,a,2024-03-01 09:00:00,Ax
early,b,2024-03-01 09:00:05,Bo
on the cut,b,2024-03-04 10:01:00,Bo
on the cut,c,2024-03-04 10:02:00,
"""


def test_a_worked_custom_log(tmp_path):
    split = datasets.prepare("custom", write(tmp_path, OWN_LOG), min_item_clicks=1)
    assert split.items.rows() == [(1, "a", ["Ax", "Ay"]), (2, "b", ["Bo"]), (3, "c", None)]
    assert (pair(split.train), pair(split.validation)) == (([[1]], [2]), ([[2]], [3]))
    assert pair(split.test) == ([[1, 2, 1], [1, 2], [1]], [2, 1, 2])
    assert split.test[0].intervals.tolist() == [0, 30, 30]
    assert split.test.keys == [("late", 3), ("late", 2), ("late", 1)]
    assert split.test.repeat.tolist() == [case.repeat for case in split.test] == [True, True, False]
    assert split.test.prefix_length.tolist() == [3, 2, 1]
    assert split.test.target_popularity.tolist() == ["rare (1-9)"] * 3
    assert pair(split.last_clicks().test) == ([[1, 2, 1]], [2])
    assert pair(split.test[split.test.repeat][1:]) == ([[1, 2]], [1])


def test_prefixes_are_read_only_views_of_their_sessions(tmp_path):
    test = datasets.prepare("yoochoose", write(tmp_path, logs.yoochoose(0))).test
    for case, prefix, owner in zip(test, test.prefixes, test.session_index, strict=True):
        assert np.shares_memory(case.prefix, test.sessions[owner])
        assert np.shares_memory(prefix, case.prefix)
        assert np.shares_memory(case.intervals, test.sessions.intervals)
        assert case.repeat == (case.target in case.prefix)
    with pytest.raises(ValueError, match="read-only"):
        test[0].prefix[0] = 0


def test_validation_is_the_latest_sessions_or_a_seeded_tenth_of_the_cases(tmp_path):
    raw = write(tmp_path, logs.yoochoose(0))
    latest = datasets.prepare("yoochoose", raw)
    assert latest.train.session_index.max() < latest.validation.session_index.min()
    assert len(set(latest.validation.session)) == -(-len(latest.train_sessions) // 10)

    first, again, other = (
        datasets.prepare("yoochoose", raw, validation="random", seed=seed) for seed in (1, 1, 2)
    )
    assert pair(first.validation) == pair(again.validation) != pair(other.validation)
    assert len(first.validation) == -(-len(first.all_train) // 10)
    together = first.train.keys.tolist() + first.validation.keys.tolist()
    assert sorted(together) == sorted(latest.all_train.keys.tolist())


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("custom", OWN_LOG, {}, "after dropping items with fewer than 5 clicks"),
        ("custom", OWN_LOG, {"session_column": "brand", "item_column": "brand"}, "three different"),
        ("custom", "session,item,time\n1,1,2024-01-01\n", {}, "dropping sessions of one click"),
        ("custom", OWN_LOG, {"min_item_clicks": 1, "test_days": 9}, "nothing to train on"),
        ("custom", OWN_LOG, {"test_days": 0}, "must be a number above 0"),
        ("custom", OWN_LOG, {"min_item_clicks": 1.5}, "must be a whole number"),
        ("custom", OWN_LOG, {"validation": "none"}, "latest or random"),
        ("custom", OWN_LOG, {"attributes": ["colour"]}, "no attribute 'colour'"),
        ("yoochoose-1/64", OWN_LOG, {"min_item_clicks": 1, "test_days": 2}, "last 1/64"),
        ("yoochoose-1/8", OWN_LOG, {}, "choose from yoochoose, yoochoose-1/4"),
        ("lastfm", "", {"validation": "random"}, "its own validation"),
        ("lastfm", "", {"test_days": 1}, "no such step"),
        ("lastfm", "u1\t2009-05-04T23:08:57Z\t\tn\t\tt\n", {}, "without an artist id"),
        ("lastfm-repeatnet", "".join(logs.lastfm(0).splitlines(True)[::-1]), {}, "newest first"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals_name_their_cause(tmp_path, name, text, options, message):
    with pytest.raises(InputError, match=message):
        datasets.prepare(name, write(tmp_path, text), **options)
