"""Helpers for the kernels that are written with `wycl.tensor`."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import tensor
from ._bridge import native

#: `wycl.tensor`, `as_array` and `as_torch`, without the checks that torch has already made.
xp: Any = tensor
array = native.as_array
wrap = native.as_torch


@functools.cache
def array_dtype(dtype: torch.dtype) -> Any:
    return getattr(xp, str(dtype).removeprefix("torch."))


def axis_of(dim: int, x: Tensor) -> int:
    """`dim` counted from the start. A tensor with no dimensions has the one of `atleast_1d`."""
    rank = max(x.ndim, 1)
    if not -rank <= dim < rank:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-rank}, {rank - 1}], "
            f"but got {dim})"
        )
    return dim % rank


def axes_of(dims: int | Sequence[int] | None, x: Tensor) -> tuple[int, ...]:
    """The axes of a reduction: all for `None` or an empty list."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    axes = tuple(axis_of(dim, x) for dim in listed)
    if len(set(axes)) < len(axes):
        raise RuntimeError(f"a dim appears multiple times in the list of dims {list(listed)}")
    return axes if x.ndim else ()


def with_an_axis(x: Tensor) -> Tensor:
    return x if x.ndim else x.unsqueeze(0)


def along(x: Tensor, axis: int, rank: int) -> Tensor:
    """The vector `x`, lying along `axis` of `rank` axes."""
    return x.view([len(x) if other == axis else 1 for other in range(rank)])


def taken(x: Tensor, index: Tensor, axis: int) -> Tensor:
    """`take_along_dim` with indices that are known to be in range, so that it need not wait."""
    if index.numel() == 0:
        return x.new_empty(index.shape)
    return wrap(xp.take_along_axis(array(x), array(index), axis=axis, mode="clip"))
