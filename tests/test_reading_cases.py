"""Small inputs that are easy to misread, each with its right answer, by the rules of docs/dumps.md.

`valid` must give the figure. `doubtful` must give the figure, or an error. `invalid` must give an
error.
"""

import json
import tempfile
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ranktally as rt

FILES = Path(__file__).parent / "data" / "reading"
SCRATCH = tempfile.TemporaryDirectory()
CASES = []


def valid(name, figure, call):
    CASES.append((name, figure, False, call))


def doubtful(name, figure, call):
    CASES.append((name, figure, True, call))


def invalid(name, call):
    CASES.append((name, None, True, call))


def path(name="input.txt"):
    return Path(tempfile.mkdtemp(dir=SCRATCH.name), name)


def text(content):
    (file := path()).write_text(content, encoding="utf-8")
    return file


def folder(parts):
    root = path("parts")
    for name, content in parts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, encoding="utf-8")
    return root


def saved(write, name):
    write(file := path(name))
    return file


def score(predictions, targets=None, metric="mrr", **options):
    """A `str` is the content of a file."""
    predictions, targets = (text(x) if isinstance(x, str) else x for x in (predictions, targets))
    return rt.evaluate_file(predictions, targets, [metric], **options)[metric]


def of(ranks, metric="mrr"):
    return ranks.metrics([metric])[metric]


LISTS = "user,predictions\n1,31 30 32\n2,42 41 40\n"
TRUTH = "user,target\n1,30\n2,42\n"  # mrr 0.75 with LISTS
INLINE = "user,predictions,target\n"
RUN = "1 Q0 a 1 3 m\n1 Q0 b 2 2 m\n2 Q0 a 1 3 m\n2 Q0 b 2 2 m\n"
QRELS = "1 0 a 1\n2 0 b 1\n"  # mrr 0.75 with RUN

# Rule 1: names and declared types give the roles.
LONG = {"user": [1, 1, 2, 2], "item": ["a", "[unknown]", "c", "d"], "score": [0.9, 0.1, 0.9, 0.1]}
valid(
    "1 typed target in brackets",
    1,
    lambda: of(
        rt.rank_table(pa.table({"predictions": [["[unknown]", "b"]], "target": ["[unknown]"]}))
    ),
)
valid(
    "1 JSON target in braces",
    1,
    lambda: score(json.dumps({"predictions": ["{3F25-04E0}", "b"], "target": "{3F25-04E0}"})),
)
valid(
    "1 one bracketed item in a long table",
    1,
    lambda: of(rt.rank_table(pa.table(LONG), {1: "a", 2: "c"})),
)
valid(
    "1 title that starts with a bracket",
    1,
    lambda: of(
        rt.rank_table(
            pa.table({"predictions": [["(500) Days (2009)"]], "target": ["(500) Days (2009)"]})
        )
    ),
)
valid(
    "1 'ranking' of 1.0, 2.0 is a rank",
    0.75,
    lambda: score("user,item,ranking\n1,31,1.0\n1,30,2.0\n2,42,1.0\n2,41,2.0\n2,40,3.0\n", TRUTH),
)
valid(
    "1 distances",
    0.75,
    lambda: score("user,item,distance\n1,31,0.1\n1,30,0.7\n2,42,0.2\n2,41,0.3\n2,40,0.4\n", TRUTH),
)
valid(
    "1 BEIR qrels",
    0.5,
    lambda: score(RUN, "query-id\tcorpus-id\tscore\n1\ta\t0\n1\tb\t1\n2\tb\t2\n"),
)
valid(
    "1 naming the target keeps the gains",
    0.5,
    lambda: score(
        RUN, "query\tpassage\tscore\n1\ta\t0\n1\tb\t1\n2\tb\t2\n", columns={"target": "passage"}
    ),
)
doubtful(
    "1 user, item, rating, time is not qrels",
    0.75,
    lambda: score(LISTS, "1\t30\t5\t978000001\n2\t42\t3\t978000002\n"),
)
doubtful(
    "1 a timestamp is no gain",
    1,
    lambda: of(
        rt.rank_table(
            pa.table(
                {
                    "predictions": [[10, 11]],
                    "target": [[{"item": 10, "ts": 5}, {"item": 11, "ts": 900}]],
                }
            )
        ),
        "ndcg",
    ),
)
doubtful(
    "1 integer 'prediction' beside 'item'",
    1,
    lambda: score("user,item,prediction,target\n1,10,5,10\n1,11,3,10\n2,20,5,20\n2,21,1,20\n"),
)
doubtful(
    "1 a column of 0 and 1 holds no ids",
    1,
    lambda: score(
        "session,item,score\n1,10,.9\n1,11,.5\n",
        "session,stock_code,label\n1,10,1\n1,11,0\n",
        "hit@1",
    ),
)

# Rule 2: what a sample decides is checked on every row.
doubtful(
    "2 top-1 titles",
    0.5,
    lambda: score("prediction,target\nStar Wars,Star Wars\nStar Trek,Star Wars\n", None, "hit@1"),
)
valid(
    "2 bars in few rows",
    0.5,
    lambda: score("predictions,target\nThe Ring|The Fly,The Fly\nThe Mask,The Room\n", None, "hit"),
)
valid(
    "2 target with a space",
    0.5,
    lambda: score(INLINE + "1,Alien|Up,Alien\n2,Alien|Up,Alien Nation\n", None, "hit@1"),
)
doubtful(
    "2 parts with other separators",
    0.5,
    lambda: score(
        folder({"0.csv": 'predictions,target\n"a,b",b\n', "1.csv": "predictions,target\na b,b\n"})
    ),
)
doubtful(
    "2 decimal point, then comma",
    0.5,
    lambda: score("user;item;score;target\n1;10;0.5;10\n1;11;3;10\n2;10;1,125;10\n2;11;3;10\n"),
)
doubtful(
    "2 second header in another order",
    1,
    lambda: score(
        "rec_1,rec_2,target\n10,11,10\ntarget,rec_1,rec_2\n20,20,21\n30,30,31\n", None, "hit@1"
    ),
)
doubtful(
    "2 data rows above the header",
    0.5,
    lambda: score("1,10 11,99\n2,20 21,99\n" + INLINE + "3,30 31,30\n4,40 41,40\n"),
)
doubtful(
    "2 later part is wider",
    5 / 12,
    lambda: score(
        folder({"0.csv": "0,1,target\n11,12,12\n", "1.csv": "0,1,2,target\n11,12,13,13\n"})
    ),
)
doubtful(
    "2 later part has no header",
    0.75,
    lambda: score(folder({"0.csv": INLINE + "1,11 10,10\n", "1.csv": "2,10 11,10\n"})),
)
doubtful("2 R prints 4, 5, 6 as 4:6", 1, lambda: score(INLINE + '1,"c(10, 12, 15)",10\n2,4:6,4\n'))
doubtful(
    "2 pairs of count and id",
    1,
    lambda: score('user,predictions\n1,"[(5, 30), (3, 9)]"\n2,"[(7, 42), (2, 19)]"\n', TRUTH),
)
doubtful("2 lines that start with the user", 1, lambda: score(LISTS, "1 30 32\n2 42\n", "recall@3"))
doubtful(
    "2 exclusions that start with the user",
    0.5,
    lambda: score(
        "user,predictions\n1,9 1 5 6\n2,9 2 6 5\n",
        "user,item\n1,5\n2,6\n",
        "mrr@2",
        exclude=text("1 9\n2 9\n"),
    ),
)


# Rule 3: every column is accounted for.
def marked(name, yes, no):
    return score(LISTS, f"user,item,{name}\n1,30,{yes}\n1,31,{no}\n2,42,{yes}\n2,41,{no}\n")


def negatives_after_row_5000():
    users = range(5000)
    truth = pd.concat(
        [
            pd.DataFrame({"user": users, "item": item, "clicked": flag})
            for item, flag in [(10, 1), (11, 0)]
        ],
        ignore_index=True,
    )
    return of(rt.rank_table(pa.table({"user": users, "predictions": [[11, 10]] * 5000}), truth))


doubtful("3 negatives after the positives", 0.5, negatives_after_row_5000)
doubtful("3 yes and no", 0.75, lambda: marked("clicked", "yes", "no"))
doubtful("3 +1 and -1", 0.75, lambda: marked("feedback", 1, -1))
doubtful("3 train and test", 0.75, lambda: marked("split", "test", "train"))
doubtful(
    "3 target under an unknown name",
    0.75,
    lambda: score(LISTS, "user,item_id,gt\n1,7,30\n2,7,42\n"),
)
doubtful(
    "3 long table with an unknown score",
    1,
    lambda: score(
        "user,recommendation,affinity,target\n1,10,.9,10\n1,11,.5,10\n2,20,.9,20\n2,21,.5,20\n"
    ),
)
doubtful(
    "3 both files have more of the key",
    0.5,
    lambda: score(
        "user,turn,item,rank\n1,100,10,1\n1,100,11,2\n1,200,12,1\n1,200,13,2\n",
        "user,turn,target\n1,100,10\n1,200,99\n",
        "hit@2",
    ),
)
invalid(
    "3 two models in one table",
    lambda: score("model,user,rank,item\nA,1,1,5\nA,1,2,6\nB,1,1,7\nB,1,2,8\n", "user,item\n1,5\n"),
)
invalid(
    "3 a folder for each model",
    lambda: score(
        folder(
            {
                "model=a/0.csv": "user,item,rank\n1,5,1\n1,6,2\n",
                "model=b/0.csv": "user,item,rank\n1,7,1\n1,8,2\n",
            }
        ),
        "user,item\n1,5\n",
    ),
)
doubtful(
    "3 a folder for each day",
    0.75,
    lambda: score(
        folder(
            {
                "date=1/a.csv": "user,item,score,rel\n1,5,.2,1\n1,7,.3,0\n",
                "date=2/a.csv": "user,item,score,rel\n1,8,.9,1\n1,9,.8,0\n",
            }
        )
    ),
)
doubtful(
    "3 top-k values beside their indices",
    1,
    lambda: score(
        saved(
            lambda f: np.savez(
                f, scores=[[0.9, 0.2, 0.1]] * 2, indices=[[2, 1, 0], [1, 0, 2]], targets=[2, 1]
            ),
            "a.npz",
        )
    ),
)
valid(
    "3 item_ids beside the scores",
    1,
    lambda: score(
        saved(
            lambda f: np.savez(
                f, scores=[[0.1, 0.2, 0.9], [0.2, 0.9, 0.1]], item_ids=[2, 0, 1], targets=[1, 0]
            ),
            "a.npz",
        )
    ),
)
invalid(
    "3 no item at all", lambda: score("user,item,score\nanna,,0.2\nanna,,0.9\n", {"anna": "tea"})
)

# Rule 4: what is said twice must agree, and nothing counts twice.
invalid(
    "4 rank contradicts score",
    lambda: score("user,item,rank,score\n1,30,2,.9\n1,31,1,.2\n2,42,2,.9\n2,41,1,.2\n", TRUTH),
)
invalid(
    "4 two columns of scores",
    lambda: score("user,item,score,pred\n1,30,.1,.9\n1,31,.8,.2\n2,42,.1,.9\n2,41,.8,.2\n", TRUTH),
)
doubtful(
    "4 list sorted worst first",
    0.75,
    lambda: score(
        "user,predictions,scores\n1,32 30 31,0.1 0.5 0.9\n2,40 41 42,0.1 0.5 0.9\n", TRUTH
    ),
)
invalid(
    "4 fewer scores than ids",
    lambda: score("user,predictions,scores\n1,31 30 32,0.9 0.5\n2,42 41 40,0.9 0.5\n", TRUTH),
)
valid(
    "4 tied scores in a JSON map, as in a dict",
    11 / 18,
    lambda: score('{"query":"q","predictions":{"a":0.0,"b":0.0,"c":0.0},"target":"a"}\n'),
)
doubtful(
    "4 a part and its copy",
    0.5,
    lambda: score(
        folder(
            {
                "0.csv": INLINE + "1,10 11,10\n",
                "1.csv": INLINE + "2,21 22,20\n",
                "1 (copy).csv": INLINE + "2,21 22,20\n",
            }
        )
    ),
)
doubtful(
    "4 other rows than the target's twice",
    0.75,
    lambda: score("user,item,score\n1,31,.9\n1,31,.9\n1,30,.5\n2,42,.9\n2,41,.5\n", TRUTH),
)
doubtful("4 Delta table after an overwrite", 1, lambda: score(FILES / "delta_lists", None, "hit@1"))
doubtful(
    "4 Delta table of targets",
    0,
    lambda: score("session,predictions\n1,1 2\n2,1 2\n", FILES / "delta_targets", "hit@1"),
)


def shards_in_shell_order():
    root = path().parent
    files = [
        saved(lambda f, n=n: np.save(f, np.eye(12, dtype="f4")[[n]]), "s.npy").rename(
            root / f"scores_{n}.npy"
        )
        for n in range(12)
    ]
    return score(sorted(files), np.arange(12), "hit@1")


def sliced_range_index():
    frame = pd.DataFrame(
        {"predictions": [[1, 9], [2, 9], [3, 9]]}, index=pd.RangeIndex(10, 13, name="user")
    )
    return score(
        saved(lambda f: pq.write_table(pa.Table.from_pandas(frame).slice(1), f), "a.parquet"),
        {11: 2},
    )


doubtful("4 shard 10 before shard 2", 1, shards_in_shell_order)
doubtful("4 pandas index that no longer fits", 1, sliced_range_index)

# Rule 5: a value means the same through every entry point, and labels are never dropped.
BY_USER = pd.Series([[1, 9], [2, 9]], index=pd.Index(["a", "b"], name="user"))
OTHER_ORDER = pd.Series([2, 1], index=pd.Index(["b", "a"], name="user"))
valid(
    "5 truth from groupby",
    1,
    lambda: of(rt.rank_table(BY_USER.to_frame("predictions"), OTHER_ORDER)),
)
doubtful("5 two Series in other orders", 1, lambda: of(rt.rank_lists(BY_USER, OTHER_ORDER)))
doubtful(
    "5 a Series beside keys=",
    1,
    lambda: of(rt.rank_scores(np.eye(3)[[1, 2]], OTHER_ORDER, keys=["a", "b"])),
)
doubtful(
    "5 exclusions from groupby",
    1,
    lambda: of(
        rt.rank_table(BY_USER.to_frame("predictions"), {"b": 9, "a": 9}, exclude=BY_USER.str[:1])
    ),
)
doubtful(
    "5 labels for by() in another order",
    1,
    lambda: of(rt.rank_lists([[1], [2]], [1, 9], keys=["a", "b"]).by(OTHER_ORDER)[1]),
)
doubtful(
    "5 frame of key and target",
    0,
    lambda: of(rt.rank_lists([[1, 5], [2, 5]], pd.DataFrame({"user": [1, 2], "target": [7, 8]}))),
)
doubtful(
    "5 frame of key and lists",
    1,
    lambda: of(
        rt.rank_lists(pl.DataFrame({"user": [1, 2], "rec_1": [7, 8], "rec_2": [3, 3]}), [7, 8])
    ),
)
doubtful(
    "5 frame of key and scores",
    1,
    lambda: of(
        rt.rank_scores(pd.DataFrame({"user": [100, 101], 0: [0.9, 0.1], 1: [0.1, 0.9]}), [0, 1])
    ),
)
doubtful(
    "5 scores with text labels",
    1,
    lambda: of(rt.rank_scores(pd.DataFrame([[0.9, 0.5, 0.1]], columns=list("210")), [2])),
)
doubtful(
    "5 a dict beside a matrix file",
    1,
    lambda: score(saved(lambda f: np.save(f, np.eye(2)), "s.npy"), {1: 1, 0: 0}, "hit@1"),
)
doubtful(
    "5 grades shaped like the scores",
    1,
    lambda: of(
        rt.rank_scores(
            [[0.1, 0.2, 0.3, 0.9], [0.1, 0.2, 0.9, 0.3]], np.array([[0, 0, 0, 2], [0, 0, 3, 0]])
        ),
        "recall@1",
    ),
)
doubtful(
    "5 mask as exclusions of a table",
    1,
    lambda: of(
        rt.rank_table(
            pa.table({"predictions": [[2, 3, 4], [3, 2, 4]], "target": [3, 2]}),
            exclude=np.array([[0, 0, 1, 0, 0], [0, 0, 0, 1, 0]]),
        )
    ),
)
valid("5 '' pads", 1, lambda: of(rt.rank_lists([["", "a"]], ["a"])))
valid("5 NaN pads", 0.75, lambda: of(rt.rank_lists(np.array([[5, 7], [8, np.nan]]), [7, 8])))
valid(
    "5 -100 pads targets",
    1,
    lambda: of(rt.rank_lists([[7, 1, 2], [8, 9, 3]], [[7, -100, -100], [8, 9, -100]]), "recall@3"),
)
valid("5 a lone -100 is no target", 1, lambda: of(rt.rank_lists([[1, 2], [3, 4]], [1, -100])))
valid("5 the same for scores", 1, lambda: of(rt.rank_scores(np.eye(2), [0, -100])))
doubtful(
    "5 zeros pad both sides",
    0,
    lambda: of(
        rt.rank_lists(np.array([[5, 0, 0], [6, 0, 0]]), np.array([[7, 0, 0], [8, 9, 0]])), "hit"
    ),
)
valid(
    "5 pad=0",
    1,
    lambda: of(
        rt.rank_scores([[-9, 0, 5.0, 1], [-9, 4, 0, 3]], [[2, 0, 0], [1, 3, 0]], pad=0), "recall@2"
    ),
)
invalid(
    "5 integer and text ids in plain lists",
    lambda: of(rt.rank_lists([[1, 2], ["a", "b"]], [2, "b"])),
)
doubtful("5 ignore=7 beside 007", 1, lambda: score("predictions,target\n007 010,010\n", ignore=[7]))
invalid(
    "5 a bad option beside a matrix",
    lambda: score(saved(lambda f: np.save(f, np.eye(2)), "s.npy"), [0, 1], on_missing="bogus"),
)

# Formats, as their writers produce them.
ONE, TWO = uuid.UUID(int=1 << 100), uuid.UUID(int=2 << 100)
UUIDS = pa.table(
    {"user": [1, 1], "item": pa.array([ONE.bytes, TWO.bytes], pa.uuid()), "rank": [1, 2]}
)
FRAME = pl.DataFrame({"predictions": [[5, 7]], "target": [7]})
valid(
    "format: Spark's escaped quotes",
    0.5,
    lambda: score(
        'user,search,predictions,target\n1,"27\\" screen",5 7,5\n2,mouse,5 7,9\n3,desk,5 7,9\n4,"55\\" tv",5 7,5\n'
    ),
)
valid(
    "format: Spark's doubles",
    0.5,
    lambda: score("user,item,rank\n1,5.0,1\n1,2.14536502E8,2\n", {1: 214536502}),
)
valid(
    "format: Spark leaves out a null",
    0.5,
    lambda: score('{"user":1,"predictions":[5,7],"target":5}\n{"user":2,"target":5}\n'),
)
valid(
    "format: UUID ids",
    0.5,
    lambda: score(
        saved(lambda f: pq.write_table(UUIDS, f), "a.parquet"), f"user,target\n1,{TWO}\n"
    ),
)
valid(
    "format: unused Null and Int128 columns",
    0.5,
    lambda: of(rt.rank_table(FRAME.with_columns(note=None, hash=pl.lit(1, pl.Int128)))),
)
valid(
    "format: empty exclusions from polars",
    0.5,
    lambda: of(rt.rank_lists([[5, 7]], [7], exclude=pl.Series([[]]))),
)
valid(
    "format: polars' partitions",
    0.75,
    lambda: score(
        saved(
            lambda f: pl.DataFrame(
                {"user": [1, 1, 2, 2], "item": [5, 7, 7, 5], "score": [0.9, 0.1] * 2}
            ).write_parquet(f, partition_by="user"),
            "parts",
        ),
        {1: 5, 2: 5},
    ),
)
valid("format: Arrow IPC", 0.5, lambda: score(saved(FRAME.write_ipc, "a.arrow")))
valid(
    "format: .npz with settings",
    1,
    lambda: score(
        saved(lambda f: np.savez(f, scores=np.eye(2), targets=[0, 1], config={"lr": 0.1}), "a.npz")
    ),
)
valid("format: zstd --long", 0.5, lambda: score(FILES / "long_window.csv.zst"))
valid("format: TREC comments", 0.75, lambda: score("# bm25\n" + RUN, "# pooled\n" + QRELS))
valid("format: TREC with more fields", 0.75, lambda: score(RUN.replace("m\n", "m k1 0.9\n"), QRELS))
valid(
    "format: ranx and BEIR JSON",
    0.75,
    lambda: score(
        '{"q1": {"a": 0.9, "b": 0.4}, "q2": {"a": 0.8, "b": 0.3}}',
        '{"q1": {"a": 1}, "q2": {"b": 1}}',
    ),
)
doubtful(
    "format: JSON of columns",
    1 / 3,
    lambda: score('{"predictions": [[5, 7], [7, 5], [1, 2]], "targets": [5, 5, 9]}', None, "hit@1"),
)
valid(
    "format: no item column",
    0.75,
    lambda: score(
        "query,score,label\n0,0.2,0\n0,0.5,1\n1,0.3,1\n1,0.5,0\n", columns={"gain": "label"}
    ),
)

# Each input can be described on its own.
valid(
    "source: ratings with no header",
    0.75,
    lambda: score(
        LISTS,
        rt.Source(
            text("1::30::5::978000001\n2::42::3::978000002\n"),
            header=False,
            columns={"key": 0, "target": 1, "gain": None},
        ),
    ),
)
valid(
    "source: a key, then its items",
    1,
    lambda: score(LISTS, rt.Source(text("2 42\n1 30 32\n"), format="lines"), "recall@3"),
)
valid(
    "source: a run with three-column qrels",
    0.75,
    lambda: score(
        RUN,
        rt.Source(
            text("1\ta\t1\n2\tb\t1\n"), header=False, columns={"key": 0, "target": 1, "gain": 2}
        ),
    ),
)
valid(
    "source: titles that are not lists",
    0.5,
    lambda: score(
        rt.Source(
            text("prediction,target\nStar Wars,Star Wars\nStar Trek,Star Wars\n"), separator="|"
        ),
        None,
        "hit@1",
    ),
)
valid(
    "source: nested fields",
    0.75,
    lambda: score(
        rt.Source(
            text(
                '{"in": {"user": 1}, "out": {"ids": [31, 30]}}\n{"in": {"user": 2}, "out": {"ids": [42, 41]}}\n'
            ),
            columns={"key": "in.user", "predictions": "out.ids"},
        ),
        TRUTH,
    ),
)
valid(
    "source: every row is a target",
    0.75,
    lambda: score(LISTS, "user,item,price\n1,30,9.5\n2,42,0\n", columns={"gain": None}),
)
valid(
    "source: times need no role",
    0.75,
    lambda: score(LISTS, "user,item,timestamp\n1,30,978000001\n2,42,978000002\n"),
)


@pytest.mark.parametrize(
    ("figure", "may_refuse", "call"), [pytest.param(*rest, id=name) for name, *rest in CASES]
)
def test_the_right_figure_or_an_error(figure, may_refuse, call):
    try:
        got = call()
    except rt.RanktallyError:
        if not may_refuse:
            raise
    else:
        assert got == pytest.approx(figure, abs=1e-9)
