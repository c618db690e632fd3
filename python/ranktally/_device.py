"""Counts scores where they are, with the tensor's own operations. Only the counts are moved."""

import sys
from typing import Any

import numpy as np

from ranktally import _core
from ranktally._convert import is_tensor
from ranktally.errors import InputTypeError

# The most scores that one step looks at, unless a single row has more.
BLOCK = 1 << 25
# With more targets in a case than this, one sort is quicker than a pass for each.
FEW_TARGETS = 16


def is_on_device(scores: Any) -> bool:
    return is_tensor(scores) and scores.device.type != "cpu"


def count_on_device(scores: Any, scan: _core.Scan) -> None:
    torch = sys.modules["torch"]
    if scores.is_complex() or scores.layout != torch.strided or scores.is_meta:
        raise InputTypeError("scores must be a dense tensor of floats or integers")
    (cases, columns), (gone_cases, gone_columns) = scan.targets(), scan.excluded()
    if not len(cases):
        return
    rows, width = scores.shape

    def moved(array: Any) -> Any:
        return torch.as_tensor(array, device=scores.device)

    places = np.arange(len(cases)) - np.searchsorted(cases, cases)
    everywhere = None if (allowed := scan.allowed()) is None else moved(allowed)
    step = max(1, BLOCK // width // (8 if places.max() >= FEW_TARGETS else 1))
    counts, nans = [], []
    for start in range(0, rows, step):
        own = slice(*np.searchsorted(cases, [start, start + step]))
        if own.start == own.stop:
            continue
        block = _comparable(torch, scores[start : start + step].detach())
        mask = None if everywhere is None else everywhere.expand(block.shape)
        gone = slice(*np.searchsorted(gone_cases, [start, start + step]))
        if gone.start < gone.stop:
            mask = torch.ones_like(block, dtype=torch.bool) if mask is None else mask.clone()
            mask[moved(gone_cases[gone] - start), moved(gone_columns[gone])] = False
        # A row of target columns for each case, padded with column 0.
        padded = np.zeros((len(block), places[own].max() + 1), np.int64)
        padded[cases[own] - start, places[own]] = columns[own]
        count = _by_sorting if padded.shape[1] > FEW_TARGETS else _by_comparing
        which = moved(cases[own] - start)
        counts.append(count(torch, block, mask, moved(padded))[:, which, moved(places[own])])
        nans.append(_first_nan(torch, block, mask)[which])
    *counted, nan_columns = torch.cat([torch.cat(counts, 1), torch.cat(nans)[None]]).cpu().numpy()
    for at in np.flatnonzero(nan_columns >= 0)[:1]:
        scan.refuse_nan(int(cases[at]), int(nan_columns[at]))
    scan.set_counts(*(count.astype(np.uint32) for count in counted))


def _comparable(torch: Any, block: Any) -> Any:
    """torch cannot compare or sort every integer type."""
    if str(block.dtype) == "torch.uint64":
        return block.view(torch.int64) ^ -(2**63)
    return (
        block.long()
        if str(block.dtype) in ("torch.uint16", "torch.uint32", "torch.bool")
        else block
    )


def _first_nan(torch: Any, block: Any, mask: Any) -> Any:
    """For each row, the first candidate column that is NaN, or -1."""
    is_nan = block.isnan() if mask is None else block.isnan() & mask
    any_nan, column = is_nan.view(torch.uint8).max(dim=1)
    return torch.where(any_nan > 0, column, -1)


def _by_comparing(torch: Any, block: Any, mask: Any, targets: Any) -> Any:
    """Counts above, tied before and tied after, each shaped like `targets`."""
    columns, counts = torch.arange(block.shape[1], device=block.device), []
    for target in targets.split(1, dim=1):
        own = block.gather(1, target)
        above, equal = block > own, block == own
        if mask is not None:
            above, equal = above & mask, equal & mask
        before = (equal & (columns < target)).sum(1)
        counts.append(torch.stack([above.sum(1), before, equal.sum(1) - before - 1]))
    return torch.stack(counts, dim=2)


def _by_sorting(torch: Any, block: Any, mask: Any, targets: Any) -> Any:
    # Adding 0 turns -0.0 into 0.0, which a radix sort would keep apart.
    block = block.masked_fill(block.isnan(), 0) + 0
    values, order = block.sort(dim=1, stable=True)
    is_kept = torch.ones_like(order) if mask is None else mask.gather(1, order)
    kept_below = torch.nn.functional.pad(is_kept.cumsum(1), (1, 0))
    columns = torch.arange(block.shape[1], device=block.device).expand_as(order)
    place = torch.empty_like(order).scatter_(1, order, columns).gather(1, targets)
    values, own = values.contiguous(), block.gather(1, targets).contiguous()
    edges = torch.searchsorted(values, own), place, torch.searchsorted(values, own, right=True)
    low, here, high = (kept_below.gather(1, edge) for edge in edges)
    return torch.stack([kept_below[:, -1:] - high, here - low, high - here - 1])
