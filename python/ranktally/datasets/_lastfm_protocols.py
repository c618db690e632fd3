"""Listening histories, cut into sessions: by the papers' text, and by RepeatNet's script."""

import random
from dataclasses import replace

import numpy as np
import polars as pl

from ranktally.datasets import _steps as steps
from ranktally.datasets._arrays import Ints, Mask, changes, numbering, ranges, run_lengths
from ranktally.datasets._clicks import Clicks
from ranktally.datasets._log import Log
from ranktally.datasets._parts import Parts
from ranktally.datasets._steps import Tally
from ranktally.datasets._times import SECOND
from ranktally.errors import InputError


def plays_by_user(log: Log) -> Clicks:
    return steps.sort_clicks(steps.group(log.sessions, log.items, log.times, ends=log.times))


def plays_in_file_order(log: Log) -> Clicks:
    is_start = changes(log.sessions)
    steps_in_time = np.sign(np.diff(log.times))[~is_start[1:]]
    if steps_in_time.sum() > 0:
        raise InputError(
            "this log lists most plays oldest first, and RepeatNet's script needs them newest "
            "first; use the original file, or the protocol lastfm"
        )
    users = log.sessions[is_start]
    return Clicks(users, log.times[is_start], run_lengths(is_start), log.items, log.times)


def split_in_time(
    log: Log, plays: Clicks, tally: Tally, *, artists: int, gap: int, max_session_length: int
) -> Parts:
    plays = _top_artists(plays, _has_id(log, 1), artists, tally)
    pause = np.diff(plays.times, prepend=plays.times[0]) > gap * SECOND
    plays = _tidy(steps.start_sessions(plays, plays.is_start | pause), max_session_length, tally)
    plays = steps.sort_sessions(plays)
    count = len(plays.lengths)
    parts = np.searchsorted([count * 8 // 10, count * 9 // 10], np.arange(count), side="right")
    train, validation, test = _deal(plays, parts, "the 80/10/10 cut in time")
    numbers, items = steps.number_items(train, log.item_table)
    validation = steps.drop_unseen("validation", validation, numbers, tally)
    test = steps.drop_unseen("test", test, numbers, tally)
    return _parts(train, validation, test, numbers, items)


def split_as_repeatnet(
    log: Log,
    plays: Clicks,
    tally: Tally,
    *,
    artists: int,
    gap: int,
    max_session_length: int,
    draw_seed: int,
) -> Parts:
    has_id = _has_id(log, 2)
    plays = _top_artists(plays, has_id, artists, tally)
    plays = _tidy(_repeatnet_sessions(plays, gap, tally), max_session_length, tally)
    generator = random.Random(draw_seed)
    draws = np.array([generator.random() for _ in plays.lengths])
    parts = np.select([draws < 0.1, draws < 0.2], [1, 2], 0)
    codes = np.flatnonzero(has_id)
    items = steps.numbered(log.item_table[codes], 0)
    return _parts(*_deal(plays, parts, "the random draw"), numbering(codes, len(has_id)), items)


def _repeatnet_sessions(plays: Clicks, gap: int, tally: Tally) -> Clicks:
    """Sessions in file order, each with its plays turned into time order."""
    ends = plays.is_start | (-np.diff(plays.times, prepend=plays.times[0]) > gap * SECOND)
    ends[0] = False
    sessions = steps.start_sessions(plays, np.append(True, ends[1:]))
    written = ~ends
    written[sessions.offsets[-2] :] = False
    step = "plays that end a session, and the file's last session"
    plays = tally.note(step, sessions, sessions.where_clicks(written))
    backwards = -ranges(1 - plays.offsets[1:], plays.lengths)
    return replace(plays, items=plays.items[backwards], times=plays.times[backwards])


def _has_id(log: Log, characters: int) -> Mask:
    return (log.item_table["raw_id"].cast(pl.String).str.len_chars() >= characters).to_numpy()


def _top_artists(plays: Clicks, has_id: Mask, count: int, tally: Tally) -> Clicks:
    named = plays.where_clicks(has_id[plays.items])
    tally.note("plays without an artist id", plays, named, "check the artist id column")
    step = f"artists outside the {count:,} most played"
    return tally.note(step, named, steps.keep_top_items(named, count))


def _tidy(plays: Clicks, longest: int, tally: Tally) -> Clicks:
    plays = tally.note("consecutive plays of one artist", plays, steps.merge_repeats(plays))
    return tally.keep_lengths(f"sessions shorter than 2 or longer than {longest}", plays, longest)


def _deal(plays: Clicks, parts: Ints, step: str) -> tuple[Clicks, Clicks, Clicks]:
    for part, name in enumerate(("train", "validation", "test")):
        if part not in parts:
            raise InputError(
                f"{step} leaves no {name} session out of {len(parts)}; use a larger log"
            )
    train, validation, test = (plays.where_sessions(parts == part) for part in range(3))
    return train, validation, test


def _parts(
    train: Clicks, validation: Clicks, test: Clicks, numbers: Ints, items: pl.DataFrame
) -> Parts:
    training = steps.finish(steps.concatenate(train, validation), numbers)
    return Parts(training, steps.finish(test, numbers), items, len(validation.lengths))
