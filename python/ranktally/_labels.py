"""Numbers the labels that cases are sliced or grouped by."""

from contextlib import suppress
from typing import Any

import numpy as np

from ranktally._arrays import Array, as_array
from ranktally.errors import InputError, InputTypeError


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
