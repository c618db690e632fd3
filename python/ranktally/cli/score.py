"""`ranktally score`"""

from collections.abc import Sequence
from pathlib import Path

import click

from ranktally import _core
from ranktally._atomic import replacing
from ranktally._groups import Label, describe
from ranktally._inputs import parts_of
from ranktally._ranks import Ranks
from ranktally._result import Result, new_tally
from ranktally.cli import embeddings, flags, groups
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
    "score lists/ --targets events.parquet --exclude history.parquet --by country",
)
@click.argument("predictions", nargs=-1, type=flags.INPUT)
@flags.METRICS
@flags.TIES
@flags.output_flag(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="A row for each value of this column or name=value folder, of either side. Repeatable.",
)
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
    by: Sequence[str],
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
    if by and outputs:
        raise InputError(
            "--per-case and --save write the cases of one group; choose it with "
            "--predictions-where or --targets-where, or leave out --by"
        )
    vector_files = map(reading.beside_dump, filter(None, [items, bias]))
    check_outputs(outputs, [reading.dump(predictions), *vector_files], reading)
    reading = reading.grouped(by)
    first, *others = parts_of(reading.dump(predictions))
    is_saved = not items and _core.is_saved_ranks(first)
    if is_saved:
        if others:
            raise InputError(
                "it holds saved ranks, which are scored one file at a time", file=str(first)
            )
        reading.check_unused()
        ranks = Ranks(_core.load_ranks(first))
        key_names = [f"key_{part + 1}" for part in range(ranks._inner.key_parts)]
    else:
        vectors = None
        if items:
            vectors, reading = embeddings.open_item_file(items, bias, similarity, reading)
        ranked = rank_dump(predictions, reading, None if outputs else tally, vectors)
        if not outputs:
            return _report(ranked.results(), ranked.by, gates, as_json)
        ranks, key_names = ranked.ranks, ranked.key_names
    result = ranks.metrics(tally.names(), ties=ties)
    if save:
        ranks.save(save)
    if per_case:
        _write_per_case(per_case, ranks, key_names, result)
    return _report({(): result}, (), gates, as_json)


def _report(
    results: dict[Label, Result], by: Sequence[str], gates: list[Gate], as_json: bool
) -> Status:
    print_inputs(next(iter(results.values())).inputs)
    if as_json:
        print_json(with_version(groups.as_dict(results, by) if by else results[()].to_dict()))
    else:
        print(groups.as_table(results, by) if by else results[()])
    return check_minimums({describe(label, by): own for label, own in results.items()}, gates)


def _write_per_case(path: Path, ranks: Ranks, key_names: list[str], result: Result) -> None:
    import numpy as np

    ties = result.settings["ties"]
    if not ranks._inner.key_parts:
        ranks._inner.set_keys([np.arange(len(ranks))])
        key_names = ["case"]
    figures = [("rank", ranks.positions(ties="first" if ties == "expected" else ties))]
    figures += [(metric, ranks.per_case(metric, ties=ties)) for metric in result]
    if ranks.weights is not None:
        figures.append(("weight", ranks.weights))
    with replacing(path) as draft:
        _core.write_per_case(
            draft, _SEPARATORS[path.suffix.lower()], ranks._inner, key_names, figures
        )
