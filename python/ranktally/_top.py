"""The best items of each case."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ranktally import _core
from ranktally._atomic import replacing
from ranktally._convert import flat_ids, key_columns
from ranktally._types import Array
from ranktally._urls import require_local
from ranktally.errors import InputError


class TopK:
    """Lists from `top_scores` or `top_embeddings`, best first. The lower column wins a tie.

    Attributes:
        ids: cases x k; integers, or objects if the ids are strings. A case with fewer than k
            candidates is padded with -1.
        scores: cases x k, in float64; -inf beside padding.
    """

    def __init__(self, ids: Array, scores: Array, key_parts: list[Any]) -> None:
        self.ids = ids
        self.scores = scores
        self._key_parts = key_parts

    @classmethod
    def _of(cls, scan: _core.Scan, k: int, key_parts: list[Any]) -> "TopK":
        ids, scores = scan.top()
        ids = np.array(ids, object) if isinstance(ids, list) else ids
        return cls(
            ids.reshape(-1, k),
            scores.reshape(-1, k),
            [part.copy() if isinstance(part, np.ndarray) else list(part) for part in key_parts],
        )

    def save(self, path: str | os.PathLike[str], keys: Any = None) -> None:
        """Write the ids as a dump that `ranktally score` reads with no options.

        Args:
            path: a name that ends in `.parquet`.
            keys: an id for each case, or a dict from a column's name to such ids. By default,
                the keys of the call that made the lists.
        """
        require_local(path, "an output")
        if Path(path).suffix.lower() != ".parquet":
            raise InputError(f"cannot write {path}: the name must end in .parquet")
        if isinstance(keys, Mapping):
            names, parts = list(map(str, keys)), [flat_ids(own, "keys") for own in keys.values()]
        else:
            names, parts = ["key"], self._key_parts if keys is None else key_columns(keys)
        if len(parts) > len(names):
            raise InputError(
                "keys of several parts need names for their columns; pass them as in "
                'keys={"session": sessions, "position": positions}'
            )
        with replacing(path) as draft:
            _core.write_lists(
                draft, names, parts, flat_ids(self.ids.ravel(), "ids"), self.ids.shape[1]
            )

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<TopK of {len(self):,} cases, k={self.ids.shape[1]}>"
