"""The targets, exclusions, candidates and keys that go with predictions in memory."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ranktally import _core
from ranktally._convert import key_columns
from ranktally._index import indexes_of, key_names, keys_in, with_levels_as
from ranktally._inputs import per_case_input
from ranktally._options import Options
from ranktally._ranks import Ranks
from ranktally._types import Inputs, TableInput
from ranktally.errors import RanktallyError

_ARRAY_OPTIONS = {"depth", "first_id", "pad", "on_excluded", "on_unknown", "gains"}


@contextmanager
def hints_for_arrays(predictions: str) -> Iterator[None]:
    """The functions for arrays lack some options. `predictions` is their first parameter."""
    try:
        yield
    except RanktallyError as error:
        hints = []
        for hint in error.hints:
            is_source = hint.input or hint.options.keys() == {"columns"}
            if is_source and "target_key" not in hint.options.get("columns", {}):
                input = hint.input or error.input
                hints.append(hint._replace(input=predictions if input == "predictions" else input))
            elif hint.options.keys() <= _ARRAY_OPTIONS:
                hints.append(hint)
            else:
                purpose = f"in rank_file or rank_table {hint.purpose}".strip()
                hints.append(hint._replace(purpose=purpose))
        error.hints = tuple(hints)
        raise


class Cases(NamedTuple):
    """Everything is in the order of the predictions' rows."""

    targets: Any
    exclude: Any
    keys: list[Any]
    inputs: Inputs
    candidates: Any = None

    @classmethod
    def of(
        cls, predictions: Any, targets: Any, keys: Any, options: Options, candidates: Any = None
    ) -> "Cases":
        """`options` must have been checked."""
        is_unlabelled = type(predictions) in (list, np.ndarray) and keys is None
        known = [] if is_unlabelled else indexes_of(predictions, keys)
        columns = keys_in(known[0]) if known and keys is None else key_columns(keys)
        names = [] if is_unlabelled else key_names(known[0] if known and keys is None else keys)
        rows = {"targets": targets}
        if options.exclude is not None:
            rows["exclude"] = options.exclude
        if candidates is not None:
            rows["candidates"] = candidates
        inputs = {}
        for name, value in rows.items():
            rows[name] = per_case_input(with_levels_as(value, names), name, known, columns)
            inputs[name] = _description("array", "list", None, "by row")
            if isinstance(rows[name], TableInput):
                rows[name], described = _align(rows[name], name, columns, names, options)
                inputs[name] = json.loads(described)
        return cls(rows["targets"], rows.get("exclude"), columns, inputs, rows.get("candidates"))

    def ranks(self, counted: _core.Ranks, layout: str, format: str = "array") -> Ranks:
        order = "as listed" if layout == "list" else "falling score"
        inputs = {"predictions": _description(format, layout, order, None), **self.inputs}
        return Ranks(counted, self.keys, inputs)


def _align(
    table: TableInput, name: str, keys: list[Any], names: list[str], options: Options
) -> tuple[Any, str]:
    if table.form == "files":
        options = options._replace(ids="auto")
    try:
        with hints_for_arrays("predictions"):
            return _core.align(table, name == "targets", keys, names, options)
    except RanktallyError as error:
        # The core reads candidates as it does exclusions.
        if name == "candidates":
            error.input = name
            error.hints = tuple(hint._replace(input=hint.input and name) for hint in error.hints)
        raise


def _description(format: str, layout: str, order: str | None, paired: str | None) -> dict[str, Any]:
    return {
        "format": format,
        "layout": layout,
        "columns": {},
        "order": order,
        "paired": paired,
        "unused": [],
    }
