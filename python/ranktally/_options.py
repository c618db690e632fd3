"""The options that all ranking functions share."""

import math
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from ranktally import _core
from ranktally._convert import flat_ids, named_columns, positive, whole
from ranktally._types import By, Progress
from ranktally.errors import InputError, InputTypeError

# The command line draws a bar from it.
progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


class Options(NamedTuple):
    """As the user gives them. The core parses what `checked` returns."""

    columns: Any = None
    kind: str | None = None
    header: bool = True
    ids: str = "auto"
    on_missing: str = "error"
    on_empty_key: str = "error"
    close_gaps: bool = False
    depth: int | None = None
    first_id: int = 0
    item_ids: Any = None
    exclude: Any = None
    ignore: Any = None
    pad: Any = None
    on_excluded: str = "error"
    on_unknown: str = "error"
    gains: str | None = None
    min_gain: float | None = None
    on_empty: str = "skip"
    threads: int | None = None
    by: tuple[str, ...] = ()
    """Columns of either side to group the cases by."""
    labels: tuple[str, ...] = ()
    """Columns of either side to return for each case."""
    runs: tuple[Any, ...] = ()
    """For a partition: the runs of the whole, as an Arrow array for each column that names them."""
    batch: tuple[int, int] | None = None
    """The bytes of text and the rows that are read at once. No result depends on them."""

    @classmethod
    def of(cls, given: Mapping[str, Any], by: By | None = None) -> "Options":
        public = [name for name in cls._fields if name not in ("by", "labels", "runs", "batch")]
        if unknown := sorted(given.keys() - public):
            raise InputTypeError(f"{unknown[0]} is not an option; these are: {', '.join(public)}")
        return cls(**given, by=_column_names(by))

    def checked(self) -> "Options":
        # A training loop comes here for every batch, mostly with nothing to convert.
        is_plain = self.columns is self.depth is self.ignore is self.pad is self.threads is None
        if (
            is_plain
            and self.min_gain is None
            and type(self.first_id) is int
            and 0 <= self.first_id <= 1
        ):
            return self
        return self._replace(
            columns=None if self.columns is None else named_columns(self.columns),
            depth=positive(self.depth, "depth"),
            first_id=whole(self.first_id, "first_id"),
            ignore=_id_set(self.ignore, "ignore"),
            pad=_id_set([self.pad] if _is_one_id(self.pad) else self.pad, "pad"),
            min_gain=_threshold(self.min_gain),
            threads=positive(self.threads, "threads"),
        )


def _column_names(by: By | None) -> tuple[str, ...]:
    names = () if by is None else (by,) if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputTypeError("by takes the name of a column, or a list of them; see Ranks.by too")
    if by is not None and not 0 < len(names) == len(set(map(_core.normalized_name, names))):
        raise InputError("by must name at least one column, and each only once")
    return tuple(names)


def _threshold(value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise InputTypeError(f"min_gain must be a number, not {value!r}")
    if not 0 < value < math.inf:
        raise InputError(f"min_gain must be above 0, as the gain of a target is, not {value}")
    return float(value)


def _is_one_id(value: Any) -> bool:
    return isinstance(value, int | str) or getattr(value, "ndim", None) == 0


def _id_set(ids: Any, name: str) -> Any:
    return ids if ids is None or isinstance(ids, _core.IdRows) else flat_ids(ids, name)
