"""The types that the wrapper shares, and the forms in which the core takes its inputs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from ranktally._numpy import np

Array: TypeAlias = "np.ndarray[Any, Any]"
Metrics: TypeAlias = str | Iterable[str] | None
Progress: TypeAlias = Callable[[float, float], None]
"""Told the work done and the work expected."""
Inputs: TypeAlias = dict[str, dict[str, Any]]
"""How each input was read."""
NamedColumns: TypeAlias = list[tuple[str, list[str]]]
By: TypeAlias = str | Sequence[str]
Gains: TypeAlias = Literal["max", "sum", "binary", "exp"]
OnEmpty: TypeAlias = Literal["skip", "miss"]
Similarity: TypeAlias = Literal["dot", "cosine", "l2"]

Format: TypeAlias = Literal[
    "csv",
    "tsv",
    "json",
    "jsonl",
    "trec",
    "lines",
    "lists",
    "parquet",
    "arrow",
    "npy",
    "npz",
    "safetensors",
]


class TableInput(NamedTuple):
    form: Literal["files", "table", "stream", "column", "dict"]
    data: Any
    """Paths; an Arrow stream; or the names of the key's parts, its columns, and the values."""
    format: str | None = None
    header: bool | None = None
    columns: Sequence[tuple[str, list[str]]] = ()
    separator: str | None = None
    conditions: Sequence[tuple[str, list[str]]] = ()
