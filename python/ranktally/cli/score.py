"""`ranktally score`"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ranktally import _core
from ranktally._atomic import replacing
from ranktally._driver import Ranked
from ranktally._inputs import paths_of
from ranktally._ranks import Ranks
from ranktally._result import Result, new_tally
from ranktally.cli.common import Json, Metrics, Ties, print_json
from ranktally.cli.dumps import check_outputs, print_inputs, rank_dump
from ranktally.cli.embeddings import (
    Bias,
    ItemVectors,
    Queries,
    SimilarityName,
    check_flags,
    open_item_file,
)
from ranktally.cli.reading import Reading, reads_dumps
from ranktally.errors import InputError

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": None}


@reads_dumps
def score(
    reading: Reading,
    predictions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PREDICTIONS...",
            help="A file, folder, glob or list of parts, or - for standard input: Parquet, Arrow, "
            "CSV, TSV, JSON, TREC, .npy, .npz or .safetensors; plain, gzip, zstd or zip.",
        ),
    ] = None,
    queries: Queries = None,
    items: ItemVectors = None,
    bias: Bias = None,
    similarity: SimilarityName = None,
    metrics: Metrics = None,
    ties: Ties = "expected",
    as_json: Json = False,
    per_case: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT", help="Write each case's rank and metrics: .parquet, .csv or .tsv."
        ),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Save the ranks, for `ranktally compare`.")
    ] = None,
) -> None:
    """Score a dump of predictions, or embeddings."""
    check_flags(predictions or [], queries, items, bias, similarity)
    predictions = predictions or [str(queries)]
    tally = new_tally(metrics or None, ties)
    if per_case and per_case.suffix.lower() not in _SEPARATORS:
        raise InputError(f"--per-case {per_case}: the name must end in {', '.join(_SEPARATORS)}")
    outputs = [path for path in (per_case, save) if path]
    check_outputs(outputs, [*predictions, *filter(None, [items, bias])], reading)
    first, *others = _core.find_parts(paths_of(predictions))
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
            vectors, reading = open_item_file(items, bias, similarity, reading)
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
        print_json(result.to_dict())
    else:
        print(result)


def _write_per_case(path: Path, ranked: Ranked, metrics: list[str], ties: str) -> None:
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
