"""Raw session and item ids: kept exactly, and numbered in order of appearance."""

import numpy as np
import polars as pl

from ranktally.datasets._arrays import Ints, first_appearances, numbering
from ranktally.datasets._rows import Rows

_MISSING = ["NA", "N/A", "#N/A", "NAN", "NULL", "NONE", "\\N"]


def read_ids(rows: Rows, index: int, what: str, allow_empty: bool = False) -> pl.Series:
    """A column of ids, checked: integers if all are plain and not negative, else text."""
    ids = rows.columns[index]
    if ids.dtype.is_integer() and (ids >= 0).all():
        return ids
    text = ids.cast(pl.String)
    numbers = text.cast(pl.Int64, strict=False)
    if not numbers.has_nulls():
        return text
    text = text.fill_null("")
    if not allow_empty and (text == "").any():
        raise rows.bad_value(text == "", text, what, "")
    # Among numbers, NA is no id: it would join unrelated rows into one session or item.
    is_word = numbers.is_null() & (text != "")
    if numbers.count() and is_word.any():
        words = text.filter(is_word).str.to_uppercase()
        if words.is_in(_MISSING).all():
            raise rows.bad_value(is_word, text, what, "marks a gap; fill it or remove the row")
    return text


def as_integers(text: pl.Series) -> pl.Series:
    """Int64 where that loses nothing, else the text itself."""
    numbers = text.cast(pl.Int64, strict=False)
    # The comparison leaves out signs and leading zeros: 0123 is not 123.
    plain = not numbers.has_nulls() and ((text >= "1") | (text == "0")).all()
    return numbers if plain else text


def number_categories(ids: pl.Series) -> tuple[Ints, pl.Series]:
    """Each row's code, counted from 0 by first appearance, and the id of each code."""
    known = ids.to_physical().to_numpy().view(np.int32)
    first = first_appearances(known)
    codes = numbering(known[first], int(known.max()) + 1)[known]
    return codes, as_integers(ids.gather(first).cast(pl.String))


def runs(ids: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The id and the length of each run of equal ids: a session's rows mostly stand together."""
    lengths, firsts = ids.rle().struct.unnest()
    return firsts, lengths


def number_runs(parts: list[pl.Series], lengths: pl.Series) -> tuple[Ints, pl.Series]:
    """`number_categories`, from the `runs` of each block."""
    if len({part.dtype for part in parts}) > 1:
        parts = [part.cast(pl.String) for part in parts]
    ids = pl.concat(parts, rechunk=True)
    is_new = ids.ne_missing(ids.shift())
    distinct = ids.filter(is_new)
    if distinct.n_unique() == len(distinct):
        codes = np.cumsum(is_new.to_numpy(), dtype=np.int32) - 1
    else:
        distinct = distinct.unique(maintain_order=True)
        numbers = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
        codes = ids.replace_strict(distinct, numbers).to_numpy()
    return np.repeat(codes, lengths.to_numpy()), distinct
