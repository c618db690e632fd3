"""Imports of optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from ranktally.errors import MissingExtraError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into a message that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {error.name}, from the extra '{extra}': "
            f'run pip install ".[{extra}]" in a clone of ranktally'
        ) from error
