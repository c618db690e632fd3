import json
import os
import pickle
import random
import subprocess
import sys
from pathlib import Path

import generated_logs as logs
import polars as pl
import protocol_oracle as oracle
import pytest
from generated_logs import content, pair, write

from ranktally import datasets
from ranktally.datasets import _parquet_folder, _pickle_folder
from ranktally.errors import InputError


@pytest.fixture
def raw(tmp_path):
    return write(tmp_path, logs.yoochoose(0))


@pytest.fixture
def split(raw):
    return datasets.prepare("yoochoose", raw)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def pickles(folder, **files):
    for name, value in files.items():
        write(folder, pickle.dumps(value), f"{name}.txt")
    return folder


@pytest.mark.parametrize("format", ["parquet", "pickle"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("yoochoose-1/4", {}),
        ("diginetica", {"validation": "random", "seed": 3}),
        ("diginetica", {"validation": "random", "last_click": True}),
        ("lastfm", {"last_click": True}),
        ("lastfm-repeatnet", {}),
    ],
)
def test_a_saved_split_loads_as_it_was(tmp_path, name, options, format):
    text = getattr(logs, name.partition("-")[0])(1)
    split = datasets.prepare(name, write(tmp_path, text), **options)
    split.save(tmp_path / "new" / "out", format=format)
    loaded = datasets.load(tmp_path / "new" / "out")
    for part in ("train", "validation", "test"):
        assert pair(getattr(loaded, part)) == pair(getattr(split, part))
    assert loaded.items.equals(split.items)
    assert (loaded.description, str(loaded)) == (split.description, str(split))
    assert format == "pickle" or content(loaded) == content(split)


def test_the_parquet_files_hold_every_field_of_every_case(split, tmp_path, monkeypatch):
    monkeypatch.setattr(_parquet_folder, "VALUES_PER_BATCH", 1)
    assert len(split.train) > 512
    split.save(tmp_path / "out")
    for part in ("train", "validation", "test"):
        cases = getattr(split, part)
        assert pl.read_parquet(tmp_path / "out" / f"{part}.parquet").to_dicts() == [
            case._asdict()
            | {"prefix": case.prefix.tolist(), "intervals": case.intervals.tolist()}
            | {"prefix_length": len(case.prefix), "target_popularity": popularity}
            for case, popularity in zip(cases, cases.target_popularity, strict=True)
        ]


@pytest.mark.parametrize(
    ("name", "cases", "sessions", "training", "unseen_targets"),
    [("diginetica", 60_858, 15_963, 719_470, 0), ("yoochoose1_64", 55_898, 15_324, 369_859, 412)],
)
def test_the_published_folders(real_data, name, cases, sessions, training, unseen_targets):
    split = datasets.load(real_data / name)
    assert pair(split.test) == tuple(pickle.loads((real_data / name / "test.txt").read_bytes()))
    assert (len(split.test), len(split.last_clicks().test)) == (cases, sessions)
    assert len(split.all_train) == training
    assert (split.test.target_popularity == "unseen (0)").sum() == unseen_targets


SESSIONS = [[1, 2, 3, 4], [1, 2], [1, 2], [5, 1, 5], [2, 4, 1, 3, 3]]
LAST_CLICKS = ([session[:-1] for session in SESSIONS], [session[-1] for session in SESSIONS])
EVERY_PREFIX, SHORTEST_FIRST = oracle.cases(SESSIONS), oracle.cases(SESSIONS, shortest_first=True)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        (EVERY_PREFIX, EVERY_PREFIX),
        (SHORTEST_FIRST, SHORTEST_FIRST),
        (LAST_CLICKS, LAST_CLICKS),
        (SHORTEST_FIRST, LAST_CLICKS),
    ],
)
def test_sessions_are_recovered_from_pickled_cases(tmp_path, train, test):
    datasets.load(pickles(tmp_path, train=train, test=test)).save(tmp_path / "as parquet")
    for split in map(datasets.load, (tmp_path, tmp_path / "as parquet")):
        assert [session.tolist() for session in split.test_sessions] == SESSIONS
        assert (pair(split.all_train), pair(split.test)) == (train, test)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (MakesAFolder(), r"refers to \w+.mkdir"),
        (([[1]], [2, 3]), "two lists of one length"),
        (([[1.0]], [2]), "the item 1.0"),
        (([[1]], [214_536_502]), "number items from 0 or 1"),
        (([[]], [2]), "two clicks"),
        (([], []), "at least one session"),
        (tuple(random.Random(0).sample(column, 11) for column in EVERY_PREFIX), "shuffled"),
    ],
)
def test_bad_pickles_are_refused(tmp_path, monkeypatch, test, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        datasets.load(pickles(tmp_path, all_train_seq=SESSIONS, test=test))
    assert not Path("made").exists()


@pytest.mark.parametrize(
    ("format", "name"),
    [("parquet", "split.json"), ("parquet", "sessions.parquet"), ("pickle", "test.txt")],
)
def test_a_file_cut_short_is_named(split, tmp_path, format, name):
    split.save(tmp_path / "out", format=format)
    os.truncate(tmp_path / "out" / name, 40)
    with pytest.raises(InputError, match=name):
        datasets.load(tmp_path / "out")


def test_other_folders_and_versions_are_refused(split, tmp_path):
    with pytest.raises(InputError, match="holds no split"):
        datasets.load(tmp_path)
    split.save(tmp_path / "out")
    description = tmp_path / "out" / "split.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | {"version": 2}))
    with pytest.raises(InputError, match="has version 2"):
        datasets.load(tmp_path / "out")


def test_only_a_split_is_overwritten_and_only_on_request(split, raw, tmp_path):
    out = tmp_path / "out"
    split.save(out)
    with pytest.raises(InputError, match="overwrite=True"):
        split.save(out)
    (tmp_path / "link").symlink_to(out)
    split.save(tmp_path / "link", format="pickle", overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "log.csv", "out"]
    assert (out / "train.txt").exists()
    assert not (out / "test.parquet").exists()

    write(out, "mine", "test.parquet")
    (tmp_path / "published").mkdir()
    pickles(tmp_path / "published", train=EVERY_PREFIX, test=EVERY_PREFIX)
    before = snapshot(tmp_path)
    for folder in (out, tmp_path, raw, tmp_path / "published"):
        with pytest.raises(InputError, match="name a new folder"):
            split.save(folder, format="pickle", overwrite=True)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("format", ["parquet", "pickle"])
def test_a_write_that_fails_leaves_the_earlier_split_whole(split, raw, tmp_path, cli, format):
    resource = pytest.importorskip("resource")
    split.last_clicks().save(tmp_path / "out")
    before = snapshot(tmp_path)
    arguments = ["prepare", "yoochoose", raw, tmp_path / "out", "--overwrite", "--format", format]
    cli(
        *arguments,
        status=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (7000, 7000)),
    )
    assert snapshot(tmp_path) == before


def test_a_failed_swap_puts_the_earlier_split_back(split, tmp_path, monkeypatch):
    split.save(tmp_path / "out")
    before, rename = snapshot(tmp_path), Path.rename

    def interrupted(path, target):
        if path.parent != tmp_path:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        split.save(tmp_path / "out", format="pickle", overwrite=True)
    assert snapshot(tmp_path) == before


def test_a_huge_session_costs_nothing_until_its_prefixes_are_spelled_out(tmp_path):
    raw = write(tmp_path, logs.yoochoose(0) + "99999,2014-04-02T00:00:00Z,1,0\n" * 200_000)
    split = datasets.prepare("yoochoose", raw)
    assert split.all_train.prefix_length.max() == 199_999
    with pytest.raises(InputError, match=r"session 99999 has 200,000 clicks.*max_session_length"):
        split.save(tmp_path / "out")
    split.last_clicks().save(tmp_path / "out")
    assert datasets.load(tmp_path / "out").all_train.prefix_length.max() == 199_999
    shorter = datasets.prepare("yoochoose", raw, max_session_length=5)
    assert shorter.all_train.prefix_length.max() == 4


def test_pickles_past_their_limit_are_refused(split, tmp_path, monkeypatch):
    monkeypatch.setattr(_pickle_folder, "MAX_PREFIX_CLICKS", 100)
    with pytest.raises(InputError, match='format="parquet"'):
        split.save(tmp_path / "out", format="pickle")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("module", "absent"), [("datasets", "polars"), ("baselines", "scipy")])
def test_without_the_extra_the_message_names_it(module, absent):
    script = f"import sys; sys.modules[{absent!r}] = None; import ranktally.cli, ranktally.{module}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "from the extra 'datasets'" in done.stderr.splitlines()[-1]
