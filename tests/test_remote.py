"""URLs, through a small file system that counts its requests and fails when told to."""

import copy
import errno
import itertools
import json
import os
import pickle
import shutil
import sys
import traceback
from pathlib import Path

import fsspec
import numpy as np
import pytest
from remote_files import READS, outcome, write_files

import ranktally as rt
from ranktally.cli import main

SECRET = "s3cr3t"


class FolderStore(fsspec.AbstractFileSystem):
    """Serves the working directory as `test://bucket`."""

    protocol, cachable = "test", False
    requests, on_request = None, None

    @classmethod
    def _strip_protocol(cls, path):
        return "bucket" + path.partition("bucket")[2].partition("?")[0].rstrip("/")

    def _local(self, kind, url, *span):
        name = self._strip_protocol(url).removeprefix("bucket").lstrip("/")
        self.requests.append((kind, name, *span))
        FolderStore.on_request(self, kind, name)
        return Path(name)

    def _entry(self, path):
        about, kind = path.stat(), "directory" if path.is_dir() else "file"
        name = f"bucket/{path.as_posix()}"
        return {"name": name, "type": kind, "size": about.st_size, "ETag": about.st_mtime_ns}

    def info(self, path):
        return self._entry(self._local("info", path))

    def ls(self, path, detail):
        return [self._entry(own) for own in self._local("ls", path).iterdir()]

    def cat_file(self, path, start, end):
        with self._local("read", path, start, end).open("rb") as file:
            file.seek(start)
            return file.read(end - start)


fsspec.register_implementation("test", FolderStore)


def url(name):
    return f"test://bucket/{name}"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    write_files(folder := tmp_path_factory.mktemp("bucket"))
    return folder


@pytest.fixture(autouse=True)
def requests(files, monkeypatch):
    monkeypatch.chdir(files)
    monkeypatch.setattr(FolderStore, "requests", [])
    monkeypatch.setattr(FolderStore, "on_request", lambda *_: None)
    return FolderStore.requests


@pytest.fixture
def _own_copy(files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "copy"))


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*words, status=0):
        monkeypatch.setattr(sys, "argv", ["ranktally", *words])
        with pytest.raises(SystemExit) as ending:
            main()
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        assert SECRET not in printed.out + printed.err
        return printed

    return run


def fetched(requests, name):
    return [end - start for _, _, start, end in (r for r in requests if r[:2] == ("read", name))]


@pytest.mark.parametrize("name", READS)
def test_a_url_gives_what_its_file_gives(name, requests):
    assert outcome(READS[name](url)) == outcome(READS[name](str))
    for file in {request[1] for request in requests if request[0] == "read"}:
        assert sum(fetched(requests, file)) < 2 * os.path.getsize(file) + 2**19, file


def test_memory_and_file_urls(files):
    expected = outcome(READS["parts"](str))
    memory = fsspec.filesystem("memory")
    memory.put(str(files), "/ranktally", recursive=True)
    try:
        assert outcome(READS["parts"]("memory://ranktally/{}".format)) == expected
    finally:
        memory.rm("/ranktally", recursive=True)
    assert outcome(READS["parts"](lambda name: (files / name).as_uri())) == expected


def test_only_the_columns_and_folders_in_use_are_fetched(requests):
    READS["run.parquet"](url)
    assert sum(fetched(requests, "run.parquet")) < os.path.getsize("run.parquet") / 3
    READS["wide.parquet"](url)
    assert len(fetched(requests, "wide.parquet")) <= 4
    one_day = rt.Source(url("parts"), where={"day": 10})
    assert rt.evaluate_file(one_day, "targets.parquet", on_missing="skip").cases == 1000
    assert not [request for request in requests if "day=9" in request[1]]


def test_a_list_of_urls_has_the_folders_between_them_as_columns():
    parts = [url(f"parts/day={day}/part-0.parquet") for day in (9, 10)]
    chosen = rt.Source(parts, where={"day": 9})
    assert rt.evaluate_file(chosen, "targets.parquet", on_missing="skip").cases == 1000
    with pytest.raises(rt.InputError, match="given twice"):
        rt.evaluate_file([url("parts"), parts[0]], "targets.parquet")


def test_large_files_come_in_bounded_blocks(tmp_path, monkeypatch, requests):
    monkeypatch.chdir(tmp_path)
    np.save("long.npy", np.eye(2000, 4000, dtype="f4"))
    np.save("wide.npy", np.eye(3, 2_500_000, dtype="f4"))
    Path("run.csv").write_text("predictions,target\n" + f"{'a' * 200} b,b\n" * 150_000)
    for name, rows in {"long.npy": 2000, "wide.npy": 3}.items():
        assert rt.rank_scores(url(name), range(rows), threads=4).metrics("mrr") == {"mrr": 1}
    assert rt.evaluate_file(url("run.csv"), metrics="mrr", threads=4) == {"mrr": 0.5}
    for name in ("long.npy", "wide.npy", "run.csv"):
        blocks = fetched(requests, name)
        assert max(blocks) <= 10**7
        assert len(blocks) < 12
        assert sum(blocks) < 1.1 * os.path.getsize(name)


def test_the_item_of_each_target_takes_no_request_of_its_own(tmp_path, monkeypatch, requests):
    monkeypatch.chdir(tmp_path)
    np.save("items.npy", items := np.eye(500, dtype="f4"))
    assert rt.rank_embeddings(items, url("items.npy"), range(500)).metrics("mrr") == {"mrr": 1}
    assert len(fetched(requests, "items.npy")) < 5


@pytest.mark.parametrize("name", READS)
def test_whichever_request_fails_there_is_no_result(name, requests, monkeypatch):
    READS[name](url)
    numbers = range(len(requests))

    def fail(*_):
        if next(countdown) == 0:
            raise ConnectionResetError(errno.ECONNRESET, SECRET)

    monkeypatch.setattr(FolderStore, "on_request", fail)
    for number in numbers:
        countdown = itertools.count(number, -1)
        with pytest.raises(OSError, match=r"connection failed or was cut.*test://bucket"):
            READS[name](url)


@pytest.mark.parametrize("name", ["run.csv", "run.parquet", "scores.npy"])
@pytest.mark.parametrize(("change", "message"), [(-1, "cut short"), (1, "does not send ranges")])
def test_a_read_of_the_wrong_length(name, change, message, monkeypatch):
    def read(store, path, start, end, whole=FolderStore.cat_file):
        block = whole(store, path, start, end)
        return (block + b"\n")[: len(block) + change] if start else block

    monkeypatch.setattr(FolderStore, "cat_file", read)
    with pytest.raises(OSError, match=message):
        READS[name](url)


@pytest.mark.usefixtures("_own_copy")
@pytest.mark.parametrize("name", ["run.csv", "run.parquet", "scores.npy", "parts"])
def test_an_object_that_changes_while_it_is_read(name, requests, monkeypatch):
    def rewrite(_, kind, path):
        if kind == "read" and path.startswith(name) and len(fetched(requests, path)) == 2:
            os.utime(path, (1, 1))

    monkeypatch.setattr(FolderStore, "on_request", rewrite)
    with pytest.raises(OSError, match="changed while it was read"):
        READS[name](url)


def test_ctrl_c_during_a_request(monkeypatch):
    def interrupt(_, kind, path):
        if kind == "read":
            raise KeyboardInterrupt

    monkeypatch.setattr(FolderStore, "on_request", interrupt)
    with pytest.raises(KeyboardInterrupt):
        READS["run.parquet"](url)


@pytest.mark.parametrize("name", ["absent.csv", "absent/*.csv", "parts/*/*.csv", "run.cs?"])
def test_a_missing_object(name):
    with pytest.raises(FileNotFoundError, match=r"no such object.*test://bucket/"):
        rt.evaluate_file(url(name))


@pytest.mark.usefixtures("_own_copy")
@pytest.mark.parametrize("given", ["parts", "parts/*/*.parquet"])
def test_the_rules_for_folders_hold(given):
    shutil.copy("parts/day=9/part-0.parquet", "parts/day=9/.hidden.parquet")
    assert len(READS["parts"](lambda name: url(given if name == "parts" else name))) == 3000
    Path("parts/_delta_log").mkdir()
    with pytest.raises(rt.InputError, match="Delta table"):
        rt.evaluate_file(url(given), "targets.parquet")


@pytest.mark.usefixtures("_own_copy")
def test_unfinished_and_copied_parts_are_refused():
    Path("copies").mkdir()
    for name, item in {"a": 7, "b": 8, "c": 7}.items():
        Path(f"copies/{name}.csv").write_text(f"session,item,time\n1,{item},2020-01-01\n")
    with pytest.raises(rt.InputError, match=r"c\.csv: .*copy of test://bucket/copies/a\.csv"):
        rt.datasets.prepare("custom", url("copies"))
    shutil.copytree("parts/day=9", "parts/_temporary/0")
    with pytest.raises(rt.InputError, match="unfinished"):
        rt.evaluate_file(url("parts"), "targets.parquet")


def with_secrets(name):
    return rt.Source(
        f"test://me:{SECRET}@bucket/{name}?signature={SECRET}/a={SECRET}",
        storage_options={"client": {"key": SECRET}},
    )


def test_credentials_reach_the_store_and_nothing_else(monkeypatch, tmp_path):
    def check(store, *_):
        assert store.storage_options == {"client": {"key": SECRET}}

    monkeypatch.setattr(FolderStore, "on_request", check)
    source = with_secrets("run.csv")
    ranks = rt.rank_file(copy.deepcopy(source), with_secrets("targets.parquet"))
    ranks.save(tmp_path / "saved")
    kept = (source, rt.Source([source.data]), ranks, ranks.metrics(), ranks.inputs)
    assert SECRET not in repr(kept)
    assert SECRET.encode() not in pickle.dumps(kept) + (tmp_path / "saved").read_bytes()
    with pytest.raises(rt.InputError, match="pickled"):
        rt.rank_file(pickle.loads(pickle.dumps(source)), "targets.parquet")
    plain = rt.Source(url("run.csv"), header=True)
    assert pickle.loads(pickle.dumps(plain)) == plain


@pytest.mark.parametrize(
    ("raised", "expected", "message"),
    [
        (PermissionError, PermissionError, "access was refused"),
        (FileNotFoundError, FileNotFoundError, "no such object"),
        (TypeError, OSError, "storage options"),
        (RuntimeError, OSError, r"connection failed .*\(RuntimeError"),
    ],
)
def test_no_error_quotes_the_library(raised, expected, message, monkeypatch):
    def fail(*_):
        raise raised(SECRET) from KeyError(SECRET)

    monkeypatch.setattr(FolderStore, "on_request", fail)
    with pytest.raises(expected, match=message) as caught:
        rt.evaluate_file(with_secrets("run.csv"))
    assert caught.value.filename == "test://bucket/run.csv"
    assert caught.value.__context__ is caught.value.__cause__ is None
    assert SECRET.encode() not in pickle.dumps(caught.value)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (f"test://me:{SECRET}/more@bucket/run.csv", "percent-encode"),
        (f"test://me:a?{SECRET}@bucket/run.csv", "percent-encode"),
        (f"test://me:a@{SECRET}@bucket/run.csv", "test://bucket/run.csv"),
        (f"simplecache::test://me:{SECRET}@bucket/run.csv", "chained"),
        (f"zip://run.csv::test://me:{SECRET}@bucket/run.zip", "chained|percent-encode"),
        (f"nothing://me:{SECRET}@bucket/run.csv", "no protocol 'nothing'"),
        (Path(f"test://me:{SECRET}@bucket/run.csv"), "as a string"),
    ],
)
def test_awkward_urls_show_no_credentials(given, message):
    with pytest.raises(rt.InputError, match=message) as caught:
        rt.evaluate_file(given)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert SECRET not in repr(rt.Source(given))


def test_outputs_are_local():
    ranks = rt.Ranks.from_counts([0, 1])
    plot = rt.compare({"a": ranks, "b": ranks}).plot
    for write in (ranks.save, rt.top_scores(np.eye(2), 1).save, plot, rt.datasets.load):
        with pytest.raises(rt.InputError, match="must be a local path"):
            write(url("out"))


def test_ids_that_are_urls_are_not_fetched(requests):
    assert rt.rank_table({0: [url("a"), url("b")]}, [url("b")]).metrics("mrr") == {"mrr": 0.5}
    assert not requests


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    monkeypatch.delitem(sys.modules, "ranktally._store", raising=False)
    with pytest.raises(ImportError, match="extra 'remote'"):
        rt.evaluate_file("s3://bucket/run.csv")


def test_the_command(command, monkeypatch, tmp_path):
    seen = set()
    monkeypatch.setattr(
        FolderStore, "on_request", lambda store, _, path: seen.add((path, *store.storage_options))
    )
    run, saved, targets = (
        with_secrets(own).data for own in ("run.csv", "run.ranks.npz", "targets.parquet")
    )
    flags = ["--storage-options", json.dumps({"shared": SECRET}), "--json"]
    own = ["-t", targets, "--targets-storage-options", json.dumps({"own": SECRET})]
    local = command("score", "run.csv", "-t", "targets.parquet", "--json")
    assert command("score", run, *own, *flags, "--save", str(tmp_path / "out")) == local
    assert json.loads(command("score", saved, *flags).out)["cases"] == 3000
    compared = command("compare", run, f"old={saved}", *own, *flags, "--baseline", run)
    assert json.loads(compared.out)["settings"]["baseline"] == "run"
    command("compare", run, run, *own, *flags)
    queries, items = with_secrets("queries.npy").data, with_secrets("items.npy").data
    command("score", "--queries", queries, "--items", items, "-t", "targets.npy", *flags)
    shared = {(name, "shared") for name in ("run.csv", "run.ranks.npz", "queries.npy", "items.npy")}
    assert seen == {*shared, ("targets.parquet", "own")}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("score {absent}", "test://bucket/absent: no such object"),
        ("score run.csv --storage-options {secret}", "a JSON object"),
        ("score run.csv --save {absent}", "must be a local path"),
        ("score run.csv --per-case {absent}", "must be a local path"),
        ("compare a=run.csv b=run.csv --plot {absent}", "must be a local path"),
        ("compare a=run.csv b=run.csv --baseline {absent}", "not one of the runs"),
        ("compare run.ranks.npz {saved}", "among several files"),
        ("prepare custom run.csv {absent}", "must be a local path"),
        ("baselines {absent}", "must be a local path"),
        ("baselines parts --save {absent}", "must be a local path"),
        ("score {here} --save run.csv", "overwritten"),
    ],
)
def test_refusals_of_the_command(command, words, message):
    urls = {"absent": with_secrets("absent").data, "saved": with_secrets("run.[rz][ai]*").data}
    urls |= {"secret": SECRET, "here": Path("run.csv").resolve().as_uri()}
    assert message in command(*words.format(**urls).split(), status=2).err
