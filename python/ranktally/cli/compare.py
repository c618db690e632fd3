"""`ranktally compare`"""

from collections.abc import Sequence
from pathlib import Path

import click

from ranktally import comparison
from ranktally._result import new_tally
from ranktally._urls import without_credentials
from ranktally.cli import flags
from ranktally.cli.dumps import check_outputs, print_inputs
from ranktally.cli.gates import MARGINS, Gate, check_margins, with_gated
from ranktally.cli.output import print_json, with_version
from ranktally.cli.reading import Reading, reads_dumps
from ranktally.cli.run_names import name_runs
from ranktally.cli.runs import load_runs, split_runs
from ranktally.cli.status import Status
from ranktally.comparison._compare import model_pairs
from ranktally.comparison._inference import Method
from ranktally.errors import InputError

_FORMATS = ("text", "markdown", "latex", "html", "csv", "json")
_test_flag = flags.section("Tests")


@flags.command(
    "compare old.parquet new.parquet --targets test.csv --format latex --percent",
    "compare old.parquet new.parquet -t test.csv --baseline old --fail-if-worse mrr@20:0.005",
    "compare recs.csv --runs-from algorithm --targets test.csv",
)
@click.argument("runs", nargs=-1, required=True, type=flags.INPUT)
@flags.METRICS
@flags.TIES
@_test_flag(
    "--runs-from",
    metavar="COLUMN",
    help="Take a run from each value of this column or name=value folder of one dump.",
)
@_test_flag(
    "--baseline", metavar="RUN", help="Test the others against it.", show_default="all pairs"
)
@_test_flag(
    "--group",
    metavar="COLUMN",
    help="Cluster on this column, of either side.",
    show_default="the first part of a compound key",
)
@_test_flag("--no-group", is_flag=True, help="Treat all cases as independent.")
@_test_flag(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Slice by this column, of either side. Repeatable.",
)
@_test_flag("--test", default="t", metavar="NAME", help="t, permutation or bootstrap.")
@_test_flag("--correction", default="holm", metavar="NAME", help="holm, bonferroni or none.")
@_test_flag("--alpha", default=0.05, help="The level of tests and intervals.")
@_test_flag("--resamples", default=10_000, metavar="N", help="For permutation and bootstrap.")
@_test_flag("--seed", default=0, metavar="N", help="The seed of the resamples.")
@MARGINS
@flags.output_flag("--format", metavar="NAME", help=f"{', '.join(_FORMATS)}.", show_default="text")
@flags.JSON
@flags.output_flag("--percent", is_flag=True, help="Show tables in percent.")
@flags.output_flag(
    "--digits",
    type=click.IntRange(0, 17),
    metavar="N",
    help="Decimals in tables.",
    show_default="4; in percent 2",
)
@flags.output_flag(
    "--details", is_flag=True, help="Add intervals and tests to Markdown, LaTeX or HTML."
)
@flags.output_flag(
    "--plot", type=flags.OUTPUT, metavar="FILE", help="Draw the plots: .png, .pdf or .svg."
)
@reads_dumps
def compare(
    reading: Reading,
    runs: Sequence[str],
    metrics: Sequence[str],
    ties: str,
    runs_from: str | None,
    baseline: str | None,
    group: str | None,
    no_group: bool,
    by: Sequence[str],
    test: str,
    correction: str,
    alpha: float,
    resamples: int,
    seed: int,
    gates: list[Gate],
    format: str | None,
    as_json: bool,
    percent: bool,
    digits: int | None,
    details: bool,
    plot: Path | None,
) -> Status:
    """Test whether models differ, on the same cases.

    RUNS are two or more dumps or saved ranks, each as PATH or NAME=PATH; or with --runs-from, the
    parts of one dump.
    """
    # Mistakes in the flags are refused before the dumps are read.
    paths = {} if runs_from else name_runs(runs)
    if baseline is not None and baseline not in paths:
        names_of_path = (name for name, path in paths.items() if path == baseline)
        baseline = next(names_of_path, without_credentials(baseline))
    if not runs_from:
        model_pairs(list(paths), baseline)
    if gates and baseline is None:
        raise InputError("--fail-if-worse needs --baseline, the run to hold the others against")
    names = new_tally(with_gated(metrics, gates), ties).names()
    method = Method(
        test, correction, alpha, seed, resamples, ties, reading.options.threads
    ).checked()
    format = _output_format(format, as_json)
    if group is not None and no_group:
        raise InputError("give --group or --no-group, not both")
    if plot:
        from ranktally.comparison._plots import file_format

        file_format(plot)
        check_outputs(
            [plot],
            [reading.dump([path]) for path in paths.values()] or [reading.dump(runs)],
            reading,
        )

    wanted = dict.fromkeys(name for name in [group, *by] if name is not None)
    if runs_from:
        ranks, columns = split_runs(runs, runs_from, reading, tuple(wanted))
    else:
        ranks, columns = load_runs(paths, reading, tuple(wanted))
    found = comparison.compare(
        ranks,
        names,
        baseline=baseline,
        groups=None if no_group else "auto" if group is None else {group: columns[group]},
        by={name: columns[name] for name in by},
        **method._asdict(),
    )
    if runs_from:
        print_inputs(next(iter(ranks.values())).inputs)
    else:
        for name, own in ranks.items():
            print_inputs(own.inputs, name)
    if format == "json":
        print_json(with_version(found.to_dict()))
    elif format == "csv":
        print(found.to_csv(), end="")
    else:
        print(found._render(format, percent, digits, details or format == "text"))
    if plot:
        found.plot(plot)
    return check_margins(found.records(), gates)


def _output_format(format: str | None, as_json: bool) -> str:
    if format is None:
        return "json" if as_json else "text"
    if format not in _FORMATS:
        raise InputError(f"--format {format} is unknown; choose from {', '.join(_FORMATS)}")
    if as_json and format != "json":
        raise InputError(f"give --json or --format {format}, not both")
    return format
