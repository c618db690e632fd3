"""Spark: beside its own RankingMetrics, on two executors of one core each."""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from dumps import CASES, cases, write
from pyspark.sql import SparkSession, functions
from timing import best_times, duration, report

from ranktally.spark import evaluate

CUTOFFS = (10, 20)
THEIR_NAMES = {"recall": "recallAt", "ndcg": "ndcgAt", "map_capped": "meanAveragePrecisionAt"}
METRICS = [f"{name}@{k}" for name in THEIR_NAMES for k in CUTOFFS]


def ranking_metrics(spark: Any, frame: Any) -> list[float]:
    """Straight in the JVM: PySpark's wrapper would first send every row through Python."""
    pairs = frame.select("predictions", functions.array("target"))
    api = spark._jvm.org.apache.spark.mllib.api.python.PythonMLLibAPI()
    metrics = api.newRankingMetrics(pairs._jdf)
    return [getattr(metrics, method)(k) for method in THEIR_NAMES.values() for k in CUTOFFS]


def driver_memory(spark: Any) -> str:
    spark._jvm.System.gc()
    runtime = spark._jvm.Runtime.getRuntime()
    heap = (runtime.totalMemory() - runtime.freeMemory()) / 2**20
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"Python peak {peak:.0f} MiB, JVM heap {heap:.0f} MiB"


def main(path: Path) -> None:
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    settings: dict[str, Any] = {"spark.ui.enabled": False, "spark.ui.showConsoleProgress": False}
    spark = (
        SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    )
    frame = spark.read.parquet(str(path))
    ours, theirs = evaluate(frame, metrics=METRICS), ranking_metrics(spark, frame)
    if any(abs(own - other) > 1e-9 for own, other in zip(ours.values(), theirs, strict=True)):
        sys.exit(f"the answers differ: {ours} against {theirs}")
    contenders = {
        "ranktally": lambda: evaluate(frame, metrics=METRICS),
        "RankingMetrics": lambda: ranking_metrics(spark, frame),
    }
    report("Spark, six metrics, 5M x 20", best_times(contenders, 2, 20))
    for copies in (1, 10):
        start = time.perf_counter()
        count = evaluate(spark.read.parquet(*[str(path)] * copies), metrics=METRICS).cases
        taken = duration(time.perf_counter() - start)
        print(f"| Spark, {count:,} cases | {taken} | driver: {driver_memory(spark)} |")
    lists, targets = frame.drop("target"), frame.drop("predictions")
    if evaluate(lists, targets, METRICS) != ours:
        sys.exit("the answers differ between joined and inline targets")
    contenders = {
        "ranktally": lambda: evaluate(lists, targets, METRICS),
        "join and RankingMetrics": lambda: ranking_metrics(
            spark, lists.join(targets, "session_id")
        ),
    }
    report("Spark, joined, 5M x 20", best_times(contenders, 2, 20))
    spark.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, "lists.parquet")
        # A child makes the data, so that this process's peak is the driver's alone.
        if not os.fork():
            write(cases(CASES), dump)
            os._exit(0)
        os.wait()
        main(dump)
