"""One evaluation in every format, written to a folder that the tests then serve as a store."""

import gzip
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import safetensors.numpy

import ranktally as rt

CASES, ITEMS = 3000, 200


def write_files(folder):
    random = np.random.default_rng(0)
    queries, items = (random.integers(-99, 99, (rows, 24)).astype("f4") for rows in (CASES, ITEMS))
    scores, targets = queries @ items.T, random.integers(0, ITEMS, CASES)
    users, lists = np.arange(CASES) + 7, np.argsort(-scores)[:, :40]
    run = pa.table(
        {
            "user": users,
            "predictions": list(lists),
            "note": [random.bytes(400).hex() for _ in users],
        }
    )
    pq.write_table(run, folder / "run.parquet", row_group_size=1000, data_page_size=2000)
    pyarrow.feather.write_feather(run, folder / "run.arrow", chunksize=1000)
    wide = {"user": users} | {f"rec_{at + 1}": lists[:, at] for at in range(40)}
    pq.write_table(pa.table(wide), folder / "wide.parquet", use_dictionary=False)
    lines = [f"{user},{' '.join(map(str, own))}\n" for user, own in zip(users, lists, strict=True)]
    text = "user,predictions\n" + "".join(lines)
    (folder / "run.csv").write_text(text)
    (folder / "run.csv.gz").write_bytes(gzip.compress(text.encode()))
    with zipfile.ZipFile(folder / "run.zip", "w") as archive:
        archive.writestr("run.csv", text)
    for part in range(3):
        day = folder / "parts" / f"day={part + 9}"
        day.mkdir(parents=True)
        pq.write_table(run.slice(part * 1000, 1000), day / "part-0.parquet")
        (folder / "shards").mkdir(exist_ok=True)
        np.save(folder / "shards" / f"{part + 9}.npy", scores[part * 1000 :][:1000])
    (folder / "parts" / "_SUCCESS").write_text("done")
    pq.write_table(pa.table({"user": users, "target": targets}), folder / "targets.parquet")
    pq.write_table(
        pa.table({"user": users, "item": (targets + 1) % ITEMS}), folder / "seen.parquet"
    )
    pq.write_table(pa.table({"embedding": list(items)}), folder / "items.parquet")
    arrays = {"scores": scores, "columns": np.asfortranarray(scores), "targets": targets}
    for name, array in (arrays | {"queries": queries, "items": items}).items():
        np.save(folder / f"{name}.npy", array)
    np.save(folder / "ids.npy", np.arange(ITEMS)[::-1])
    np.savez(folder / "scores.npz", scores=scores, targets=targets)
    safetensors.numpy.save_file({"scores": scores}, folder / "scores.safetensors")
    rt.rank_scores(scores, targets, keys=users).save(folder / "run.ranks.npz")


def _table(name):
    return lambda at: rt.rank_file(at(name), at("targets.parquet"))


def _matrix(name):
    return lambda at: rt.rank_scores(at(name), at("targets.npy"))


TABLES = ["run.csv", "run.csv.gz", "run.zip", "run.parquet", "wide.parquet", "run.arrow"]
FOLDERS = ["parts", "parts/", "parts/day=*/*.parquet", "parts/**/part-[0-9].parquet", "parts/*"]
MATRICES = ["scores.npy", "columns.npy", "scores.safetensors", "shards", "shards/*.npy"]
# Each takes a function from a file's name to its path, URL or Source, and gives Ranks.
READS = {
    **{name: _table(name) for name in TABLES + FOLDERS},
    **{name: _matrix(name) for name in MATRICES},
    "scores.npz": lambda at: rt.rank_file(at("scores.npz")),
    "exclusions": lambda at: rt.rank_file(
        at("run.csv"), at("targets.parquet"), exclude=at("seen.parquet"), depth=20
    ),
    "item ids": lambda at: rt.rank_scores(
        at("scores.npy"), at("targets.npy"), item_ids=at("ids.npy")
    ),
    "embeddings": lambda at: rt.rank_embeddings(
        at("queries.npy"), at("items.npy"), np.load("targets.npy")
    ),
    "a table of items": lambda at: rt.rank_embeddings(
        at("queries.npy"), at("items.parquet"), np.load("targets.npy"), depth=20
    ),
    "saved ranks": lambda at: rt.Ranks.load(at("run.ranks.npz")),
}


def outcome(ranks):
    return ranks.per_case("mrr@20").tolist(), ranks.keys, ranks.inputs
