"""NumPy's ufuncs and functions, run on the device (NEP 13 and NEP 18).

dask computes on its chunks through these. What has no counterpart is an error, so that no work
moves to the host unnoticed.
"""

import functools
from collections.abc import Callable, Collection
from typing import Any, NoReturn

import numpy as np

from .. import tensor
from .._errors import InvalidTypeError
from . import _dask

xp: Any = tensor
_Function = Callable[..., Any]

_SAME_UFUNCS = """
    add bitwise_and bitwise_or bitwise_xor cbrt ceil copysign cos cosh divide equal exp exp2 expm1
    floor floor_divide greater greater_equal hypot isfinite isinf isnan less less_equal log log10
    log1p log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum multiply
    negative nextafter not_equal positive reciprocal remainder sign signbit sin sinh sqrt square
    subtract tan tanh trunc matmul
"""
UFUNCS: dict[Any, _Function] = {
    **{getattr(np, name): getattr(xp, name) for name in _SAME_UFUNCS.split()},
    np.absolute: xp.abs,
    np.arccos: xp.acos,
    np.arccosh: xp.acosh,
    np.arcsin: xp.asin,
    np.arcsinh: xp.asinh,
    np.arctan: xp.atan,
    np.arctan2: xp.atan2,
    np.arctanh: xp.atanh,
    np.conjugate: xp.conj,
    np.invert: xp.bitwise_invert,
    np.left_shift: xp.bitwise_left_shift,
    np.power: xp.pow,
    np.right_shift: xp.bitwise_right_shift,
}


def _refuse(what: str) -> NoReturn:
    raise InvalidTypeError(
        f"{what} does not run on wycl arrays; wycl.tensor.asnumpy copies one to the host"
    )


def _beside(like: Any, value: Any) -> Any:
    """`value` with its NumPy arrays on the queue of `like`. One with no axes is a number."""
    if type(value) is np.ndarray:
        return xp.asarray(value, sycl_queue=like.sycl_queue) if value.ndim else value[()]
    return value


def _array_beside(like: Any, value: Any) -> Any:
    return value if type(value) is xp.Tensor else xp.asarray(value, sycl_queue=like.sycl_queue)


def _is_foreign(value: Any) -> bool:
    return hasattr(value, "__array_ufunc__") and type(value) not in (xp.Tensor, np.ndarray)


def run_ufunc(
    like: Any, ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any] | None
) -> Any:
    """`Tensor.__array_ufunc__`"""
    if any(map(_is_foreign, inputs)):
        return NotImplemented
    function = UFUNCS.get(ufunc)
    if function is None or method != "__call__":
        _refuse(f"numpy.{ufunc.__name__}.{method}".removesuffix(".__call__"))
    operands = [_beside(like, value) for value in inputs]
    if not options:
        return function(*operands)
    (out,), dtype = options.pop("out", [None]), options.pop("dtype", None)
    if options:
        _refuse(f"numpy.{ufunc.__name__} with {', '.join(options)}")
    if out is not None and type(out) is not xp.Tensor:
        _refuse(f"numpy.{ufunc.__name__} into a NumPy array")
    # For a predicate, `dtype` is that of the result alone.
    if dtype is not None and not all(loop.endswith(("?", "O")) for loop in ufunc.types):
        operands = [
            _array_beside(like, value).astype(dtype, copy=False, casting="same_kind")
            for value in operands
        ]
    elif not any(type(value) is xp.Tensor for value in operands):
        operands[0] = _array_beside(like, operands[0])
    return function(*operands, out=out)


def _positional(function: _Function, names: str, **renamed: str) -> _Function:
    """`function` of an array, which also takes its keywords `names` by position, as NumPy does."""

    def call(a: Any, *args: Any, **options: Any) -> Any:
        if len(args) > len(names.split()):
            _refuse(f"{function.__name__} with {len(args) + 1} positional arguments")
        options.update(zip(names.split(), args, strict=False))
        # None is NumPy's default for all of these but `axis`.
        given = {k: v for k, v in options.items() if v is not None or k == "axis"}
        return function(a, **{renamed.get(name, name): value for name, value in given.items()})

    return call


def _without_nan(function: _Function, identity: int) -> _Function:
    def reduce(a: Any, **options: Any) -> Any:
        return function(xp.where(xp.isnan(a), a.dtype.type(identity), a), **options)

    return reduce


def _extreme_without_nan(function: _Function, loser: float) -> _Function:
    def reduce(a: Any, **options: Any) -> Any:
        if a.dtype.kind != "f":
            return function(a, **options)
        is_nan = xp.isnan(a)
        found = function(xp.where(is_nan, loser, a), **options)
        return xp.where(xp.all(is_nan, **options), np.nan, found)

    return reduce


def _cumulative(function: _Function) -> _Function:
    def scan(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
        return function(a.ravel() if axis is None else a, axis=axis, dtype=dtype, out=out)

    return scan


def _in_dtype(function: _Function) -> _Function:
    def reduce(a: Any, dtype: Any = None, **options: Any) -> Any:
        return function(a if dtype is None else a.astype(dtype, copy=False), **options)

    return reduce


def _full_like(
    a: Any, fill_value: Any, dtype: Any = None, order: str = "K", *, shape: Any = None
) -> Any:
    if shape is None:
        return xp.full_like(a, fill_value, dtype=dtype, order=order)
    dtype = a.dtype if dtype is None else dtype
    return xp.full(shape, fill_value, dtype=dtype, order=order, sycl_queue=a.sycl_queue)


def _filled_like(value: int) -> _Function:
    return lambda a, *args, **options: _full_like(a, value, *args, **options)


def _transpose(a: Any, axes: Any = None) -> Any:
    return xp.permute_dims(a, tuple(reversed(range(a.ndim))) if axes is None else axes)


def _round(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind not in "fc":
        return a.copy() if decimals >= 0 else _refuse("numpy.round of integers to tens")
    scale = 10.0 ** abs(decimals)
    return xp.round(a * scale) / scale if decimals >= 0 else xp.round(a / scale) * scale


def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    return xp.take(a.ravel() if axis is None else a, indices, axis=axis)


_SUM, _EXTREME, _MOMENT = "axis dtype out keepdims", "axis out keepdims", "axis dtype out ddof"

#: Their first argument is a wycl array.
_OF_ONE_ARRAY: dict[Any, _Function] = {
    np.all: _positional(xp.all, _EXTREME),
    np.any: _positional(xp.any, _EXTREME),
    np.amax: _positional(xp.max, _EXTREME),
    np.amin: _positional(xp.min, _EXTREME),
    np.max: _positional(xp.max, _EXTREME),
    np.min: _positional(xp.min, _EXTREME),
    np.argmax: _positional(xp.argmax, "axis out"),
    np.argmin: _positional(xp.argmin, "axis out"),
    np.count_nonzero: _positional(xp.count_nonzero, "axis"),
    np.sum: _positional(xp.sum, _SUM),
    np.prod: _positional(xp.prod, _SUM),
    np.mean: _positional(_in_dtype(xp.mean), _SUM),
    np.std: _positional(_in_dtype(xp.std), _MOMENT, ddof="correction"),
    np.var: _positional(_in_dtype(xp.var), _MOMENT, ddof="correction"),
    np.nansum: _positional(_without_nan(xp.sum, 0), _SUM),
    np.nanprod: _positional(_without_nan(xp.prod, 1), _SUM),
    np.nanmax: _positional(_extreme_without_nan(xp.max, -np.inf), "axis"),
    np.nanmin: _positional(_extreme_without_nan(xp.min, np.inf), "axis"),
    np.cumsum: _cumulative(xp.cumulative_sum),
    np.cumprod: _cumulative(xp.cumulative_prod),
    np.broadcast_to: xp.broadcast_to,
    np.copy: _positional(xp.copy, "order"),
    np.expand_dims: xp.expand_dims,
    np.flip: _positional(xp.flip, "axis"),
    np.imag: lambda val: val.imag,
    np.moveaxis: lambda a, source, destination: xp.moveaxis(a, source, destination),
    np.ravel: lambda a: a.ravel(),
    np.real: lambda val: val.real,
    np.reshape: xp.reshape,
    np.repeat: lambda a, repeats, axis=None: xp.repeat(a, repeats, axis=axis),
    np.roll: lambda a, shift, axis=None: xp.roll(a, shift, axis=axis),
    np.round: _round,
    np.squeeze: xp.squeeze,
    np.swapaxes: xp.swapaxes,
    np.take: _take,
    np.transpose: _transpose,
    np.empty_like: _filled_like(0),
    np.full_like: _full_like,
    np.ones_like: _filled_like(1),
    np.zeros_like: _filled_like(0),
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
    np.isrealobj: lambda x: x.dtype.kind != "c",
    np.ndim: lambda a: a.ndim,
    np.shape: lambda a: a.shape,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    # dask's argmax asks this of one number, which it needs on the host.
    np.unravel_index: lambda index, shape: np.unravel_index(index.__index__(), shape),
}


def _joined(function: _Function, like: Any, arrays: Any, axis: int | None = 0) -> Any:
    return function([_array_beside(like, one) for one in arrays], axis=axis)


def _where(like: Any, condition: Any, x: Any, y: Any) -> Any:
    return xp.where(_array_beside(like, condition), _beside(like, x), _beside(like, y))


def _clip(like: Any, a: Any, a_min: Any = None, a_max: Any = None, **options: Any) -> Any:
    bounds = {"min": a_min, "max": a_max} | options
    return xp.clip(_array_beside(like, a), **{k: _beside(like, v) for k, v in bounds.items()})


def _tensordot(like: Any, a: Any, b: Any, axes: Any = 2) -> Any:
    return xp.tensordot(_array_beside(like, a), _array_beside(like, b), axes=axes)


def _allclose(
    like: Any, a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    a, b = _array_beside(like, a), _array_beside(like, b)
    return bool(xp.allclose(a, b, rtol=rtol, atol=atol, equal_nan=equal_nan))


def _array_equal(like: Any, a1: Any, a2: Any) -> bool:
    a1, a2 = _array_beside(like, a1), _array_beside(like, a2)
    return a1.shape == a2.shape and bool(xp.all(a1 == a2))


def _array(
    like: Any, a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None, ndmin: int = 0
) -> Any:
    made = xp.asarray(a, dtype=dtype, order=order, copy=copy, sycl_queue=like.sycl_queue)
    return xp.expand_dims(made, tuple(range(ndmin - made.ndim))) if made.ndim < ndmin else made


#: These take the array that NumPy asked first, and put the others where that is.
_OF_ANY_ARRAYS: dict[Any, _Function] = {
    np.allclose: _allclose,
    np.array_equal: _array_equal,
    np.clip: _clip,
    np.concatenate: functools.partial(_joined, xp.concat),
    np.stack: functools.partial(_joined, xp.stack),
    np.tensordot: _tensordot,
    np.where: _where,
    # NumPy asks for these only with `like=`.
    np.array: functools.partial(_array, copy=True),
    np.asanyarray: _array,
    np.asarray: _array,
}


def run_function(
    like: Any, function: Any, types: Collection[type], args: Any, options: dict[str, Any]
) -> Any:
    """`Tensor.__array_function__`"""
    if any(kind not in (xp.Tensor, np.ndarray) for kind in types):
        return NotImplemented
    _dask.register_if_loaded()
    if function in (np.can_cast, np.result_type):
        return function(*(one.dtype if type(one) is xp.Tensor else one for one in args), **options)
    if function in _OF_ANY_ARRAYS:
        return _OF_ANY_ARRAYS[function](like, *args, **options)
    if function not in _OF_ONE_ARRAY:
        _refuse(f"{function.__module__}.{function.__name__}")
    if not args and "a" in options:
        args = [options.pop("a")]
    return _OF_ONE_ARRAY[function](_array_beside(like, args[0]), *args[1:], **options)
