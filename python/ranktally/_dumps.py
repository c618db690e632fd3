"""Ranks a dump of any kind, in a file or in memory."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ranktally import _core
from ranktally._array_files import Stored, holds_arrays, load_array, open_matrix, pick_array
from ranktally._matrices import checked_widths, in_file, is_path
from ranktally._options import progress
from ranktally._parts import STANDARD_INPUT, find_parts
from ranktally._ranks import Ranks
from ranktally._reading import Reading, is_table, table_source
from ranktally._scores import count_shards
from ranktally.errors import InputError, RanktallyError


class Ranked(NamedTuple):
    """`ranks` is empty if the cases went to a tally instead."""

    ranks: Ranks
    key_names: list[str]
    labels: list[Any]


def rank_files(
    predictions: Any, targets: Any, reading: Reading, tally: _core.Tally | None = None
) -> Ranked:
    paths = find_parts(predictions)
    if not holds_arrays(paths[0]):
        return rank_source({"paths": paths}, targets, reading, tally)
    ranked = _rank_matrices(paths, targets, _with_files_read(reading.for_core()))
    if tally is not None:
        tally.add(ranked.ranks._inner)
    return ranked


def rank_source(
    source: dict[str, Any], targets: Any, reading: Reading, tally: _core.Tally | None = None
) -> Ranked:
    outcome = rank_partition(source, targets, reading, tally)
    with _naming(source.get("paths", [])):
        _core.check_findings([outcome["findings"]], reading.for_core())
    if tally is not None:
        tally.merge(outcome["tally"])
    return Ranked(Ranks(outcome["ranks"]), outcome["key_names"], outcome["labels"])


def rank_partition(
    source: dict[str, Any], targets: Any, reading: Reading, tally: _core.Tally | None
) -> dict[str, Any]:
    """The core's outcome, whose findings the caller must check, with any other partitions'."""
    if reading.first_id or reading.item_ids is not None or reading.kind == "scores":
        raise InputError(
            'first_id=N, item_ids=FILE and kind="scores" describe a matrix of scores, but this '
            "is a table that names its items; leave them out"
        )
    reading = _with_files_read(reading.for_core())
    table, given = _labelled_targets(targets, reading)
    options = reading.options(() if given is None else given).converted()
    if given is None:
        options = options._replace(targets=None)
    return _core.rank_table(source, table, reading, options, tally, progress.get())


def _labelled_targets(value: Any, reading: Reading) -> tuple[dict[str, Any] | None, Any]:
    table, given = open_targets(value, reading, "targets")
    if reading.labels and given is not None:
        raise InputError("the targets are an array, so they have no columns to group or slice by")
    return table, given


def open_targets(value: Any, reading: Reading, role: str) -> tuple[dict[str, Any] | None, Any]:
    """Either a table for the core to read, or the values themselves."""
    is_paths = (
        isinstance(value, list | tuple)
        and value
        and all(is_path(one) and os.path.exists(one) for one in value)
    )
    if not (is_path(value) or is_paths):
        return (table_source(value, True), None) if is_table(value) else (None, value)
    if is_path(value) and all(
        Path(value, name).is_file() for name in ("split.json", "test.parquet")
    ):
        value = Path(value, "test.parquet")
    paths = find_parts(value)
    if not holds_arrays(paths[0]):
        return {"paths": paths}, None
    arrays = [load_array(path, role, _array_name(reading, role)) for path in paths]
    if len({(array.dtype.kind, array.shape[1:]) for array in arrays}) > 1:
        raise InputError(f"the parts of the {role} differ in type or width; save them alike")
    return None, np.concatenate(arrays) if len(arrays) > 1 else arrays[0]


def _array_name(reading: Reading, role: str) -> str | None:
    roles = {"targets": ("target", "targets"), "scores": ("score", "scores", "predictions")}
    named = (names[0] for given, names in reading.columns if names and given in roles.get(role, ()))
    return next(named, None)


def _with_files_read(reading: Reading) -> Reading:
    """Exclusions and item ids may be files too, laid out like targets."""

    def read(value: Any, role: str) -> Any:
        if not is_path(value):
            return value
        plain = reading._replace(columns=[], labels=())
        table, given = open_targets(value, plain, role)
        if table is None:
            return given
        found = _core.read_targets(table, plain, reading.threads)
        if found["possible_key"] is not None:
            advice = '; or keep it beside the targets, and use columns={"exclude": "NAME"}'
            raise InputError(
                f"{value}: this file is read in row order, so its column "
                f"'{found['possible_key']}' would be passed over; put the rows in order and drop "
                f"that column{advice if role == 'exclude' else ''}"
            )
        return found["targets"]

    return reading._replace(
        exclude=read(reading.exclude, "exclude"), item_ids=read(reading.item_ids, "item_ids")
    )


def _rank_matrices(paths: list[Path], targets: Any, reading: Reading) -> Ranked:
    shards = [open_matrix(path, "scores", _array_name(reading, "scores")) for path in paths]
    kind = reading.kind or "scores"
    if not reading.kind and any(shard.dtype.kind in "iu" for shard in shards):
        raise InputError(
            f"{paths[0]}: a matrix of integers could hold ranked ids or scores; "
            'say which with kind="lists" or kind="scores"'
        )
    if targets is None:
        name = _array_name(reading, "targets")
        if not shards[0].name:
            raise InputError(f"{paths[0]}: a matrix holds no targets; give them with targets=FILE")
        targets = np.concatenate(
            [pick_array(path, "targets", name, False).load() for path in paths]
        )
    table, given = _labelled_targets(targets, reading)
    found: dict[str, Any] = {"keys": [], "key_names": [], "labels": []}
    if table:
        found = _core.read_targets(table, reading, reading.threads)
        given = found["targets"]
        if found["exclude"] is not None:
            if reading.exclude is not None:
                raise InputError("give exclusions as a column or as an argument, not both")
            reading = reading._replace(exclude=found["exclude"])
    if kind == "lists":
        inner = _rank_id_matrices(shards, given, reading)
    else:
        matrices = checked_widths([*shards], "scores")
        inner = count_shards(matrices, reading.first_id, reading.item_ids, reading.options(given))
    return Ranked(Ranks(inner, found["keys"]), found["key_names"], found["labels"])


def _rank_id_matrices(shards: Sequence[Stored], targets: Any, reading: Reading) -> _core.Ranks:
    if reading.first_id or reading.item_ids is not None:
        raise InputError("lists name their items, so first_id=N and item_ids=FILE do not apply")
    for shard in shards:
        checked_widths([shard], "lists")
    options = reading.options(targets).converted(list_width=shards[0].shape[1])
    blocks = (block for shard in shards for block in shard.blocks())
    with _naming([shard.path for shard in shards]):
        rows = sum(shard.shape[0] for shard in shards)
        return _core.rank_lists(blocks, rows, reading.depth, options)


@contextmanager
def _naming(paths: Sequence[Path]) -> Iterator[None]:
    """Puts the file's name into an error, or the folder's if there are several."""
    try:
        yield
    except RanktallyError as error:
        if len(paths) > 1:
            raise in_file(error, os.path.commonpath([path.absolute() for path in paths])) from None
        raise (
            in_file(error, paths[0]) if paths and paths[0] != STANDARD_INPUT else error
        ) from None
