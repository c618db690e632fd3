"""How a split was made: the content of split.json."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ranktally.errors import InputError

FILE = "split.json"
KIND = "ranktally split"
VERSION = 1


@dataclass(frozen=True)
class Dropped:
    step: str
    sessions: int
    clicks: int


@dataclass(frozen=True)
class Description:
    protocol: str | None = None
    """None for pickles that ranktally did not write."""
    validation: str = "latest"
    validation_sessions: int = 0
    """How many of the last training sessions are for validation, unless that is random."""
    seed: int = 0
    last_click: bool = False
    last_click_in_training: bool = False
    """Differs from `last_click`, which is the test's, only in pickles from elsewhere."""
    shortest_first: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    dropped: tuple[Dropped, ...] = ()
    title_lines: int = 0


def write_description(
    folder: Path, description: Description, format: str, counts: dict[str, int]
) -> None:
    head = {"kind": KIND, "version": VERSION, "format": format, "counts": counts}
    text = json.dumps(head | asdict(description), indent=2)
    (folder / FILE).write_text(text + "\n", encoding="utf-8")


def read_description(folder: Path) -> tuple[str, Description] | None:
    """The format and description of a split that ranktally wrote, or None for another folder."""
    path = folder / FILE
    if not path.is_file():
        return None
    try:
        fields = json.loads(path.read_bytes())
        if not isinstance(fields, dict) or fields.pop("kind", None) != KIND:
            return None
        version = fields.pop("version")
        if version == VERSION:
            del fields["counts"]
            format = fields.pop("format")
            fields["dropped"] = tuple(Dropped(**step) for step in fields["dropped"])
            return format, Description(**fields)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error!r}); prepare a new folder") from None
    raise InputError(
        f"{path} has version {version!r}, and this ranktally reads version {VERSION}; "
        "upgrade ranktally, or prepare a new folder"
    )
