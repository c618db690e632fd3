"""The small steps from which the protocols are put together."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from ranktally.datasets._arrays import (
    Ints,
    Mask,
    changes,
    first_appearances,
    numbering,
    run_lengths,
    stable_order,
    totals,
)
from ranktally.datasets._clicks import Clicks
from ranktally.datasets._description import Dropped
from ranktally.datasets._sessions import Sessions
from ranktally.datasets._times import SECOND
from ranktally.errors import InputError


@dataclass
class Tally:
    """Records what each filter drops, and stops at one that leaves nothing."""

    dropped: list[Dropped] = field(default_factory=list)

    def note(self, step: str, before: Clicks, after: Clicks, advice: str = "") -> Clicks:
        if not len(after.items):
            raise InputError(
                f"nothing is left after dropping {step} (before: {len(before.lengths):,} sessions "
                f"of {len(before.items):,} clicks); {advice or 'use a larger log'}"
            )
        sessions = len(before.lengths) - len(after.lengths)
        self.dropped.append(Dropped(step, sessions, len(before.items) - len(after.items)))
        return after

    def keep_lengths(
        self, step: str, clicks: Clicks, longest: int | None = None, advice: str = ""
    ) -> Clicks:
        keep = clicks.lengths >= 2
        if longest is not None:
            keep &= clicks.lengths <= longest
        return self.note(step, clicks, clicks.where_sessions(keep), advice)


def group(sessions: Ints, items: Ints, times: Ints, ends: Ints) -> Clicks:
    """Sessions in order of first appearance. Each ends at the `ends` of its last row."""
    if (sessions[1:] < sessions[:-1]).any():
        order = stable_order(sessions)
        sessions, items, times, ends = sessions[order], items[order], times[order], ends[order]
    lengths = run_lengths(changes(sessions))
    last = np.cumsum(lengths) - 1
    return Clicks(sessions[last], ends[last], lengths, items, times)


def sort_clicks(clicks: Clicks) -> Clicks:
    """Each session's clicks in time order."""
    is_start = clicks.is_start
    if not ((clicks.times[1:] < clicks.times[:-1]) & ~is_start[1:]).any():
        return clicks
    order = stable_order(np.cumsum(is_start), clicks.times)
    return replace(clicks, items=clicks.items[order], times=clicks.times[order])


def end_at_last_click(clicks: Clicks) -> Clicks:
    return replace(clicks, ends=clicks.times[clicks.offsets[1:] - 1])


def sort_sessions(clicks: Clicks) -> Clicks:
    return clicks.take_sessions(stable_order(clicks.ends))


def drop_rare_items(clicks: Clicks, least: int) -> Clicks:
    return clicks.where_clicks((totals(clicks.items) >= least)[clicks.items])


def keep_top_items(clicks: Clicks, count: int) -> Clicks:
    """Of items with equally many clicks, those that appear first in the file stay."""
    plays = totals(clicks.items)
    keep = np.zeros(len(plays), np.bool_)
    keep[stable_order(-plays)[:count]] = True
    return clicks.where_clicks(keep[clicks.items])


def merge_repeats(clicks: Clicks) -> Clicks:
    return clicks.where_clicks(changes(clicks.items) | clicks.is_start)


def start_sessions(clicks: Clicks, is_start: Mask) -> Clicks:
    """The same clicks, cut anew into sessions that are numbered from 0."""
    lengths = run_lengths(is_start)
    codes = np.arange(len(lengths))
    return end_at_last_click(replace(clicks, codes=codes, lengths=lengths))


def keep_last_cases(clicks: Clicks, count: int) -> Clicks:
    """Longest prefixes come first, so the earliest session that stays may lose its end."""
    cases_from_end = np.cumsum(clicks.lengths[::-1] - 1)
    sessions = int(np.searchsorted(cases_from_end, count)) + 1 if count else 0
    kept = clicks.slice_sessions(len(clicks.lengths) - sessions, len(clicks.lengths))
    keep = np.ones(len(kept.items), np.bool_)
    if sessions:
        keep[kept.lengths[0] - (cases_from_end[sessions - 1] - count) : kept.lengths[0]] = False
    return kept.where_clicks(keep)


def number_items(train: Clicks, item_table: pl.DataFrame) -> tuple[Ints, pl.DataFrame]:
    """Numbers from 1 by first appearance in `train` (-1 for the rest), and their item table."""
    codes = train.items[first_appearances(train.items)]
    return numbering(codes, len(item_table), first=1), numbered(item_table[codes], 1)


def numbered(item_table: pl.DataFrame, first: int) -> pl.DataFrame:
    return item_table.with_row_index("number", first).cast({"number": pl.Int64})


def drop_unseen(part: str, clicks: Clicks, numbers: Ints, tally: Tally) -> Clicks:
    known = clicks.where_clicks(numbers[clicks.items] >= 0)
    known = tally.note(f"{part} clicks on items not in train", clicks, known)
    return tally.keep_lengths(f"{part} sessions now shorter than 2", known)


def concatenate(first: Clicks, second: Clicks) -> Clicks:
    names = ("codes", "ends", "lengths", "items", "times")
    return Clicks(*(np.append(getattr(first, name), getattr(second, name)) for name in names))


def finish(clicks: Clicks, numbers: Ints, session_ids: pl.Series | None = None) -> Sessions:
    """Sessions of item numbers. Without `session_ids`, their codes are their ids."""
    intervals = np.empty(len(clicks.times))
    np.subtract(clicks.times[1:], clicks.times[:-1], out=intervals[1:])
    intervals[clicks.offsets[:-1]] = 0
    intervals /= SECOND
    ids = pl.Series(clicks.codes) if session_ids is None else session_ids.gather(clicks.codes)
    return Sessions(ids.alias("session"), clicks.lengths, numbers[clicks.items], intervals)
