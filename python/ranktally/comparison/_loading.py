"""Reads a command line's runs, and the columns that group or slice their cases."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from ranktally import _core
from ranktally._dumps import Ranked, open_targets
from ranktally._parts import find_parts
from ranktally._ranks import Ranks
from ranktally._reading import Reading
from ranktally._saved import is_saved_ranks
from ranktally.comparison._pairing import case_orders, naming_run
from ranktally.errors import InputError

_READ_TARGETS_TOO = ("columns", "header", "ids", "threads", "labels")


def load_runs(
    paths: dict[str, str],
    targets: str | None,
    reading: Reading,
    rank_dump: Callable[[list[str], str | None, Reading], Ranked],
) -> tuple[dict[str, Ranks], dict[str, list[Any]]]:
    """The runs, and each column of `reading.labels` in the first run's order."""
    parts = {name: find_parts(path) for name, path in paths.items()}
    dumps = [name for name in paths if not is_saved_ranks(parts[name][0])]
    _check_sources(paths, dumps, targets, reading)
    runs, labelled = {}, None
    for name, path in paths.items():
        if name in dumps:
            with naming_run(name):
                own = reading._replace(labels=()) if labelled else reading
                ranked = rank_dump([path], targets, own)
            runs[name], labelled = ranked.ranks, labelled or ranked
        elif len(parts[name]) == 1:
            runs[name] = Ranks.load(parts[name][0])
        else:
            raise InputError(f"{path} holds saved ranks among several files; name each run's file")
    if not reading.labels:
        return runs, {}
    labelled, first = labelled or _read_labels(targets, reading), next(iter(runs))
    source = f"the targets of {first}"
    order = case_orders({first: runs[first], source: labelled.ranks}).get(source, slice(None))
    columns = (np.array(_typed(column), object)[order].tolist() for column in labelled.labels)
    return runs, dict(zip(reading.labels, columns, strict=True))


def _check_sources(
    paths: dict[str, str], dumps: list[str], targets: str | None, reading: Reading
) -> None:
    if list(paths.values()).count("-") > 1:
        raise InputError("standard input can hold only one run; write the others to files")
    if len(dumps) > 1:
        for shared in filter(None, (targets, reading.exclude, reading.item_ids)):
            if not all(part.is_file() for part in find_parts(shared)):
                raise InputError(
                    f"{shared} is read for each dump, so it must be a file, not a pipe"
                )
    for name, default in Reading._field_defaults.items():
        if not dumps and name not in _READ_TARGETS_TOO and getattr(reading, name) != default:
            raise InputError(
                f"--{name.replace('_', '-')} cannot change saved ranks; give it to "
                "`ranktally score --save`, or compare the dumps"
            )


def _read_labels(targets: str | None, reading: Reading) -> Ranked:
    table, _ = open_targets(targets, reading.for_core(), "targets")
    if table is None:
        raise InputError(
            f"saved ranks have no column {reading.labels[0]!r}; "
            "give the table that has it with --targets FILE"
        )
    found = _core.read_targets(table, reading.for_core(), reading.threads)
    # Pairing looks only at the keys and their number.
    cases = Ranks.from_counts(np.zeros(len(found["targets"]), np.uint32))
    return Ranked(Ranks(cases._inner, found["keys"]), found["key_names"], found["labels"])


def _typed(column: Any) -> list[Any]:
    """Cells arrive as text, and may be empty. Whole numbers should sort as numbers."""
    cells = column if isinstance(column, list) else column.tolist()
    labels: dict[Any, Any] = {cell: cell for cell in set(cells) - {""}}
    with suppress(ValueError):
        if all(str(int(cell)) == str(cell) for cell in labels):
            labels = {cell: int(cell) for cell in labels}
    return list(map(labels.get, cells))
