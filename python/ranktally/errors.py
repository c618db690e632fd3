"""The errors that bad input raises. They are data, so each front end words the hints itself."""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

# These describe one input, and are no options of a call.
_SOURCE_OPTIONS = {"format", "header", "separator"}


class Hint(NamedTuple):
    """A way out of an error. Values in capitals, such as `NAME`, are placeholders."""

    options: Mapping[str, Any]
    purpose: str = ""
    input: str | None = None
    """The input that the options describe, as its `Source`; None if they are those of the call."""

    def as_python(self) -> str:
        arguments = ", ".join(
            f"{name}={value if _is_placeholder(value) else _literal(value)}"
            for name, value in self.options.items()
        )
        return f"{self.input}=Source(..., {arguments})" if self.input else arguments


def _is_placeholder(value: Any) -> bool:
    return isinstance(value, str) and value.isalpha() and value.isupper()


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        entries = (f"{_literal(role)}: {_literal(names)}" for role, names in value.items())
        return f"{{{', '.join(entries)}}}"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | list) else repr(value)


class RanktallyError(Exception):
    """Base of every error that ranktally raises for bad input.

    Attributes:
        reason: what is wrong.
        input: the argument at fault, such as "targets".
        file: the file at fault.
        place: "line", "row" or "case", and its number.
        key, column: those at fault.
        hints: the options that lead out of the error.
        run: the name of the run, in a comparison.
    """

    def __init__(
        self,
        reason: str,
        *,
        input: str | None = None,
        file: str | None = None,
        place: tuple[str, int] | None = None,
        key: str | None = None,
        column: str | None = None,
        hints: Iterable[Hint] = (),
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.input = input
        self.file = file
        self.place = place
        self.key = key
        self.column = column
        self.hints = tuple(hints)
        self.run: str | None = None

    def message(self, spell: Callable[[Hint], str] = Hint.as_python) -> str:
        """The whole error in words, with `spell` giving the options of each hint."""
        where = [
            self.run and f"run {self.run!r}",
            self.file or self.input,
            self.place and f"{self.place[0]} {self.place[1]}",
            self.key and f"key {self.key}",
            self.column and f"column {self.column!r}",
        ]
        text = ": ".join(filter(None, [*where, self.reason]))
        if not self.hints:
            return text
        joint = "; or " if any(hint.purpose for hint in self.hints) else " or "
        ways = joint.join(f"{spell(hint)} {hint.purpose}".strip() for hint in self.hints)
        return f"{text}{'' if text.endswith('?') else '.'} Use {ways}"

    def __str__(self) -> str:
        return self.message()


class InputError(RanktallyError, ValueError):
    """A value, shape or file that cannot be scored as it is."""


class InputTypeError(RanktallyError, TypeError):
    """An argument of a type that cannot be scored."""


class MissingExtraError(RanktallyError, ImportError):
    """An optional part was used without its dependencies."""


def _from_core(text: str) -> Exception:
    """The exception for an error of the Rust core, which calls this."""
    details = json.loads(text)
    kind, reason = details.pop("kind"), details.pop("reason")
    if isinstance(kind, dict):
        if "Remote" in kind:
            return OSError(kind["Remote"], reason, details["file"])
        number = kind["Io"]
        if number is None:
            return OSError(reason)
        if os.name == "nt":
            return OSError(None, reason, details["file"], number)
        return OSError(number, os.strerror(number), details["file"])
    details["place"] = details["place"] and next(iter(details["place"].items()))
    details["hints"] = [_hint(hint, details["input"]) for hint in details["hints"]]
    return (InputTypeError if kind == "Type" else InputError)(reason, **details)


def _hint(hint: dict[str, Any], at_fault: str | None) -> Hint:
    options = dict(hint["options"])
    if "columns" in options:
        options["columns"] = {
            role: names[0] if len(names) == 1 else names or None
            for role, names in options["columns"]
        }
    # The call's own `columns` reach only the predictions and the targets.
    needs_source = options.keys() & _SOURCE_OPTIONS or (
        "columns" in options and at_fault in ("exclude", "item_ids")
    )
    return Hint(options, hint["purpose"], hint["input"] or (at_fault if needs_source else None))
