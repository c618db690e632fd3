"""Cases: a prefix of a session, and the click that follows it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from ranktally.datasets._arrays import Ints, Mask, ranges
from ranktally.datasets._sessions import Sessions
from ranktally.errors import Hint, InputError

MAX_PREFIX = 10_000
POPULARITY = ("unseen (0)", "rare (1-9)", "medium (10-99)", "popular (100+)")


class Case(NamedTuple):
    session: int | str
    position: int
    prefix: Ints
    intervals: NDArray[np.float64] | None
    target: int
    repeat: bool


@dataclass(frozen=True, eq=False, repr=False)
class Cases:
    """A sequence of `Case`, and one array for each of their fields."""

    sessions: Sessions
    session_index: Ints
    """Which of `sessions` each case is cut from."""
    position: Ints
    """The target's index in its session, from 0."""
    _clicks: Ints

    def __len__(self) -> int:
        return len(self.position)

    @overload
    def __getitem__(self, index: int) -> Case: ...
    @overload
    def __getitem__(self, index: slice | Ints | Mask) -> "Cases": ...
    def __getitem__(self, index: int | slice | Ints | Mask) -> "Case | Cases":
        owner, position = self.session_index[index], self.position[index]
        if np.ndim(position):
            return replace(self, session_index=owner, position=position)
        sessions = self.sessions
        start = int(sessions.offsets[owner])
        end = start + int(position)
        return Case(
            session=sessions.ids[int(owner)],
            position=int(position),
            prefix=sessions.items[start:end],
            intervals=None if sessions.intervals is None else sessions.intervals[start:end],
            target=int(sessions.items[end]),
            repeat=bool(sessions.repeats[end]),
        )

    def __iter__(self) -> Iterator[Case]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self):,} cases>"

    @cached_property
    def starts(self) -> Ints:
        """Where each prefix starts in `sessions.items`."""
        return self.sessions.offsets[self.session_index]

    @property
    def _target_index(self) -> Ints:
        return self.starts + self.position

    @cached_property
    def session(self) -> NDArray[Any]:
        return self.sessions.ids.gather(self.session_index).to_numpy()

    @cached_property
    def keys(self) -> Ints | list[tuple[str, int]]:
        """(session, position) of each case, in the form that `keys=` takes."""
        if self.sessions.ids.dtype.is_integer():
            return np.column_stack([self.session, self.position])
        return list(zip(self.session.tolist(), self.position.tolist(), strict=True))

    @cached_property
    def target(self) -> Ints:
        return self.sessions.items[self._target_index]

    @cached_property
    def prefixes(self) -> list[Ints]:
        spans = zip(self.starts.tolist(), self.position.tolist(), strict=True)
        return [self.sessions.items[start : start + length] for start, length in spans]

    @property
    def prefix_length(self) -> Ints:
        return self.position

    @cached_property
    def repeat(self) -> Mask:
        """Whether the target occurs in the prefix."""
        return self.sessions.repeats[self._target_index]

    @cached_property
    def target_popularity(self) -> NDArray[np.str_]:
        """The target's number of training clicks, as a named bucket."""
        return np.array(POPULARITY)[popularity_buckets(self)]


def popularity_buckets(cases: Cases) -> Ints:
    return np.digitize(cases._clicks[cases.target], [1, 10, 100])


def cut_cases(sessions: Sessions, clicks: Ints, last_click: bool, shortest_first: bool) -> Cases:
    lengths = sessions.lengths.astype(np.int32)
    index = np.arange(len(sessions), dtype=np.int32)
    if last_click:
        return Cases(sessions, index, lengths - 1, clicks)
    first = np.ones_like(lengths) if shortest_first else 1 - lengths
    position = ranges(first, lengths - 1)
    return Cases(sessions, np.repeat(index, lengths - 1), np.abs(position, out=position), clicks)


def check_prefixes(cases: Cases) -> None:
    """Refuse to spell out the prefixes of a huge session, which grow with its length squared."""
    inner = cases.position < cases.sessions.lengths[cases.session_index] - 1
    huge = inner & (cases.position >= MAX_PREFIX)
    if huge.any():
        session = int(cases.session_index[huge.argmax()])
        raise InputError(
            f"session {cases.sessions.ids[session]} has {cases.sessions.lengths[session]:,} "
            f"clicks, too many to spell out every prefix (the limit is {MAX_PREFIX:,})",
            hints=[
                Hint({"max_session_length": MAX_PREFIX}, "to drop such sessions"),
                Hint({"last_click": True}),
            ],
        )
