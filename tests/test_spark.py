"""Real Spark, with two executor processes on loopback."""

import os
import re
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shop
from oracle import outcome

import ranktally as rt

pytestmark = pytest.mark.heavy

METRICS = ["hit@3", "mrr@5", "ndcg@5", "map"]
CASES = 3001
RANDOM = np.random.default_rng(0)
LISTS = RANDOM.permuted(np.tile(np.arange(9), (CASES, 1)), axis=1)[:, :5]
KEYS = pd.DataFrame({"session_id": np.arange(CASES) // 3, "position": np.arange(CASES) % 3})
TARGETS = KEYS.assign(target=RANDOM.integers(0, 9, CASES), repeat=RANDOM.random(CASES) < 0.3)
LONG = KEYS.loc[KEYS.index.repeat(5)].assign(
    item=LISTS.ravel(), score=RANDOM.integers(0, 3, 5 * CASES) / 2
)
LAYOUTS = {
    "list": KEYS.assign(predictions=LISTS.tolist()),
    "wide": KEYS.assign(**{f"rec.{at}": LISTS[:, at] for at in range(5)}),
    "long": LONG.sample(frac=1, random_state=0),
}


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    os.environ.update(
        PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost"
    )
    settings = {
        "spark.ui.enabled": False,
        "spark.sql.shuffle.partitions": 4,
        "spark.sql.adaptive.enabled": False,
    }
    settings |= {"spark.sql.execution.arrow.maxRecordsPerBatch": 500, "spark.executor.memory": "1g"}
    session = (
        SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture(scope="module")
def evaluate(spark):
    from ranktally.spark import evaluate

    def run(predictions, targets=None, **options):
        frames = [
            spark.createDataFrame(frame) for frame in (predictions, targets) if frame is not None
        ]
        return evaluate(*frames, metrics=METRICS, **options)

    return run


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("joined", [False, True])
def test_the_same_bits_as_one_process(evaluate, layout, joined):
    given = (LAYOUTS[layout], TARGETS) if joined else (LAYOUTS[layout].merge(TARGETS),)
    ties = "first" if joined else "expected"
    assert outcome(evaluate(*given, ties=ties)) == outcome(
        rt.rank_table(*given).metrics(METRICS, ties=ties)
    )


def test_slices_and_notes(evaluate):
    predictions, targets = LAYOUTS["list"][5:], TARGETS[:-7].astype({"session_id": str})
    ranks = rt.rank_table(predictions, targets, on_missing="miss")
    assert outcome(evaluate(predictions, targets, on_missing="miss")) == outcome(
        ranks.metrics(METRICS)
    )
    sliced = evaluate(predictions, targets, on_missing="miss", by="repeat")
    expected = {
        label: outcome(part.metrics(METRICS)) for label, part in ranks.by(targets.repeat).items()
    }
    assert {label: outcome(result) for label, result in sliced.items()} == expected


def test_partitions_that_lack_one_side(evaluate):
    for given in ((LONG[:5], TARGETS[:9]), (LAYOUTS["list"][:9], TARGETS[:1])):
        expected = rt.rank_table(*given, on_missing="miss").metrics(METRICS)
        assert outcome(evaluate(*given, on_missing="miss")) == outcome(expected)


@pytest.mark.parametrize(
    ("predictions", "targets"),
    [
        (LAYOUTS["list"].drop(index=77), TARGETS),
        (pd.concat([LAYOUTS["list"], LAYOUTS["list"][77:78]]), TARGETS),
        (LAYOUTS["list"].assign(target=np.where(KEYS.index == 2000, -1, 1)), None),
        (KEYS.assign(other=1), TARGETS),
    ],
)
def test_bad_data_gives_the_same_message(evaluate, predictions, targets):
    with pytest.raises(rt.InputError) as alone:
        rt.rank_table(predictions.reset_index(drop=True), targets)
    with pytest.raises(rt.InputError) as on_spark:
        evaluate(predictions, targets)
    assert str(on_spark.value) == re.sub(r" row \d+:", "", str(alone.value))


def test_a_retried_task_counts_once(spark, tmp_path):
    from ranktally.spark import evaluate

    def fail_once(batches):
        from pyspark import TaskContext

        task = TaskContext.get()
        yield from batches
        (
            tmp_path
            / f"{os.getppid()}-{task.stageId()}-{task.partitionId()}-{task.attemptNumber()}"
        ).touch()
        if task.partitionId() == 1 and task.attemptNumber() == 0:
            raise RuntimeError("a worker was lost")

    table = LAYOUTS["list"].merge(TARGETS)
    frame = spark.createDataFrame(table).repartition(2)
    result = evaluate(frame.mapInArrow(fail_once, frame.schema), metrics=METRICS)
    assert result.to_dict() == rt.rank_table(table).metrics(METRICS).to_dict()
    assert list(tmp_path.glob("*-1-1"))
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3


def test_score_shards(spark, tmp_path):
    from ranktally.spark import evaluate

    scores = RANDOM.integers(0, 9, (CASES, 9)).astype("f4")
    shards, targets = (
        [tmp_path / f"{number}.{kind}" for number in range(3)] for kind in ("npy", "csv")
    )
    for shard, own, rows in zip(shards, targets, np.array_split(np.arange(CASES), 3), strict=True):
        np.save(shard, scores[rows])
        TARGETS.iloc[rows].assign(target=lambda frame: frame.target + 1).to_csv(own)
    expected = rt.rank_scores(scores, TARGETS.target).metrics(METRICS)
    assert outcome(evaluate(shards, targets, METRICS, first_id=1)) == outcome(expected)


def test_what_spark_writes_by_default(spark, tmp_path):
    rows = [(1, '27" screen, \\', "5 7", 214536502.0), (2, None, "214536502 7", 214536502.0)]
    frame = spark.createDataFrame(
        [*rows, (3, 'a"b', None, 7.0)], "user int, search string, predictions string, target double"
    )
    frame.write.csv(str(tmp_path / "csv"), header=True)
    frame.write.json(str(tmp_path / "json"))
    frame.write.partitionBy("user").parquet(str(tmp_path / "parquet"))
    for folder in tmp_path.iterdir():
        ranks = rt.rank_file(folder)
        assert dict(zip(ranks.keys, ranks.positions(), strict=True)) == {1: np.inf, 2: 1, 3: np.inf}
    with pytest.raises(rt.InputTypeError, match=r"Spark DataFrame.*ranktally\.spark\.evaluate"):
        rt.rank_table(frame)


def test_models_in_different_partitions_are_not_mixed(evaluate):
    table = LAYOUTS["list"].merge(TARGETS)
    both = pd.concat([table.assign(model="a"), table.assign(model="b")], ignore_index=True)
    with pytest.raises(rt.InputError, match="'model': there are rows for 'a' and for 'b'"):
        evaluate(both)
    assert evaluate(both, by="model") == dict.fromkeys("ab", evaluate(table))


@pytest.mark.parametrize("layout", [lambda lists: lists, shop.as_long])
def test_a_nightly_job(spark, layout):
    from ranktally.spark import evaluate

    # Only one partition has rows of this model.
    lists = shop.LISTS.filter((pl.col("model") != "pop") | (pl.col("user") == 3))
    events = shop.with_people(shop.GRADED, "spend", "tier").with_columns(
        user=pl.when(pl.col("item") > 0).then("user"),
        kind=pl.Series(["buy", "view", "07"] * 300),
    )
    history = shop.HISTORY.with_columns(day=pl.date(2024, 5, 1 + pl.col("item") % 2))
    options = {
        "by": ["model", "country", "tier"],
        "columns": {"weight": "spend"},
        "gains": "sum",
        "min_gain": 2,
        "depth": shop.K,
        "on_empty_key": "skip",
        **dict.fromkeys(["on_empty", "on_excluded", "on_missing"], "miss"),
    }

    def sides(convert):
        return {
            "predictions": convert(layout(shop.with_people(lists, "country"))),
            "targets": rt.Source(convert(events), where={"kind": ["buy", 7]}),
            "exclude": rt.Source(convert(history), where={"day": "2024-05-02"}),
        }

    alone = rt.rank_table(**sides(lambda frame: frame), **options)
    on_spark = sides(lambda frame: spark.createDataFrame(frame.to_arrow()))
    results = evaluate(**on_spark, metrics=shop.METRICS, **options)
    assert len(results) == 18
    assert {label: outcome(own) for label, own in results.items()} == {
        label: outcome(own.metrics(shop.METRICS)) for label, own in alone.items()
    }
    with pytest.raises(rt.InputError, match="targets: no row has"):
        evaluate(on_spark["predictions"], rt.Source(on_spark["targets"].data, where={"kind": "x"}))


def test_a_history_meets_each_step_of_its_session(spark):
    from ranktally.spark import evaluate

    history = pd.DataFrame({"session_id": np.arange(900), "item": np.arange(900) % 9})
    options = {"on_excluded": "miss", "depth": 5}
    expected = rt.rank_table(LAYOUTS["list"], TARGETS, exclude=history, **options).metrics(METRICS)
    lists, targets, seen = map(spark.createDataFrame, (LAYOUTS["list"], TARGETS, history))
    assert outcome(evaluate(lists, targets, METRICS, exclude=seen, **options)) == outcome(expected)


def test_keys_meet_in_any_spelling_and_bad_ones_are_reported(evaluate):
    lists = LAYOUTS["list"].assign(session_id=KEYS.session_id.map("{:05}".format), note="unread")
    targets = TARGETS.astype({"session_id": float})
    assert evaluate(lists, targets, ids="number") == evaluate(LAYOUTS["list"], TARGETS)
    with pytest.raises(rt.InputError, match="one number spelled in two ways"):
        evaluate(lists, targets)
    with pytest.raises(rt.InputError, match="expected one value in each row"):
        evaluate(lists.assign(session_id=lists.predictions), targets)
