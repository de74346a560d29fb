"""Writing at indices, also where several values meet.

Those are sorted by their index and combined pairwise, so the result is the same at every run.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._arrays import along, array, axis_of, with_an_axis, wrap, xp
from ._bridge import Kernel
from ._formula import F, formula, in_place_name
from ._indexing import check_index_type, check_range, cut_to, from_start, subscript
from ._registry import kernel, register

_FUNCTIONS = {"sum": "add", "mean": "add", "prod": "multiply", "amax": "maximum", "amin": "minimum"}


@functools.cache
def _joining(function: str) -> Any:
    join = getattr(F, function)
    return formula(lambda later, earlier, joins: F.where(joins, join(earlier, later), later), "oom")


def _totals(rows: Tensor, values: Tensor, function: str) -> tuple[Any, Tensor, Tensor]:
    """The distinct `rows` as an array, the total of the `values` of each, and their number."""
    keys, order = rows.sort(stable=True)
    totals = wrap(xp.take(array(values), array(order), axis=0, mode="clip"))
    is_last = torch.ones_like(keys, dtype=torch.bool)
    is_last[:-1] = keys[1:] != keys[:-1]
    ends = is_last.nonzero().view(-1)
    counts = ends.diff(prepend=ends.new_full((1,), -1))
    # Each round doubles what a value has taken in of those before it.
    reach, longest = 1, int(counts.max()) if len(ends) < len(keys) else 1
    while reach < longest:
        joins = along(keys[reach:] == keys[:-reach], 0, totals.ndim)
        _joining(function).in_place(totals[reach:], totals[:-reach], joins)
        reach *= 2
    distinct, totals = (xp.take(array(x), array(ends), axis=0, mode="clip") for x in (keys, totals))
    return distinct, wrap(totals), along(counts, 0, values.ndim)


def _reduce_into(
    table: Tensor, rows: Tensor, values: Tensor, how: str, has_self: bool = True
) -> None:
    """Combines `values[i]` into `table[rows[i]]`. The rows are in range."""
    if how not in _FUNCTIONS:
        raise RuntimeError(f"reduce must be one of {', '.join(_FUNCTIONS)}, not {how!r}")
    if values.numel() == 0:
        return
    function = _FUNCTIONS[how]
    distinct, totals, counts = _totals(rows.int() if len(table) < 2**31 else rows, values, function)
    if has_self:
        old = xp.take(array(table), distinct, axis=0, mode="clip")
        totals = wrap(getattr(xp, function)(old, array(totals)))
    if how == "mean":
        is_whole = not (table.is_floating_point() or table.is_complex())
        totals = totals.div(counts + has_self, rounding_mode="floor" if is_whole else None)
    xp.put(array(table), distinct, array(totals), axis=0, mode="clip")


def _span(x: Tensor) -> Tensor:
    """The vector from the first element of `x` in memory to its last."""
    reach = sum((length - 1) * stride for length, stride in zip(x.shape, x.stride(), strict=True))
    if any(stride == 0 and length > 1 for length, stride in zip(x.shape, x.stride(), strict=True)):
        raise RuntimeError(
            "unsupported operation: the written-to tensor is expanded; clone it first"
        )
    return x.as_strided([reach + 1], [1])


def _offsets(x: Tensor, axis: int, length: int) -> Tensor:
    """How far each of the first `length` indices along `axis` is from the start of `x`."""
    return along(torch.arange(length, device=x.device) * x.stride(axis), axis, x.ndim)


def _check_dtype(x: Tensor, source: Tensor) -> None:
    if source.dtype != x.dtype:
        raise RuntimeError(f"expected a source of the dtype {x.dtype}, not {source.dtype}")


def _both(name: str, in_place: Kernel) -> None:
    register(in_place_name(name), in_place)
    register(name, lambda x, *args, **kwargs: in_place(x.clone(), *args, **kwargs))


@kernel("_index_put_impl_", mixes_devices=True)
def index_put_(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False, *_: bool
) -> Tensor:
    if x.is_cpu or values.device != x.device and not (values.is_cpu and values.numel() == 1):
        raise RuntimeError(
            f"Expected all tensors on one device, not {x.device} and {values.device}"
        )
    _check_dtype(x, values)
    where, values = subscript(x, indices), values.to(x.device)
    if not accumulate or x.numel() == 0:
        array(x)[where] = array(values if values.numel() != 1 else values.view(()))
        return x
    target = with_an_axis(x)
    offsets = (_offsets(target, axis, length) for axis, length in enumerate(target.shape))
    places = sum(wrap(array(one.expand(target.shape))[where]) for one in offsets)
    _reduce_into(_span(x), torch.flatten(places), values.expand_as(places).flatten(), "sum")
    return x


def scatter_(
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Any,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Tensor:
    axis = axis_of(dim, x)
    if index.numel() == 0:
        return x
    table, index = cut_to(x, index, axis), with_an_axis(index)
    if isinstance(source, Tensor):
        _check_dtype(x, source)
        values = cut_to(source, index, None)
    else:
        values = x.new_full((), source).expand(index.shape)
    if reduce is None:
        with from_start(index, table.shape[axis]) as positions:
            xp.put_along_axis(array(table), positions, array(values), axis=axis)
        return x
    check_index_type(index)
    check_range(index, table.shape[axis])
    places = index.long() * table.stride(axis)
    for other in range(table.ndim):
        if other != axis:
            places += _offsets(table, other, index.shape[other])
    how = {"add": "sum", "multiply": "prod"}.get(reduce, reduce)
    _reduce_into(_span(table), places.flatten(), values.flatten(), how, include_self)
    return x


for _name in ("src", "value", "reduce", "value_reduce"):
    _both(f"scatter.{_name}", scatter_)
_both("scatter_reduce.two", scatter_)
_both("scatter_add", functools.partial(scatter_, reduce="sum"))


def _slices(x: Tensor, dim: int, index: Tensor, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The three tensors, with `dim` as the first axis."""
    if index.ndim > 1:
        raise IndexError(f"Index is supposed to be a vector, but got dim: {index.ndim}")
    check_index_type(index)
    _check_dtype(x, source)
    axis, index = axis_of(dim, x), with_an_axis(index).to(x.device)
    table, values = with_an_axis(x).movedim(axis, 0), with_an_axis(source).movedim(axis, 0)
    if values.shape != (len(index), *table.shape[1:]):
        raise RuntimeError(
            f"a source of the shape {list(source.shape)} does not suit {len(index)} indices along "
            f"dim {dim} of {list(x.shape)}"
        )
    check_range(index, len(table))
    return table, index, values


def index_reduce_(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    _reduce_into(*_slices(x, dim, index, source), reduce, include_self)
    return x


def index_add_(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    scaled = source if alpha == 1 else (source * alpha).to(source.dtype)
    return index_reduce_(x, dim, index, scaled, "sum")


def index_copy_(x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    table, rows, values = _slices(x, dim, index, source)
    table.index_put_((rows,), values)
    return x


_both("index_reduce", index_reduce_)
_both("index_add", index_add_)
_both("index_copy", index_copy_)


@kernel("index_fill_.int_Scalar", "index_fill_.int_Tensor")
def index_fill_(x: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    check_index_type(index)
    filling = x.new_empty(()).fill_(value)
    with_an_axis(x).movedim(axis_of(dim, x), 0).index_put_((with_an_axis(index).long(),), filling)
    return x


@kernel(*(f"replication_pad{rank}d_backward" for rank in (1, 2, 3)))
def replication_backward(grad: Tensor, x: Tensor, padding: Sequence[int]) -> Tensor:
    for axis, before in zip((-1, -2, -3), padding[::2], strict=False):
        sources = torch.arange(-before, grad.shape[axis] - before, device=x.device)
        shape = list(grad.shape)
        shape[axis] = x.shape[axis]
        grad = grad.new_zeros(shape).index_add_(axis, sources.clamp_(0, shape[axis] - 1), grad)
    return grad


@kernel("put_")
def put_(x: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    if index.numel() != source.numel():
        raise IndexError("put_(): Expected source and index to have the same number of elements")
    flat = x.reshape(-1).index_put((index.reshape(-1),), source.reshape(-1), accumulate)
    return x.copy_(flat.view(x.shape))
