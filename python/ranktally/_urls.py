"""Tells URLs from local paths, and separates what may be shown from the credentials."""

import os
import re
from typing import NamedTuple

from ranktally.errors import InputError

# One letter would be a Windows drive. fsspec chains file systems with `::`.
_SCHEME = re.compile(r"[a-z][\w+.-]+(::[\w+.-]+)*://", re.I)
# A secret key may hold a slash, which would otherwise end the host's name; a port is no password.
_USER_INFO = re.compile(r"[^/?]*@|[^/?\[]*:(?!\d+/).*@", re.S)
# What `Path` makes of a URL.
_COLLAPSED = re.compile(r"[a-z][\w+.-]+(::[\w+.-]+)*:[/\\](?!/)", re.I)


class Url(NamedTuple):
    scheme: str
    """With its `://`."""
    user_info: str
    """With its `@`."""
    location: str
    query: str
    """With its `?`."""

    @classmethod
    def of(cls, path: object) -> "Url | None":
        if not isinstance(path, str) or not (scheme := _SCHEME.match(path)):
            return None
        rest = path[scheme.end() :]
        user_info = found[0] if (found := _USER_INFO.match(rest)) else ""
        # A further link of a chain may have credentials of its own.
        location = re.split(r"\?|::(?![\w:]*\])", rest[len(user_info) :])[0]
        return cls(scheme[0], user_info, location, rest[len(user_info + location) :])

    def __repr__(self) -> str:
        return self.scheme + self.location


def without_credentials(path: str) -> str:
    """A URL without its user info and its query. Any other text stays as it is."""
    if is_collapsed_url(path):
        path = _COLLAPSED.sub(lambda start: f"{start[0][:-1]}//", path, count=1)
    return str(Url.of(path) or path)


def is_collapsed_url(path: str | os.PathLike[str]) -> bool:
    found = _COLLAPSED.match(os.fsdecode(path))
    return found is not None and not os.path.exists(found[0])


def require_local(path: str | os.PathLike[str], what: str) -> None:
    """Before any other check, whose message would show the URL's credentials."""
    if Url.of(path) or is_collapsed_url(path):
        raise InputError(f"{what} must be a local path, not a URL; copy it with the store's tools")
