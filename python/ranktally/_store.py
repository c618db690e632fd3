"""Remote storage through fsspec, for the core's `Store`.

A library's message may quote a URL, a key or a signature in any encoding. So none is passed on:
errors give only the types of its exceptions, and their status numbers.
"""

import errno
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from ranktally import _core
from ranktally._extras import needs_extra
from ranktally._urls import Url
from ranktally.errors import InputError, MissingExtraError

with needs_extra("remote"):
    import fsspec

# The names under which file systems say which version of an object they have.
_VERSION_FIELDS = ("ETag", "etag", "generation", "Last-Modified", "mtime", "modify", "created")
_WEB = ("http://", "https://")
_CHANGED = "the object changed while it was read; run again once it has been written"


def locate_url(url: Url, storage_options: Mapping[str, Any]) -> str | _core.RemotePath:
    if "::" in url.scheme or url.query.startswith("::"):
        raise InputError("URLs chained with :: are not read; give the URL of the object itself")
    if "/" in url.user_info or "?" in url.user_info:
        raise InputError(
            f"it is unclear where the password of a {url.scheme} URL ends; percent-encode its / "
            "and ?, and any @ in the path, or give it in the storage options"
        )
    url = url._replace(scheme=url.scheme.lower())
    if url.scheme in ("file://", "local://"):
        # As a path, it is mapped, and a command can tell that it would overwrite it.
        return str(fsspec.core.strip_protocol(str(url)))
    if url.scheme not in _WEB:
        url = url._replace(location=url.location.rstrip("/"))
    protocol = url.scheme.removesuffix("://")
    try:
        fsspec.get_filesystem_class(protocol)
    except ValueError:
        raise InputError(f"fsspec knows no protocol {protocol!r}", file=str(url)) from None
    except ImportError as error:
        raise MissingExtraError(
            f"{url.scheme} needs a package: {error}. The extra 'remote' has s3, gs and https"
        ) from None
    return _core.RemotePath(Store(url, storage_options), str(url), hash(url.query))


class Store:
    """What lies at or under one given URL. Its methods take URLs that have no credentials."""

    def __init__(self, given: Url, storage_options: Mapping[str, Any]) -> None:
        self._given, self._storage_options = given, storage_options
        self._sizes: dict[str, int | None] = {}
        self._listings: dict[str, list[str]] = {}
        self._versions: dict[str, list[Any]] = {}

    @cached_property
    def _files(self) -> Any:
        return fsspec.url_to_fs(self._private(str(self._given)), **self._storage_options)[0]

    def _private(self, url: str) -> str:
        scheme, user_info, _, query = self._given
        return scheme + user_info + url.removeprefix(scheme) + query

    def size(self, url: str) -> int | None:
        """None for a folder."""
        if url not in self._sizes:
            if url.rpartition("/")[0] in self._listings:
                raise self._missing()
            self._check_version(url)
        return self._sizes[url]

    def names_in(self, folder: str) -> list[str]:
        if self._given.scheme in _WEB:
            raise OSError(errno.EINVAL, "a web server has no folders; give each file's URL")
        if folder not in self._listings:
            with self._own_words():
                self._files.invalidate_cache()
                entries = self._files.ls(self._private(folder), detail=True)
                own_path = fsspec.core.strip_protocol(self._private(folder)).strip("/")
            sizes: dict[str, int | None] = {}
            for entry in entries:
                path, size = entry["name"].strip("/"), _size(entry)
                name = path.rpartition("/")[2]
                # Some writers mark a folder with an empty object of its name.
                if path == own_path or (size == 0 and name in sizes):
                    continue
                if sizes.get(name, 0) != 0:
                    raise OSError(errno.EINVAL, f"{name} is both a file and a folder; rename one")
                sizes[name] = size
            self._sizes |= {f"{folder}/{name}": size for name, size in sizes.items()}
            self._listings[folder] = list(sizes)
        return self._listings[folder]

    def read(self, url: str, start: int, end: int) -> bytes:
        if url not in self._versions:
            self._check_version(url)
        try:
            with self._own_words():
                block = bytes(self._files.cat_file(self._private(url), start=start, end=end))
        except OSError as failure:
            # A range past the end of a new, shorter version fails too.
            if failure.errno == errno.EIO:
                self._check_version(url)
            raise
        # If the version is still the first one, the block was read from that.
        self._check_version(url)
        if len(block) > end - start:
            raise OSError(errno.EIO, "the server does not send ranges of a file; download it")
        if len(block) < end - start:
            raise OSError(
                errno.EIO, f"a read was cut short, at {len(block)} of {end - start} bytes"
            )
        return block

    def _check_version(self, url: str) -> None:
        """Notes the object's size and version, which must be those that were noted before."""
        with self._own_words():
            self._files.invalidate_cache()
            info = self._files.info(self._private(url))
        size, version = _size(info), [info.get(field) for field in _VERSION_FIELDS]
        is_same_size = self._sizes.setdefault(url, size) == size
        if not is_same_size or self._versions.setdefault(url, version) != version:
            raise OSError(errno.EIO, _CHANGED)

    @contextmanager
    def _own_words(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise self._described(_causes(error)) from None

    def _described(self, causes: list[BaseException]) -> OSError:
        # For a web server, fsspec raises FileNotFoundError from whatever went wrong.
        statuses = [own for cause in causes if (own := _http_status(cause))]
        is_bare = len(causes) == 1 or self._given.scheme not in _WEB
        if 404 in statuses or (isinstance(causes[0], FileNotFoundError) and is_bare):
            return self._missing()
        names = dict.fromkeys(type(cause).__name__ for cause in causes)
        details = [name for name in names if name not in ("OSError", "FileNotFoundError")]
        details += [f"HTTP {status}" for status in statuses[:1]]
        details += [os.strerror(own) for cause in causes[-1:] if (own := _error_number(cause))]
        shown = ", ".join(details) or "OSError"
        is_refused = {401, 403} & {*statuses} or isinstance(causes[0], PermissionError)
        if is_refused or "Credentials" in shown:
            return OSError(errno.EACCES, f"access was refused ({shown}); check the credentials")
        if isinstance(causes[0], TypeError | ValueError):
            return OSError(errno.EINVAL, f"fsspec rejects the URL or its storage options ({shown})")
        return OSError(errno.EIO, f"the connection failed or was cut ({shown}); try again")

    def _missing(self) -> OSError:
        note = " (a ? starts the URL's query, and is no wildcard)" if self._given.query else ""
        return OSError(errno.ENOENT, f"no such object or folder{note}")


def _size(info: Mapping[str, Any]) -> int | None:
    if info["type"] == "directory":
        return None
    if info["type"] != "file" or info.get("size") is None:
        raise OSError(errno.EINVAL, "it is or holds a link or a file of unknown size; download it")
    return int(info["size"])


def _causes(error: BaseException) -> list[BaseException]:
    causes = [error]
    while (cause := causes[-1].__cause__) and cause not in causes:
        causes.append(cause)
    return causes


def _http_status(error: BaseException) -> int | None:
    """As aiohttp and gcsfs give it."""
    status = getattr(error, "status", None) or getattr(error, "code", None)
    return status if isinstance(status, int) and 400 <= status < 600 else None


def _error_number(error: BaseException) -> int | None:
    number = getattr(error, "errno", None)
    return number if isinstance(number, int) and number in errno.errorcode else None
