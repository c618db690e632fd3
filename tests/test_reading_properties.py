"""The outcome of reading, figure or error, depends on the data alone."""

import csv
import gzip
import io
import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import of_list, outcome
from scipy import sparse

import ranktally as rt
from ranktally._driver import rank_input
from ranktally._inputs import file_input
from ranktally._options import Options

METRICS = ["mrr", "recall", "ndcg"]
# Cells that change how their neighbours would be read, beside plain ones.
WORDS = ["a", "b", "a b", "a|b", "b;a", "a,b", "[a]", "['b', 'a']", "b|a b", "", "nan"]
NUMBERS = ["5", "7", "5 7", "7,5", "[7, 5]", "07", "7.0", "7,0", "5|7", "0", "0 0", "-1", "", "a"]
SCORES = ["1", "2", "3", "0.5", "2,5", "1,250", "", "-1"]
KEYS = ["1", "2", "3", "4", "5", "6"]
TABLES = [
    {"predictions": WORDS, "target": WORDS},
    {"predictions": NUMBERS, "target": NUMBERS},
    {"user": KEYS, "predictions": NUMBERS, "model": ["x"] * 9 + ["y"], "target": NUMBERS},
    {"rec_1": WORDS, "rec_2": WORDS, "target": WORDS},
    {"user": KEYS[:2], "item": KEYS, "score": SCORES, "rel": ["0", "1", "2"]},
    {"user": KEYS[:2], "item": KEYS, "rank": KEYS[:3], "score": SCORES, "rel": ["0", "1"]},
    {"user": KEYS, "predictions": WORDS},
    {"user": KEYS[:3], "item": ["a", "b", "a b", "5", "7"], "score": SCORES},
]


@st.composite
def tables(draw, choices):
    """Each column takes a few of its values, so that many tables are readable."""
    columns = draw(st.sampled_from(choices))
    few = [draw(st.lists(st.sampled_from(own), min_size=2, max_size=4)) for own in columns.values()]
    rows = draw(st.lists(st.tuples(*map(st.sampled_from, few)), min_size=1, max_size=6))
    return list(columns), rows


def as_csv(names, rows):
    text = io.StringIO()
    csv.writer(text).writerows([names, *rows])
    return text.getvalue()


def as_json(names, rows):
    """As Spark writes it, with no nulls."""
    records = ({name: cell for name, cell in zip(names, row, strict=True) if cell} for row in rows)
    return "".join(json.dumps(record) + "\n" for record in records if record)


def result_or_refusal(predictions, targets, **options):
    options = Options(on_missing="miss", on_unknown="miss", **options)
    try:
        return outcome(rank_input(file_input(predictions), targets, options).ranks.metrics(METRICS))
    except rt.RanktallyError:
        return "refused"


def write_parts(folder, spell, names, rows, cut=0):
    folder.mkdir()
    for number, own in enumerate([rows[:cut], rows[cut:]]):
        (folder / str(number)).write_text(spell(names, own), "utf-8")
    return folder


@settings(max_examples=1000)
@given(
    tables(TABLES),
    tables([{"user": KEYS[:3], "target": WORDS}, {"user": KEYS[:3], "item": NUMBERS}]),
    st.sampled_from([as_csv, as_json]),
    st.randoms(use_true_random=True),
)
def test_no_order_chunk_size_or_thread_count_changes_the_outcome(table, truth, spell, random):
    is_inline = {"target", "rel"} & {*table[0]}
    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        for attempt in range(4):
            paths = []
            for name, (names, rows) in {"p": table, "t": truth}.items():
                rows = random.sample(rows, len(rows))
                # Parts with the same keys and targets are refused as copies.
                cut = 0 if {"user", "target"} <= {*names} else random.randrange(len(rows))
                paths.append(
                    write_parts(Path(scratch, f"{name}{attempt}"), spell, names, rows, cut)
                )
            batch = random.choice([None, (1, 1), (20, 2)])
            targets = None if is_inline else paths[1]
            outcomes.append(result_or_refusal(paths[0], targets, batch=batch, threads=attempt + 1))
    assert outcomes == outcomes[:1] * 4


def test_a_row_past_the_first_chunks_counts_as_the_first_would(tmp_path):
    """Each odd row changes the reading of the 40,000 plain ones."""
    for plain, odd in [
        (("b a", "a"), ("x|y", "y")),
        (("a;b", "b"), ("b|a;b", "b")),
        (("5 7", "7"), ("5 07", "7")),
        (("[a]", "[a]"), ("a", "b")),
        (("5 7", "7,0"), ("5 7", "5,7")),
    ]:
        outcomes = []
        for rows in ([odd] + [plain] * 40_000, [plain] * 40_000 + [odd]):
            (tmp_path / "a").write_text(as_csv(["predictions", "target"], rows), "utf-8")
            outcomes.append(result_or_refusal(tmp_path / "a", None))
        assert outcomes[0] == outcomes[1], odd


ITEMS = 8
CASE = st.tuples(
    st.permutations(range(ITEMS)),
    st.dictionaries(st.integers(2, ITEMS - 1), st.integers(1, 3), min_size=1, max_size=3),
    st.lists(st.integers(0, 1), max_size=1),
)


def table_files(frame, folder, name):
    """One table in every format."""
    path, table = folder / name, pa.table(frame)
    frame.to_csv(f"{path}.csv")
    frame.to_csv(f"{path}.tsv", sep="\t", index=False, encoding="utf-16")
    frame.to_json(f"{path}.jsonl", orient="records", lines=True)
    frame.to_json(f"{path}.json", orient="records", indent=1)
    pq.write_table(table, f"{path}.parquet")
    pl.from_arrow(table).write_ipc(f"{path}.arrow")
    pl.from_arrow(table).write_ipc_stream(f"{path}.arrows", compression="zstd")
    Path(f"{path}.gz").write_bytes(gzip.compress(Path(f"{path}.jsonl").read_bytes()))
    with zipfile.ZipFile(f"{path}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(f"{path}.csv", "table.csv")
    return sorted(folder.glob(f"{name}.*"))


@settings(max_examples=25)
@given(st.lists(CASE, min_size=2, max_size=5), st.sampled_from([int, "item {}".format]))
def test_one_data_set_gives_one_outcome_everywhere(cases, spell):
    keys = [f"u{case}" for case in range(len(cases))]
    lists = [[*map(spell, order)] for order, _, _ in cases]
    gains = [{spell(item): gain for item, gain in own.items()} for _, own, _ in cases]
    seen = [[*map(spell, own)] for _, _, own in cases]
    scores = -np.argsort([order for order, _, _ in cases]).astype(float)
    item_ids = [*map(spell, range(ITEMS))]
    left = [[id for id in row if id not in own] for row, own in zip(lists, seen, strict=True)]
    expected = [np.mean([*map(of_list, [name] * len(cases), left, gains)]) for name in METRICS]

    judged = dict(zip(keys[::-1], gains[::-1], strict=True))
    history = dict(zip(keys[::-1], seen[::-1], strict=True))
    truth = pd.DataFrame(
        [(key, *pair) for key, own in judged.items() for pair in own.items()],
        columns=["user", "item", "rel"],
    )
    rows = [
        (key, id, at) for key, own in zip(keys, lists, strict=True) for at, id in enumerate(own)
    ]
    long = pd.DataFrame(rows, columns=["user", "item", "rank"]).sample(frac=1, random_state=0)
    layouts = {
        "list": pd.DataFrame({"user": keys, "predictions": lists}),
        "wide": pd.DataFrame(lists, keys).add_prefix("rec_").reset_index(names="user"),
        "ranks": long.reset_index(drop=True),
        "distances": long.rename(columns={"rank": "distance"}).reset_index(drop=True),
    }
    run = {
        key: dict(zip(item_ids, own, strict=True)) for key, own in zip(keys, scores, strict=True)
    }
    by_user = pd.Series(lists, pd.Index(keys, name="user"))
    found = [
        rt.rank_lists(lists, gains, exclude=seen),
        rt.rank_lists(np.array(lists), truth, exclude=history, keys=keys),
        rt.rank_lists(pa.array(lists), judged, exclude=pd.Series(history), keys=keys),
        rt.rank_lists(by_user, pd.Series(judged), exclude=history),
        rt.rank_scores(scores, gains, item_ids=item_ids, exclude=seen),
        rt.rank_embeddings(
            scores, np.eye(ITEMS), judged, item_ids=item_ids, exclude=seen, keys=keys
        ),
        rt.rank_table(run, judged, exclude=history),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        truths = table_files(truth, folder, "truth")
        for name, frame in layouts.items():
            for table in (frame, pl.from_pandas(frame), pa.table(frame).to_reader(1)):
                found.append(rt.rank_table(table, truth, exclude=history))
            for path, targets in zip(table_files(frame, folder, name), truths, strict=True):
                found.append(rt.rank_file(path, targets, exclude=history))
        for name, content in {"run": run, "judged": judged, "history": history}.items():
            (folder / name).write_text(json.dumps(content), "utf-8")
        found.append(rt.rank_file(folder / "run", folder / "judged", exclude=folder / "history"))
        np.savez(folder / "scores.npz", scores=scores, item_ids=item_ids, user=keys)
        found.append(rt.rank_file(folder / "scores.npz", truths[0], exclude=history))
        dense = [[own.get(id, 0) for id in item_ids] for own in gains]
        sparse.save_npz(folder / "gains.npz", sparse.csr_array(dense))
        found.append(rt.rank_file(folder / "scores.npz", folder / "gains.npz", exclude=seen))
    for ranks in found:
        np.testing.assert_allclose(
            [*ranks.metrics(METRICS).values()], expected, err_msg=str(ranks.inputs)
        )
