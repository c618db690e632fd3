"""`ranktally compare`"""

from pathlib import Path
from typing import Annotated

import typer

from ranktally import comparison
from ranktally._result import new_tally
from ranktally.cli.common import Metrics, Ties, print_json
from ranktally.cli.dumps import check_outputs, print_inputs
from ranktally.cli.reading import Reading, reads_dumps
from ranktally.cli.run_names import name_runs
from ranktally.cli.runs import load_runs
from ranktally.comparison._compare import model_pairs
from ranktally.comparison._inference import Method
from ranktally.errors import InputError

_FORMATS = ("text", "markdown", "latex", "html", "csv", "json")


@reads_dumps
def compare(
    reading: Reading,
    runs: Annotated[
        list[str],
        typer.Argument(
            metavar="RUNS...", help="Two or more dumps or saved ranks, each as PATH or NAME=PATH."
        ),
    ],
    metrics: Metrics = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="RUN", help="Test the others against it.", show_default="all pairs"),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Cluster on this column of the targets.",
            show_default="the first part of a compound key",
        ),
    ] = None,
    no_group: Annotated[
        bool, typer.Option("--no-group", help="Treat all cases as independent.")
    ] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Slice by this column of the targets. Repeatable."),
    ] = None,
    test: Annotated[str, typer.Option(metavar="NAME", help="t, permutation or bootstrap.")] = "t",
    correction: Annotated[
        str, typer.Option(metavar="NAME", help="holm, bonferroni or none.")
    ] = "holm",
    alpha: Annotated[float, typer.Option(help="The level of tests and intervals.")] = 0.05,
    resamples: Annotated[int, typer.Option(help="For permutation and bootstrap.")] = 10_000,
    seed: Annotated[int, typer.Option(help="The seed of the resamples.")] = 0,
    ties: Ties = "expected",
    format: Annotated[str, typer.Option(metavar="NAME", help=f"{', '.join(_FORMATS)}.")] = "text",
    percent: Annotated[bool, typer.Option("--percent", help="Show tables in percent.")] = False,
    digits: Annotated[
        int | None,
        typer.Option(
            min=0, max=17, metavar="N", help="Decimals in tables.", show_default="4; in percent 2"
        ),
    ] = None,
    details: Annotated[
        bool, typer.Option("--details", help="Add intervals and tests to Markdown, LaTeX or HTML.")
    ] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the plots: .png, .pdf or .svg.")
    ] = None,
) -> None:
    """Test whether models differ, on the same cases."""
    # Mistakes in the flags are refused before the dumps are read.
    paths = name_runs(runs)
    if baseline not in paths:
        baseline = next((name for name, path in paths.items() if path == baseline), baseline)
    model_pairs(list(paths), baseline)
    names = new_tally(metrics or None, ties).names()
    method = Method(
        test, correction, alpha, seed, resamples, ties, reading.options.threads
    ).checked()
    if format not in _FORMATS:
        raise InputError(f"--format {format} is unknown; choose from {', '.join(_FORMATS)}")
    if group is not None and no_group:
        raise InputError("give --group or --no-group, not both")
    if plot:
        from ranktally.comparison._plots import file_format

        file_format(plot)
        check_outputs([plot], list(paths.values()), reading)

    wanted = dict.fromkeys(name for name in [group, *(by or [])] if name is not None)
    ranks, columns = load_runs(paths, reading, tuple(wanted))
    found = comparison.compare(
        ranks,
        names,
        baseline=baseline,
        groups=None if no_group else "auto" if group is None else {group: columns[group]},
        by={name: columns[name] for name in by or []},
        **method._asdict(),
    )
    for name, own in ranks.items():
        print_inputs(own.inputs, name)
    if format == "json":
        print_json(found.to_dict())
    elif format == "csv":
        print(found.to_csv(), end="")
    else:
        print(found._render(format, percent, digits, details or format == "text"))
    if plot:
        found.plot(plot)
