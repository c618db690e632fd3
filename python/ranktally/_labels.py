"""Numbers the labels that cases are sliced or grouped by."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ranktally._convert import as_array
from ranktally._index import index_columns, index_of, index_to_join
from ranktally._numpy import np
from ranktally._types import Array
from ranktally.errors import InputError, InputTypeError


def labels_in_order(labels: Any, key_columns: Callable[[], list[Any]], name: str) -> Any:
    """Joins a dict or a labelled Series on the cases' keys, or on the first parts of those."""
    if not isinstance(labels, Mapping) and index_of(labels) is None:
        return labels
    keys = key_columns()
    if isinstance(labels, Mapping):
        pairs = [(key if isinstance(key, tuple) else (key,), own) for key, own in labels.items()]
    elif (index := index_to_join(labels, name, [], keys)) is None:
        return labels
    else:
        pairs = list(zip(_rows(index_columns(index)), labels.tolist(), strict=True))
    if not keys:
        raise InputError("it has keys but the cases have none; give a label per case", input=name)
    by_key: dict[tuple[Any, ...], Any] = {}
    for key, label in pairs:
        if _known(by_key.setdefault(key, label)) != _known(label):
            raise InputError(f"the key {_shown(key)} has two labels; keep one", input=name)
    parts = len(pairs[0][0]) if pairs else len(keys)
    try:
        return [by_key[key] for key in _rows(keys[:parts])]
    except KeyError as error:
        raise InputError(
            f"there is none for the key {_shown(error.args[0])}; give every key one, or pass the "
            "values alone, in the order of the cases",
            input=name,
        ) from None


def _rows(columns: list[Any]) -> list[tuple[Any, ...]]:
    return list(zip(*(c if isinstance(c, list) else c.tolist() for c in columns), strict=True))


def _shown(key: tuple[Any, ...]) -> str:
    return repr(key[0] if len(key) == 1 else key)


def number_labels(labels: Any, cases: int, name: str) -> tuple[list[Any], Array]:
    """The distinct labels, sorted if they can be, and each case's place among them."""
    if isinstance(labels, str | bytes | set | dict) or not hasattr(labels, "__len__"):
        raise InputTypeError(f"{name} must be a sequence with one label per case")
    if len(labels) != cases:
        raise InputError(f"{name} has {len(labels)} entries but there are {cases} cases")
    if hasattr(labels, "__array__"):
        array = as_array(labels, name)
        if array.ndim != 1:
            raise InputError(f"{name} must have one label per case, not the shape {array.shape}")
        if array.dtype.kind in "biu":
            values, numbers = np.unique(array, return_inverse=True)
            return values.tolist(), numbers
        labels = array.tolist()
    # All NaNs are one label, though none of them equals another.
    distinct = list(dict.fromkeys(labels))
    names = list(dict.fromkeys(_known(label) for label in distinct))
    with suppress(TypeError):
        names = sorted(names, key=lambda label: (label is None, label))
    places = {label: place for place, label in enumerate(names)}
    places.update({label: places[None] for label in distinct if _known(label) is None})
    return names, np.fromiter(map(places.__getitem__, labels), np.intp, cases)


def _known(label: Any) -> Any:
    return None if isinstance(label, float | np.floating) and np.isnan(label) else label
