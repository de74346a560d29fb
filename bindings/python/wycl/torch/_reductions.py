"""Reductions and scans."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._arrays import along, array, array_dtype, axes_of, axis_of, taken, with_an_axis, wrap, xp
from ._bridge import Kernel, native
from ._formula import F, formula
from ._registry import kernel, register

Dims = int | Sequence[int] | None


def _reduce(function: Kernel, x: Tensor, dim: Dims, keepdim: bool, **options: Any) -> Tensor:
    return wrap(function(array(x), axis=axes_of(dim, x), keepdims=keepdim, **options))


def _total_dtype(x: Tensor, dtype: torch.dtype | None) -> Any:
    return array_dtype(
        dtype or (x.dtype if x.is_floating_point() or x.is_complex() else torch.long)
    )


def _check_floats(name: str, dtype: torch.dtype) -> None:
    if not (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(f"{name} takes a floating point or complex dtype, not {dtype}")


def sum_(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    return _reduce(xp.sum, x, dim, keepdim, dtype=_total_dtype(x, dtype))


register("sum", native.sum, sum_)
register("sum.dim_IntList", native.sum, sum_)


@kernel("prod", "prod.dim_int")
def prod(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    return _reduce(xp.prod, x, dim, keepdim, dtype=_total_dtype(x, dtype))


@kernel("nansum")
def nansum(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    return sum_(x.masked_fill(x.isnan(), 0), dim, keepdim, dtype=dtype)


@kernel("mean", "mean.dim")
def mean(x: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    _check_floats("mean", dtype or x.dtype)
    return _reduce(xp.mean, x.to(dtype) if dtype else x, dim, keepdim)


def _spread(function: Kernel) -> Kernel:
    def spread(
        x: Tensor, dim: Dims = None, *, correction: Any = None, keepdim: bool = False
    ) -> Any:
        _check_floats(function.__name__, x.dtype)
        return _reduce(
            function, x, dim, keepdim, correction=1 if correction is None else correction
        )

    return spread


def _with_mean(spread: Kernel) -> Kernel:
    def both(x: Tensor, dim: Dims = None, **options: Any) -> tuple[Tensor, Tensor]:
        return spread(x, dim, **options), mean(x, dim, options.get("keepdim", False))

    return both


for _name in ("var", "std"):
    register(f"{_name}.correction", _spread(getattr(xp, _name)))
    register(f"{_name}_mean.correction", _with_mean(_spread(getattr(xp, _name))))


@kernel("amax", "max")
def amax(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _reduce(xp.max, x, dim, keepdim)


@kernel("amin", "min")
def amin(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _reduce(xp.min, x, dim, keepdim)


@kernel("aminmax")
def aminmax(x: Tensor, *, dim: Dims = None, keepdim: bool = False) -> tuple[Tensor, Tensor]:
    return amin(x, dim, keepdim), amax(x, dim, keepdim)


def _position(function: Kernel) -> Kernel:
    def position(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        axis = None if dim is None else (axes_of(dim, x) or [None])[0]
        return wrap(function(array(x), axis=axis, keepdims=keepdim))

    return position


_argmax, _argmin = _position(xp.argmax), _position(xp.argmin)
register("argmax", _argmax)
register("argmin", _argmin)
register("max.dim", lambda *args: (amax(*args), _argmax(*args)))
register("min.dim", lambda *args: (amin(*args), _argmin(*args)))


def _truth(function: Kernel) -> Kernel:
    def truth(x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
        # Unlike other reductions, these take an empty list for no axes.
        result = x != 0 if dim == [] else _reduce(function, x, dim, keepdim)
        return result.to(torch.uint8) if x.dtype == torch.uint8 else result

    return truth


for _name in ("all", "any"):
    for _overload in ("", ".dim", ".dims"):
        register(_name + _overload, _truth(getattr(xp, _name)))


@kernel("count_nonzero.dim_IntList")
def count_nonzero(x: Tensor, dim: Dims) -> Tensor:
    return _reduce(xp.count_nonzero, x, dim, False)


@kernel("equal")
def equal(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool((a == b).all())


@kernel("_assert_async", "_assert_async.msg")
def check(condition: Tensor, message: str = "the asserted condition is false") -> None:
    if not condition:
        raise RuntimeError(message)


@kernel("trace")
def trace(x: Tensor) -> Tensor:
    if x.ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, but got tensor with dim {x.ndim}")
    return x.diagonal().sum()


@kernel("linalg_vector_norm")
def vector_norm(
    x: Tensor, order: Any = 2, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    _check_floats("a norm", dtype or x.dtype)
    x = x.to(dtype or x.dtype)
    result_dtype = x.dtype.to_real()
    sizes = x.to(torch.promote_types(x.dtype, torch.float32))
    if order != 2 or x.is_complex():
        sizes = sizes.abs()
    if order == 0:
        result = sum_(sizes != 0, dim, keepdim)
    elif math.isinf(order):
        result = (amax if order > 0 else amin)(sizes, dim, keepdim)
    elif order == 1:
        result = sizes.sum(dim, keepdim)
    else:
        result = (sizes**order).sum(dim, keepdim).pow_(1 / order)
    return result.to(result_dtype)


@kernel("norm.ScalarOpt_dim", "norm.ScalarOpt_dim_dtype")
def norm(x: Tensor, order: Any, dim: Dims, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    return vector_norm(x, 2 if order is None else order, dim, keepdim, dtype=dtype)


def _scan(function: Kernel, x: Tensor, dim: int, dtype: torch.dtype | None) -> Tensor:
    lines, axis = array(with_an_axis(x)), axis_of(dim, x)
    result = wrap(function(lines, axis=axis, dtype=_total_dtype(x, dtype)))
    return result if x.ndim else result.view(())


@kernel("cumsum")
def cumsum(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    return _scan(xp.cumulative_sum, x, dim, dtype)


@kernel("cumprod")
def cumprod(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    return _scan(xp.cumulative_prod, x, dim, dtype)


@kernel("_logcumsumexp")
def logcumsumexp(x: Tensor, dim: int) -> Any:
    if not x.is_floating_point():
        return NotImplemented
    return _scan(xp.cumulative_logsumexp, x, dim, None)


def _running_extreme(wins: Any) -> Kernel:
    """`wins` says whether a later element replaces an earlier one."""

    def helper(x: Tensor, values: Tensor, indices: Tensor, dim: int) -> None:
        x, values, indices = map(with_an_axis, (x, values, indices))
        axis, reach = axis_of(dim, x), 1
        length = x.shape[axis]
        values.copy_(x)
        indices.copy_(along(torch.arange(length, device=x.device), axis, x.ndim))
        # Each round doubles what an element has taken in.
        while reach < length:
            earlier, later = (values.narrow(axis, at, length - reach) for at in (0, reach))
            first, second = (indices.narrow(axis, at, length - reach) for at in (0, reach))
            second.copy_(torch.where(wins(later, earlier), second, first))
            values.copy_(taken(x, indices, axis))
            reach *= 2

    return helper


register("_cummax_helper", _running_extreme(formula(lambda a, b: F.isnan(a) | (a >= b), "oo")))
register("_cummin_helper", _running_extreme(formula(lambda a, b: F.isnan(a) | (a <= b), "oo")))
