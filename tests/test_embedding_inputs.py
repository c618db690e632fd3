"""Embeddings as columns of lists, in Parquet, and on the command line."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ranktally as rt

RANDOM = np.random.default_rng(0)
QUERIES = RANDOM.normal(size=(60, 16)).astype(np.float32)
ITEMS = RANDOM.normal(size=(200, 16)).astype(np.float32)
BIAS = RANDOM.normal(size=200).astype(np.float32)
TARGETS = (QUERIES @ ITEMS.T + 4 * RANDOM.normal(size=(60, 200))).argmax(1)
USERS = [f"u{row}" for row in range(60)]
SKUS = [f"s{row}" for row in range(200)]
TRUTH = pd.DataFrame({"user": USERS, "target": [SKUS[at] for at in TARGETS]})[::-1]


def places(scores):
    return (scores > scores[np.arange(60), TARGETS, None]).sum(1) + 1


def mrr_at_10(scores):
    return pytest.approx(np.where(places(scores) <= 10, 1 / places(scores), 0).mean())


COLUMNS = {
    "pandas": lambda rows: pd.Series(list(rows)),
    "pandas of lists": lambda rows: pd.Series(rows.tolist()),
    "pandas of Arrow lists": lambda rows: pd.Series(
        list(rows), dtype=pd.ArrowDtype(pa.list_(pa.float32()))
    ),
    "polars list": lambda rows: pl.Series(rows.tolist()),
    "polars array": pl.Series,
    "arrow": lambda rows: pa.array(list(rows)),
    "arrow in chunks": lambda rows: pa.chunked_array([list(rows[:7]), list(rows[7:])]),
    "arrow of fixed size": lambda rows: pa.FixedSizeListArray.from_arrays(rows.ravel(), 16),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_columns_of_lists(name):
    ranks = rt.rank_embeddings(COLUMNS[name](QUERIES), COLUMNS[name](ITEMS), TARGETS)
    assert ranks.positions().tolist() == places(QUERIES @ ITEMS.T).tolist()


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    queries = pa.table({"user": USERS, "embedding": list(QUERIES)})
    pq.write_table(queries, "q.parquet", row_group_size=7)
    pl.DataFrame({"sku": SKUS, "title": SKUS, "vector": ITEMS}).write_parquet("i.parquet")
    TRUTH.to_csv("t.csv", index=False)
    for name, array in {"q": QUERIES, "i": ITEMS, "b": BIAS, "t": TARGETS}.items():
        np.save(name, array)


@pytest.mark.usefixtures("files")
class TestFiles:
    def score(self, cli, *flags):
        return json.loads(cli("score", *flags, "-m", "mrr@10", "--json").stdout)

    def test_keys_and_ids_come_from_parquet(self):
        ranks = rt.rank_embeddings("q.parquet", "i.parquet", TRUTH)
        assert ranks.keys == USERS
        assert ranks.positions().tolist() == places(QUERIES @ ITEMS.T).tolist()
        best = rt.top_embeddings("q.parquet", rt.ItemIndex("i.parquet"), 1).ids[:, 0]
        assert best.tolist() == [SKUS[at] for at in (QUERIES @ ITEMS.T).argmax(1)]

    def test_the_command_joins_targets(self, cli):
        result = self.score(cli, "--queries=q.parquet", "--items=i.parquet", "-t", "t.csv")
        assert result["metrics"] == {"mrr@10": mrr_at_10(QUERIES @ ITEMS.T)}
        assert result["inputs"]["predictions"]["layout"] == "embeddings"

    def test_the_command_takes_a_bias_and_a_similarity(self, cli):
        flags = [
            "--queries=q.npy",
            "--items=i.npy",
            "--bias=b.npy",
            "--similarity=l2",
            "-t",
            "t.npy",
        ]
        scores = BIAS - ((QUERIES[:, None] - ITEMS) ** 2).sum(2)
        assert self.score(cli, *flags)["metrics"] == {"mrr@10": mrr_at_10(scores)}

    def test_one_file_holds_everything(self, cli):
        np.savez(
            "all", queries=QUERIES, items=ITEMS, item_ids=np.arange(200) + 5, targets=TARGETS + 5
        )
        result = self.score(cli, "--queries=all.npz", "--items=all.npz", "--save=ranks.npz")
        assert result["metrics"] == {"mrr@10": mrr_at_10(QUERIES @ ITEMS.T)}
        assert rt.Ranks.load("ranks.npz").positions().tolist() == places(QUERIES @ ITEMS.T).tolist()

    def test_a_column_that_could_be_the_ids_is_asked_about(self, cli):
        pl.DataFrame({"code": SKUS, "vector": ITEMS}).write_parquet("i.parquet")
        with pytest.raises(rt.InputError, match=r"'code' could hold the ids.*items=Source"):
            rt.rank_embeddings(QUERIES, "i.parquet", TARGETS)
        unnamed = rt.Source("i.parquet", columns={"item": None})
        assert rt.rank_embeddings(QUERIES, unnamed, TARGETS).metrics("mrr@10") == {
            "mrr@10": mrr_at_10(QUERIES @ ITEMS.T)
        }
        flags = ["--queries=q.parquet", "--items=i.parquet", "-t", "t.csv"]
        assert "--column item=NAME" in cli("score", *flags, status=2).stderr
        result = self.score(cli, *flags, "--column=item=code")
        assert result["metrics"] == {"mrr@10": mrr_at_10(QUERIES @ ITEMS.T)}

    @pytest.mark.parametrize("key", ["visit", "index"])
    def test_a_column_that_could_be_the_key_is_asked_about(self, cli, key):
        pq.write_table(pa.table({key: USERS, "embedding": list(QUERIES)}), "q.parquet")
        flags = ["--queries=q.parquet", "--items=i.parquet", "-t", "t.csv"]
        assert "could be a key" in cli("score", *flags, status=2).stderr
        result = self.score(cli, *flags, f"--column=key={key}", "--column=target_key=user")
        assert result["metrics"] == {"mrr@10": mrr_at_10(QUERIES @ ITEMS.T)}

    def test_a_copied_part_is_refused(self):
        for name in ("part.parquet", "part copy.parquet"):
            pq.write_table(pa.table({"vector": list(ITEMS)}), name)
        with pytest.raises(rt.InputError, match="is a copy of"):
            rt.rank_embeddings(QUERIES, "part*.parquet", TARGETS)

    @pytest.mark.parametrize("row", [[1.0], None, [1.0, None]])
    def test_a_broken_vector_is_refused(self, row):
        column = pa.array([[1.0, 2.0], row])
        pq.write_table(pa.table({"vector": column}), "bad.parquet")
        for items in (column, "bad.parquet"):
            with pytest.raises(rt.InputError, match=r"missing|NaN"):
                rt.rank_embeddings([[1.0, 2.0]], items, [0])

    def test_nothing_beside_the_items_is_dropped(self):
        np.savez("model", items=ITEMS, bias=BIAS)
        with pytest.raises(rt.InputError, match="bias in the file"):
            rt.rank_embeddings(QUERIES, "model.npz", TARGETS)
        ranks = rt.rank_embeddings(QUERIES, "model.npz", TARGETS, bias="model.npz")
        assert ranks.positions().tolist() == places(QUERIES @ ITEMS.T + BIAS).tolist()
        with pytest.raises(rt.InputError, match="has their ids"):
            rt.rank_embeddings(QUERIES, "i.parquet", TARGETS, first_id=1)

    @pytest.mark.parametrize(
        ("flags", "cause"),
        [
            ([], "either predictions"),
            (["--queries=q.npy"], "need both"),
            (["q.npy", "--similarity=l2"], "need both"),
            (["--queries=q.npy", "--items=i.npy", "--save=i.npy"], "overwritten"),
        ],
    )
    def test_flags_that_do_not_fit(self, cli, flags, cause):
        assert cause in cli("score", *flags, "-t", "t.npy", status=2).stderr
