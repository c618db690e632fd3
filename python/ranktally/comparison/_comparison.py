"""What `compare` found. Tables and plots are imported when asked for."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ranktally.comparison._results import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Comparison(Results):
    """Each model's means with their intervals, and the paired tests between the models."""

    def to_dict(self) -> dict[str, Any]:
        """What `ranktally compare --format json` prints."""
        return {
            "records": self.records(),
            "means": self.means(),
            "cases": self.cases,
            "clusters": self.clusters,
            "notes": {name: dict(notes) for name, notes in self.notes.items()},
            "settings": dict(self.settings),
        }

    def to_csv(self) -> str:
        """The records, each with the settings, safe to open in a spreadsheet."""
        from ranktally.comparison._formats import as_csv

        settings = {
            "tie_rule" if name == "ties" else name: value for name, value in self.settings.items()
        }
        settings["clustered_by"] = settings["clustered_by"] or "none"
        return as_csv([record | settings for record in self.records()])

    def to_text(self, *, percent: bool = False, digits: int | None = None) -> str:
        """The means and the tests, as `print` shows them."""
        return self._render("text", percent, digits, details=True)

    def to_markdown(
        self, *, percent: bool = False, digits: int | None = None, details: bool = False
    ) -> str:
        """The means, with the best in bold and significance marks.

        `details` adds their intervals and a table of the tests.
        """
        return self._render("markdown", percent, digits, details)

    def to_latex(
        self, *, percent: bool = False, digits: int | None = None, details: bool = False
    ) -> str:
        """The tables of `to_markdown`, for the package booktabs."""
        return self._render("latex", percent, digits, details)

    def to_html(
        self, *, percent: bool = False, digits: int | None = None, details: bool = False
    ) -> str:
        """The tables of `to_markdown`, as an HTML fragment."""
        return self._render("html", percent, digits, details)

    def _render(self, format: str, percent: bool, digits: int | None, details: bool) -> str:
        from ranktally.comparison import _formats, _tables

        style = _tables.Style.of(percent, digits, details, marks=format != "text")
        return _formats.render(_tables.tables(self, style), format)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Both plots for every metric; saved to `path` in the format that its suffix names."""
        from ranktally.comparison import _plots

        return _plots.overview(self, path)

    def plot_cutoffs(
        self, metric: str | None = None, ks: Sequence[int] | None = None, ax: "Axes | None" = None
    ) -> "Axes":
        """A metric against k, with a band of t intervals for each model."""
        from ranktally.comparison import _plots

        return _plots.cutoffs(self, metric or self.metrics[0], ks, ax)

    def plot_differences(self, metric: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Each tested difference in a metric, with its interval."""
        from ranktally.comparison import _plots

        return _plots.differences(self, metric or self.metrics[0], ax)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html(details=True)
