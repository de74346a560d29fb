"""Sorting, and the operators that are built on it."""

from typing import Any

import torch
from torch import Tensor

from ._arrays import along, array, axis_of, taken, with_an_axis, wrap, xp
from ._fallback import deliver
from ._registry import kernel

Pair = tuple[Tensor, Tensor]


def _order(x: Tensor, dim: int, descending: bool) -> tuple[Tensor, Tensor, int]:
    """`x` with at least one axis, the indices that sort it stably, and the axis."""
    if x.is_complex():
        raise RuntimeError("complex numbers cannot be sorted")
    axis, lines = axis_of(dim, x), with_an_axis(x)
    return lines, wrap(xp.argsort(array(lines), axis=axis, descending=descending)), axis


def _picked(x: Tensor, lines: Tensor, indices: Tensor, axis: int, keepdim: bool = True) -> Pair:
    indices = indices.contiguous()
    values = taken(lines, indices, axis)
    return (
        (values, indices) if keepdim and x.ndim else (values.squeeze(axis), indices.squeeze(axis))
    )


def _check_not_empty(name: str, lines: Tensor, axis: int) -> None:
    if lines.shape[axis] == 0:
        raise IndexError(f"{name}(): Expected reduction dim {axis} to have non-zero size.")


@kernel("sort.stable")
def sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Pair:
    return _picked(x, *_order(x, dim, descending))


@kernel("topk")
def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, is_sorted: bool = True) -> Pair:
    lines, order, axis = _order(x, dim, largest)
    if not 0 <= k <= lines.shape[axis]:
        raise RuntimeError("selected index k out of range")
    return _picked(x, lines, order.narrow(axis, 0, k if x.ndim else 1), axis)


@kernel("kthvalue")
def kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Pair:
    lines, order, axis = _order(x, dim, False)
    if not 1 <= k <= lines.shape[axis]:
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {axis}")
    return _picked(x, lines, order.narrow(axis, k - 1, 1), axis, keepdim)


def _median(x: Tensor, dim: int, keepdim: bool, skips_nan: bool) -> Pair:
    lines, order, axis = _order(x, dim, False)
    _check_not_empty("median", lines, axis)
    # NaNs are sorted last.
    numbers = (~lines.isnan()).sum(axis, keepdim=True)
    middle = (numbers - 1).clamp_min_(0) // 2
    if not skips_nan:
        middle = torch.where(numbers < lines.shape[axis], numbers, middle)
    return _picked(x, lines, taken(order, middle, axis), axis, keepdim)


@kernel("median.dim")
def median_along(x: Tensor, dim: int, keepdim: bool = False) -> Pair:
    return _median(x, dim, keepdim, False)


@kernel("nanmedian.dim")
def nanmedian_along(x: Tensor, dim: int, keepdim: bool = False) -> Pair:
    return _median(x, dim, keepdim, True)


@kernel("median")
def median(x: Tensor) -> Any:
    return _median(x.flatten(), 0, False, False)[0] if x.numel() else x.new_full((), torch.nan)


@kernel("nanmedian")
def nanmedian(x: Tensor) -> Any:
    return _median(x.flatten(), 0, False, True)[0] if x.numel() else x.new_full((), torch.nan)


@kernel("mode")
def mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Pair:
    lines, order, axis = _order(x, dim, False)
    _check_not_empty("mode", lines, axis)
    values = taken(lines, order, axis)
    positions = along(torch.arange(lines.shape[axis], device=x.device), axis, lines.ndim)
    starts = torch.where(values != values.roll(1, axis), positions, 0).cummax(axis).values
    end_of_longest = (positions - starts).argmax(axis, keepdim=True)
    return _picked(x, lines, taken(order, end_of_longest, axis), axis, keepdim)


@kernel("mode.values")
def mode_into(*args: Any, values: Tensor, indices: Tensor) -> tuple[Tensor, ...]:
    return tuple(map(deliver, mode(*args), (values, indices)))


@kernel("searchsorted.Tensor", "searchsorted.Scalar")
def searchsorted(
    lines: Tensor,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Any:
    if side not in (None, "right", "right" if right else "left") or lines.ndim == 0:
        return NotImplemented
    right, dtype = right or side == "right", torch.result_type(lines, values)
    values = torch.as_tensor(values, dtype=dtype, device=lines.device)
    lines = (lines if sorter is None else lines.gather(-1, sorter)).to(dtype)
    if lines.ndim == 1:
        counts = wrap(
            xp.searchsorted(array(lines), array(values), side="right" if right else "left")
        )
    elif lines.shape[:-1] != values.shape[:-1]:
        return NotImplemented
    else:
        counts, left = torch.zeros_like(values, dtype=torch.long), lines.shape[-1]
        while left:
            step = (left + 1) // 2
            found = taken(lines, counts + (step - 1), -1)
            counts.add_(~(found > values if right else found >= values), alpha=step)
            left -= step
    return counts.int() if out_int32 else counts


@kernel("bucketize.Tensor", "bucketize.Scalar")
def bucketize(values: Any, boundaries: Tensor, **options: Any) -> Any:
    return searchsorted(boundaries, values, **options) if boundaries.ndim == 1 else NotImplemented


@kernel("isin.Tensor_Tensor")
def isin(x: Tensor, others: Tensor, *, assume_unique: bool = False, invert: bool = False) -> Tensor:
    dtype = torch.result_type(x, others)
    return wrap(xp.isin(array(x.to(dtype)), array(others.to(dtype)), invert=invert))


def _runs(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The first of each run of equal rows, the run of each row, and the length of each run."""
    is_first = torch.ones(len(rows), dtype=torch.bool, device=rows.device)
    differs = rows[1:] != rows[:-1]
    is_first[1:] = differs.flatten(1).any(1) if rows.ndim > 1 else differs
    starts = is_first.nonzero().view(-1)
    lengths = starts.diff(append=starts.new_full((1,), len(rows)))
    return rows[starts], is_first.cumsum(0) - 1, lengths


@kernel("unique_consecutive")
def unique_consecutive(
    x: Tensor, has_inverse: bool = False, has_counts: bool = False, dim: int | None = None
) -> Any:
    if dim is None:
        values, inverse, counts = _runs(x.flatten())
        return values, inverse.view(x.shape), counts
    if x.numel() == 0 or x.ndim == 0:
        return NotImplemented
    values, inverse, counts = _runs(x.movedim(dim, 0))
    return values.movedim(0, dim).contiguous(), inverse, counts


@kernel("_unique2")
def unique(x: Tensor, *_: bool) -> tuple[Tensor, Tensor, Tensor]:
    ordered, order = x.flatten().sort(stable=True)
    values, runs, counts = _runs(ordered)
    return values, torch.empty_like(runs).index_put_((order,), runs).view(x.shape), counts


@kernel("unique_dim")
def unique_along(x: Tensor, dim: int, *_: bool) -> Any:
    if x.numel() == 0 or x.ndim == 0:
        return NotImplemented
    rows = x.movedim(dim, 0)
    order = torch.arange(len(rows), device=x.device)
    for column in reversed(rows.reshape(len(rows), -1).unbind(1)):
        order = taken(order, taken(column, order, 0).argsort(stable=True), 0)
    values, runs, counts = _runs(rows[order])
    return values.movedim(0, dim), torch.empty_like(runs).index_put_((order,), runs), counts
