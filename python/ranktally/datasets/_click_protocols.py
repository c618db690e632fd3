"""The split of NARM and SR-GNN: YooChoose, Diginetica, and a user's own log."""

from dataclasses import replace

import numpy as np

from ranktally.datasets import _steps as steps
from ranktally.datasets._clicks import Clicks
from ranktally.datasets._description import Dropped
from ranktally.datasets._log import Log
from ranktally.datasets._parts import Parts
from ranktally.datasets._steps import Tally
from ranktally.datasets._times import DAY, SECOND
from ranktally.errors import Hint, InputError


def yoochoose_clicks(log: Log) -> Clicks:
    clicks = steps.group(log.sessions, log.items, log.times, ends=log.times)
    return replace(clicks, ends=clicks.ends // SECOND * SECOND)


def diginetica_clicks(log: Log) -> Clicks:
    assert log.timeframes is not None
    clicks = steps.group(log.sessions, log.items, log.timeframes * 1000, ends=log.times)
    return steps.sort_clicks(replace(clicks, ends=clicks.ends // DAY * DAY))


def custom_clicks(log: Log) -> Clicks:
    clicks = steps.group(log.sessions, log.items, log.times, ends=log.times)
    return steps.end_at_last_click(steps.sort_clicks(clicks))


def split_by_days(
    log: Log,
    clicks: Clicks,
    tally: Tally,
    *,
    test_days: float,
    min_item_clicks: int = 5,
    max_session_length: int | None = None,
    train_share: int = 1,
    drop_on_cut: bool = True,
) -> Parts:
    advice = 'check session_column="NAME", or use a larger log'
    clicks = tally.keep_lengths("sessions of one click", clicks, advice=advice)
    if max_session_length is not None:
        step = f"sessions of more than {max_session_length} clicks"
        clicks = tally.keep_lengths(step, clicks, max_session_length, "raise that limit")
    advice = "keep every item with min_item_clicks=1"
    common = steps.drop_rare_items(clicks, min_item_clicks)
    clicks = tally.note(f"items with fewer than {min_item_clicks} clicks", clicks, common, advice)
    clicks = tally.keep_lengths("sessions now shorter than 2", common, advice=advice)
    del common

    train, test = _cut(steps.sort_sessions(clicks), test_days, drop_on_cut, tally)
    del clicks
    numbers, items = steps.number_items(train, log.item_table)
    test = steps.drop_unseen("test", test, numbers, tally)
    if train_share > 1:
        cases = len(train.items) - len(train.lengths)
        latest = steps.keep_last_cases(train, cases // train_share)
        train = tally.note(f"all but the last 1/{train_share} of the training cases", train, latest)
    training, testing = (steps.finish(part, numbers, log.session_ids) for part in (train, test))
    return Parts(training, testing, items)


def _cut(clicks: Clicks, days: float, drop_on_cut: bool, tally: Tally) -> tuple[Clicks, Clicks]:
    latest, span = int(clicks.ends[-1]), int(clicks.ends[-1] - clicks.ends[0])
    cut = latest - max(1, round(min(days * DAY, span + 1)))
    test_start = int(np.searchsorted(clicks.ends, cut, side="right"))
    train_end = int(np.searchsorted(clicks.ends, cut)) if drop_on_cut else test_start
    if not train_end:
        raise InputError(
            f"the cut {days:g} days before the last session leaves nothing to train on: sessions "
            f"end within {span / DAY:.3g} days of each other",
            hints=[Hint({"test_days": "DAYS"}, "with fewer days")],
        )
    if drop_on_cut:
        on_cut = clicks.slice_sessions(train_end, test_start)
        tally.dropped.append(
            Dropped("sessions exactly on the cut", len(on_cut.lengths), len(on_cut.items))
        )
    return clicks.slice_sessions(0, train_end), clicks.slice_sessions(test_start, len(clicks.ends))
