"""Convolution, pooling and resizing."""

from functools import partial
from typing import Any

from torch import Tensor

from ._bridge import native
from ._registry import register

Sizes = list[int] | tuple[int, ...]

register("convolution", native.convolution)
register("convolution_backward", native.convolution_backward)

_sliding, _adaptive = native.Windows.sliding, native.Windows.adaptive


def _max_pool(
    axes: int,
    x: Tensor,
    size: Sizes,
    stride: Sizes = (),
    padding: Sizes = (),
    dilation: Sizes = (),
    ceil_mode: bool = False,
) -> Any:
    return _sliding(axes, size, stride, padding, dilation, ceil_mode).max(x)


def _max_pool_backward(axes: int, dy: Tensor, x: Tensor, *rest: Any) -> Any:
    *settings, indices = rest
    return _sliding(axes, *settings).max_backward(dy, x, indices)


def _averages(
    axes: int,
    size: Sizes,
    stride: Sizes = (),
    padding: Sizes = (),
    ceil_mode: bool = False,
    *divisor: Any,
) -> Any:
    return _sliding(axes, size, stride, padding, (), ceil_mode, *divisor)


def _average_pool(axes: int, x: Tensor, *settings: Any) -> Any:
    return _averages(axes, *settings).average(x)


def _average_pool_backward(axes: int, dy: Tensor, x: Tensor, *settings: Any) -> Any:
    return _averages(axes, *settings).average_backward(dy, x)


def _adaptive_max(axes: int, x: Tensor, size: Sizes) -> Any:
    return _adaptive(axes, size).max(x)


def _adaptive_max_backward(axes: int, dy: Tensor, x: Tensor, indices: Tensor) -> Any:
    return _adaptive(axes, dy.shape[-axes:]).max_backward(dy, x, indices)


def _adaptive_average(axes: int, x: Tensor, size: Sizes) -> Any:
    return _adaptive(axes, size).average(x)


def _adaptive_average_backward(axes: int, dy: Tensor, x: Tensor) -> Any:
    return _adaptive(axes, dy.shape[-axes:]).average_backward(dy, x)


for _axes in (2, 3):
    for _name, _forward, _backward in (
        (f"max_pool{_axes}d_with_indices", _max_pool, _max_pool_backward),
        (f"avg_pool{_axes}d", _average_pool, _average_pool_backward),
        (f"adaptive_max_pool{_axes}d", _adaptive_max, _adaptive_max_backward),
        (f"_adaptive_avg_pool{_axes}d", _adaptive_average, _adaptive_average_backward),
    ):
        register(_name, partial(_forward, _axes))
        register(f"{_name}_backward", partial(_backward, _axes))


def _resample(mode: str, x: Tensor, size: Sizes, shape: Sizes | None, *rest: Any) -> Any:
    """With the `shape` of an input, the gradient for that input."""
    align_corners, *factors = (False, *rest) if mode.startswith("nearest") else rest
    return native.resize(mode, x, size, shape, align_corners, factors)


def _resize(mode: str, x: Tensor, size: Sizes, *rest: Any) -> Any:
    return _resample(mode, x, size, None, *rest)


for _mode, _names in {
    "nearest": [f"upsample_nearest{axes}d" for axes in (1, 2, 3)],
    "nearest_exact": [f"_upsample_nearest_exact{axes}d" for axes in (1, 2, 3)],
    "linear": ["upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"],
    "cubic": ["upsample_bicubic2d"],
    "smooth_linear": ["_upsample_bilinear2d_aa"],
    "smooth_cubic": ["_upsample_bicubic2d_aa"],
}.items():
    for _name in _names:
        register(_name, partial(_resize, _mode))
        register(f"{_name}_backward", partial(_resample, _mode))
