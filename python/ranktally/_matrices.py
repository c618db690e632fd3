"""A matrix as users give it: in memory, in a file, or in shards."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ranktally._arrays import Array, check_matrix_shape, number_matrix
from ranktally._options import Progress, progress
from ranktally.errors import InputError

if TYPE_CHECKING:
    from ranktally._array_files import Stored

Shard: TypeAlias = "Array | Stored"


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def open_shards(value: Any, name: str) -> list[Shard]:
    """Checks every shard, so that a bad one is refused before any is scored."""
    if type(value) is np.ndarray:
        return [number_matrix(value, name)]
    in_shards = isinstance(value, list | tuple) and any(
        is_path(part) or getattr(part, "ndim", 0) == 2 for part in value[:1]
    )
    shards: list[Shard] = []
    for part in value if in_shards else [value]:
        if is_path(part):
            # Imported late, to keep `import ranktally` quick.
            from ranktally._array_files import open_matrix
            from ranktally._parts import find_parts

            shards += [open_matrix(path, name) for path in find_parts(part)]
        else:
            shards.append(number_matrix(part, name))
    return checked_widths(shards, name)


def checked_widths(shards: list[Shard], name: str) -> list[Shard]:
    for number, shard in enumerate(shards):
        label = f"shard {number}" if isinstance(shard, np.ndarray) else str(shard.path)
        check_matrix_shape(shard.shape, f"{label}: {name}")
        if shard.shape[1] != shards[0].shape[1]:
            raise InputError(
                f"{label} has {shard.shape[1]} columns but the first shard has "
                f"{shards[0].shape[1]}; shards split the rows, and each needs every column"
            )
    return shards


def each_block(shards: list[Shard], work: Callable[[Any, int, Progress | None], None]) -> None:
    """Give `work` each block that the core can read, its first row, and where to report."""
    bar, total, first = progress.get(), sum(shard.shape[0] for shard in shards), 0
    for shard in shards:
        try:
            for block in [shard] if isinstance(shard, np.ndarray) else shard.blocks():
                work(block, first, bar and _share_of(bar, first, block.shape[0], total))
                first += block.shape[0]
                if bar:
                    bar(first, total)
        except InputError as error:
            raise error if isinstance(shard, np.ndarray) else in_file(error, shard.path) from None


def _share_of(bar: Progress, first: int, rows: int, total: int) -> Progress:
    return lambda done, expected: bar(first + rows * done / max(expected, 1), total)


def in_file(error: Exception, path: object) -> Exception:
    return error if str(error).startswith(str(path)) else type(error)(f"{path}: {error}")
