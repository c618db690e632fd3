"""`ranktally score`"""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ranktally import _core
from ranktally._atomic import replacing
from ranktally._dumps import Ranked
from ranktally._evaluator import new_tally
from ranktally._parts import find_parts
from ranktally._ranks import Ranks
from ranktally._reading import Reading
from ranktally._result import Result
from ranktally._saved import is_saved_ranks
from ranktally.cli.common import Json, Metrics, Ties, print_json
from ranktally.cli.reading import TargetsFile, rank_dump, reads_dumps
from ranktally.errors import InputError

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".parquet": None}


@reads_dumps
def score(
    reading: Reading,
    predictions: Annotated[
        list[str],
        typer.Argument(
            metavar="PREDICTIONS...",
            help="A file, folder, glob or list of parts, or - for standard input: Parquet, CSV, "
            "TSV, JSONL, JSON, TREC, .npy, .npz or .safetensors; plain, gzip or zstd.",
        ),
    ],
    targets: TargetsFile = None,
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
    """Score a dump of predictions."""
    tally = new_tally(metrics or None, ties)
    if per_case and per_case.suffix.lower() not in _SEPARATORS:
        raise InputError(f"--per-case {per_case}: the name must end in {', '.join(_SEPARATORS)}")
    outputs = [path for path in (per_case, save) if path]
    _check_outputs(outputs, [*predictions, targets, reading.exclude, reading.item_ids])
    is_saved = len(predictions) == 1 and is_saved_ranks(predictions[0])
    if is_saved:
        ranks = Ranks.load(predictions[0])
        ranked = Ranked(ranks, [f"key_{part + 1}" for part in range(ranks._inner.key_parts)], [])
    else:
        ranked = rank_dump(predictions, targets, reading, None if outputs else tally)
    if outputs or is_saved:
        tally.add(ranked.ranks._inner)
    result = Result._of(tally)
    if save:
        ranked.ranks.save(save)
    if per_case:
        _write_per_case(per_case, ranked, list(result), result.settings["ties"])
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)


def _check_outputs(outputs: list[Path], inputs: list[str | None]) -> None:
    taken = {part.resolve() for given in inputs if given and outputs for part in find_parts(given)}
    for output in outputs:
        if output.resolve() in taken:
            raise InputError(f"{output} would be overwritten while in use; write to another file")
        taken.add(output.resolve())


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
