"""Which columns each kind of raw log has, and what users call them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ranktally import _core
from ranktally.errors import Hint, InputError


def plain(name: str) -> str:
    """A column name without its letter case, spaces and punctuation."""
    return _core.normalized_name(name) or name


@dataclass(frozen=True)
class Names:
    """What the column for a role can be called."""

    usual: str | None = None
    """A role of the core's vocabulary, any of whose names will do."""
    others: Sequence[str] = ()

    def include(self, name: str) -> bool:
        is_usual = self.usual is not None and _core.role_of(name) == self.usual
        return is_usual or plain(name) in map(plain, self.others)


@dataclass(frozen=True)
class Layout:
    names: Mapping[str, Names]
    order: Sequence[str] = ()
    """The columns of a file that has no header. Empty where a header is needed."""
    attributes: Sequence[str] | None = None
    """The columns to keep in the item table, where present. None keeps all the others."""
    attributes_needed: bool = False
    chosen: Mapping[str, str] = field(default_factory=dict)
    """Columns that the user named for a role."""
    plain_tabs: bool = False
    """Whether quotes are ordinary characters when tabs separate the fields."""
    empty_items: bool = False

    def known_names(self) -> list[str]:
        """Those that the core's vocabulary may lack."""
        return [
            *self.chosen.values(),
            *(name for own in self.names.values() for name in own.others),
        ]

    def header_for(self, width: int) -> list[str]:
        """The names of the columns of a file that has no header."""
        return [*self.order, *map(str, range(len(self.order), width))][:width]

    def _matches(self, role: str, header: Sequence[str]) -> list[int]:
        chosen = self.chosen.get(role)
        names = self.names[role] if chosen is None else Names(others=[chosen])
        exact = [index for index, name in enumerate(header) if name == chosen]
        alike = [index for index, name in enumerate(header) if names.include(name)]
        return exact or alike or [index for index in range(len(header)) if str(index) == chosen]

    def roles(self, header: Sequence[str], file: str | None) -> dict[str, int]:
        """The one column that plays each role."""
        roles = {}
        for role in self.names:
            found = self._matches(role, header)
            if role == "time" and role not in self.chosen and "timeframe" not in self.names:
                _check_finest_time(header, found, file)
            if len(found) != 1:
                wanted = repr(self.chosen[role]) if role in self.chosen else role
                hint = Hint({f"{role}_column": "NAME"}, "to give its name or its position from 0")
                raise InputError(
                    f"{'more than one' if found else 'no'} {wanted} column among "
                    f"{', '.join(map(repr, header))}",
                    file=file,
                    hints=[] if role == "timeframe" else [hint],
                )
            roles[role] = found[0]
        if len(set(roles.values())) < len(roles):
            raise InputError(
                "the session, item and time must be three different columns", file=file
            )
        return roles

    def attribute_columns(
        self, header: Sequence[str], roles: Mapping[str, int], file: str | None
    ) -> dict[str, int]:
        """The columns for the item table, under the names that they have there."""
        wanted = {plain(name): name for name in self.attributes or ()}
        absent = [name for key, name in wanted.items() if key not in map(plain, header)]
        if absent and self.attributes_needed:
            raise InputError(
                f"no attribute {absent[0]!r}; choose from {', '.join(map(repr, header))}", file=file
            )
        columns: dict[str, int] = {}
        for index, name in enumerate(header):
            kept = name if self.attributes is None else wanted.get(plain(name))
            if kept and index not in roles.values():
                while kept in ("number", "raw_id", *columns):
                    kept += "_"
                columns[kept] = index
        return columns


def _check_finest_time(header: Sequence[str], found: list[int], file: str | None) -> None:
    """A date alone would leave the clicks of a day in the order of the file."""
    dates = [header[at] for at in found if _core.role_of(header[at]) != "time"]
    times = [name for name in header if re.search(r"time|clock|(\b|_)ts(\b|_)", name.lower())]
    if dates and times:
        raise InputError(
            f"there is more than one time column: {dates[0]!r} and {times[0]!r}. If one is the "
            "day and the other the time of day, join them into one column",
            file=file,
            hints=[Hint({"time_column": "NAME"}, "if one alone puts the clicks in order")],
        )


_SESSION = Names("session")
_ITEM = Names("item")
_TIME = Names("time", ("date", "event_date"))

YOOCHOOSE = Layout(
    {"session": _SESSION, "item": _ITEM, "time": _TIME},
    order=("session_id", "timestamp", "item_id", "category"),
    attributes=("category",),
)
DIGINETICA = Layout(
    {
        "session": _SESSION,
        "item": _ITEM,
        "time": Names(others=("eventdate", "date")),
        "timeframe": Names(others=("timeframe",)),
    },
    order=("session_id", "user_id", "item_id", "timeframe", "eventdate"),
    attributes=(),
)
LASTFM = Layout(
    {
        "session": Names("user"),
        "item": Names(others=("artist_id", "artid", "artist_mbid")),
        "time": _TIME,
    },
    order=("user_id", "timestamp", "artist_id", "artist_name", "track_id", "track_name"),
    attributes=("artist_name", "artname"),
    plain_tabs=True,
    empty_items=True,
)
CUSTOM = Layout({"session": _SESSION, "item": _ITEM, "time": _TIME})
