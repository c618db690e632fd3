"""A split: its sessions, the cases cut from them, and the way to and from a folder."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from ranktally._urls import require_local
from ranktally.datasets import _parquet_folder, _pickle_folder
from ranktally.datasets._arrays import Ints, Mask, totals
from ranktally.datasets._cases import Cases, check_prefixes, cut_cases
from ranktally.datasets._description import Description, read_description, write_description
from ranktally.datasets._folder import check_destination, replacing_folder
from ranktally.datasets._parts import Parts
from ranktally.datasets._report import report
from ranktally.datasets._sessions import Sessions
from ranktally.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    train_sessions: Sessions
    """All training sessions, those for validation included."""
    test_sessions: Sessions
    items: pl.DataFrame
    """One row for each id: `number`, `raw_id`, then the distinct values of each attribute."""
    description: Description

    @property
    def first_id(self) -> int:
        return int(self.items["number"][0])

    @cached_property
    def clicks(self) -> Ints:
        """Each item's number of training clicks, indexed by its number."""
        return totals(self.train_sessions.items, self.first_id + len(self.items))

    @cached_property
    def unseen_items(self) -> Ints:
        """The ids that no training session holds."""
        return np.flatnonzero(self.clicks[self.first_id :] == 0) + self.first_id

    @cached_property
    def all_train(self) -> Cases:
        """The train and validation cases together."""
        return self._cases(self.train_sessions, self.description.last_click_in_training)

    @cached_property
    def train(self) -> Cases:
        return self.all_train[~self._is_validation]

    @cached_property
    def validation(self) -> Cases:
        return self.all_train[self._is_validation]

    @cached_property
    def test(self) -> Cases:
        return self._cases(self.test_sessions, self.description.last_click)

    def last_clicks(self) -> "Split":
        """The same split with one case per session: only its last click is held out."""
        how = replace(self.description, last_click=True, last_click_in_training=True)
        return replace(self, description=how)

    @cached_property
    def counts(self) -> dict[str, int]:
        in_test = totals(self.test_sessions.items, len(self.clicks))
        validation = int(self._is_validation.sum())
        return {
            "train cases": len(self.all_train) - validation,
            "validation cases": validation,
            "train and validation cases": len(self.all_train),
            "test cases": len(self.test),
            "test sessions": len(self.test_sessions),
            "items in training": int(np.count_nonzero(self.clicks)),
            "items in any part": int(np.count_nonzero(self.clicks + in_test)),
            "item ids": len(self.items),
        }

    def save(
        self, folder: str | os.PathLike[str], *, format: str = "parquet", overwrite: bool = False
    ) -> None:
        """Write a new folder, whole or not at all. `overwrite` replaces an earlier split only."""
        require_local(folder, "an output")
        check_destination(Path(folder), format, overwrite)
        check_prefixes(self.all_train)
        check_prefixes(self.test)
        with replacing_folder(Path(folder), format, overwrite) as draft:
            self.items.write_parquet(draft / "items.parquet")
            if format == "pickle":
                _pickle_folder.write(draft, self.all_train, self.test)
            else:
                _parquet_folder.write(draft, self.train, self.validation, self.test)
            write_description(draft, self.description, format, self.counts)

    def __repr__(self) -> str:
        return report(self.description, self.counts)

    def _cases(self, sessions: Sessions, last_click: bool) -> Cases:
        return cut_cases(sessions, self.clicks, last_click, self.description.shortest_first)

    @cached_property
    def _is_validation(self) -> Mask:
        how, count = self.description, len(self.all_train)
        if how.validation != "random":
            first = len(self.train_sessions) - how.validation_sessions
            return self.all_train.session_index >= first
        # A folder stores only the seed, and RandomState's stream is the same in every NumPy.
        return np.random.RandomState(how.seed).permutation(count) < _tenth(count)


def _tenth(count: int) -> int:
    """Rounded up, as the published counts are, but never everything."""
    return min(-(-count // 10), count - 1)


def assemble(parts: Parts, description: Description) -> Split:
    held_out = parts.validation_sessions
    if held_out is None:
        held_out = _tenth(len(parts.training)) if description.validation == "latest" else 0
    description = replace(description, validation_sessions=held_out)
    return Split(parts.training, parts.test, parts.items, description)


def load(folder: str | os.PathLike[str]) -> Split:
    """Open a folder that `Split.save` wrote, or the pickles that the papers' model code reads."""
    require_local(folder, "the folder of a split")
    path = Path(folder)
    if not path.is_dir():
        raise InputError(f"{path} is not a folder; name one that `ranktally prepare` wrote")
    found = read_description(path)
    if found is None:
        return assemble(*_pickle_folder.read_foreign(path))
    format, description = found
    if format == "pickle":
        parts = _pickle_folder.read(path, description)
    else:
        parts = _parquet_folder.read(path)
    return Split(parts.training, parts.test, parts.items, description)
