"""Seeded files shaped like production logs and competition entries, with each peer's query."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from inputs import Array, top_lists

Random = np.random.Generator


class Job(NamedTuple):
    files: tuple[Path, Path | None]
    """The predictions and the targets."""
    metric: str
    options: dict[str, Any]
    query: str
    """For DuckDB."""
    frame: pl.LazyFrame


def hex_keys(random: Random, count: int, length: int) -> pa.Array:
    """Distinct, and in no order."""
    keys = np.frombuffer(random.bytes(count * length).hex().encode(), f"S{length}")
    return pa.array(random.permutation(np.unique(keys))[:count]).cast(pa.string())


def popular(random: Random, count: int, items: int) -> Array:
    return (items * random.random(count) ** 3).astype(np.int32)


def ranked_items(random: Random, count: int, width: int, items: int) -> Array:
    steps = random.integers(1, 40, (count, width), dtype=np.int32).cumsum(1, dtype=np.int32)
    return (popular(random, count, items)[:, None] + steps) % items


def named_lists(lists: Array, names: pa.Array) -> pa.Array:
    offsets = np.arange(0, lists.size + 1, lists.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, names.take(lists.ravel()))


def chosen_items(random: Random, lists: Array, users: Array, share: float, items: int) -> Array:
    """An item for each of `users`; `share` of them come from the user's list."""
    listed = lists[users, (lists.shape[1] * random.random(len(users)) ** 2).astype(int)]
    return np.where(random.random(len(users)) < share, listed, popular(random, len(users), items))


def polars_recall(
    lists: pl.LazyFrame, events: pl.LazyFrame, key: str, top: pl.Expr
) -> pl.LazyFrame:
    """`events` has the key and an `item`."""
    targets = events.group_by(key).agg(pl.col("item").unique())
    found = top.list.set_intersection("item").list.len()
    return lists.join(targets, on=key).select((found / pl.col("item").list.len()).mean())


def nightly(
    folder: Path,
    scale: float,
    has_history: bool = False,
    width: int = 30,
    key_length: int = 36,
    compression: str = "snappy",
    buyers: float = 0.6,
) -> Job:
    """A million lists of text ids under text keys, 3M events, and a history of 4M rows."""
    random, count, items = np.random.default_rng(0), int(1e6 * scale), 100_000
    keys, lists = hex_keys(random, count, key_length), ranked_items(random, count, width, items)
    skus = pa.array([f"SKU-{number:07}" for number in range(items)])
    options = {"row_group_size": 100_000, "compression": compression}
    countries = random.choice(["DE", "FR", "NO", "US"], count, p=[0.5, 0.25, 0.15, 0.1])
    for country in np.unique(countries):
        (part := folder / "lists" / f"country={country}").mkdir(parents=True)
        rows = np.flatnonzero(countries == country)
        table = {"user_id": keys.take(rows), "recommendations": named_lists(lists[rows], skus)}
        pq.write_table(pa.table(table), part / "part-0.parquet", **options)
    logs = {"events": (buyers * count * random.random(int(5 * buyers * count)) ** 1.5).astype(int)}
    if has_history:
        logs["history"] = random.integers(0, count, 4 * count)
    for name, users in logs.items():
        chosen = chosen_items(random, lists, users, 0.25 if name == "events" else 0.2, items)
        table = {"user_id": keys.take(users), "item_id": skus.take(chosen)}
        pq.write_table(pa.table(table), folder / f"{name}.parquet", **options)

    parts, events, history = (
        folder / name for name in ("lists/*/*.parquet", "events.parquet", "history.parquet")
    )
    frame, top = pl.scan_parquet(parts), pl.col("recommendations")
    ours: dict[str, Any] = {}
    query = f"""
        WITH t AS (SELECT DISTINCT user_id, item_id FROM '{events}')
        SELECT avg(v) FROM (
            SELECT count(*) FILTER (list_position(recommendations, item_id) <= 10) / count(*) v
            FROM t JOIN '{parts}' USING (user_id) GROUP BY user_id)"""
    if has_history:
        ours = {"exclude": history, "on_excluded": "miss", "depth": 10}
        # polars has no difference of lists that keeps their order.
        buyers = frame.join(pl.scan_parquet(events).select("user_id"), on="user_id", how="semi")
        rows = buyers.select("user_id", item_id="recommendations").explode("item_id")
        unseen = rows.join(
            pl.scan_parquet(history), on=["user_id", "item_id"], how="anti", maintain_order="left"
        )
        frame = unseen.group_by("user_id").agg(recommendations="item_id")
        query = f"""
            WITH t AS MATERIALIZED (
                SELECT user_id, list(DISTINCT item_id) AS target FROM '{events}' GROUP BY 1),
            h AS (SELECT user_id, list(item_id) seen FROM '{history}'
                WHERE user_id IN (SELECT user_id FROM t) GROUP BY 1)
            SELECT avg(len(list_intersect(list_filter(recommendations,
                lambda x: NOT coalesce(list_contains(seen, x), false))[1:10], target))
                / len(target))
            FROM t JOIN '{parts}' USING (user_id) LEFT JOIN h USING (user_id)"""
    clicks = pl.scan_parquet(events).rename({"item_id": "item"})
    recall = polars_recall(frame, clicks, "user_id", top.list.head(10))
    return Job((folder / "lists", events), "recall@10", ours, query, recall)


def submission(
    folder: Path, scale: float, width: int = 12, key_length: int = 64, buyers: float = 0.05
) -> Job:
    """A CSV of 1.4 million lists of zero-padded ids; one customer in twenty bought anything."""
    random, count, items = np.random.default_rng(0), int(1.4e6 * scale), 105_000
    keys, lists = hex_keys(random, count, key_length), ranked_items(random, count, width, items)
    articles = pa.array([f"{108_000_000 + 7919 * number:010}" for number in range(items)])
    entry, sales = folder / "submission.csv", folder / "sales.csv"
    cells = pc.binary_join(named_lists(lists, articles), " ")
    pl.DataFrame({"customer_id": keys, "prediction": cells}).write_csv(entry)
    users = random.choice(random.choice(count, int(buyers * count)), int(4 * buyers * count))
    bought = articles.take(chosen_items(random, lists, users, 0.08, items))
    pl.DataFrame({"customer_id": keys.take(users), "article_id": bought}).write_csv(sales)
    query = f"""
        WITH t AS (SELECT DISTINCT * FROM read_csv('{sales}', all_varchar = true))
        SELECT avg(v) FROM (
            SELECT count(list_position(string_split(prediction, ' '), article_id)) / count(*) v
            FROM read_csv('{entry}', all_varchar = true) JOIN t USING (customer_id)
            GROUP BY customer_id)"""
    frame, events = (pl.scan_csv(path, infer_schema=False) for path in (entry, sales))
    top = pl.col("prediction").str.split(" ")
    recall = polars_recall(frame, events.rename({"article_id": "item"}), "customer_id", top)
    return Job((entry, sales), f"recall@{width}", {}, query, recall)


def reranker(folder: Path, scale: float, width: int = 50) -> Job:
    """Ten million scored candidates, each with a 0/1 label."""
    random, count = np.random.default_rng(0), int(1e7 * scale) // width
    label = random.random(count * width) < 0.012
    table = {
        "session": np.repeat(np.arange(count, dtype=np.int32), width),
        "item": ranked_items(random, count, width, 1_800_000).ravel(),
        "score": (random.normal(size=count * width) + 1.5 * label).astype(np.float32),
        "relevance": label.astype(np.int8),
    }
    pl.DataFrame(table).write_parquet(path := folder / "candidates.parquet")
    k = min(20, width - 1)
    query = f"""
        SELECT avg(list_sum(top) / n) FROM (
            SELECT max_by(relevance, score, {k}) top, sum(relevance) n
            FROM '{path}' GROUP BY session)
        WHERE n > 0"""
    relevance = pl.col("relevance")
    sums = {"found": relevance.top_k_by("score", k).sum(), "n": relevance.sum()}
    sessions = pl.scan_parquet(path).group_by("session").agg(**sums).filter(pl.col("n") > 0)
    recall = sessions.select((pl.col("found") / pl.col("n")).mean())
    return Job((path, None), f"recall@{k}", {}, query, recall)


def inline_lists(folder: Path, scale: float, is_text: bool = False) -> Job:
    """A million lists of 50 ids, each beside its target."""
    lists, targets = top_lists(int(1e6 * scale), 50)
    names = pa.array([f"item_{number}" if is_text else number for number in range(43_098)])
    table = pa.table({"predictions": named_lists(lists, names), "target": names.take(targets)})
    pq.write_table(table, path := folder / "lists.parquet", row_group_size=250_000)
    query = f"SELECT count(list_position(predictions, target)) / count(*) FROM '{path}'"
    hits = pl.scan_parquet(path).select(
        pl.col("predictions").list.contains(pl.col("target")).mean()
    )
    return Job((path, None), "hit@50", {}, query, hits)
