"""A small shop's lists, events and history, and their metrics in plain polars."""

import numpy as np
import polars as pl

USERS, ITEMS, WIDTH, K = 150, 25, 12, 5
MODELS = ["knn", "mf", "pop"]
METRICS = [f"{name}@{K}" for name in ("recall", "ndcg", "recall_pooled")]
_RANDOM = np.random.default_rng(0)


def _rows(count, users, **columns):
    rows = {"user": _RANDOM.integers(0, users, count), "item": _RANDOM.integers(0, ITEMS, count)}
    return pl.DataFrame(rows | columns)


PEOPLE = pl.DataFrame(
    {
        "user": np.arange(USERS),
        "country": _RANDOM.choice(["DE", "FR", "NO"], USERS),
        "tier": _RANDOM.integers(1, 3, USERS),
        "spend": _RANDOM.lognormal(0, 3, USERS),
    }
)
LISTS = pl.concat(
    pl.DataFrame(
        {
            "user": np.arange(USERS),
            "model": model,
            "recs": [_RANDOM.permutation(ITEMS)[:WIDTH].tolist() for _ in range(USERS)],
        }
    )
    for model in MODELS
)
ONE_MODEL = LISTS.filter(model="mf").drop("model")
# The last users have no event.
GRADED = _rows(900, USERS - 20, grade=_RANDOM.integers(-1, 4, 900))
EVENTS = GRADED.filter(pl.col("grade") > 1).drop("grade")
HISTORY = _rows(400, USERS + 20)


def as_long(lists):
    ranks = pl.int_ranges(1, pl.col("recs").list.len() + 1)
    return lists.with_columns(rank=ranks).explode("recs", "rank").rename({"recs": "item"})


def as_wide(lists):
    columns = {f"rec_{at}": pl.col("recs").list.get(at) for at in range(WIDTH)}
    return lists.with_columns(**columns).drop("recs")


def per_user(lists, events, history=None):
    """For one list per user. An excluded target is a miss."""
    targets = events if "gain" in events.columns else events.select("user", "item", gain=1).unique()
    listed = as_long(lists.select("user", "recs"))
    if history is not None:
        listed = listed.join(history, on=["user", "item"], how="anti")
    listed = listed.with_columns(pl.col("rank").rank().over("user")).filter(pl.col("rank") <= K)
    best = pl.col("gain").rank("ordinal", descending=True)
    return (
        targets.join(listed, on=["user", "item"], how="left")
        .group_by("user")
        .agg(
            hits=pl.col("rank").count(),
            targets=pl.len(),
            dcg=(pl.col("gain") / (pl.col("rank") + 1).log(2)).sum(),
            ideal=(pl.col("gain") / (best + 1).log(2)).filter(best <= K).sum(),
        )
        .sort("user")
    )


def expected(lists, events, history=None, weighted=False):
    users = per_user(lists, events, history).join(PEOPLE, on="user")
    weight = pl.col("spend") if weighted else pl.col("spend") * 0 + 1
    hits, targets = pl.col("hits"), pl.col("targets")
    figures = users.select(
        recall=(weight * hits / targets).sum() / weight.sum(),
        ndcg=(weight * pl.col("dcg") / pl.col("ideal")).sum() / weight.sum(),
        pooled=(weight * hits).sum() / (weight * targets.clip(upper_bound=K)).sum(),
    )
    return dict(zip(METRICS, figures.row(0), strict=True))


def with_people(frame, *columns):
    return frame.join(PEOPLE.select("user", *columns), on="user", maintain_order="left")


def of_people(frame, **values):
    return frame.join(PEOPLE.filter(**values), on="user", how="semi") if values else frame


def per_user_lists(frame, name):
    return frame.group_by("user").agg(pl.col("item").alias(name)).sort("user")
