"""Validation across `torch.distributed` workers."""

from typing import Any

import numpy as np

from ranktally import _core
from ranktally._extras import needs_extra
from ranktally._ranks import Ranks
from ranktally.errors import InputError, InputTypeError

with needs_extra("torch"):
    import torch.distributed as distributed

__all__ = ["gather"]


def gather(ranks: Ranks, *, group: Any = None) -> Ranks:
    """All workers' ranks, on every worker, with the sampler's padded repeats counted once.

    Every worker must call this. Each case needs a key, such as its index in the data set. A worker
    with no cases passes `Ranks.concat([])`. Without a process group there is one worker.
    """
    parts: list[Any] = [ranks]
    if distributed.is_available() and distributed.is_initialized():
        parts *= distributed.get_world_size(group)
        distributed.all_gather_object(parts, ranks, group=group)
    # Checked after the exchange, so that all workers fail together instead of some waiting.
    for worker, part in enumerate(parts):
        if not isinstance(part, Ranks):
            raise InputTypeError(f"worker {worker} passed {type(part).__name__}, not Ranks")
        if len(part) and not part._inner.key_parts:
            raise InputError(
                f"worker {worker}'s cases have no keys, so repeats cannot be told from new cases; "
                "rank them with keys=<each case's index in the data set>"
            )
    whole = Ranks.concat(parts)
    return whole[_first_copies(whole, [len(part) for part in parts])] if len(whole) else whole


def _first_copies(whole: Ranks, sizes: list[int]) -> Any:
    """The cases in the order in which a sampler deals them out, without the repeats."""
    dealt = np.argsort(np.concatenate([np.arange(size) for size in sizes]), kind="stable")
    workers = np.repeat(np.arange(len(sizes)), sizes)[dealt]
    keys = _core.number_keys([whole._inner], whole._inner.key_parts)[0][dealt]
    firsts = np.unique(keys, return_index=True)[1]
    repeats = np.setdiff1d(np.arange(len(keys)), firsts)
    # Padding fills up the last round, and never deals a worker a case that it has already.
    padding = -len(firsts) % len(sizes)
    if len(repeats) > padding or (workers[repeats] == workers[firsts[keys[repeats]]]).any():
        example = (whole[dealt[repeats[:1]]].keys or [None])[0]
        raise InputError(
            f"{len(repeats)} cases repeat a key, such as {example!r}, but padding {len(firsts)} "
            f"cases for {len(sizes)} workers explains at most {padding}, each on another worker; "
            "give every case its own key, and every worker its own share of the data"
        )
    return dealt[np.sort(firsts)]
