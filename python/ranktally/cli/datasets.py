"""The commands `prepare` and `baselines`. Their imports wait, since they need an extra."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from ranktally._atomic import check_writable
from ranktally._result import new_tally
from ranktally._source import Source
from ranktally._types import Format
from ranktally.cli.common import Json, Metrics, Threads, Ties, print_json

LastClick = Annotated[
    bool, typer.Option("--last-click", help="One case per session: hold out its last click only.")
]


def _setting(metavar: str, help: str, default: str, panel: str = "Steps") -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=default, rich_help_panel=panel)


def _column(role: str) -> Any:
    return _setting(
        "NAME", f"The {role} column, by name or position.", "found by its name", "Reading the log"
    )


def prepare(
    name: Annotated[
        str,
        typer.Argument(
            help="yoochoose, yoochoose-1/4, yoochoose-1/64, diginetica, lastfm, "
            "lastfm-repeatnet, or custom for your own log."
        ),
    ],
    raw: Annotated[Path, typer.Argument(help="The raw log: a file, a folder of parts or a glob.")],
    out: Annotated[Path, typer.Argument(help="The folder to create.")],
    format: Annotated[
        str, typer.Option(help="parquet, or pickle for the papers' model code.")
    ] = "parquet",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace OUT if it holds an earlier split.")
    ] = False,
    last_click: LastClick = False,
    validation: Annotated[
        str | None,
        _setting("HOW", "latest (10% of sessions) or random (10% of cases).", "latest"),
    ] = None,
    seed: Annotated[int, _setting("N", "The seed of --validation random.", "0")] = 0,
    test_days: Annotated[
        float | None, _setting("DAYS", "Test on the last days.", "1; diginetica 7")
    ] = None,
    min_item_clicks: Annotated[
        int | None, _setting("N", "Drop items with fewer clicks.", "5")
    ] = None,
    max_session_length: Annotated[
        int | None, _setting("N", "Drop longer sessions.", "none; lastfm 50, lastfm-repeatnet 49")
    ] = None,
    raw_header: Annotated[
        bool | None, typer.Option("--raw-header/--raw-no-header", help="Whether it has a header.")
    ] = None,
    raw_format: Annotated[
        str | None, _setting("NAME", "csv, tsv or json.", "detected", "Reading the log")
    ] = None,
    session_column: Annotated[str | None, _column("session")] = None,
    item_column: Annotated[str | None, _column("item")] = None,
    time_column: Annotated[str | None, _column("time")] = None,
    time_format: Annotated[
        str | None,
        _setting(
            "PATTERN",
            "A strftime pattern, or a unit: s, ms, us, ns or spreadsheet.",
            "the one that fits every row",
            "Reading the log",
        ),
    ] = None,
    attribute: Annotated[
        list[str] | None,
        _setting(
            "NAME",
            "A column for the item table. Repeatable; '' keeps none.",
            "category, artist name; custom: all others",
            "Reading the log",
        ),
    ] = None,
) -> None:
    """Turn a raw click log into train, validation and test cases."""
    from ranktally import datasets
    from ranktally.datasets._folder import check_destination

    # Before the work, which can take minutes.
    check_destination(out, format, overwrite)
    nearest = next(folder for folder in out.resolve().parents if folder.exists())
    check_writable(nearest / f"{out.name}.json")
    split = datasets.prepare(
        name,
        Source(raw, header=raw_header, format=cast(Format, raw_format)),
        last_click=last_click,
        validation=validation,
        seed=seed,
        test_days=test_days,
        min_item_clicks=min_item_clicks,
        max_session_length=max_session_length,
        session_column=session_column,
        item_column=item_column,
        time_column=time_column,
        time_format=time_format,
        attributes=attribute,
    )
    split.save(out, format=format, overwrite=overwrite)
    print(split)


def baselines(
    folder: Annotated[Path, typer.Argument(help="A prepared split, or the papers' pickles.")],
    metrics: Metrics = None,
    ties: Ties = "expected",
    json: Json = False,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="pop, s-pop or item-knn. Repeatable.", show_default="all"
        ),
    ] = None,
    last_click: LastClick = False,
    ignore_unseen: Annotated[
        bool,
        typer.Option(
            "--ignore-unseen", help="Rank the training vocabulary only; other targets are misses."
        ),
    ] = False,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write MODEL.ranks.npz there, for `compare`."),
    ] = None,
    threads: Threads = None,
) -> None:
    """Score pop, s-pop and item-knn on a split's test cases."""
    from ranktally import datasets
    from ranktally.baselines import MODELS, rank

    # Mistakes are refused before the work.
    new_tally(metrics, ties)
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
    if json:
        print_json({name: result.to_dict() for name, result in results.items()})
    else:
        print("\n\n".join(f"{name}\n{result}" for name, result in results.items()))
