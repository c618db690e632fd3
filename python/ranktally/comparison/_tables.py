"""What the tables say, whatever their format."""

from typing import NamedTuple

from ranktally._convert import whole
from ranktally.comparison._captions import confidence, legend, method_notes
from ranktally.comparison._formats import Cell, Table
from ranktally.comparison._results import Results
from ranktally.comparison._section import Record, Section
from ranktally.errors import InputError


class Style(NamedTuple):
    percent: bool
    digits: int
    details: bool
    marks: bool

    @classmethod
    def of(cls, percent: bool, digits: int | None, details: bool, marks: bool) -> "Style":
        digits = (2 if percent else 4) if digits is None else whole(digits, "digits")
        if not 0 <= digits <= 17:
            raise InputError(f"digits must be from 0 to 17, not {digits}")
        return cls(percent, digits, details, marks)

    def number(self, value: float, sign: str = "") -> str:
        return f"{value * (100 if self.percent else 1):{sign}.{self.digits}f}"

    def interval(self, low: float | None, high: float, sign: str = "") -> Cell:
        if low is None:
            return Cell("n/a")
        return Cell(f"[{self.number(low, sign)}, {self.number(high, sign)}]")


def tables(comparison: Results, style: Style) -> list[Table]:
    found = [_means(comparison, style)]
    if style.details:
        found.append(_tests(comparison, style))
    found[-1].notes.extend(method_notes(comparison, style.details))
    return found


def _means(comparison: Results, style: Style) -> Table:
    # Without a baseline, a mark gives the numbers of the models that a model beats.
    numbered = style.marks and comparison.settings["baseline"] is None
    numbers = {model: place + 1 for place, model in enumerate(comparison.models) if numbered}
    sliced = len(comparison._sections) > 1
    names = ["slice", "cases"] * sliced + ["#"] * numbered + ["model"]
    interval = [confidence(comparison)] * style.details
    widths = dict.fromkeys(comparison.metrics, 0)
    for mean in comparison.means():
        widths[mean["metric"]] = max(widths[mean["metric"]], len(style.number(mean["mean"])))
    blocks = []
    for section in comparison._sections:
        rows = [
            [Cell(str(numbers.get(name)))] * numbered + [Cell(name)] for name in comparison.models
        ]
        marks = _marks(section, numbers) if style.marks else {}
        for metric in comparison.metrics:
            means = [section.means[model, metric] for model in comparison.models]
            best = max(mean["mean"] for mean in means)
            for row, mean in zip(rows, means, strict=True):
                mark = ",".join(marks.get((mean["model"], metric), []))
                text = style.number(mean["mean"])
                row.append(Cell(text, mean["mean"] == best, mark, widths[metric] - len(text)))
                row += [style.interval(mean["low"], mean["high"])] * style.details
        blocks.append(_headed(rows, [section.title, f"{section.cases:,}"] * sliced))
    header = names + [title for metric in comparison.metrics for title in [metric, *interval]]
    notes = ["Figures are in percent."] * style.percent + [legend(comparison)] * style.marks
    align = ("lr" * sliced).ljust(len(header), "l")
    return Table(header, align, blocks, notes)


def _marks(section: Section, numbers: dict[str, int]) -> dict[tuple[str, str], list[str]]:
    marks: dict[tuple[str, str], list[str]] = {}
    for test in section.tests:
        if test["significant"]:
            marked, other, is_better = test["model"], test["against"], test["diff"] > 0
            if numbers and not is_better:
                marked, other = other, marked
            mark = str(numbers[other]) if numbers else "*" if is_better else "†"
            marks.setdefault((marked, test["metric"]), []).append(mark)
    return marks


def _tests(comparison: Results, style: Style) -> Table:
    sliced = len(comparison._sections) > 1
    names = ["slice"] * sliced + ["metric", "model", "against"]
    figures = ["diff", confidence(comparison), "p", "p adj.", "", "wins", "ties", "losses"]
    blocks = [
        _headed([_test_row(test, style) for test in section.tests], [section.title] * sliced)
        for section in comparison._sections
    ]
    note = "Paired differences, model minus against; * marks a significant one."
    return Table(names + figures, "l" * len(names) + "r" * len(figures), blocks, [note])


def _test_row(test: Record, style: Style) -> list[Cell]:
    return [
        *(Cell(test[name]) for name in ("metric", "model", "against")),
        Cell(style.number(test["diff"], "+")),
        style.interval(test["diff_low"], test["diff_high"], "+"),
        *(Cell(_p_value(test[name])) for name in ("p", "p_adjusted")),
        Cell("*" if test["significant"] else ""),
        *(Cell(f"{test[name]:,}") for name in ("wins", "ties", "losses")),
    ]


def _p_value(p: float | None) -> str:
    return "n/a" if p is None else "<0.0001" if p < 0.0001 else f"{p:.4f}"


def _headed(rows: list[list[Cell]], titles: list[str]) -> list[list[Cell]]:
    """The rows behind columns that only the first of them fills."""
    return [[Cell("" if at else title) for title in titles] + row for at, row in enumerate(rows)]
