"""Sets up the core's scan, for ranks or for top-k lists."""

from typing import Any

import numpy as np

from ranktally import _core
from ranktally._cases import Cases
from ranktally._convert import positive, whole
from ranktally._index import column_ids
from ranktally._options import Options
from ranktally.errors import InputError


def start_scan(
    name: str, shape: tuple[int, int], cases: Cases, options: Options, k: int | None = None
) -> _core.Scan:
    """With `k`, the scan finds top-k lists."""
    item_ids = column_ids(options.item_ids)
    return _core.Scan(
        name, shape, (cases.targets, cases.exclude), cases.candidates, item_ids, k, options
    )


def start_top_scan(
    name: str,
    shape: tuple[int, int],
    given: Any,
    k: int,
    keys: Any,
    candidates: Any,
    options: Options,
) -> tuple[_core.Scan, Cases]:
    """`given` is the argument called `name`, whose index may name the cases."""
    no_targets = np.empty((shape[0], 0), np.int64)
    cases = Cases.of(given, no_targets, keys, options, candidates)
    per_case = [("exclude", cases.exclude), ("candidates", cases.candidates)]
    for own, rows in per_case + [("keys", column) for column in cases.keys]:
        if rows is not None and len(rows) != shape[0]:
            raise InputError(
                f"{name} has {shape[0]} rows but {own} has {len(rows)}; give one of each per case"
            )
    return start_scan(name, shape, cases, options, positive(whole(k, "k"), "k")), cases
