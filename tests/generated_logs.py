"""Small seeded logs in each raw layout, full of ties and edges."""

import random
from datetime import datetime, timedelta

START = datetime(2014, 4, 1)


def clicks(seed, sessions=400):
    """(session, time, item) rows: partly interleaved, out of order, and tied in time."""
    draw = random.Random(seed)
    rows = []
    for session in draw.sample(range(1, 10 * sessions), sessions):
        start = START + timedelta(hours=6 * draw.randrange(80))
        for _ in range(draw.choice([1, 2, 2, 3, 5, 9])):
            time = start + timedelta(milliseconds=draw.randrange(1500))
            rows.append((session, time, int(150 * draw.random() ** 3)))
    for _ in range(sessions // 4):
        rows.insert(draw.randrange(len(rows)), rows.pop(draw.randrange(len(rows))))
    return rows


def yoochoose(seed):
    return "".join(
        f"{session},{time.isoformat(timespec='milliseconds')}Z,{item},{'S01'[session % 3]}\n"
        for session, time, item in clicks(seed)
    )


def diginetica(seed):
    return "session_id;user_id;item_id;timeframe;eventdate\n" + "".join(
        f"{session};NA;{item};{time.microsecond // 100_000};{time.date()}\n"
        for session, time, item in clicks(seed)
    )


def lastfm(seed):
    draw = random.Random(seed)
    lines = []
    for user in range(6):
        time = START
        for _ in range(400):
            pause = draw.choices([0, 200, 28_800, 28_801, 90_000], [5, 90, 2, 2 * user, user])[0]
            time -= timedelta(seconds=pause)
            artist = draw.choice(["", "x", *(f"id-{n}" for n in range(draw.randrange(1, 60)))])
            lines.append(f'user_{user:06}\t{time.isoformat()}Z\t{artist}\t"{artist}\t\t12" mix\n')
    return "".join(lines)


def write(folder, text, name="log.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def pair(cases):
    """Cases as the papers' pickles hold them."""
    return [prefix.tolist() for prefix in cases.prefixes], cases.target.tolist()


def content(split):
    return [
        (pair(cases), cases.session.tolist(), cases.sessions.intervals.tolist())
        for cases in (split.train, split.validation, split.test)
    ]
