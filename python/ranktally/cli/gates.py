"""Checks that fail a build: `score --min` and `compare --fail-if-worse`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ranktally._result import Result, new_tally
from ranktally.cli.flags import section
from ranktally.cli.output import print_note
from ranktally.cli.status import Status
from ranktally.errors import InputError


class Gate(NamedTuple):
    metric: str
    limit: float
    """The lowest figure, or the largest drop, that passes."""


def _parse_minimums(_: Any, __: Any, entries: tuple[str, ...]) -> list[Gate]:
    gates = []
    for entry in entries:
        metric, _, value = entry.partition("=")
        if not 0 <= _number(value) <= 1:
            raise InputError(
                f"--min takes a metric and a fraction from 0 to 1, as in hit@20=0.5, not {entry!r}"
            )
        gates.append(Gate(_metric_name(metric), _number(value)))
    return gates


def _parse_margins(_: Any, __: Any, entries: tuple[str, ...]) -> list[Gate]:
    gates = []
    for entry in entries:
        metric, colon, text = entry.partition(":")
        margin = _number(text) if colon else 0.0
        # No drop exceeds 1, so such a margin, meant in percent, would let every run pass.
        if not 0 <= margin < 1:
            raise InputError(
                "the margin of --fail-if-worse is a fraction from 0 to below 1, such as "
                f"hit@20:0.01 for one point, not {entry!r}"
            )
        gates.append(Gate(_metric_name(metric), margin))
    return gates


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _metric_name(given: str) -> str:
    """As results spell it."""
    if "," in given or not given.strip():
        raise InputError(f"a gate takes one metric, not {given!r}; repeat its flag for several")
    return new_tally(given, "expected").names()[0]


_gate_flag = section("Gate")
MINIMUMS = _gate_flag(
    "--min",
    "gates",
    multiple=True,
    callback=_parse_minimums,
    metavar="METRIC=VALUE",
    help="Exit 1 if the figure, or that of any group, is below the value. Repeatable.",
)
MARGINS = _gate_flag(
    "--fail-if-worse",
    "gates",
    multiple=True,
    callback=_parse_margins,
    metavar="METRIC[:MARGIN]",
    help="Exit 1 if a run is significantly worse than --baseline, by more than the margin. "
    "Repeatable.",
)


def with_gated(metrics: Sequence[str], gates: Sequence[Gate]) -> list[str]:
    """The metrics to compute: those asked for or the default ones, then those of the gates."""
    asked = new_tally(metrics or None, "expected").names()
    return list(dict.fromkeys([*asked, *(gate.metric for gate in gates)]))


def check_minimums(results: Mapping[str, Result], gates: Sequence[Gate]) -> Status:
    """Every group must pass. `results` has each under its name, which is empty without `--by`."""
    verdicts = []
    for metric, minimum in gates:
        figures = {group: result[metric] for group, result in results.items()}
        _require_numbers(metric, *figures.values())
        failing = [group for group, figure in figures.items() if _exceeds(minimum, figure)]
        for group in failing or [min(figures, key=figures.__getitem__)]:
            figure = f"{figures[group]:.12g}{group and f' for {group}'}"
            relation = "below" if failing else "at least"
            verdicts.append(
                _Verdict(bool(failing), f"{metric} is {figure}, {relation} {minimum:.12g}")
            )
    return _report(verdicts)


def check_margins(records: Sequence[Mapping[str, Any]], gates: Sequence[Gate]) -> Status:
    """Judges the tests over all cases, and not those of slices."""
    tests = [own for own in records if own["against"] is not None and own.get("by") is None]
    verdicts = []
    for metric, margin in gates:
        verdicts += [_judge(test, margin) for test in tests if test["metric"] == metric]
    return _report(verdicts)


class _Verdict(NamedTuple):
    fails: bool
    reason: str


def _judge(test: Mapping[str, Any], margin: float) -> _Verdict:
    metric, drop, p = test["metric"], -test["diff"], test["p_adjusted"]
    _require_numbers(metric, drop, test["p"])
    model, baseline = test["model"], test["against"]
    if drop <= 0:
        return _Verdict(False, f"{model} is no worse than {baseline} in {metric}")
    worse = f"{model} is worse than {baseline} in {metric} by {drop:.6g}"
    if not _exceeds(drop, margin):
        return _Verdict(False, f"{worse}, within the margin of {margin:.6g}")
    if not test["significant"]:
        return _Verdict(False, f"{worse}, but not significantly (adjusted p = {p:.2g})")
    return _Verdict(True, f"{worse} (adjusted p = {p:.2g})")


def _exceeds(value: float, other: float) -> bool:
    """By more than rounding: a mean of 0.1 and 0.7 is not below 0.4."""
    return value > other and not math.isclose(value, other, rel_tol=1e-12)


def _require_numbers(metric: str, *figures: float | None) -> None:
    """Every comparison with NaN is false, so it would pass."""
    if any(figure is None or math.isnan(figure) for figure in figures):
        raise InputError(f"the gate cannot be judged, since these cases give {metric} no value")


def _report(verdicts: Sequence[_Verdict]) -> Status:
    for fails, reason in verdicts:
        print_note(f"gate {'failed' if fails else 'passed'}: {reason}")
    return Status.GATE_FAILED if any(own.fails for own in verdicts) else Status.OK
