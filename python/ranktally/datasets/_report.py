"""The summary of a split: what was dropped, and its counts beside the published ones."""

from collections.abc import Mapping, Sequence

from ranktally.datasets._description import Description

_YOOCHOOSE = {"test cases": 55_898, "test sessions": 15_324, "item ids": 37_483}
_LASTFM = {
    "train cases": 2_690_424,
    "validation cases": 333_537,
    "test cases": 338_115,
    "items in any part": 40_000,
}
PUBLISHED = {
    "yoochoose": _YOOCHOOSE,
    "yoochoose-1/4": _YOOCHOOSE | {"train and validation cases": 5_917_745},
    "yoochoose-1/64": _YOOCHOOSE
    | {"train and validation cases": 369_859, "items in training": 17_376},
    "diginetica": {
        "train and validation cases": 719_470,
        "test cases": 60_858,
        "test sessions": 15_963,
        "item ids": 43_097,
    },
    "lastfm": _LASTFM,
    "lastfm-repeatnet": _LASTFM,
}


def report(description: Description, counts: Mapping[str, int]) -> str:
    published = PUBLISHED.get(description.protocol or "", {})
    blocks = []
    if description.title_lines:
        blocks.append(f"lines of text passed over above the table: {description.title_lines}")
    if description.dropped:
        rows = [(d.step, f"{d.sessions:,}", f"{d.clicks:,}") for d in description.dropped]
        blocks.append(_table([("dropped", "sessions", "clicks"), *rows]))
    rows = [
        (name, f"{count:,}", f"{published[name]:,}" if name in published else "")
        for name, count in counts.items()
    ]
    title = (description.protocol or "split", "count", "published" if published else "")
    blocks.append(_table([title, *rows]))
    if published and description.last_click:
        blocks.append("The published counts of cases are for every prefix.")
    if description.protocol == "lastfm":
        blocks.append("The published counts are RepeatNet's, whose steps are lastfm-repeatnet.")
    return "\n\n".join(blocks)


def _table(rows: Sequence[tuple[str, str, str]]) -> str:
    first, second, third = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(f"{a:<{first}}  {b:>{second}}  {c:>{third}}".rstrip() for a, b, c in rows)
