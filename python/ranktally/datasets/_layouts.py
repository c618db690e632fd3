"""Which columns each kind of raw log has, and what users call them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ranktally.errors import InputError


def plain(name: str) -> str:
    """A column name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold() or name


@dataclass(frozen=True)
class Layout:
    names: Mapping[str, Sequence[str]]
    """The column names that can play each role."""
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

    def matches(self, header: Sequence[str]) -> dict[str, list[int]]:
        """The columns that could play each role."""
        found = {}
        for role, names in self.names.items():
            chosen = self.chosen.get(role)
            wanted = {plain(name) for name in ([chosen] if chosen else names)}
            exact = [index for index, name in enumerate(header) if name == chosen]
            found[role] = exact or [i for i, name in enumerate(header) if plain(name) in wanted]
        return found

    def roles(self, header: Sequence[str], where: str) -> dict[str, int]:
        """The one column that plays each role."""
        matches = self.matches(header)
        for role, found in matches.items():
            if len(found) != 1:
                wanted = repr(self.chosen[role]) if role in self.chosen else role
                advice = f'name it with {role}_column="NAME"'
                if role == "timeframe":
                    advice = "this protocol needs exactly one"
                raise InputError(
                    f"{where}: {'more than one' if found else 'no'} {wanted} column among "
                    f"{', '.join(map(repr, header))}; {advice}"
                )
        roles = {role: found[0] for role, found in matches.items()}
        if len(set(roles.values())) < len(roles):
            raise InputError(f"{where}: the session, item and time must be three different columns")
        return roles

    def attribute_columns(
        self, header: Sequence[str], roles: Mapping[str, int], where: str
    ) -> dict[str, int]:
        """The columns for the item table, under the names that they have there."""
        wanted = {plain(name): name for name in self.attributes or ()}
        absent = [name for key, name in wanted.items() if key not in map(plain, header)]
        if absent and self.attributes_needed:
            raise InputError(
                f"{where}: no attribute {absent[0]!r}; choose from {', '.join(map(repr, header))}"
            )
        columns: dict[str, int] = {}
        for index, name in enumerate(header):
            kept = name if self.attributes is None else wanted.get(plain(name))
            if kept and index not in roles.values():
                while kept in ("number", "raw_id", *columns):
                    kept += "_"
                columns[kept] = index
        return columns


_SESSION = ("session_id", "session", "session_key", "sid")
_ITEM = ("item_id", "item", "product_id", "product")
_TIME = ("timestamp", "time", "datetime", "date", "ts", "event_time", "event_date")

YOOCHOOSE = Layout(
    {"session": _SESSION, "item": _ITEM, "time": _TIME},
    order=("session_id", "timestamp", "item_id", "category"),
    attributes=("category",),
)
DIGINETICA = Layout(
    {
        "session": _SESSION,
        "item": _ITEM,
        "time": ("eventdate", "date"),
        "timeframe": ("timeframe",),
    },
    order=("session_id", "user_id", "item_id", "timeframe", "eventdate"),
    attributes=(),
)
LASTFM = Layout(
    {"session": ("user_id", "user"), "item": ("artist_id", "artid", "artist_mbid"), "time": _TIME},
    order=("user_id", "timestamp", "artist_id", "artist_name", "track_id", "track_name"),
    attributes=("artist_name", "artname"),
    plain_tabs=True,
    empty_items=True,
)
CUSTOM = Layout({"session": _SESSION, "item": _ITEM, "time": _TIME})
