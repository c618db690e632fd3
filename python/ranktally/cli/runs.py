"""Reads a command line's runs, and the columns that group or slice their cases."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ranktally import _core
from ranktally._driver import Ranked
from ranktally._inputs import file_input, parts_of
from ranktally._ranks import Ranks
from ranktally._urls import without_credentials
from ranktally.cli.dumps import rank_dump
from ranktally.cli.reading import Reading
from ranktally.comparison._pairing import case_orders, naming_run
from ranktally.errors import Hint, InputError

_FLAGS_FOR_LABELS = ("--targets", "--column", "--on-empty-key", "--no-header", "--ids")


def load_runs(
    paths: dict[str, str], reading: Reading, labels: tuple[str, ...]
) -> tuple[dict[str, Ranks], dict[str, list[Any]]]:
    """The runs, and each column of `labels` in the first run's order."""
    parts = {name: parts_of(reading.dump([path])) for name, path in paths.items()}
    dumps = [name for name in paths if not _core.is_saved_ranks(parts[name][0])]
    _check_pipes(paths, len(dumps), reading)
    if not dumps:
        reading.check_unused(_FLAGS_FOR_LABELS if labels else ())
    with_labels = reading._replace(options=reading.options._replace(labels=labels))
    runs, labelled = {}, None
    for name, path in paths.items():
        if name in dumps:
            with naming_run(name):
                ranked = rank_dump([path], with_labels)
            runs[name], labelled = ranked.ranks, labelled or ranked
        elif len(parts[name]) == 1:
            runs[name] = Ranks(_core.load_ranks(parts[name][0]))
        else:
            raise InputError(
                "it holds saved ranks among several files; name each run's file",
                file=without_credentials(path),
            )
    if not labels:
        return runs, {}
    labelled, first = labelled or _read_labels(with_labels), next(iter(runs))
    source = f"the targets of {first}"
    order = case_orders({first: runs[first], source: labelled.ranks}).get(source, slice(None))
    columns = (
        np.array(_typed(column), object)[order].tolist() for column in labelled.groups[()].labels
    )
    return runs, dict(zip(labels, columns, strict=True))


def split_runs(
    parts: Sequence[str], column: str, reading: Reading, labels: tuple[str, ...]
) -> tuple[dict[str, Ranks], dict[str, list[Any]]]:
    """Like `load_runs`, for one dump in which a column names the runs."""
    columns = {"run": [column]} | (reading.options.columns or {})
    options = reading.options._replace(by=(column,), labels=labels, columns=columns)
    ranked = rank_dump(parts, reading._replace(options=options))
    runs = ranked.ranks_by_label()
    values = map(_typed, ranked.groups[next(iter(runs))].labels)
    named = {str(name): ranks for (name,), ranks in runs.items()}
    return named, dict(zip(labels, values, strict=True))


def _check_pipes(paths: dict[str, str], dumps: int, reading: Reading) -> None:
    if list(paths.values()).count("-") > 1:
        raise InputError("standard input can hold only one run; write the others to files")
    for shared in reading.side_inputs() if dumps > 1 else []:
        if not all(part.is_file() for part in parts_of(shared)):
            raise InputError(
                f"{shared.data} is read for each dump, so it must be a file, not a pipe"
            )


def _read_labels(reading: Reading) -> Ranked:
    if reading.targets is None:
        raise InputError(
            f"saved ranks have no column {reading.options.labels[0]!r}",
            hints=[Hint({"targets": "FILE"}, "to give the table that has it")],
        )
    return Ranked.of(_core.read_labels(file_input(reading.targets), reading.options.checked()))


def _typed(column: Any) -> list[Any]:
    """Cells arrive as text, and may be empty. Whole numbers should sort as numbers."""
    cells = column if isinstance(column, list) else column.tolist()
    labels: dict[Any, Any] = {cell: cell for cell in set(cells) - {""}}
    with suppress(ValueError):
        if all(str(int(cell)) == str(cell) for cell in labels):
            labels = {cell: int(cell) for cell in labels}
    return list(map(labels.get, cells))
