"""The layers of neural networks, other than attention and those of images."""

import functools
from typing import Any

import torch
from torch import Tensor

from ._bridge import native
from ._registry import kernel, register

register("native_dropout", native.dropout)
register("native_dropout_backward", native.dropout_backward)
register("native_batch_norm", native.batch_norm)
register("_native_batch_norm_legit", native.batch_norm)
register("native_batch_norm_backward", native.batch_norm_backward)
register("native_layer_norm", native.layer_norm)
register("native_layer_norm_backward", native.layer_norm_backward)
for _name in ("nll_loss", "nll_loss2d"):
    register(f"{_name}_forward", native.nll_loss)
    register(f"{_name}_backward", native.nll_loss_backward)


@kernel("_native_batch_norm_legit.no_stats")
def batch_norm_without_statistics(x: Tensor, weight: Any, bias: Any, *settings: Any) -> Any:
    return native.batch_norm(x, weight, bias, None, None, *settings)


@kernel("_native_batch_norm_legit_no_training")
def batch_norm_inference(*args: Any) -> Any:
    *tensors, momentum, epsilon = args
    return native.batch_norm(*tensors, False, momentum, epsilon)


@kernel("native_group_norm")
def group_norm(x: Tensor, weight: Any, bias: Any, *settings: Any) -> Any:
    *_, groups, epsilon = settings
    return native.group_norm(x, weight, bias, groups, epsilon)


@kernel("native_group_norm_backward")
def group_norm_backward(
    dy: Tensor, x: Tensor, mean: Tensor, inverse: Tensor, weight: Any, *settings: Any
) -> Any:
    *_, groups, wanted = settings
    return native.group_norm_backward(dy, x, (mean, inverse), weight, groups, wanted)


def _softmax(kind: str, x: Tensor, dim: int, half_to_float: bool) -> Any:
    return native.softmax(kind, x.float() if half_to_float else x, dim)


def _softmax_backward(kind: str, dy: Tensor, y: Tensor, dim: int, dtype: torch.dtype) -> Any:
    dx = native.softmax_backward(kind, dy, y, dim)
    return dx if dx is NotImplemented else dx.to(dtype)


for _name, _kind in (("_softmax", "plain"), ("_log_softmax", "log")):
    register(_name, functools.partial(_softmax, _kind))
    register(f"{_name}_backward_data", functools.partial(_softmax_backward, _kind))


@kernel("_safe_softmax")
def safe_softmax(x: Tensor, dim: int, dtype: torch.dtype | None = None) -> Any:
    return native.softmax("safe", x if dtype is None else x.to(dtype), dim)


@kernel("embedding")
def embedding(table: Tensor, indices: Tensor, *for_backward: Any) -> Any:
    return native.embedding(table, indices)


@kernel("embedding_dense_backward")
def embedding_backward(dy: Tensor, indices: Tensor, rows: int, padding: int, scales: bool) -> Any:
    sums = native.embedding_backward(dy, indices, rows, padding)
    if not scales or sums is NotImplemented:
        return sums
    ones = dy.new_ones(*indices.shape, 1, dtype=torch.float32)
    return sums.div_(native.embedding_backward(ones, indices, rows, padding).clamp_(min=1))


@kernel("embedding_renorm_")
def embedding_renorm_(table: Tensor, indices: Tensor, limit: float, order: float) -> Tensor:
    rows = table[indices]
    norms = torch.linalg.vector_norm(rows, order, -1, keepdim=True)
    return table.index_put_(
        (indices,), torch.where(norms > limit, rows * limit / (norms + 1e-7), rows)
    )


@kernel("mse_loss")
def mse_loss(x: Tensor, target: Tensor, reduction: int = 1) -> Any:
    return native.distance_loss(None, x, target, reduction, None)


@kernel("huber_loss")
def huber_loss(x: Tensor, target: Tensor, reduction: int = 1, delta: float = 1.0) -> Any:
    return native.distance_loss(None, x, target, reduction, delta)


@kernel("mse_loss_backward", "huber_loss_backward")
def distance_loss_backward(
    dy: Tensor, x: Tensor, target: Tensor, reduction: int, delta: float | None = None
) -> Any:
    return native.distance_loss(dy, x, target, reduction, delta)


@kernel("_weight_norm_interface_backward")
def weight_norm_backward(grad: Tensor, v: Tensor, g: Tensor, norms: Tensor, dim: int) -> Any:
    direction = v / norms.view(g.shape)
    radial = (grad * direction).sum_to_size(g.shape)
    across = (grad - direction * radial) * (g / norms.view(g.shape))
    return across.to(v.dtype), radial.to(g.dtype)
