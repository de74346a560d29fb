"""Counting values in bins."""

from typing import Any

import torch
from torch import Tensor

from ._registry import kernel


@kernel("bincount")
def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Any:
    if x.ndim != 1 or x.is_floating_point() or len(x) == 0 or minlength < 0 or x.min() < 0:
        return NotImplemented
    if weights is None:
        weights = torch.ones_like(x, dtype=torch.long)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    return weights.new_zeros(max(int(x.max()) + 1, minlength)).index_add_(0, x.long(), weights)


@kernel("histc")
def histc(x: Tensor, bins: int = 100, low: float = 0, high: float = 0) -> Any:
    if low == high and x.numel():
        low, high = (float(end) for end in x.aminmax())
    if low == high:
        low, high = low - 1, high + 1
    if not (x.is_floating_point() and bins > 0 and -torch.inf < low < high < torch.inf):
        return NotImplemented
    inside = x[(x >= low) & (x <= high)].to(torch.promote_types(x.dtype, torch.float32))
    positions = ((inside - low) * bins / (high - low)).long().clamp_max_(bins - 1)
    counts = positions.new_zeros(bins).index_add_(0, positions, torch.ones_like(positions))
    return counts.to(x.dtype)
