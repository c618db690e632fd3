"""The protocols, each a choice of layout, steps and settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ranktally._convert import named_columns
from ranktally._inputs import is_files, paths_of
from ranktally._source import Source
from ranktally.datasets import _click_protocols as clicks
from ranktally.datasets import _lastfm_protocols as lastfm
from ranktally.datasets import _layouts as layouts
from ranktally.datasets._clicks import Clicks
from ranktally.datasets._description import Description
from ranktally.datasets._log import Log, read_log
from ranktally.datasets._parts import Parts
from ranktally.datasets._split import Split, assemble
from ranktally.datasets._steps import Tally
from ranktally.errors import InputError, InputTypeError


@dataclass(frozen=True)
class _Protocol:
    layout: layouts.Layout
    group: Callable[[Log], Clicks]
    split: Callable[..., Parts]
    settings: Mapping[str, Any]
    own_validation: bool = False
    shortest_first: bool = False


def _by_days(layout: layouts.Layout, group: Callable[[Log], Clicks], **settings: Any) -> _Protocol:
    usual = {"test_days": 1, "min_item_clicks": 5, "max_session_length": None}
    return _Protocol(layout, group, clicks.split_by_days, usual | settings)


_LISTENING = {"artists": 40_000, "gap": 8 * 3600}
_PROTOCOLS = {
    "yoochoose": _by_days(layouts.YOOCHOOSE, clicks.yoochoose_clicks),
    "yoochoose-1/4": _by_days(layouts.YOOCHOOSE, clicks.yoochoose_clicks, train_share=4),
    "yoochoose-1/64": _by_days(layouts.YOOCHOOSE, clicks.yoochoose_clicks, train_share=64),
    "diginetica": _by_days(layouts.DIGINETICA, clicks.diginetica_clicks, test_days=7),
    "lastfm": _Protocol(
        layouts.LASTFM,
        lastfm.plays_by_user,
        lastfm.split_in_time,
        _LISTENING | {"max_session_length": 50},
        own_validation=True,
    ),
    "lastfm-repeatnet": _Protocol(
        layouts.LASTFM,
        lastfm.plays_in_file_order,
        lastfm.split_as_repeatnet,
        _LISTENING | {"max_session_length": 49, "draw_seed": 123456},
        own_validation=True,
        shortest_first=True,
    ),
    "custom": _by_days(layouts.CUSTOM, clicks.custom_clicks, drop_on_cut=False),
}
PROTOCOLS = tuple(_PROTOCOLS)


def prepare(
    name: str,
    raw: Any,
    *,
    last_click: bool = False,
    validation: str | None = None,
    seed: int = 0,
    test_days: float | None = None,
    min_item_clicks: int | None = None,
    max_session_length: int | None = None,
    session_column: str | int | None = None,
    item_column: str | int | None = None,
    time_column: str | int | None = None,
    time_format: str | None = None,
    attributes: Sequence[str] | None = None,
) -> Split:
    """Split the raw log `raw` by the protocol `name`, one of `PROTOCOLS`.

    `raw` is a path, folder, glob, table or `Source`, as for `rank_file`. Options left at None
    take the protocol's own value. `print(split)` shows what each filter dropped, and the counts
    beside the published ones. See docs/datasets.md.
    """
    name = name.lower()
    if name not in _PROTOCOLS:
        raise InputError(f"there is no protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    protocol = _PROTOCOLS[name]
    settings = dict(protocol.settings)
    for option, value, above in (
        ("test_days", test_days, 0),
        ("min_item_clicks", min_item_clicks, 0),
        ("max_session_length", max_session_length, 1),
    ):
        if value is not None:
            if option not in settings:
                raise InputError(
                    f"{name} has no such step: leave out the {option.replace('_', ' ')}"
                )
            settings[option] = _number(option, value, above, whole=option != "test_days")
    seed = int(_number("seed", seed, -1, whole=True)) % 2**32
    if protocol.own_validation and validation is not None:
        raise InputError(f"{name} has its own validation part, so none can be chosen")
    if validation not in (None, "latest", "random"):
        raise InputError(f"the validation {validation!r} is unknown; choose latest or random")

    columns = {"session": session_column, "item": item_column, "time": time_column}
    chosen = _source_columns(raw, protocol.layout)
    chosen |= {role: str(column) for role, column in columns.items() if column is not None}
    layout = replace(protocol.layout, chosen=chosen)
    if attributes is not None:
        names = [attributes] if isinstance(attributes, str) else attributes
        layout = replace(layout, attributes=[n for n in names if n], attributes_needed=True)
    log = read_log(raw, layout, time_format)
    tally = Tally()
    parts = protocol.split(log, protocol.group(log), tally, **settings)
    description = Description(
        protocol=name,
        validation="protocol" if protocol.own_validation else validation or "latest",
        seed=seed,
        shortest_first=protocol.shortest_first,
        settings=settings | {"raw": _name_of(raw), "columns": chosen, "time_format": time_format},
        dropped=tuple(tally.dropped),
        title_lines=log.titles,
    )
    split = assemble(parts, description)
    return split.last_clicks() if last_click else split


def _source_columns(raw: Any, layout: layouts.Layout) -> dict[str, str]:
    chosen = {}
    for given, names in named_columns(raw.columns if isinstance(raw, Source) else None):
        role = "session" if given == "key" else given
        if role not in layout.names or len(names) != 1:
            raise InputError(f"a log has one column each for: {', '.join(layout.names)}")
        chosen[role] = names[0]
    return chosen


def _name_of(raw: Any) -> str:
    return Path(str(paths_of(raw)[0])).name if is_files(raw) else "a table"


def _number(option: str, value: Any, above: int, whole: bool) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise InputTypeError(f"{option} must be a number, not {value!r}") from None
    if not above < number < float("inf") or (whole and not number.is_integer()):
        kind = "whole number" if whole else "number"
        raise InputError(
            f"the {option.replace('_', ' ')} must be a {kind} above {above}, not {value}"
        )
    return int(number) if number.is_integer() else number
