"""`embedding_bag` and its gradients."""

from typing import Any

import torch
from torch import Tensor

from ._registry import kernel

_SUM, _MEAN, _MAX = range(3)


@kernel("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    scales_grad: bool = False,
    mode: int = _SUM,
    is_sparse: bool = False,
    weights: Tensor | None = None,
    has_last_offset: bool = False,
    padding: int = -1,
) -> Any:
    count = len(offsets) - has_last_offset
    if table.ndim != 2 or indices.ndim != 1 or count < 1:
        return NotImplemented
    ends = offsets.diff(append=offsets.new_full((1,), len(indices)))
    if bool((offsets[0] != 0) | (ends < 0).any()):
        raise RuntimeError("offsets must start at 0, ascend, and stay within the indices")
    positions = torch.arange(len(indices), device=table.device)
    bags = torch.searchsorted(offsets[:count], positions, right=True) - 1
    counted = (indices != padding).nonzero().view(-1)
    entries, members = indices[counted].long(), bags[counted]
    rows = table.index_select(0, entries)
    if weights is not None:
        rows *= weights[counted, None]
    sizes = bags.new_zeros(count).index_add_(0, members, torch.ones_like(members))
    result, winners = table.new_zeros(count, table.shape[1]), sizes.new_zeros(0)
    if mode == _MAX:
        result.index_reduce_(0, members, rows, "amax", include_self=False)
        # The first entry of each bag that has the greatest value, or one past the last.
        ranks = torch.where(rows == result[members], positions[: len(rows), None], len(rows))
        first = ranks.new_full(result.shape, len(rows)).index_reduce_(0, members, ranks, "amin")
        winners = torch.cat([entries, entries.new_zeros(1)])[first]
    else:
        result.index_add_(0, members, rows)
    if mode == _MEAN:
        result /= sizes.clamp_min(1)[:, None]
    return result, *(x.to(indices.dtype) for x in (bags, sizes, winners))


@kernel("_embedding_bag_dense_backward")
def embedding_bag_backward(
    grad: Tensor,
    indices: Tensor,
    bags: Tensor,
    sizes: Tensor,
    winners: Tensor,
    table_length: int,
    scales_grad: bool,
    mode: int,
    weights: Tensor | None,
    padding: int = -1,
) -> Tensor:
    result = grad.new_zeros(table_length, grad.shape[1])
    if mode == _MAX:
        return result.scatter_add_(0, winners.long(), grad.masked_fill(sizes[:, None] == 0, 0))
    rows = (grad / sizes.clamp_min(1)[:, None] if mode == _MEAN else grad).index_select(0, bags)
    if weights is not None:
        rows *= weights[:, None]
    if scales_grad:
        rows /= indices.bincount()[indices, None]
    return result.index_add_(0, indices, rows.masked_fill_((indices == padding)[:, None], 0))


@kernel("_embedding_bag_backward")
def any_backward(grad: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Any:
    is_sparse = rest[6]
    return (
        NotImplemented if is_sparse else embedding_bag_backward(grad, indices, *rest[:6], *rest[7:])
    )


@kernel("_embedding_bag_per_sample_weights_backward")
def weights_backward(
    grad: Tensor,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    bags: Tensor,
    mode: int,
    padding: int = -1,
) -> Tensor:
    products = grad.index_select(0, bags) * table.index_select(0, indices)
    return products.sum(1).masked_fill_(indices == padding, 0)
