"""Drop-ins for the scoring code of SHARE, RepeatNet and KSTT, and of the OTTO competition.

The first three take lists of ranked ids and one true id per list. The rank is the position of the
first id that is `==` to the true one; no id is special.
"""

from typing import Any

import numpy as np

from ranktally import _core
from ranktally._convert import as_array, positive
from ranktally._options import Options
from ranktally._otto import otto
from ranktally._ranks import Ranks
from ranktally.errors import InputError

__all__ = ["kstt", "otto", "repeatnet", "share"]


def share(predictions: Any, ground_truths: Any, K: int = 20) -> tuple[float, float]:
    """Hit@K and MRR@K, in percent."""
    hit, mrr = _hit_and_mrr(predictions, ground_truths, K)
    return 100 * hit, 100 * mrr


def repeatnet(predictions: Any, targets: Any, k: int = 20) -> dict[str, float]:
    """Recall@k and MRR@k, in percent, under those names."""
    recall, mrr = share(predictions, targets, k)
    return {f"Recall@{k}": recall, f"MRR@{k}": mrr}


def kstt(predictions: Any, gold: Any, k: int | None = None) -> tuple[float, float]:
    """Recall and MRR, as fractions. Without `k`, the whole list counts."""
    return _hit_and_mrr(predictions, gold, k)


def _hit_and_mrr(predictions: Any, targets: Any, k: int | None) -> tuple[float, float]:
    lists, truths, cutoff = _sequence(predictions), _sequence(targets), positive(k, "the cutoff")
    if len(lists) != len(truths):
        raise InputError(
            f"there are {len(lists)} lists but {len(truths)} targets; give one of each per case"
        )
    if _are_plain_ids(lists, 2) and _are_plain_ids(truths, 1):
        ranks = _core.rank_lists(lists[:, :cutoff], (truths, None), Options().checked())
    else:
        lists, truths = (x.tolist() if isinstance(x, np.ndarray) else x for x in (lists, truths))
        ranks = _core.first_matches(lists, truths, cutoff)
    result = Ranks(ranks).metrics(["hit", "mrr"])
    return result["hit"], result["mrr"]


def _sequence(values: Any) -> Any:
    if hasattr(values, "__array__"):
        return as_array(values, "the ids")
    return values if type(values) in (list, tuple) else list(values)


def _are_plain_ids(values: Any, dimensions: int) -> bool:
    """Without negative ids there is no padding, so the rules of `rank_lists` are the papers'."""
    is_array = isinstance(values, np.ndarray) and values.ndim == dimensions
    return bool(is_array and values.dtype.kind in "iu" and values.size and values.min() >= 0)
