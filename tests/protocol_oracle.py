"""The protocols in plain Python, a row at a time: the oracle of the tests and the benchmark."""

import csv
import random
from collections import Counter
from datetime import datetime, timezone
from itertools import pairwise


def seconds(text):
    """Whole seconds in UTC."""
    return datetime.fromisoformat(text[:19]).replace(tzinfo=timezone.utc).timestamp()


def cases(sessions, shortest_first=False):
    prefixes, targets = [], []
    for session in sessions:
        ends = range(1, len(session))
        for end in ends if shortest_first else reversed(ends):
            prefixes.append(session[:end])
            targets.append(session[end])
    return prefixes, targets


def yoochoose(path):
    clicks, times = {}, {}
    with open(path, newline="", encoding="utf-8") as file:
        for session, time, item, _ in csv.reader(file):
            clicks.setdefault(session, []).append(item)
            times[session] = time
    return split_by_days(clicks, {session: seconds(time) for session, time in times.items()}, 1)


def diginetica(path):
    views, times = {}, {}
    with open(path, newline="", encoding="utf-8") as file:
        next(file)
        for session, _, item, timeframe, date in csv.reader(file, delimiter=";"):
            views.setdefault(session, []).append((int(timeframe), item))
            times[session] = seconds(date)
    clicks = {
        session: [item for _, item in sorted(rows, key=lambda row: row[0])]
        for session, rows in views.items()
    }
    return split_by_days(clicks, times, 7)


def split_by_days(clicks, times, days):
    """The training and the test sessions."""
    clicks = {session: items for session, items in clicks.items() if len(items) > 1}
    totals = Counter(item for items in clicks.values() for item in items)
    clicks = {s: [item for item in items if totals[item] >= 5] for s, items in clicks.items()}
    order = sorted((session for session, items in clicks.items() if len(items) > 1), key=times.get)
    cut = times[order[-1]] - days * 86400
    return renumber(
        [clicks[session] for session in order if times[session] < cut],
        [clicks[session] for session in order if times[session] > cut],
    )


def renumber(train, *others):
    numbers = {}
    parts = [[[numbers.setdefault(item, len(numbers) + 1) for item in items] for items in train]]
    for part in others:
        known = ([numbers[item] for item in items if item in numbers] for items in part)
        parts.append([items for items in known if len(items) > 1])
    return parts


def plays(path, id_length, artists):
    """The plays of the most played artists, and every artist in order of appearance."""
    with open(path, encoding="utf-8") as file:
        rows = [line.split("\t") for line in file]
    rows = [(row[0], seconds(row[1]), row[2]) for row in rows if len(row[2]) >= id_length]
    totals = Counter(artist for _, _, artist in rows)
    top = {artist for artist, _ in totals.most_common(artists)}
    return [row for row in rows if row[2] in top], list(totals)


def merged(items):
    return [item for index, item in enumerate(items) if not index or item != items[index - 1]]


def lastfm(path, artists=40_000):
    """The train, validation and test sessions."""
    with open(path, encoding="utf-8") as file:
        users = {line.split("\t")[0]: [] for line in file}
    for user, time, artist in plays(path, 1, artists)[0]:
        users[user].append((time, artist))
    sessions = []
    for history in users.values():
        last = None
        for time, artist in sorted(history, key=lambda play: play[0]):
            if last is None or time - last > 8 * 3600:
                sessions.append([])
            sessions[-1].append((time, artist))
            last = time
    sessions.sort(key=lambda session: session[-1][0])
    kept = [merged([artist for _, artist in session]) for session in sessions]
    kept = [items for items in kept if 2 <= len(items) <= 50]
    first, second = len(kept) * 8 // 10, len(kept) * 9 // 10
    return renumber(kept[:first], kept[first:second], kept[second:])


def lastfm_repeatnet(path, artists=40_000):
    rows, every_artist = plays(path, 2, artists)
    numbers = {artist: number for number, artist in enumerate(every_artist)}
    train, validation, test = [], [], []
    generator = random.Random(123456)
    session = []
    for (last_user, last_time, _), (user, time, artist) in pairwise([rows[0], *rows]):
        if user == last_user and last_time - time <= 28_800:
            session.append(numbers[artist])
            continue
        items = merged(session)[::-1]
        session = []
        if 2 <= len(items) <= 49:
            draw = generator.random()
            (validation if draw < 0.1 else test if draw < 0.2 else train).append(items)
    return train, validation, test
