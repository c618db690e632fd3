"""How a dump is read: the options of `rank_file`, and its inputs in the forms the core takes."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ranktally import _core
from ranktally._options import Options, key_columns, positive
from ranktally.errors import InputError, InputTypeError, MissingExtraError


class Reading(NamedTuple):
    columns: Any = None
    kind: str | None = None
    header: bool = True
    ids: str = "auto"
    on_missing: str = "error"
    close_gaps: bool = False
    depth: int | None = None
    first_id: int = 0
    item_ids: Any = None
    exclude: Any = None
    ignore: Any = None
    on_excluded: str = "error"
    on_unknown: str = "error"
    threads: int | None = None
    # Columns beside the targets to return for each case.
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Reading":
        known = [name for name in cls._fields if name != "labels"]
        for name in options.keys() - known:
            raise InputTypeError(f"{name} is not an option; these are: {', '.join(known)}")
        return cls(**options)

    def for_core(self) -> "Reading":
        if self.kind not in (None, "scores", "lists"):
            raise InputError(f"kind={self.kind!r} is not a choice; use one of: scores, lists")
        if not isinstance(self.columns, Mapping | None):
            raise InputTypeError('columns must map roles to names, as in {"target": "next_item"}')
        named = [(str(role), _names(names)) for role, names in (self.columns or {}).items()]
        return self._replace(columns=named, depth=positive(self.depth, "depth"))

    def options(self, targets: Any) -> Options:
        chosen = (self.exclude, self.ignore, self.on_excluded, self.on_unknown, self.threads)
        return Options(targets, *chosen, check_spelling=self.ids == "auto")


def _names(names: Any) -> list[str]:
    if isinstance(names, Iterable) and not isinstance(names, str):
        return [str(name) for name in names]
    return [] if names is None else [str(names)]


def is_table(value: Any) -> bool:
    """Columns export Arrow streams too, but only they have one type."""
    kind = type(value)
    is_column = hasattr(kind, "dtype") or (hasattr(kind, "type") and not hasattr(kind, "columns"))
    is_lazy = hasattr(kind, "collect_schema")
    return (
        isinstance(value, Mapping)
        or is_lazy
        or (hasattr(kind, "__arrow_c_stream__") and not is_column)
    )


def table_source(table: Any, are_targets: bool) -> dict[str, Any]:
    if isinstance(table, Mapping):
        return {"columns": _target_columns(table) if are_targets else _prediction_columns(table)}
    if hasattr(type(table), "collect"):
        table = table.collect()
    if hasattr(table, "reset_index"):
        table = _from_pandas(table)
    if not hasattr(table, "__arrow_c_stream__"):
        raise InputTypeError(
            f"expected a pandas, polars, pyarrow or DuckDB table, or a dict, not "
            f"{type(table).__name__}; rank_file reads paths, and rank_lists plain lists"
        )
    return {"stream": table}


def _from_pandas(frame: Any) -> Any:
    """pandas' own export drops some indexes, and fails on cells that have no Arrow type."""
    try:
        import pyarrow as pa
    except ImportError as error:
        raise MissingExtraError("pandas needs pyarrow to hand over a table; install it") from error

    def column(cells: Any) -> Any:
        if cells.dtype != object or not any(isinstance(cell, Mapping) for cell in cells.iloc[:1]):
            with suppress(pa.ArrowException, OverflowError):
                return pa.array(cells, from_pandas=True)
        # The core reads what Python prints.
        return pa.array(cells.map(_printed, na_action="ignore"), pa.string(), from_pandas=True)

    if frame.ndim != 2:
        raise InputTypeError("this is one column, not a table; pass it to rank_lists")
    levels = [name for name in frame.index.names if name not in frame.columns]
    counts_rows = levels == [None] and frame.index.equals(frame.reset_index(drop=True).index)
    frame = frame.reset_index(allow_duplicates=True) if levels and not counts_rows else frame
    return pa.table([column(cells) for _, cells in frame.items()], [*map(str, frame.columns)])


def _printed(cell: Any) -> str:
    return str(cell.tolist() if hasattr(cell, "tolist") else cell)


def _key_columns(keys: list[Any]) -> list[tuple[str, Any]]:
    # Each of these names is read as a key of no particular kind.
    return [("key" + "_" * part, column) for part, column in enumerate(key_columns(keys))]


def _target_columns(targets: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    return [*_key_columns(list(targets)), ("target", list(targets.values()))]


def _prediction_columns(predictions: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    keys, rankings = list(predictions), list(predictions.values())
    are_scores = {issubclass(kind, Mapping) for kind in set(map(type, rankings))}
    if True not in are_scores:
        for key, ranking in predictions.items():
            if isinstance(ranking, str | set | frozenset) or not hasattr(ranking, "__len__"):
                raise InputTypeError(
                    f"key {key!r}: expected a ranked list or a mapping from item to score, "
                    f"not {type(ranking).__name__}"
                )
        if any(isinstance(ranking[0], tuple) for ranking in rankings if len(ranking)):
            rankings = [*map(_from_pairs, keys, rankings)]
        return [*_key_columns(keys), ("predictions", rankings)]
    if False in are_scores:
        raise InputTypeError("some keys have lists and some have scores; use one form for all")
    # A row of padding keeps a key that has no items from being taken for a lost one.
    rankings = [ranking or {-1: 0.0} for ranking in rankings]
    names, columns = zip(*_key_columns(keys), strict=True)
    repeated, items, scores = _core.explode(columns, rankings)
    return [*zip(names, repeated, strict=True), ("item", items), ("score", scores)]


def _from_pairs(key: Any, pairs: Any) -> dict[Any, Any]:
    with suppress(TypeError, ValueError):
        if len(scores := dict(pairs)) == len(pairs):
            return scores
    raise InputError(f"key {key!r}: expected pairs of an item and its score, with no item twice")
