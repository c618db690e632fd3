"""The figures of a comparison, which its tables and plots are made from."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ranktally.comparison._inference import Method
from ranktally.comparison._pairing import Paired
from ranktally.comparison._section import Record, Section


class Results:
    def __init__(
        self,
        paired: Paired,
        metrics: list[str],
        sections: list[Section],
        method: Method,
        settings: dict[str, Any],
        notes: dict[str, dict[str, int]],
    ) -> None:
        self._paired, self._sections, self._method = paired, sections, method
        self.models, self.metrics, self.notes = list(paired.runs), metrics, notes
        self.cases, self.clusters = sections[0].cases, sections[0].clusters
        self.settings = settings | method._asdict()
        del self.settings["threads"]

    def records(self) -> list[Record]:
        """A dict per test, after one per metric for the baseline, whose test fields are None."""
        baseline = self.settings["baseline"]
        return [
            record
            for section in self._sections
            for record in self._labelled(
                section,
                [mean for mean in section.means.values() if mean["model"] == baseline]
                + section.tests,
            )
        ]

    def means(self) -> list[Record]:
        """A dict per model and metric, with the mean and its interval."""
        fields = ("model", "metric", "mean", "low", "high", "cases", "clusters")
        return [
            record
            for section in self._sections
            for record in self._labelled(
                section, ({name: mean[name] for name in fields} for mean in section.means.values())
            )
        ]

    def _labelled(self, section: Section, records: Iterable[Record]) -> list[Record]:
        where = {"by": section.by, "slice": _plain(section.label)} if self._sections[1:] else {}
        return [where | record for record in records]


def _plain(label: Any) -> Any:
    """The label itself if JSON can hold it, else its text."""
    label = label.item() if isinstance(label, np.generic) else label
    is_finite = isinstance(label, float) and math.isfinite(label)
    return label if label is None or is_finite or isinstance(label, str | int) else str(label)
