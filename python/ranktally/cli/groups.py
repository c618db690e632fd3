"""What `score --by` prints."""

from collections.abc import Sequence
from typing import Any

from ranktally._groups import Label
from ranktally._result import Result


def as_dict(results: dict[Label, Result], by: Sequence[str]) -> dict[str, Any]:
    groups = []
    for label, result in results.items():
        own = {name: value for name, value in result.to_dict().items() if name != "inputs"}
        groups.append({"label": dict(zip(by, label, strict=True))} | own)
    return {"groups": groups, "inputs": next(iter(results.values())).inputs}


def as_table(results: dict[Label, Result], by: Sequence[str]) -> str:
    """A row for each group, with the notes that any of them has."""
    first = next(iter(results.values()))
    notes = [note for note in first.notes if any(own.notes[note] for own in results.values())]
    rows = [[*map(_shown, by), *first, "cases", *notes]]
    for label, result in results.items():
        counts = [f"{count:,}" for count in (result.cases, *(result.notes[own] for own in notes))]
        rows.append([*map(_shown, label), *(f"{value:.6f}" for value in result.values()), *counts])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if at < len(by) else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    weighted = "weighted, " if "weighted" in first.settings else ""
    return "\n".join([*lines, f"{weighted}ties: {first.settings['ties']}"])


def _shown(value: Any) -> str:
    text = "(none)" if value is None else str(value)
    return text if text.isprintable() else repr(text)
