"""Every feature on a tiny, a usual and a tenfold input, beside a few lines of NumPy or polars.

Name workloads to run only those: `shapes.py lists`.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import duckdb
import numpy as np
import polars as pl
from inputs import Array, top_lists
from scorer import numpy_lists, plain_loop
from timing import best_times, duration

import ranktally as rt

# Ours, the peer's name, and the peer. Both give hit@20, or recall@20, with ties in our favour.
Race = tuple[Callable[[], rt.Ranks], str, Callable[[], Any]]
RANDOM = np.random.default_rng(1)
ITEMS = 30_011


def scored(cases: int, items: int = ITEMS, dtype: Any = "f4") -> tuple[Array, Array]:
    scores = RANDOM.random((cases, items), np.float32)
    targets = RANDOM.integers(0, items, cases)
    scores[np.arange(cases), targets] = 1 - RANDOM.random(cases) * min(40 / items, 1)
    kind = np.dtype(dtype)
    return (scores * min(np.iinfo(kind).max, 2**30) if kind.kind in "iu" else scores).astype(
        kind
    ), targets


def by_row(scores: Array, targets: Array) -> float:
    return float(
        np.mean(
            [np.count_nonzero(row > row[at]) < 20 for row, at in zip(scores, targets, strict=True)]
        )
    )


def at_once(scores: Array, targets: Array) -> float:
    own = scores[np.arange(len(scores)), targets]
    return float(np.mean((scores > own[:, None]).sum(axis=1, dtype=np.int32) < 20))


def matrix(
    cases: int, dtype: Any = "f4", items: int = ITEMS, change: Callable[[Array], Array] = np.asarray
) -> Race:
    scores, targets = scored(cases, items, dtype)
    scores = change(scores)
    peer = at_once if items < 2000 or (scores.flags.f_contiguous and cases > 1) else by_row
    return partial(rt.rank_scores, scores, targets), "NumPy", partial(peer, scores, targets)


def many_targets(cases: int, count: int, in_full: bool = False) -> Race:
    scores = scored(cases)[0]
    targets = (RANDOM.integers(0, ITEMS, (cases, 1)) + np.arange(count) * 97) % ITEMS

    def peer() -> float:
        own = np.take_along_axis(scores, targets, axis=1)
        return float(np.mean(own >= np.partition(scores, -20, axis=1)[:, [-20]]))

    def full_ranks() -> float:
        pairs = zip(scores, targets, strict=True)
        below = [np.sort(row).searchsorted(row[own], "right") for row, own in pairs]
        return float(np.mean(ITEMS - np.array(below) < 20))

    ours = partial(rt.rank_scores, scores, targets)
    return (ours, "NumPy, sorting", full_ranks) if in_full else (ours, "NumPy, top 20 only", peer)


def history(cases: int, length: int, as_lists: bool = False) -> Race:
    scores, targets = scored(cases)
    seen = (targets[:, None] + RANDOM.integers(1, ITEMS, (cases, length))) % ITEMS
    given = seen.tolist() if as_lists else seen

    def hit(row: Array, at: int, gone: Any) -> bool:
        above = row > row[at]
        above[gone] = False
        return np.count_nonzero(above) < 20

    ours = partial(rt.rank_scores, scores, targets, exclude=given)
    return ours, "NumPy", lambda: np.mean([*map(hit, scores, targets, given)])


def ignoring(cases: int) -> Race:
    scores, targets = scored(cases)
    ignore = np.setdiff1d(np.arange(0, ITEMS, 2), targets)

    def peer() -> float:
        kept = np.ones(ITEMS, bool)
        kept[ignore] = False
        return float(
            np.mean(
                [
                    np.count_nonzero((row > row[at]) & kept) < 20
                    for row, at in zip(scores, targets, strict=True)
                ]
            )
        )

    return partial(rt.rank_scores, scores, targets, ignore=ignore), "NumPy", peer


def named_columns(cases: int) -> Race:
    scores, columns = scored(cases)
    names = [f"item-{number}" for number in RANDOM.permutation(ITEMS)]
    targets = [names[column] for column in columns]

    def peer() -> float:
        column_of = dict(zip(names, range(ITEMS), strict=True))
        return by_row(scores, np.array([column_of[name] for name in targets]))

    return partial(rt.rank_scores, scores, targets, item_ids=names), "NumPy", peer


def id_matrix(cases: int, dtype: Any) -> Race:
    lists, targets = (ids.astype(dtype) for ids in top_lists(cases, seed=1))
    return partial(rt.rank_lists, lists, targets), "NumPy", lambda: numpy_lists(lists, targets)[0]


def python_lists(cases: int, name: Callable[[int], Any], recipe: bool = False) -> Race:
    ids, truths = top_lists(cases, seed=1)
    names = [name(item) for item in range(ids.max() + truths.max() + 1)]
    lists, targets = (
        [[names[item] for item in row] for row in ids.tolist()],
        [names[t] for t in truths],
    )
    ours = partial(rt.recipes.kstt if recipe else rt.rank_lists, lists, targets)
    return ours, "plain loop", lambda: plain_loop(lists, targets)[0]


def array_rows(cases: int) -> Race:
    lists, targets = top_lists(cases, seed=1)
    rows = list(lists)
    return (
        partial(rt.rank_lists, rows, targets),
        "NumPy",
        lambda: numpy_lists(np.array(rows), targets)[0],
    )


def lists_with_sets(cases: int, excluding: bool) -> Race:
    ids, truths = top_lists(cases, 30, seed=1)
    lists, others = ids.tolist(), ids[:, 1::7].tolist()

    def recall(row: list[int], own: list[int]) -> float:
        return len(set(own).intersection(row[:20])) / len(own)

    if not excluding:
        ours = partial(rt.rank_lists, lists, others)
        return ours, "plain loop", lambda: np.mean([*map(recall, lists, others)])

    def hit(row: list[int], target: int, history: list[int]) -> bool:
        gone = set(history)
        return target in [item for item in row if item not in gone][:20]

    ours = partial(rt.rank_lists, lists, truths, exclude=others, on_excluded="miss")
    return ours, "plain loop", lambda: np.mean([*map(hit, lists, truths.tolist(), others)])


def table(cases: int, kind: str) -> Race:
    lists, targets = top_lists(cases, seed=1)
    frame = pl.DataFrame({"predictions": lists, "target": targets}).cast(
        {"predictions": pl.List(pl.Int64)}
    )
    if kind == "str":
        name = "item-" + pl.element().cast(pl.String)
        frame = frame.select(
            pl.col("predictions").list.eval(name), target="item-" + pl.col("target").cast(pl.String)
        )
    arrow = frame.to_arrow()
    query = "SELECT count(list_position(predictions, target)) / count(*) FROM given"
    return (
        partial(rt.rank_table, frame),
        "DuckDB",
        lambda: duckdb.from_arrow(arrow).query("given", query).fetchall()[0][0],
    )


def dicts(cases: int) -> Race:
    lists, targets = top_lists(cases, 50, seed=1)
    run = {
        f"q{case}": {f"d{item}": -1.0 * at for at, item in enumerate(row)}
        for case, row in enumerate(lists.tolist())
    }
    judged = {f"q{case}": {f"d{item}": 1} for case, item in enumerate(targets.tolist())}

    def hit(key: str) -> bool:
        return (
            not judged[key]
            .keys()
            .isdisjoint(sorted(run[key], key=run[key].__getitem__, reverse=True)[:20])
        )

    return partial(rt.rank_table, run, judged), "plain loop", lambda: np.mean([*map(hit, judged)])


def workloads() -> Iterator[tuple[str, Callable[[int], Race], tuple[int, ...]]]:
    rows, cases = (4, 500, 5_000), (32, 50_000, 500_000)
    for dtype in ("float64", "float32", "float16", "int64", "int32", "int16", "uint8"):
        yield f"scores, {dtype}", partial(matrix, dtype=dtype), rows
    yield "scores, by column", partial(matrix, change=np.asfortranarray), rows
    yield "scores, other byte order", partial(matrix, dtype=">f4"), rows
    yield (
        "scores, every other column",
        partial(matrix, change=lambda s: np.repeat(s, 2, axis=1)[:, ::2]),
        rows,
    )
    yield "scores, heavy ties", partial(matrix, change=lambda s: np.floor(s * 4)), rows
    yield "scores, 10 columns", partial(matrix, items=10), cases
    yield "scores, one row (columns)", lambda items: matrix(1, items=items), (100, 10**7, 10**8)
    yield "scores, 5 targets", partial(many_targets, count=5), rows
    yield "scores, 300 targets", partial(many_targets, count=300, in_full=True), rows
    yield "scores, 300 targets", partial(many_targets, count=300), rows
    yield "scores, history of 50 (lists)", partial(history, length=50, as_lists=True), rows
    yield "scores, history of 2,000", partial(history, length=2000), rows
    yield "scores, half ignored", ignoring, rows
    yield "scores, string `item_ids`", named_columns, rows
    for dtype in ("int64", "int32", "uint64", "U8"):
        yield f"id matrix, {dtype}", partial(id_matrix, dtype=dtype), cases
    yield "lists, int", partial(python_lists, name=int), cases
    yield "lists, 64-character ids", partial(python_lists, name="{:064x}".format), cases
    yield "lists, recipe", partial(python_lists, name=int, recipe=True), cases
    yield "lists, NumPy rows", array_rows, cases
    yield "lists, 5 targets", partial(lists_with_sets, excluding=False), cases
    yield "lists, `exclude`", partial(lists_with_sets, excluding=True), cases
    yield "table, int", partial(table, kind="int"), cases
    yield "table, str", partial(table, kind="str"), cases
    yield "dicts of scores", dicts, (32, 5_000, 50_000)


def cell(race: Race) -> str:
    rank, _, peer = race

    def ours() -> float:
        ranks = rank()
        return (
            ranks.metrics("recall@20", ties="optimistic")["recall@20"]
            if isinstance(ranks, rt.Ranks)
            else ranks[0]
        )

    if abs(ours() - peer()) > 1e-9:
        sys.exit(f"the answers differ: {ours()} against {peer()}")
    times = best_times({"ours": ours, "peer": peer}, 25, 0.25)
    return f"{duration(times['ours'])} ({times['peer'] / times['ours']:.1f}x)"


def many_metrics(cases: int) -> str:
    above, cutoffs = RANDOM.integers(0, 200, cases), (1, 5, 10, 20, 50, 100)
    ranks = rt.Ranks.from_counts(above)
    names = [f"{kind}@{k}" for kind in ("hit", "mrr", "ndcg") for k in cutoffs]

    def peer() -> list[float]:
        values = np.ones(cases), 1 / (above + 1), 1 / np.log2(above + 2)
        return [own @ (above < k) / cases for own in values for k in cutoffs]

    if not np.allclose(list(ranks.metrics(names).values()), peer()):
        sys.exit("the answers differ")
    times = best_times({"ours": partial(ranks.metrics, names), "peer": peer}, 25, 0.25)
    return f"{duration(times['ours'])} ({times['peer'] / times['ours']:.1f}x)"


if __name__ == "__main__":
    for title, make, sizes in workloads():
        if any(word in title for word in sys.argv[1:] or [""]):
            cells = " | ".join(cell(make(size)) for size in sizes)
            print(f"| {title} | {make(sizes[0])[1]} | {cells} |", flush=True)
    print(f"| 18 metrics | NumPy | {' | '.join(map(many_metrics, (32, 50_000, 500_000)))} |")
