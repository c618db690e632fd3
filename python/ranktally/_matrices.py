"""A matrix as users give it: in memory, in a file, or in shards."""

from typing import Any, TypeAlias

from ranktally import _core
from ranktally._convert import is_path, number_matrix
from ranktally._inputs import file_input
from ranktally._numpy import np
from ranktally._options import Options
from ranktally._source import Source
from ranktally._types import Array
from ranktally.errors import InputError

Shard: TypeAlias = "Array | _core.StoredMatrix"


def is_stored(value: object) -> bool:
    return is_path(value) or isinstance(value, Source)


def open_shards(value: Any, name: str) -> list[Shard]:
    """Checks every shard, so that a bad one is refused before any is scored."""
    if type(value) is np.ndarray:
        return [number_matrix(value, name)]
    in_shards = isinstance(value, list | tuple) and any(
        is_path(part) or getattr(part, "ndim", 0) == 2 for part in value[:1]
    )
    shards: list[Shard] = []
    for part in value if in_shards else [value]:
        if is_stored(part):
            shards += _core.open_matrices(file_input(part), name, Options().checked())
        else:
            shards.append(number_matrix(part, name))
    for number, shard in enumerate(shards):
        if shard.shape[1] != shards[0].shape[1]:
            raise InputError(
                f"shard {number} has {shard.shape[1]} columns but the first shard has "
                f"{shards[0].shape[1]}; shards split the rows, and each needs every column"
            )
    return shards


def open_matrix(value: Any, name: str) -> Shard:
    first, *others = open_shards(value, name)
    if others:
        raise InputError(f"{name} must be one matrix; rank shards of queries one at a time")
    return first


def compressed_rows(scores: Any) -> tuple[Array, Array, Array]:
    """The offsets, columns and values of a SciPy sparse matrix, with no column twice in a row."""
    matrix = scores.tocsr()
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    values = number_matrix(matrix.data[None], "scores")[0]
    if (
        values.dtype.kind in "iu"
        and len(values)
        and max(int(values.max()), -int(values.min())) > 2**53
    ):
        raise InputError(
            "sparse scores are compared as float64, which rounds integers past 2**53; "
            "use .toarray(), in batches"
        )
    return (
        matrix.indptr.astype(np.uintp),
        matrix.indices.astype(np.uint32),
        np.require(values, np.float64, ["C", "A"]),
    )
