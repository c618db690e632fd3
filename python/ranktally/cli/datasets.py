"""The commands `prepare` and `baselines`. Their imports wait, since they need an extra."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ranktally._atomic import check_writable
from ranktally._result import new_tally
from ranktally._source import Source
from ranktally._types import Format
from ranktally.cli import flags
from ranktally.cli.output import print_json, with_version

_step_flag = flags.section("Steps")
_log_flag = flags.section("Reading the log")
_model_flag = flags.section("Models")
_LAST_CLICK_HELP = "One case per session: hold out its last click only."


def _column_flag(role: str) -> flags.Decorator:
    return _log_flag(
        f"--{role}-column",
        metavar="NAME",
        help=f"The {role} column, by name or position.",
        show_default="found by its name",
    )


@flags.command("prepare diginetica train-item-views.csv diginetica")
@click.argument("name")
@click.argument("raw", type=flags.INPUT)
@click.argument("out", type=flags.OUTPUT)
@flags.output_flag(
    "--format",
    default="parquet",
    metavar="NAME",
    help="parquet, or pickle for the papers' model code.",
)
@flags.output_flag("--overwrite", is_flag=True, help="Replace OUT if it holds an earlier split.")
@_step_flag("--last-click", is_flag=True, help=_LAST_CLICK_HELP)
@_step_flag(
    "--validation",
    metavar="HOW",
    help="latest (10% of sessions) or random (10% of cases).",
    show_default="latest",
)
@_step_flag("--seed", default=0, metavar="N", help="The seed of --validation random.")
@_step_flag(
    "--test-days",
    type=float,
    metavar="DAYS",
    help="Test on the last days.",
    show_default="1; diginetica 7",
)
@_step_flag(
    "--min-item-clicks",
    type=int,
    metavar="N",
    help="Drop items with fewer clicks.",
    show_default="5",
)
@_step_flag(
    "--max-session-length",
    type=int,
    metavar="N",
    help="Drop longer sessions.",
    show_default="none; lastfm 50, lastfm-repeatnet 49",
)
@_log_flag("--raw-header/--raw-no-header", default=None, help="Whether it has a header.")
@_log_flag("--raw-format", metavar="NAME", help="csv, tsv or json.", show_default="detected")
@_column_flag("session")
@_column_flag("item")
@_column_flag("time")
@_log_flag(
    "--time-format",
    metavar="PATTERN",
    help="A strftime pattern, or a unit: s, ms, us, ns or spreadsheet.",
    show_default="the one that fits every row",
)
@_log_flag(
    "--attribute",
    "attributes",
    multiple=True,
    metavar="NAME",
    help="A column for the item table. Repeatable; '' keeps none.",
    show_default="category, artist name; custom: all others",
)
def prepare(
    name: str,
    raw: str,
    out: Path,
    format: str,
    overwrite: bool,
    raw_header: bool | None,
    raw_format: Format | None,
    attributes: Sequence[str],
    **settings: Any,
) -> None:
    """Turn a raw click log into train, validation and test cases.

    NAME is yoochoose, yoochoose-1/4, yoochoose-1/64, diginetica, lastfm, lastfm-repeatnet, or
    custom for your own log. RAW is the log: a file, a folder of parts or a glob. OUT is the folder
    to create.
    """
    from ranktally import datasets
    from ranktally.datasets._folder import check_destination

    # Before the work, which can take minutes.
    check_destination(out, format, overwrite)
    nearest = next(folder for folder in out.resolve().parents if folder.exists())
    check_writable(nearest / f"{out.name}.json")
    log = Source(raw, header=raw_header, format=raw_format)
    split = datasets.prepare(name, log, attributes=list(attributes) or None, **settings)
    split.save(out, format=format, overwrite=overwrite)
    print(split)


@flags.command("baselines diginetica --save runs")
@click.argument("folder", type=flags.INPUT)
@_model_flag(
    "--model",
    multiple=True,
    metavar="NAME",
    help="pop, s-pop or item-knn. Repeatable.",
    show_default="all",
)
@_model_flag("--last-click", is_flag=True, help=_LAST_CLICK_HELP)
@_model_flag(
    "--ignore-unseen",
    is_flag=True,
    help="Rank the training vocabulary only; other targets are misses.",
)
@flags.METRICS
@flags.TIES
@flags.JSON
@flags.output_flag(
    "--save",
    type=flags.OUTPUT,
    metavar="FOLDER",
    help="Write MODEL.ranks.npz there, for `compare`.",
)
@flags.THREADS
def baselines(
    folder: str,
    model: Sequence[str],
    last_click: bool,
    ignore_unseen: bool,
    metrics: Sequence[str],
    ties: str,
    as_json: bool,
    save: Path | None,
    threads: int | None,
) -> None:
    """Score pop, s-pop and item-knn on a split's test cases.

    FOLDER holds a prepared split, or the papers' pickles.
    """
    from ranktally import datasets
    from ranktally.baselines import MODELS, rank

    # Mistakes are refused before the work.
    metrics = new_tally(metrics or None, ties).names()
    models = dict.fromkeys(model or MODELS)
    if save is not None:
        save.mkdir(parents=True, exist_ok=True)
        for name in models:
            check_writable(save / f"{name}.ranks.npz")
    split = datasets.load(folder)
    if last_click:
        split = split.last_clicks()
    results = {}
    for name in models:
        ranks = rank(name, split, ignore_unseen=ignore_unseen, threads=threads)
        results[name] = ranks.metrics(metrics, ties=ties)
        if save is not None:
            ranks.save(save / f"{name}.ranks.npz")
    if as_json:
        print_json({name: with_version(result.to_dict()) for name, result in results.items()})
    else:
        print("\n\n".join(f"{name}\n{result}" for name, result in results.items()))
