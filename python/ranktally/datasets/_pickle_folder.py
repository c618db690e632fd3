"""A split as the three pickles that the papers' model code reads."""

import pickle
from collections.abc import Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import polars as pl

from ranktally.datasets._cases import Cases
from ranktally.datasets._description import Description
from ranktally.datasets._parquet_folder import read_items
from ranktally.datasets._parts import Parts
from ranktally.datasets._sessions import Sessions
from ranktally.errors import Hint, InputError

MAX_PREFIX_CLICKS = 500_000_000
MAX_ID = 50_000_000

Lists = Sequence[Sequence[int]]


def write(folder: Path, train: Cases, test: Cases) -> None:
    total = int(train.position.sum()) + int(test.position.sum())
    if total > MAX_PREFIX_CLICKS:
        raise InputError(
            f"the prefixes hold {total:,} clicks, and a pickle is built in memory (the limit is "
            f"{MAX_PREFIX_CLICKS:,})",
            hints=[Hint({"format": "parquet"}), Hint({"last_click": True})],
        )
    for name, cases in (("train.txt", train), ("test.txt", test)):
        sessions = cases.sessions
        # One Python int for each id, rather than one for each click.
        numbers = np.arange(sessions.items.max() + 1).astype(object)
        clicks = numbers[sessions.items].tolist()
        if cases is train:
            spans = pairwise(map(int, sessions.offsets))
            _dump([clicks[start:end] for start, end in spans], folder / "all_train_seq.txt")
        cuts = zip(map(int, cases.starts), map(int, cases.position), strict=True)
        prefixes = [clicks[start : start + length] for start, length in cuts]
        _dump((prefixes, numbers[cases.target].tolist()), folder / name)


def _dump(value: object, path: Path) -> None:
    with path.open("wb") as file:
        # Protocol 2 is the newest that the papers' Python 2 code reads.
        pickler = pickle.Pickler(file, protocol=2)
        pickler.fast = True  # no list is shared, and the memo would double the memory
        pickler.dump(value)


def read(folder: Path, how: Description) -> Parts:
    order = "shortest first" if how.shortest_first else "longest first"
    training, test = (
        _read_cases(folder / name, ["last click" if last_click else order])[0]
        for name, last_click in (
            ("train.txt", how.last_click_in_training),
            ("test.txt", how.last_click),
        )
    )
    return Parts(training, test, read_items(folder, training, test))


def read_foreign(folder: Path) -> tuple[Parts, Description]:
    """Pickles that come without a description: the order of their cases shows their sessions."""
    cases, whole = folder / "train.txt", folder / "all_train_seq.txt"
    if not (folder / "test.txt").is_file() or not (cases.is_file() or whole.is_file()):
        raise InputError(
            f"{folder} holds no split: that needs split.json, or test.txt with train.txt or "
            "all_train_seq.txt; make one with `ranktally prepare`"
        )
    orders = ["longest first", "shortest first", "last click"]
    test, order = _read_cases(folder / "test.txt", orders)
    # Where both exist, the cases decide: the sessions may reach further back than they do.
    if cases.is_file():
        training, train_order = _read_cases(cases, orders)
    else:
        training, train_order = _pack(_load(whole), whole), order
    first = min(1, training.items.min(), test.items.min())
    numbers = np.arange(first, max(training.items.max(), test.items.max()) + 1, dtype=np.int64)
    items = pl.DataFrame({"number": numbers}).with_columns(raw_id=pl.lit(None, pl.String))
    return Parts(training, test, items), Description(
        last_click=order == "last click",
        last_click_in_training=train_order == "last click",
        shortest_first=(train_order if order == "last click" else order) == "shortest first",
    )


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, and no code is ever loaded")


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _PlainUnpickler(file).load()
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise InputError(
                f"cannot read {path} ({error}); it must be a whole pickle of plain lists of ints"
            ) from None


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _read_cases(path: Path, orders: Sequence[str]) -> tuple[Sessions, str]:
    """The sessions behind a file of cases, and the first of `orders` that its cases follow."""
    value = _load(path)
    if not (
        _is_list(value)
        and len(value) == 2
        and all(map(_is_list, value))
        and len(value[0]) == len(value[1])
        and all(map(_is_list, value[0]))
    ):
        raise InputError(f"{path} must hold two lists of one length: prefixes, then targets")
    cases = [[*prefix, target] for prefix, target in zip(*value, strict=True)]
    del value
    for order in orders:
        if order == "last click":
            packed = _pack(cases, path)
            if len(orders) == 1 or not _mostly_nested(cases):
                return packed, order
        else:
            step = -1 if order == "shortest first" else 1
            if (sessions := _longest_cases(cases[::step])) is not None:
                return _pack(sessions[::step], path), order
    raise InputError(
        f"the cases in {path} are shuffled or partly missing, so their sessions cannot be "
        "recovered; use the file as it was written"
    )


def _mostly_nested(cases: Lists) -> bool:
    """Whether most cases extend another case by one click, as prefixes of one session do."""
    present = set(map(tuple, cases))
    nested = [case[:-1] in present for case in present if len(case) > 2]
    return 2 * sum(nested) > len(nested)


def _longest_cases(cases: Lists) -> Lists | None:
    """The sessions, if `cases` is every prefix of each in turn, longest first."""
    sessions = []
    expected: Sequence[int] = ()
    for case in cases:
        if len(expected) < 2:
            sessions.append(case)
        elif case != expected:
            return None
        expected = case[:-1]
    return sessions if len(expected) < 2 else None


def _pack(sessions: Any, path: Path) -> Sessions:
    if not (_is_list(sessions) and sessions and all(_is_list(s) and len(s) > 1 for s in sessions)):
        raise InputError(f"{path} must hold at least one session, and each needs two clicks")
    clicks = list(chain.from_iterable(sessions))
    for click in clicks:
        if type(click) is not int or not 0 <= click <= MAX_ID:
            raise InputError(
                f"{path} holds the item {click!r}; number items from 0 or 1, up to {MAX_ID:,}"
            )
    lengths = np.fromiter(map(len, sessions), np.int64)
    ids = pl.Series("session", np.arange(len(sessions)))
    return Sessions(ids, lengths, np.array(clicks, np.int32), None)
