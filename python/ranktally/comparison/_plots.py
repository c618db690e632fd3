"""A metric against k, and differences with their intervals. Never touches pyplot's state."""

import os
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ranktally._atomic import replacing
from ranktally._convert import whole
from ranktally._extras import needs_extra
from ranktally._result import new_tally
from ranktally._urls import require_local
from ranktally.comparison._captions import clustering, confidence
from ranktally.comparison._formats import printable
from ranktally.comparison._results import Results
from ranktally.errors import InputError

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.backend_bases import FigureCanvasBase
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_MOST_CUTOFFS = 50
_MOST_DIFFERENCES = 200


def file_format(path: str | os.PathLike[str]) -> str:
    require_local(path, "an output")
    suffix, known = Path(path).suffix[1:].lower(), FigureCanvasBase.get_supported_filetypes()
    # PGF hands names to TeX unescaped.
    if suffix not in known or suffix == "pgf":
        raise InputError(f"cannot tell a plot's format from {path}; end it in .png, .pdf or .svg")
    return suffix


def overview(comparison: Results, path: str | os.PathLike[str] | None) -> Figure:
    suffix = None if path is None else file_format(path)
    metrics = comparison.metrics
    figure = Figure((10, _height(comparison) * len(metrics)), layout="constrained")
    for metric, (left, right) in zip(
        metrics, figure.subplots(len(metrics), 2, squeeze=False), strict=True
    ):
        cutoffs(comparison, metric, None, left)
        differences(comparison, metric, right)
    if path is not None:
        with replacing(path) as draft:
            figure.savefig(draft, format=suffix)
    return figure


def _height(comparison: Results) -> float:
    rows = sum(len(section.tests) for section in comparison._sections) // len(comparison.metrics)
    if rows > _MOST_DIFFERENCES:
        raise InputError(
            f"{rows:,} differences are too many for one plot, which takes {_MOST_DIFFERENCES}; "
            "name a baseline, or use fewer slices"
        )
    return max(3.2, 1.2 + 0.36 * rows)


def cutoffs(comparison: Results, metric: str, ks: Sequence[int] | None, ax: Axes | None) -> Axes:
    runs, groups = comparison._paired
    kind, _, cutoff = "".join(str(metric).lower().split()).partition("@")
    if ks is None:
        depths = [ranks.depth for ranks in runs.values() if ranks.depth]
        last = int(_name(metric).partition("@")[2]) if cutoff else min([100, *depths])
        ks = np.linspace(1, last, min(last, _MOST_CUTOFFS)).round().astype(int).tolist()
    ks = sorted({whole(k, "each of ks") for k in ks})
    if not ks:
        raise InputError("ks is empty; give at least one cutoff")
    ax = ax or Figure((5, 3.2), layout="constrained").subplots()
    # A bootstrap at every k would cost far more than the comparison did.
    method, lines = comparison._method._replace(test="t"), []
    for place, ranks in enumerate(runs.values()):
        figures = []
        for name in (f"{kind}@{k}" for k in ks):
            values, weights = (
                ranks.per_case(name, ties=method.ties),
                ranks._inner.case_weights(name),
            )
            figures.append(
                (np.average(values, weights=weights), *method.interval(values, groups, weights))
            )
        mean, low, high = zip(*figures, strict=True)
        dashes = ("-", "--", ":", "-.")[place // 10 % 4]
        lines += ax.plot(ks, mean, marker="o", markersize=2.5, linestyle=dashes)
        ax.fill_between(ks, low, high, color=lines[-1].get_color(), alpha=0.25, linewidth=0)
    # A legend drops labels that start with an underscore, so the names go in afterwards.
    legend = ax.legend(lines, ["model"] * len(lines), edgecolor="none", fontsize="small")
    for text, name in zip(legend.get_texts(), runs, strict=True):
        text.set(text=_label(name), **_LITERAL)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    _finish(ax, comparison, "k")
    ax.set_ylabel(f"{kind}@k", **_LITERAL)
    return ax


def differences(comparison: Results, metric: str, ax: Axes | None) -> Axes:
    metric, height = _name(metric), _height(comparison)
    if metric not in comparison.metrics:
        raise InputError(f"{metric} was not compared; choose from {', '.join(comparison.metrics)}")
    ax = ax or Figure((6, height), layout="constrained").subplots()
    labels: list[str] = []
    for section in comparison._sections:
        for test in (test for test in section.tests if test["metric"] == metric):
            row, color = len(labels), f"C{comparison.models.index(test['model'])}"
            if test["p"] is not None:
                ax.plot([test["diff_low"], test["diff_high"]], [row, row], "|-", color=color)
            fill = color if test["significant"] else "white"
            ax.plot(test["diff"], row, "o", color=color, markerfacecolor=fill, markersize=4)
            pair = f"{_label(test['model'])} \N{MINUS SIGN} {_label(test['against'])}"
            labels.append(f"{pair}\n{_label(section.title)}" if section.by is not None else pair)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set_yticks(range(len(labels)), labels, fontsize="small", **_LITERAL)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    _finish(ax, comparison, f"difference in {metric} (filled: significant)")
    return ax


def _name(metric: str) -> str:
    return new_tally(metric, "expected").names()[0]


def _label(name: str) -> str:
    return textwrap.fill(printable(name), 32, max_lines=3, placeholder="…")


def _finish(ax: Axes, comparison: Results, xlabel: str) -> None:
    title = f"{confidence(comparison)}s\n{printable(clustering(comparison))}"
    ax.set_title(title, fontsize="x-small", color="0.3", **_LITERAL)
    ax.set_xlabel(xlabel, **_LITERAL)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.92")
    ax.set_axisbelow(True)
