"""The options that all ranking functions share."""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from ranktally import _core
from ranktally._convert import flat_ids, named_columns, positive, whole
from ranktally._types import Progress
from ranktally.errors import InputTypeError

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
    threads: int | None = None
    labels: tuple[str, ...] = ()
    """Columns beside the targets to return for each case."""
    batch: tuple[int, int] | None = None
    """The bytes of text and the rows that are read at once. No result depends on them."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        public = [name for name in cls._fields if name not in ("labels", "batch")]
        if unknown := sorted(given.keys() - public):
            raise InputTypeError(f"{unknown[0]} is not an option; these are: {', '.join(public)}")
        return cls(**given)

    def checked(self) -> "Options":
        # A training loop comes here for every batch, mostly with nothing to convert.
        is_plain = self.columns is self.depth is self.ignore is self.pad is self.threads is None
        if is_plain and type(self.first_id) is int and 0 <= self.first_id <= 1:
            return self
        return self._replace(
            columns=None if self.columns is None else named_columns(self.columns),
            depth=positive(self.depth, "depth"),
            first_id=whole(self.first_id, "first_id"),
            ignore=_id_set(self.ignore, "ignore"),
            pad=_id_set([self.pad] if _is_one_id(self.pad) else self.pad, "pad"),
            threads=positive(self.threads, "threads"),
        )


def _is_one_id(value: Any) -> bool:
    return isinstance(value, int | str) or getattr(value, "ndim", None) == 0


def _id_set(ids: Any, name: str) -> Any:
    return ids if ids is None or isinstance(ids, _core.IdRows) else flat_ids(ids, name)
