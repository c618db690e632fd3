"""`ranktally score`"""

from collections.abc import Sequence
from pathlib import Path

import click

from ranktally import _core
from ranktally._atomic import replacing
from ranktally._driver import Ranked
from ranktally._inputs import parts_of
from ranktally._ranks import Ranks
from ranktally._result import Result, new_tally
from ranktally.cli import embeddings, flags
from ranktally.cli.dumps import check_outputs, print_inputs, rank_dump
from ranktally.cli.gates import MINIMUMS, Gate, check_minimums, with_gated
from ranktally.cli.output import print_json, with_version
from ranktally.cli.reading import Reading, reads_dumps
from ranktally.cli.status import Status
from ranktally.errors import InputError

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": None}


@flags.command(
    "score run.parquet --targets test.csv -m hit@10 -m ndcg@10",
    "score run.parquet --targets test.csv --min hit@20=0.5 --json",
)
@click.argument("predictions", nargs=-1, type=flags.INPUT)
@flags.METRICS
@flags.TIES
@MINIMUMS
@flags.JSON
@flags.output_flag(
    "--per-case",
    type=flags.OUTPUT,
    metavar="OUT",
    help="Write each case's rank and metrics: .parquet, .csv or .tsv.",
)
@flags.output_flag(
    "--save", type=flags.OUTPUT, metavar="OUT", help="Save the ranks, for `ranktally compare`."
)
@embeddings.QUERIES
@embeddings.ITEMS
@embeddings.BIAS
@embeddings.SIMILARITY
@reads_dumps
def score(
    reading: Reading,
    predictions: Sequence[str],
    metrics: Sequence[str],
    ties: str,
    gates: list[Gate],
    as_json: bool,
    per_case: Path | None,
    save: Path | None,
    queries: str | None,
    items: str | None,
    bias: str | None,
    similarity: str | None,
) -> Status:
    """Score a dump of predictions, or embeddings.

    PREDICTIONS is a file, folder, glob or list of parts, or - for standard input: Parquet, Arrow,
    CSV, TSV, JSON, TREC, .npy, .npz or .safetensors; plain, gzip, zstd or zip.
    """
    embeddings.check_flags(predictions, queries, items, bias, similarity)
    predictions = predictions or [str(queries)]
    tally = new_tally(with_gated(metrics, gates), ties)
    if per_case and per_case.suffix.lower() not in _SEPARATORS:
        raise InputError(f"--per-case {per_case}: the name must end in {', '.join(_SEPARATORS)}")
    outputs = [path for path in (per_case, save) if path]
    check_outputs(outputs, [reading.dump(predictions), *filter(None, [items, bias])], reading)
    first, *others = parts_of(reading.dump(predictions))
    is_saved = not items and _core.is_saved_ranks(first)
    if is_saved:
        if others:
            raise InputError(
                "it holds saved ranks, which are scored one file at a time", file=str(first)
            )
        reading.check_unused()
        ranks = Ranks.load(first)
        ranked = Ranked(ranks, [f"key_{part + 1}" for part in range(ranks._inner.key_parts)], [])
    else:
        vectors = None
        if items:
            vectors, reading = embeddings.open_item_file(items, bias, similarity, reading)
        ranked = rank_dump(predictions, reading, None if outputs else tally, vectors)
    if outputs or is_saved:
        tally.add(ranked.ranks._inner)
    result = Result._of(tally, ranked.ranks.inputs)
    if save:
        ranked.ranks.save(save)
    if per_case:
        _write_per_case(per_case, ranked, list(result), result.settings["ties"])
    print_inputs(result.inputs)
    if as_json:
        print_json(with_version(result.to_dict()))
    else:
        print(result)
    return check_minimums(result, gates)


def _write_per_case(path: Path, ranked: Ranked, metrics: list[str], ties: str) -> None:
    import numpy as np

    ranks, key_names = ranked.ranks, ranked.key_names
    if not ranks._inner.key_parts:
        ranks._inner.set_keys([np.arange(len(ranks))])
        key_names = ["case"]
    figures = [("rank", ranks.positions(ties="first" if ties == "expected" else ties))]
    figures += [(metric, ranks.per_case(metric, ties=ties)) for metric in metrics]
    with replacing(path) as draft:
        _core.write_per_case(
            draft, _SEPARATORS[path.suffix.lower()], ranks._inner, key_names, figures
        )
