"""Dumps in every format and layout."""

import gzip
import json
import re
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_same, outcome

import ranktally as rt

DUMPS = Path(__file__).parent / "data" / "dumps"
METRICS = ["hit@3", "mrr@3"]


@pytest.mark.parametrize("path", sorted((DUMPS / "same").iterdir()), ids=lambda path: path.name)
def test_samples_that_hold_the_same_cases(path):
    is_inline = not path.name.startswith(("long", "structs", "spark"))
    for targets in [DUMPS / "targets.csv"] + [None] * is_inline:
        assert rt.evaluate_file(path, targets, METRICS) == pytest.approx(
            {"hit@3": 0.75, "mrr@3": 11 / 24}
        )
        ranks = rt.rank_file(path, targets)
        assert dict(zip(ranks.keys, ranks.positions(), strict=True)) == {
            "s1": 1,
            "s2": 2,
            "s3": 3,
            "s4": np.inf,
        }
        assert ranks.keys[0] == ("s4" if targets else "s1")


@pytest.mark.parametrize(
    ("name", "joined", "message"),
    [
        ("elided_list.csv", False, r"line 2: .*'\.\.\.'"),
        ("repeated_key.csv", True, r"line 6: key 's2'.*repeated"),
        ("nan_score.csv", True, r"line 2: .*NaN"),
        ("unknown_columns.csv", False, r"line 1: .*'a', 'b', 'c'.*columns="),
        ("no_common_key.csv", True, r"no key in common.*'u1'.*'s4'"),
        ("cut_short.csv.gz", False, r"line \d+: .*cut short"),
        ("cut_short.jsonl", False, r"line 2: .*ends early"),
        ("cut_short.npy", True, r"cut short.*row \d"),
    ],
)
def test_samples_that_are_refused(name, joined, message):
    with pytest.raises(ValueError, match=f"{re.escape(name)}.*{message}"):
        rt.evaluate_file(
            DUMPS / "refused" / name, DUMPS / "targets.csv" if joined else None, METRICS
        )


def as_csv(frame, path, **options):
    frame.to_csv(path, index=False, **options)


WRITERS = {
    "csv": as_csv,
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t"),
    "zst": lambda frame, path: path.write_bytes(pa.compress(frame.to_csv().encode(), "zstd")),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "parquet": lambda frame, path: frame.to_parquet(path, row_group_size=7000),
}
TABLES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "pyarrow": lambda frame: pa.table(frame).to_reader(max_chunksize=999),
    "duckdb": lambda frame: duckdb.from_arrow(pa.table(frame)),
}


def as_given(form, frame, path):
    if form in TABLES:
        return TABLES[form](frame)
    WRITERS[form](frame, path := path.with_suffix(f".{form}"))
    return path


@pytest.fixture(scope="module", params=["int", "str"])
def dump(request):
    """Enough cases for several chunks, and so for several threads."""
    random, cases = np.random.default_rng(0), 15_000
    lists = random.permuted(np.tile(np.arange(12), (cases, 1)), axis=1)[:, :6] * 1001
    targets = random.integers(0, 12, cases) * 1001
    if request.param == "str":
        lists, targets = (
            np.char.add("é ", ids.astype(str)).astype(object) for ids in (lists, targets)
        )
    keys = {
        "Session ID": [f"s{case // 3}" for case in range(cases)],
        "position": np.arange(cases) % 3,
    }
    long = pd.DataFrame(
        {name: np.repeat(column, 6) for name, column in keys.items()} | {"item": lists.ravel()}
    )
    places = np.tile(np.arange(6), cases)
    layouts = {
        "list": pd.DataFrame(keys | {"predictions": lists.tolist()}),
        "structs": pd.DataFrame(
            keys
            | {
                "recs": [
                    [{"score": -at, "item": id} for at, id in enumerate(row)]
                    for row in lists.tolist()
                ]
            }
        ),
        "wide": pd.DataFrame(keys | {f"rec_{at + 1}": lists[:, at] for at in (5, 0, 1, 2, 3, 4)}),
        "ranks": long.assign(rank=places, score=-places).sample(frac=1, random_state=0),
        "scores": long.assign(score=0.5 - places).sample(frac=1, random_state=0),
    }
    return layouts, pd.DataFrame(keys | {"target": targets}), rt.rank_lists(lists, targets)


@pytest.mark.parametrize("layout", ["list", "structs", "wide", "ranks", "scores"])
@pytest.mark.parametrize("form", [*WRITERS, *TABLES])
def test_every_layout_in_every_form(tmp_path, dump, form, layout):
    layouts, targets, expected = dump
    rank, frame = rt.rank_table if form in TABLES else rt.rank_file, layouts[layout]
    shuffled = targets.sample(frac=1, random_state=1)
    joined = rank(as_given(form, frame, tmp_path / "a"), as_given(form, shuffled, tmp_path / "t"))
    assert_same(joined, expected[shuffled.index], ["mrr@6"])
    assert joined.keys == list(zip(shuffled["Session ID"], shuffled["position"], strict=True))
    inline = rank(as_given(form, frame.merge(targets), tmp_path / "b"))
    assert outcome(inline.metrics("mrr@6")) == outcome(expected.metrics("mrr@6"))
    if len(frame) == len(targets):
        assert_same(
            rank(as_given(form, frame, tmp_path / "a"), targets["target"].tolist()),
            expected,
            ["mrr@6"],
        )


@pytest.mark.parametrize("layout", ["list", "scores"])
def test_parts_of_mixed_formats(tmp_path, dump, layout):
    layouts, targets, expected = dump
    frame, forms = layouts[layout], [*WRITERS] * 2
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), len(forms))):
        as_given(forms[number], frame.iloc[rows], tmp_path / f"part-{number}")
    as_given("csv", frame[:0], tmp_path / "a-header-only")
    for name in ("_SUCCESS", "part-empty.csv", ".part-0.crc"):
        (tmp_path / name).write_bytes(b"" if "crc" not in name else b"\x80\x02")
    assert_same(rt.rank_file(tmp_path, targets), expected, ["mrr@6"])
    if layout == "list":
        assert_same(rt.rank_file(tmp_path / "*", targets["target"]), expected, ["mrr@6"])
        with pytest.raises(ValueError, match="15000 rows but targets has 14999"):
            rt.rank_file(tmp_path, targets["target"][1:])


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
@pytest.mark.parametrize(
    "options", [{}, {"use_dictionary": False}, {"data_page_version": "2.0", "data_page_size": 999}]
)
def test_parquet_codecs_and_encodings(tmp_path, codec, options):
    random = np.random.default_rng(0)
    lists = [
        [None if id == 0 else id for id in random.integers(-1, 30, size).tolist()]
        for size in random.integers(0, 20, 3000)
    ]
    lists[:1500] = [[id or 1 for id in row] for row in lists[:1500]]
    targets = random.integers(1, 30, 3000)
    table = pa.table(
        {
            "predictions": [row or (None if at % 2 else []) for at, row in enumerate(lists)],
            "target": targets,
        }
    )
    pq.write_table(table, tmp_path / "a.parquet", compression=codec, row_group_size=1500, **options)
    assert_same(rt.rank_file(tmp_path / "a.parquet"), rt.rank_lists(lists, targets))


CASE = st.tuples(
    st.lists(st.integers(0, 3), min_size=8, max_size=8),
    st.dictionaries(st.integers(0, 9), st.integers(0, 3), min_size=1),
    st.lists(st.integers(0, 7), max_size=3),
)


@settings(max_examples=150)
@given(
    st.lists(CASE, min_size=1, max_size=5), st.sampled_from(["keep", "miss", "skip"]), st.booleans()
)
def test_a_long_table_equals_its_matrix(cases, on_excluded, by_rank):
    scores, gains, exclude = (list(column) for column in zip(*cases, strict=True))
    options = {"exclude": exclude, "ignore": [7], "on_excluded": on_excluded, "on_unknown": "miss"}
    rows = [
        (key, item, row[item], sum(other > row[item] for other in row))
        for item in range(8)
        for key, row in enumerate(scores)
    ]
    table = pd.DataFrame(rows, columns=["user", "item", "score", "rank"]).drop(
        columns=[] if by_rank else "rank"
    )
    judged = pd.DataFrame(
        [(key, *pair) for key, own in enumerate(gains) for pair in own.items()],
        columns=["user", "item", "rel"],
    )
    expected = rt.rank_scores(scores, gains, **options)
    assert_same(rt.rank_table(table, judged, depth=8, **options), expected)
    as_dicts = {key: dict(enumerate(row)) for key, row in enumerate(scores)}
    assert_same(rt.rank_table(as_dicts, dict(enumerate(gains)), depth=8, **options), expected)


def test_dicts_as_ranx_holds_them():
    judged = {"q1": {"a": 1}, "q2": {"b": 2, "c": 0}, "q3": ["z"]}
    for run in (
        {"q2": ["a", "b"], "q1": ["a"], "q3": []},
        {"q2": {"b": 0.1, "a": 0.9}, "q1": {"a": 1}, "q3": {}},
    ):
        assert rt.rank_table(run, judged).positions().tolist() == [1, 2, np.inf]
    assert rt.rank_table(
        {("s", 1): [5, 6], ("s", 0): [6, 5]}, {("s", 0): 5, ("s", 1): 5}
    ).positions().tolist() == [2, 1]


def test_matrices(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[2, 0, 1], [0, 1, 2]]))
    (tmp_path / "t.txt").write_text("2\n1\n")
    (tmp_path / "t.csv").write_text("session,target\na,2\nb,1\n")
    with pytest.raises(ValueError, match='kind="lists" or kind="scores"'):
        rt.rank_file(tmp_path / "a.npy", tmp_path / "t.txt")
    assert rt.rank_file(
        tmp_path / "a.npy", tmp_path / "t.txt", kind="lists"
    ).positions().tolist() == [1, 2]
    ranks = rt.rank_file(tmp_path / "a.npy", tmp_path / "t.csv", kind="scores")
    assert (ranks.positions().tolist(), ranks.keys) == ([2, 2], ["a", "b"])


@pytest.mark.parametrize("form", ["csv", "tsv.gz", "zst", "jsonl", "json", "parquet"])
def test_a_part_cut_short_is_never_a_result(tmp_path, form):
    frame = pd.DataFrame({"target": range(3000), "predictions": [[1, 2, 3]] * 3000})
    as_given(form, frame, tmp_path / "part-0")
    whole = (path := as_given(form, frame, tmp_path / "part-1")).read_bytes()
    for end in (len(whole) - 3, len(whole) - 6):
        path.write_bytes(whole[:end])
        with pytest.raises(ValueError, match=rf"{re.escape(path.name)}: .*(cut short|damaged)"):
            rt.evaluate_file(tmp_path, metrics="hit@3")


def test_an_error_far_into_a_file_has_its_line(tmp_path):
    rows = ['s,"[1,\n 2]",1\r\n', "\r\n"] * 60_000
    (tmp_path / "a.csv.gz").write_bytes(
        gzip.compress("".join(["session,preds,target\r\n", *rows, "s,1 2,-1\r\n", *rows]).encode())
    )
    with pytest.raises(ValueError, match=r"a\.csv\.gz: line 180002: .*target -1"):
        rt.evaluate_file(tmp_path / "a.csv.gz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"preds,target\n" + b"1 " * (33 << 20), "limit of 64 MiB"),
        (lambda: b"preds," + b"x" * (2 << 20) + b"\n1,1\n", "limit of 1 MiB"),
        (lambda: b'{"preds": [1], "x": ' + b"[" * 100_000, "limit of 200"),
        (lambda: b"preds,target\n" + b"[" * 100_000 + b"]" * 100_000 + b",1\n", "not a pair"),
    ],
)
def test_limits(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content())
    with pytest.raises(ValueError, match=message):
        rt.evaluate_file(tmp_path / "a")


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(path for path in (DUMPS / "same").iterdir() if path.is_file())),
    st.data(),
)
def test_damaged_files_give_an_error_or_a_result_but_never_a_crash(tmp_path_factory, path, data):
    content = bytearray(path.read_bytes())
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content) - 1))
        content[at : at + data.draw(st.integers(0, 2))] = bytes(
            [data.draw(st.sampled_from(b"\"'[](){},;: \n\\-.e09\xff"))]
        )
    (damaged := tmp_path_factory.getbasetemp() / "damaged").write_bytes(content)
    try:
        outcome = rt.evaluate_file(damaged, DUMPS / "targets.csv", "hit@1", on_missing="miss")
    except rt.RanktallyError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert path.suffix == ".parquet" or "could not be decoded" not in outcome
    else:
        assert outcome.cases == 4


@pytest.mark.parametrize(
    ("model", "hit", "mrr"),
    [
        ("ar", 0.59173127, 0.31602519),
        ("gru4rec", 0.57105943, 0.32889619),
        ("sr", None, None),
        ("vsknn", None, None),
    ],
)
def test_real_session_rec_dumps(real_data, cli, model, hit, mrr):
    dump, targets = (
        real_data / "session_rec" / f"{model}.csv",
        real_data / "session_rec" / "targets.csv",
    )
    rows = pd.read_csv(dump, sep=";").merge(pd.read_csv(targets))
    expected = rt.recipes.kstt(
        [text.split(",") for text in rows.Recommendations], rows.ItemId.astype(str).tolist(), 20
    )
    figures = json.loads(cli("score", dump, "--targets", targets, "--json").stdout)["metrics"]
    assert tuple(figures.values()) == pytest.approx(expected)
    assert hit is None or expected == pytest.approx((hit, mrr), abs=1e-8)


def test_real_trec_run_against_trec_eval(real_data):
    names = {
        "map": "map",
        "recip_rank": "mrr",
        "ndcg": "ndcg",
        "P": "precision",
        "recall": "recall",
    }
    names |= {"ndcg_cut": "ndcg", "map_cut": "map", "success": "hit"}
    expected = {}
    for name, _, value in map(
        str.split, (real_data / "trec" / "out.test.a").read_text().splitlines()
    ):
        stem, cutoff = re.fullmatch(r"(.*?)(?:_(\d+))?", name).groups()
        if stem in names:
            expected[names[stem] + (f"@{cutoff}" if cutoff else "")] = value
    result = rt.evaluate_file(
        real_data / "trec" / "results.test", real_data / "trec" / "qrels.test", expected, depth=1000
    )
    assert len(expected) == 42
    assert {name: f"{value:.4f}" for name, value in result.items()} == expected
