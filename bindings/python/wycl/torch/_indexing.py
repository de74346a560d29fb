"""Reading and writing at indices and masks, and copies that rearrange.

An operator that takes indices waits for them, so that one out of range is an `IndexError` at the call.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

import wycl

from ._arrays import array, axes_of, axis_of, with_an_axis, wrap, xp
from ._formula import F, formula
from ._registry import kernel

_NEGATIVE_AS = formula(lambda index, stand_in: F.where(index < 0, stand_in, index), "ov")


def check_index_type(index: Tensor) -> None:
    if index.dtype not in (torch.int64, torch.int32) and index.numel():
        raise RuntimeError(f"Expected dtype int32 or int64 for index, not {index.dtype}")


def check_range(index: Tensor, length: int) -> None:
    """Waits for `index`, and names one of its elements that is outside `range(length)`."""
    for extreme in torch.stack(index.aminmax()).tolist() if index.numel() else ():
        if not 0 <= extreme < length:
            message = f"index {extreme} is out of bounds for a dimension with size {length}"
            raise wycl.OutOfRangeError(message) from None


@contextlib.contextmanager
def from_start(index: Tensor, length: int) -> Iterator[Any]:
    """`index` as an array in which negative elements are out of range, as they are to torch."""
    check_index_type(index)
    try:
        yield array(_NEGATIVE_AS(index.long(), length))
    except wycl.OutOfRangeError:
        check_range(index, length)
        raise


def subscript(x: Tensor, indices: Sequence[Tensor | None]) -> tuple[Any, ...]:
    """torch's list of indices as the subscript of an array."""

    def entry(index: Tensor | None) -> Any:
        if index is None:
            return slice(None)
        if index.device != x.device and not index.is_cpu:
            raise RuntimeError(f"indices should be either on cpu or on {x.device}")
        if index.dtype not in (torch.int64, torch.int32, torch.bool, torch.uint8):
            raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
        return array(index.to(x.device, torch.bool if index.dtype == torch.uint8 else None))

    return tuple(map(entry, indices))


def cut_to(x: Tensor, index: Tensor, axis: int | None) -> Tensor:
    """The corner of `x` that has the shape of `index`, but along `axis`."""
    x, index = with_an_axis(x), with_an_axis(index)
    if x.ndim != index.ndim:
        raise RuntimeError("Index tensor must have the same number of dimensions as the others")
    shape = [
        x.shape[other] if other == axis else length for other, length in enumerate(index.shape)
    ]
    if any(wanted > length for wanted, length in zip(shape, x.shape, strict=True)):
        raise RuntimeError(
            f"Expected index {list(index.shape)} to be no larger than {list(x.shape)}"
        )
    return x.as_strided(shape, x.stride())


@kernel("index.Tensor", mixes_devices=True)
def index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    if x.is_cpu:
        raise RuntimeError("indices should be on the device of the indexed tensor (cpu)")
    return wrap(array(x)[subscript(x, indices)])


@kernel("index_select")
def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    if index.ndim > 1:
        raise IndexError("index_select(): Index is supposed to be a vector")
    axis, table = axis_of(dim, x), with_an_axis(x)
    with from_start(with_an_axis(index).to(x.device), table.shape[axis]) as positions:
        result = wrap(xp.take(array(table), positions, axis=axis))
    return result if x.ndim else result.view(())


@kernel("gather")
def gather(x: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    axis = axis_of(dim, x)
    if index.numel() == 0:
        return x.new_empty(index.shape)
    table = cut_to(x, index, axis)
    with from_start(with_an_axis(index), table.shape[axis]) as positions:
        return wrap(xp.take_along_axis(array(table), positions, axis=axis)).view(index.shape)


@kernel("take")
def take(x: Tensor, index: Tensor) -> Tensor:
    check_index_type(index)
    return wrap(array(x.reshape(-1))[array(index.reshape(-1))]).view(index.shape)


def _check_mask(mask: Tensor) -> None:
    if mask.dtype != torch.bool:
        raise RuntimeError(f"expected a mask of torch.bool, not {mask.dtype}")


@kernel("masked_select")
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    _check_mask(mask)
    x, mask = torch.broadcast_tensors(with_an_axis(x), mask.to(x.device))
    return wrap(array(x)[array(mask)])


@kernel("masked_scatter_")
def masked_scatter_(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    _check_mask(mask)
    if source.dtype != x.dtype:
        raise RuntimeError(f"masked_scatter: expected one dtype, not {x.dtype} and {source.dtype}")
    target = with_an_axis(x)
    mask = mask.expand(target.shape)
    count = int(mask.sum())
    if count > source.numel():
        raise RuntimeError("Number of elements of source < number of ones in mask")
    array(target)[array(mask)] = array(source.reshape(-1)[:count])
    return x


@kernel("nonzero")
def nonzero(x: Tensor) -> Tensor:
    return wrap(xp.stack(xp.nonzero(array(with_an_axis(x))), axis=1))[:, : x.ndim]


@kernel("nonzero_static")
def nonzero_static(x: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    result, found = x.new_full((size, x.ndim), fill_value, dtype=torch.long), nonzero(x)[:size]
    result[: len(found)] = found
    return result


@kernel("repeat_interleave.Tensor")
def repeat_interleave(counts: Tensor, *, output_size: int | None = None) -> Any:
    if counts.ndim != 1 or counts.dtype not in (torch.int64, torch.int32):
        return NotImplemented
    positions = torch.arange(len(counts), dtype=counts.dtype, device=counts.device)
    result = wrap(xp.repeat(array(positions), array(counts)))
    if output_size not in (None, len(result)):
        raise RuntimeError(f"output_size is {output_size}, but the repeats add up to {len(result)}")
    return result


@kernel("flip")
def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    result = torch.empty_like(x)
    array(result)[...] = xp.flip(array(x), axis=axes_of(dims, x) if dims else ())
    return result


@kernel("roll")
def roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    if len(shifts) != max(len(dims), 1):
        return NotImplemented
    if not dims:
        return roll(x.reshape(-1), shifts, [0]).view(x.shape)
    return wrap(xp.roll(array(x), tuple(shifts), axis=tuple(dims)))


@kernel("tril")
def tril(x: Tensor, diagonal: int = 0) -> Tensor:
    return wrap(xp.tril(array(x), k=diagonal))


@kernel("triu")
def triu(x: Tensor, diagonal: int = 0) -> Tensor:
    return wrap(xp.triu(array(x), k=diagonal))
