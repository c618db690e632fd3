"""Formats as their writers produce them, labels that are never dropped, and public files."""

import json
import pickle
import sqlite3
import zipfile

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.orc
import pytest
from scipy import sparse

import ranktally as rt

FRAME = pl.DataFrame({"user": [1, 2], "predictions": [[5, 7], [7, 5]], "target": [7, 7]})


def positions(ranks):
    return ranks.positions().tolist()


def test_the_reading_is_shown(tmp_path, cli):
    (tmp_path / "run.csv").write_text("user,item,distance,title\n1,5,0.1,a\n1,7,0.2,b\n")
    (tmp_path / "qrels").write_text("1 0 7 1\n")
    paths = tmp_path / "run.csv", tmp_path / "qrels"
    inputs = rt.evaluate_file(*paths).inputs
    assert inputs["predictions"] == {
        "format": "csv",
        "layout": "long",
        "columns": {"key": ["user"], "item": ["item"], "distance": ["distance"]},
        "order": "rising distance",
        "paired": None,
        "unused": ["title"],
    }
    assert (inputs["targets"]["format"], inputs["targets"]["paired"]) == ("trec", "by key")
    ranks = pickle.loads(pickle.dumps(rt.rank_file(*paths)))
    assert ranks[:1].metrics().inputs == inputs
    done = cli("score", paths[0], "-t", paths[1], "--json")
    assert json.loads(done.stdout)["inputs"] == inputs
    assert done.stderr.splitlines() == [
        "predictions: csv, long layout; distance=distance item=item key=user; rising distance; unused: title",
        "targets: trec, long layout; gain=relevance key=query target=doc; paired by key; unused: iteration",
    ]


def workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("[Content_Types].xml", "")
        archive.writestr("xl/workbook.xml", "")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: pyarrow.orc.write_table(FRAME.to_arrow(), path), "ORC.*read_table"),
        (FRAME.write_avro, "Avro.*read_avro"),
        (workbook, "Excel.*save the sheet as CSV"),
        (lambda path: (path / "_delta_log").mkdir(parents=True), "Delta.*scan_delta"),
    ],
)
def test_other_formats_are_named(tmp_path, write, message):
    write(tmp_path / "dump")
    with pytest.raises(rt.InputError, match=message):
        rt.rank_file(tmp_path / "dump")


def test_the_type_of_an_unused_column_cannot_matter(tmp_path):
    unused = "[1, 2]::INT[2] AS a, INTERVAL 1 DAY AS b, 1e30::HUGEINT AS c, {'x': NULL} AS d, 1::BIT AS e"
    table = duckdb.from_arrow(FRAME.to_arrow()).project(f"*, {unused}")
    table.write_parquet(str(tmp_path / "a.parquet"))
    frame = FRAME.with_columns(
        pl.Series("a", [object()] * 2), b=pl.lit(2**100, pl.Int128), c=[None]
    )
    for ranks in (rt.rank_table(table), rt.rank_file(tmp_path / "a.parquet"), rt.rank_table(frame)):
        assert positions(ranks) == [2, 1]


def test_fields_of_structs(tmp_path):
    nested = FRAME.select(request=pl.struct("user", "target"), out=pl.struct(ids="predictions"))
    nested.write_parquet(tmp_path / "a.parquet")
    columns = {"key": "request.user", "target": "request.target", "predictions": "out.ids"}
    ranks = rt.rank_file(rt.Source(tmp_path / "a.parquet", columns=columns))
    assert (positions(ranks), ranks.keys) == ([2, 1], [1, 2])


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_files_line_up_with_the_scores(tmp_path, form):
    np.save(tmp_path / "scores.npy", [[3.0, 2, 1], [3, 2, 1]])
    sparse.save_npz(tmp_path / "test.npz", form([[0, 0, 1], [0, 1, 0]]))
    sparse.save_npz(tmp_path / "train.npz", form([[1, 0, 0], [0, 0, 0]]))
    files = tmp_path / "scores.npy", tmp_path / "test.npz"
    assert positions(rt.rank_file(*files, exclude=tmp_path / "train.npz", first_id=1)) == [2, 2]


def test_a_folder_of_the_papers_pickles_holds_targets(tmp_path, cli):
    for name in ("train.txt", "test.txt"):
        (tmp_path / name).write_bytes(pickle.dumps(([[1, 2], [1], [3]], [3, 2, 1])))
    np.save(tmp_path / "scores.npy", [[1.0, 2, 3]] * 3)
    done = cli("score", tmp_path / "scores.npy", "-t", tmp_path, "--first-id", 1, "-m", "mrr")
    assert done.stdout.startswith("mrr  0.611111")
    keys = rt.rank_file(tmp_path / "scores.npy", tmp_path, first_id=1).keys
    assert keys == [(0, 2), (0, 1), (1, 1)]


def test_a_stream_is_pulled_on_the_calling_thread():
    cursor = sqlite3.connect(":memory:").execute(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 50000) SELECT 5, 7, 7 FROM n"
    )
    schema = pa.schema([(name, pa.int64()) for name in ("rec_1", "rec_2", "target")])
    rows = iter(lambda: cursor.fetchmany(100), [])
    batches = (pa.record_batch([*map(list, zip(*own, strict=True))], schema=schema) for own in rows)
    ranks = rt.rank_table(pa.RecordBatchReader.from_batches(schema, batches), threads=4)
    assert positions(ranks) == [2] * 50_000


def test_a_failed_read_is_no_bad_data(tmp_path):
    def batches():
        yield from FRAME.to_arrow().to_batches() * 3
        raise ConnectionError("the line went dead")

    with pytest.raises(OSError, match="the line went dead"):
        rt.rank_table(pa.RecordBatchReader.from_batches(FRAME.to_arrow().schema, batches()))
    with pytest.raises(FileNotFoundError) as caught:
        rt.rank_table(FRAME, tmp_path / "absent.csv")
    assert caught.value.filename == str(tmp_path / "absent.csv")


def test_rows_of_one_frame_stay_together_whatever_its_index():
    frame = FRAME.to_pandas().assign(seen=[[5], []], group=["x", "y"])
    for own in (frame, frame[::-1], frame.set_index([[9, 4]]), frame.set_index([[3, 3]])):
        expected = [1] * 2
        assert positions(rt.rank_lists(own.predictions, own.target, exclude=own.seen)) == expected
        assert (
            positions(rt.rank_table(own[["predictions"]], own.target, exclude=own.seen)) == expected
        )
        ranks = rt.rank_lists(own.predictions.tolist(), own.target, keys=own.user)
        assert dict(zip(ranks.keys, positions(ranks), strict=True)) == {1: 2, 2: 1}


def test_labels_are_joined_or_refused():
    ranks = rt.rank_lists([[1], [2], [3]], [1, 9, 3], keys=[("a", 0), ("b", 0), ("a", 1)])
    for labels in ({"b": "new", "a": "old"}, pd.Series({"b": "new", "a": "old"})):
        assert ranks.by(labels)["new"].keys == [("b", 0)]
    assert ranks[pd.Series({"b": True, "a": False})].keys == [("b", 0)]
    with pytest.raises(rt.InputError, match="none for the key 'b'"):
        ranks.by({"a": "old"})
    for targets in (pd.Series([1, 0], [1, 0]), pd.DataFrame({"target": [1, 0]}, [1, 0])):
        with pytest.raises(rt.InputError, match="in the order of the cases"):
            rt.rank_scores(np.eye(2), targets)
    assert positions(rt.rank_scores(np.eye(2), pd.Series([0, 1], [4, 9]))) == [1, 1]
    assert positions(rt.rank_scores(np.eye(2), pd.Series([1, 0], [4, 9]), keys=[9, 4])) == [1, 1]


@pytest.mark.parametrize("pad", [-1, -100, None, np.nan, 0])
@pytest.mark.parametrize("form", [list, np.array, pa.array, pd.DataFrame])
def test_padding_means_the_same_everywhere(tmp_path, pad, form):
    lists, targets = [[pad, 5, 7], [7, pad, pad]], [[7, pad], [pad, pad]]
    options = {"pad": 0} if pad == 0 else {}
    frame = pd.DataFrame({"predictions": lists, "target": targets})
    frame.to_csv(tmp_path / "a.csv")
    frame.to_json(tmp_path / "a.json", orient="records")
    for ranks in (
        rt.rank_lists(form(lists), form(targets), **options),
        rt.rank_table(frame, **options),
        *(rt.rank_file(path, **options) for path in tmp_path.iterdir()),
    ):
        np.testing.assert_equal(positions(ranks), [2, np.nan])


def follow(call, index=0):
    """The options of the hint that the call's error gives."""
    with pytest.raises(rt.InputError) as caught:
        call()
    return caught.value.hints[index].options


def test_ncf_ratings(real_data):
    path = real_data / "public_truth" / "ml-1m.test.rating"
    users, items = np.loadtxt(path, int)[:, :2].T
    lists = {user: [0, item] if item else [0] for user, item in zip(users, items, strict=True)}
    described = follow(lambda: rt.rank_table(lists, path), 1)
    every_row = follow(lambda: rt.rank_table(lists, rt.Source(path, **described)), -1)
    result = rt.rank_table(lists, rt.Source(path, **described), **every_row).metrics("mrr")
    assert result["mrr"] == pytest.approx(np.where(items, 0.5, 1).mean())


def test_gowalla_lines(real_data):
    path = real_data / "public_truth" / "gowalla-test.txt"
    lines = [[*map(int, line.split())] for line in path.read_text().splitlines()]
    lists = {user: items[:1] for user, *items in lines[::-1]}
    described = follow(lambda: rt.rank_table(lists, path))
    result = rt.rank_table(lists, rt.Source(path, **described)).metrics("recall")
    assert result["recall"] == pytest.approx(np.mean([1 / (len(line) - 1) for line in lines]))


def test_beir_judgements(real_data):
    path = real_data / "public_truth" / "dbpedia-qrels.tsv"
    rows = pd.read_csv(path, sep="\t").groupby("query-id")
    lists = {query: own["corpus-id"].tolist() for query, own in rows}
    expected = [
        1 / (own.score.to_numpy().nonzero()[0][0] + 1) for _, own in rows if own.score.any()
    ]
    assert rt.rank_table(lists, path).metrics("mrr")["mrr"] == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(("model", "mrr"), [("UU-B", 0.3463), ("II-B", 0.2119)])
def test_lenskit_lists(real_data, model, mrr):
    lists, truth = real_data / "lenskit" / "recs.csv", real_data / "lenskit" / "truth.csv"
    every_row = follow(lambda: rt.rank_file(lists, truth), -1)
    with pytest.raises(rt.InputError, match=r"'Algorithm'.*keep the rows of one"):
        rt.rank_file(lists, truth, **every_row)
    own = pl.read_csv(lists).filter(pl.col("Algorithm") == model)
    result = rt.rank_table(own, truth, **every_row).metrics("mrr@20")
    assert result["mrr@20"] == pytest.approx(mrr, abs=5e-5)
