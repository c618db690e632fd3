"""Query or item embeddings as users give them: a matrix, a column of lists, or a file."""

from typing import Any, NamedTuple

from ranktally import _core
from ranktally._frames import is_frame
from ranktally._inputs import file_input
from ranktally._matrices import Shard, is_stored, open_matrix
from ranktally._numpy import np
from ranktally._options import Options
from ranktally.errors import InputError, RanktallyError


class Vectors(NamedTuple):
    matrix: Shard
    labels: list[Any]
    """The columns of the keys or ids that a file has beside them."""
    has_bias: bool = False


def open_vectors(value: Any, name: str) -> Vectors:
    if not is_stored(value):
        return Vectors(open_matrix(_stacked(value, name), name), [])
    try:
        return Vectors(*_core.open_vectors(file_input(value), name, Options(ids="text").checked()))
    except RanktallyError as error:
        error.input = name
        error.hints = tuple(hint._replace(input=name) for hint in error.hints)
        raise


def _stacked(value: Any, name: str) -> Any:
    """To NumPy, a column of lists is an array of arrays."""
    is_column = hasattr(value, "to_numpy") and not is_frame(value)
    if is_column or (type(value) is np.ndarray and value.dtype == object):
        rows = np.asarray(value)
        try:
            return np.stack(list(rows)) if rows.dtype == object and rows.ndim == 1 else rows
        except ValueError:
            raise InputError(
                "the vectors must all have one length, and none may be missing", input=name
            ) from None
    return value
