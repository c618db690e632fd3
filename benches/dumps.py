"""Dump files, beside DuckDB and polars. Name workloads to run only those: `dumps.py csv long`."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
from inputs import check, top_lists
from timing import best_times, peak_memory, report

import ranktally as rt

CASES = 5_000_000
FIGURES = "SELECT count(at_) / count(*), sum(1 / at_) / count(*) FROM ({})"


class Workload(NamedTuple):
    path: Path
    # Gives each case's position as `at_`, or else the two figures.
    query: str
    targets: Path | None = None
    hits: Callable[[], pl.LazyFrame] | None = None


def cases(count: int, text: str | None = None) -> pl.DataFrame:
    lists, targets = top_lists(count)
    frame = pl.DataFrame({"session_id": np.arange(count), "predictions": lists, "target": targets})
    frame = frame.with_columns(pl.col("predictions").arr.to_list())
    if text is None:
        return frame
    return frame.with_columns(
        pl.col("predictions").list.eval(text + pl.element().cast(pl.String)),
        (text + pl.col("target").cast(pl.String)).alias("target"),
    )


def write(frame: pl.DataFrame, path: Path) -> Path:
    if path.exists():
        return path
    if path.suffix in (".gz", ".zst"):
        plain = write(frame, path.with_suffix(""))
        duckdb.sql(f"COPY (FROM '{plain}') TO '{path}'")
    elif path.suffix == ".parquet":
        pq.write_table(frame.to_arrow(), path, row_group_size=250_000)
    elif path.suffix == ".jsonl":
        frame.write_ndjson(path)
    else:
        frame.with_columns(pl.col(pl.List).cast(pl.List(pl.String)).list.join(" ")).write_csv(path)
    return path


def source(path: Path) -> str:
    if ".csv" not in path.suffixes:
        return f"'{path}'"
    # Comparing ids as text spares DuckDB the parsing, and is its quickest way.
    return f"read_csv('{path}', all_varchar = true, delim = ',', header = true)"


def position(path: Path) -> str:
    lists = "string_split(predictions, ' ')" if ".csv" in path.suffixes else "predictions"
    return f"list_position({lists}, target) AS at_"


def polars_hits(path: Path) -> pl.LazyFrame:
    lists = pl.col("predictions")
    if path.suffix == ".csv":
        frame, lists = pl.scan_csv(path, infer_schema=False), lists.str.split(" ")
    else:
        frame = pl.scan_parquet(path) if path.suffix == ".parquet" else pl.scan_ndjson(path)
    return frame.select(lists.list.contains(pl.col("target")).mean())


def inline(frame: pl.DataFrame, path: Path) -> Workload:
    hits = None if path.suffix in (".gz", ".zst") else partial(polars_hits, path)
    return Workload(write(frame, path), f"SELECT {position(path)} FROM {source(path)}", None, hits)


def workloads(folder: Path) -> Iterator[tuple[str, Callable[[], Workload]]]:
    full, fifth = cases(CASES), CASES // 5
    part, texts = full[:fifth], cases(fifth, "item_")
    for kind in ("parquet", "csv", "jsonl"):
        yield f"{kind}, 5M x 20", partial(inline, full, folder / f"lists.{kind}")
    for kind in ("parquet", "csv", "jsonl"):
        yield f"{kind}, string ids, 1M x 20", partial(inline, texts, folder / f"texts.{kind}")
    for kind in ("csv.gz", "csv.zst", "jsonl.gz"):
        yield f"{kind}, 1M x 20", partial(inline, part, folder / f"part.{kind}")

    def truth(frame: pl.DataFrame, name: str) -> Path:
        return write(
            frame.drop("predictions").sample(fraction=1, shuffle=True, seed=0), folder / name
        )

    def wide(kind: str) -> Workload:
        names = [f"rec_{place}" for place in range(1, 21)]
        frame = part.select(
            "target", pl.col("predictions").list.to_struct(fields=names).struct.unnest()
        )
        path = write(frame, folder / f"wide.{kind}")
        found = " ".join(f"WHEN {name} THEN {place}" for place, name in enumerate(names, 1))
        return Workload(path, f"SELECT CASE target {found} END AS at_ FROM {source(path)}")

    def joined(frame: pl.DataFrame, name: str) -> Workload:
        path, targets = write(frame.drop("target"), folder / name), truth(frame, f"targets-{name}")
        query = (
            f"SELECT {position(path)} FROM {source(path)} JOIN {source(targets)} USING (session_id)"
        )
        return Workload(path, query, targets)

    def long(kind: str, order: str, shuffle: bool) -> Workload:
        rows = part.select("session_id", item="predictions").explode("item")
        places = np.tile(np.arange(1, 21), fifth)
        noise = np.random.default_rng(0).random(len(places), np.float32) / 2
        rows = rows.with_columns(
            pl.Series(order, places if order == "rank" else (noise - places).astype("f4"))
        )
        path = write(
            rows.sample(fraction=1, shuffle=shuffle, seed=0),
            folder / f"long-{order}-{shuffle}.{kind}",
        )
        targets = truth(part, f"long-targets.{kind}")
        own = (
            f"SELECT session_id, {order} AS own FROM '{path}' JOIN '{targets}' "
            "USING (session_id) WHERE item = target"
        )
        if order == "score":
            own = (
                f"SELECT count(*) AS own FROM '{path}' JOIN ({own}) USING (session_id) "
                "WHERE score >= own GROUP BY session_id"
            )
        total = f"(SELECT count(*) FROM '{targets}')"
        query = f"SELECT count(*) / {total}, sum(1 / own) / {total} FROM ({own})"
        return Workload(path, query, targets)

    named = part.with_columns(session_id="session-" + pl.col("session_id").cast(pl.String))
    for kind in ("parquet", "csv"):
        yield f"{kind}, wide, 1M x 20", partial(wide, kind)
        yield f"{kind}, joined, 5M x 20", partial(joined, full, f"keyed.{kind}")
        yield f"{kind}, joined on strings, 1M x 20", partial(joined, named, f"named.{kind}")
        yield f"{kind}, long by rank, 20M rows", partial(long, kind, "rank", False)
        yield f"{kind}, long by score, 20M rows", partial(long, kind, "score", False)
    scattered = full.with_columns(pl.col("session_id").hash() // 2).cast({"session_id": pl.Int64})
    yield (
        "parquet, joined on scattered integers, 5M x 20",
        partial(joined, scattered, "far.parquet"),
    )
    yield "parquet, long by score, shuffled, 20M rows", partial(long, "parquet", "score", True)


def race(name: str, workload: Workload) -> None:
    query = FIGURES.format(workload.query) if "AS at_" in workload.query else workload.query
    contenders: dict[str, Callable[[], object]] = {
        "ranktally": partial(rt.evaluate_file, workload.path, workload.targets),
        "DuckDB": lambda: duckdb.sql(query).fetchall(),
    }
    check(contenders["ranktally"](), duckdb.sql(query).fetchall()[0])
    if hits := workload.hits:
        contenders["polars, hit only"] = lambda: hits().collect(engine="streaming")
    report(f"{name}, {workload.path.stat().st_size / 1e6:.0f} MB", best_times(contenders, 3, 2))


def memory(folder: Path) -> None:
    """Peak memory of the command. The larger dumps are ten links to the smaller, with no keys."""
    _, _, idle = peak_memory([sys.executable, "-m", "ranktally", "--version"])
    score = [sys.executable, "-m", "ranktally", "score"]
    for name, count in (
        ("lists.parquet", 5),
        ("lists.csv", 5),
        ("lists.jsonl", 5),
        ("wide.csv", 1),
    ):
        peaks = []
        for total in (5, 50):
            (parts := folder / f"{name}-{total}").mkdir(exist_ok=True)
            for number in range(total // count):
                (parts / str(number)).unlink(missing_ok=True)
                (parts / str(number)).hardlink_to(folder / name)
            peaks.append(
                f"{peak_memory([*score, parts, '--column', 'key='])[2]:.0f} MiB at {total}M cases"
            )
        print(f"| memory, {name} | {'; '.join(peaks)} | |")
    for name, targets, count in (
        ("keyed.parquet", "targets-keyed.parquet", CASES),
        ("long-score-False.parquet", "long-targets.parquet", CASES // 5),
    ):
        peak = peak_memory([*score, folder / name, "--targets", folder / targets])[2]
        each = (peak - idle) * 2**20 / count
        print(f"| memory, {name} | {peak:.0f} MiB: {each:.0f} bytes per case | |")


def main(folder: Path, wanted: list[str]) -> None:
    duckdb.sql("SET enable_progress_bar = false")
    for name, make in workloads(folder):
        if all(word in name for word in wanted):
            race(name, make())
    if not wanted:
        memory(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:])
