"""Forms that pandas, polars and NumPy give ordinary data: the right figure, or a named cause."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import ranktally as rt
from ranktally import Source, datasets

LISTS = "user,predictions\n1,31 30 32\n2,42 41 40\n"
TRUTH = "user,target\n1,30\n2,42\n"
RANKED = [[31, 30, 32], [42, 41, 40]]
WORDS = [["a", "b"], ["c", "d"]]
KEYED = pd.DataFrame({"user": [1, 2], "predictions": RANKED})
SCORES = np.array([[0.1, 0.5, 0.9, 0], [0.1, 0.2, 0.3, 0.9]])
NAN = np.nan
PAIRS = pd.MultiIndex.from_tuples([(1, 2), (2, 1)], names=["user", "session"])


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def folder(files):
    root = Path(tempfile.mkdtemp(dir="."))
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        if isinstance(content, dict):
            np.savez(root / name, **content)
        else:
            (root / name).write_text(content)
    return root


def text(content):
    return folder({"a.txt": content}) / "a.txt"


def arrays(**named):
    return folder({"a.npz": named}) / "a.npz"


def records(*rows):
    return text("\n".join(map(json.dumps, rows)))


def file(predictions, targets=None, **options):
    inputs = (text(own) if isinstance(own, str) else own for own in (predictions, targets))
    return rt.rank_file(*inputs, **options)


def frame(index=None, **columns):
    return pd.DataFrame(columns, index=index)


def with_words(target):
    return rt.rank_table(frame(predictions=WORDS, target=target))


# fmt: off
RIGHT = {
    "cells of dicts": lambda: with_words([{"b": 1}, {"c": 2}]),
    "cells of pairs": lambda: with_words([[("b", 1)], [("c", 2)]]),
    "cells of frozensets": lambda: with_words([frozenset("b"), frozenset("c")]),
    "cells of ids and of lists": lambda: with_words(["b", ["c", "x"]]),
    "cells of dicts of integers": lambda: rt.rank_table(KEYED.assign(target=[{30: 1}, {42: 2}])),
    "printed lists as strings": lambda: with_words(["['b', 'x']", "['c']"]),
    "printed lists of one number": lambda: rt.rank_table(frame(predictions=[*RANKED, [7]], target=["[30]", "[42]", "[]"])),
    "the dates of H&M": lambda: file(LISTS, "t_dat,user,article_id\n2020-09-20,1,30\n2020-09-21,2,42\n"),
    "levels that look alike": lambda: rt.rank_scores(SCORES, pd.Series([3, 1], PAIRS.set_names(["session", "user"])), keys=PAIRS),
    "printed lists called item": lambda: file("user,predictions\n1,a b\n2,c d\n", "user,item\n1,\"['b', 'x']\"\n2,['c']\n"),
    "printed lists called item, in memory": lambda: rt.rank_lists(WORDS, frame(user=[1, 2], item=["['b', 'x']", "['c']"]), keys=[1, 2]),
    "items with the separator of the predictions": lambda: file(Source(text("user,predictions\n1,a|b\n2,c|d\n"), separator="|"), "user,item\n1,b|x\n2,c\n"),
    "items with their own separator": lambda: file(LISTS, Source(text("user,item\n1,30 32\n2,42\n"), separator=" ")),
    "keys that only name the rows": lambda: file(arrays(scores=SCORES), "user,item\n17,1\n5,3\n"),
    "an index that agrees with a dict": lambda: rt.rank_table(frame([1, 2], predictions=RANKED), {1: 30, 2: 42}),
    "levels in another order": lambda: rt.rank_scores(SCORES, pd.Series([1, 3], PAIRS).swaplevel(), keys=PAIRS),
    "scores called distances": lambda: file(arrays(distances=SCORES), [1, 3], columns={"score": "distances"}),
    "wide scores that fall": lambda: file("rec_1,score_1,rec_2,score_2,target\n31,.9,30,.2,30\n42,.9,,,42\n"),
    "blank lines on one side": lambda: file("predictions\n31 30\n\n42 41\n", "target\n30\n42\n\n"),
    "rows of a sorted frame": lambda: rt.rank_table({1: pd.Series([31, 30], [4, 2], name="item"), 2: [42]}, {1: 30, 2: 42}),
}

REFUSED = {
    "shuffled row numbers": (lambda: file(arrays(scores=SCORES), "user,item\n1,3\n0,1\n"), "numbers of the predictions' rows"),
    "shuffled row numbers in arrays": (lambda: file(arrays(scores=SCORES), arrays(users=[1, 0], targets=[3, 1])), "numbers of the predictions' rows"),
    "an index against a dict": (lambda: rt.rank_table(frame([1, 2], predictions=RANKED), {2: 42, 1: 30}), "could be a key"),
    "a saved index against a dict": (lambda: file(frame(predictions=RANKED).to_csv(), {1: 42, 0: 30}), "could be a key"),
    "keys against an index": (lambda: rt.rank_table(KEYED[::-1].reset_index(drop=True), frame([1, 2], target=[30, 42])), "key"),
    "a label beside a named item": (lambda: file(LISTS, "user,item,label\n1,30,1\n1,31,0\n2,42,1\n", columns={"target": "item"}), "'label' could say which rows"),
    "a label beside a named target": (lambda: file(LISTS, "user,target_item,label\n1,30,1\n1,31,0\n2,42,1\n", columns={"target": "target_item"}), "'label' could say which rows"),
    "hours beside an item": (lambda: file(LISTS, "user,item,hours\n1,30,9\n1,31,0\n2,42,5\n"), "'hours' could say which rows"),
    "a dict against a sparse matrix": (lambda: rt.rank_table({1: [3, 2], 0: [2, 3]}, csr_array(np.eye(2, 4, 2))), "rows of a sparse matrix"),
    "lists of labels": (lambda: file(LISTS, records({"user": 1, "items": [31, 30], "labels": [0, 1]}, {"user": 2, "items": [42, 41], "labels": [1, 0]})), "could mark"),
    "an array of distances": (lambda: file(arrays(distances=-SCORES), [1, 3]), "save its negative"),
    "an array named as the distance": (lambda: file(arrays(d=-SCORES), [1, 3], columns={"distance": "d"}), "save its negative"),
    "distances named as the predictions": (lambda: file(arrays(distances=-SCORES, targets=[1, 3]), columns={"predictions": "distances"}), "save its negative"),
    "zeros that pad a dict": (lambda: rt.rank_scores(SCORES, {1: [1, 0, 0], 2: [3, 0, 0]}, keys=[1, 2]), "filled up with zeros"),
    "zeros that pad a dict, beside a dict": (lambda: rt.rank_table({1: [2, 1], 2: [3, 2]}, {1: [1, 0, 0], 2: [3, 0, 0]}), "filled up with zeros"),
    "zeros that pad a dict, beside arrays": (lambda: file(arrays(scores=SCORES, users=[1, 2]), {1: [1, 0, 0], 2: [3, 0, 0]}), "filled up with zeros"),
    "a mask of exclusions beside items": (lambda: file(arrays(scores=SCORES), "item\n2\n3\n", exclude=arrays(exclude=np.eye(2, 4, dtype=int))), "0/1 matrix"),
    "grades among NaN": (lambda: rt.rank_scores(SCORES, np.array([[NAN, 2, NAN, NAN], [NAN, NAN, NAN, 3]])), "as grades do"),
    "a matrix in CSV": (lambda: file(pd.DataFrame(SCORES).to_csv(index=False), [1, 3]), "Are these scores"),
    "item ids with a shuffled index": (lambda: rt.rank_scores(SCORES, [11, 13], item_ids=pd.Series([13, 10, 11, 12], [3, 0, 1, 2])), "sort_index"),
    "item ids against the columns": (lambda: rt.rank_scores(pd.DataFrame(SCORES, columns=[10, 11, 12, 13]), [11, 13], item_ids=[13, 12, 11, 10]), "another order"),
    "ratings by user and item": (lambda: rt.rank_table(KEYED, frame(user=[1, 2], item=[30, 42], rating=[5, 4]).set_index(["user", "item"]).rating), "'rating' could say which rows"),
    "a Series of scores for each key": (lambda: rt.rank_table({1: pd.Series({31: 9, 30: 1})}, {1: 30}), "to_dict"),
    "a Series of scores for each row": (lambda: rt.rank_lists([pd.Series({31: 9, 30: 1})], [30]), "to_dict"),
    "a time that splits a key": (lambda: file("timestamp,user,item,rank\n17,1,5,1\n17,1,6,2\n18,1,7,1\n18,1,8,2\n", {1: 5}), "'timestamp' could tell"),
    "a split with no gain": (lambda: file(LISTS, "user,item,split\n1,30,test\n1,31,train\n2,42,test\n", columns={"gain": None}), "'test' and for 'train'"),
    "a folder of arrays for each model": (lambda: file(folder({f"model={m}/0.npz": {"scores": SCORES, "targets": [1, 3]} for m in "ab"})), "score each on its own"),
    "a copied shard": (lambda: file(folder({n: {"scores": SCORES, "targets": [1, 3], "users": [1, 2]} for n in ("0.npz", "0 copy.npz")})), "count twice"),
    "blank lines on both sides": (lambda: file("predictions\na b\n\nc d\n", "target\n\na\nd\n"), "blank lines"),
    "a row of totals": (lambda: file("user,predictions,target\n1,5 7,7\nTotal,,7\n"), "row of totals"),
}
# fmt: on


@pytest.mark.parametrize("name", RIGHT)
def test_the_figure_is_right(name):
    assert RIGHT[name]().metrics("mrr") == {"mrr": 0.75}


@pytest.mark.parametrize("name", REFUSED)
def test_the_cause_is_named(name):
    rank, cause = REFUSED[name]
    with pytest.raises(rt.RanktallyError, match=cause):
        rank()


def test_an_index_that_parquet_holds_as_a_range():
    frame(pd.RangeIndex(1, 3), target=[42, 30]).to_parquet("t.parquet")
    with pytest.raises(rt.InputError, match="reset_index"):
        file(LISTS, Path("t.parquet"))
    assert file(LISTS, Path("t.parquet"), columns={"key": None}).metrics("mrr") == {"mrr": 0}
    assert file("predictions\n42\n30\n", Path("t.parquet")).metrics("mrr") == {"mrr": 1}


LOG = frame(
    session=[1, 1, 2, 2, 2],
    item=[10, 11, 10, 11, 10],
    time=[1709283600, 1709283640, 1710838860, 1710838800, 1710838840],
)


def last_session(raw, **options):
    split = datasets.prepare("custom", raw, min_item_clicks=1, **options)
    raw_ids = dict(zip(split.items["number"], split.items["raw_id"], strict=True))
    return [int(raw_ids[own]) for own in [*split.test[0].prefix, split.test[0].target]]


@pytest.mark.parametrize("partition", ["shop", "session", "time"])
def test_a_log_in_partitions(partition):
    LOG.assign(shop=[0, 0, 1, 0, 1]).to_parquet("log", partition_cols=[partition])
    assert last_session("log") == [11, 10, 10]


def test_a_log_with_decimal_commas():
    content = LOG.assign(time=LOG.time + 0.5).to_csv(sep=";", decimal=",", index=False)
    assert last_session(text(content)) == [11, 10, 10]


def test_a_log_with_a_copied_part():
    with pytest.raises(rt.InputError, match="is a copy of"):
        last_session(folder(dict.fromkeys(["a.csv", "a (copy).csv"], LOG.to_csv())))


def test_a_log_with_a_date_and_a_finer_time():
    days = pd.to_datetime(LOG.time, unit="s").dt.date
    log = text(LOG.rename(columns={"time": "click_ts"}).assign(date=days).to_csv())
    with pytest.raises(rt.InputError, match="'date' and 'click_ts'"):
        last_session(log)
    assert last_session(log, time_column="click_ts") == [11, 10, 10]


def test_a_log_with_an_error_of_a_spreadsheet():
    with pytest.raises(rt.InputError, match="spreadsheet's error"):
        last_session(text(LOG.to_csv(index=False).replace(",11,", ",#REF!,", 1)))
