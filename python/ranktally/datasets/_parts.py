"""What a protocol makes, and what a folder stores."""

from typing import NamedTuple

import polars as pl

from ranktally.datasets._sessions import Sessions


class Parts(NamedTuple):
    training: Sessions
    """The sessions for validation come last."""
    test: Sessions
    items: pl.DataFrame
    validation_sessions: int | None = None
    """None where the protocol sets none aside itself."""
