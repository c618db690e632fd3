"""Notes on standard error, and JSON on standard output."""

import json
import sys
from typing import Any

from ranktally import _core


def print_note(text: str) -> None:
    """On standard error. The text may hold the user's own, which must not steer the terminal."""
    print("".join(own if own.isprintable() else repr(own)[1:-1] for own in text), file=sys.stderr)


def with_version(result: dict[str, Any]) -> dict[str, Any]:
    return result | {"version": _core.VERSION}


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
