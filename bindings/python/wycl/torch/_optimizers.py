"""The steps of optimizers with `fused=True`, and of the gradient scaler.

Each state is updated by one formula over all parameters.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._formula import F, Term, formula
from ._pointwise import lerp
from ._registry import kernel

Tensors = list[Tensor]


def _update(rule: Any, *arguments: Any) -> None:
    if rule.each_in_place(*arguments) is NotImplemented:
        raise RuntimeError("a fused optimizer takes lists of one length, of floating-point tensors")


def _may_step(grads: Tensors, grad_scale: Tensor | None, found_inf: Tensor | None) -> bool:
    """Unscales the gradients. It waits for `found_inf`."""
    if found_inf is not None and found_inf.item():
        return False
    if grad_scale is not None:
        torch._foreach_div_(grads, grad_scale.reshape(()))
    return True


def _adam_step(param: Term, mean: Term, square: Term, step: Term, *settings: Term) -> Term:
    kept, lr, log_beta1, log_beta2, eps = settings
    # `expm1` keeps the digits of 1 - beta^step.
    scale = F.sqrt(square / -F.expm1(step * log_beta2)) + eps
    return param * kept + lr / F.expm1(step * log_beta1) * mean / scale


def _rule(function: Any, tensors: int, numbers: int) -> Any:
    return formula(function, "o" + "v" * (tensors - 1 + numbers), kinds="f")


_MEAN = _rule(lambda m, g, p, sign, decay, weight: lerp(m, sign * g + decay * p, weight), 3, 3)
_SQUARE = _rule(
    lambda v, g, p, sign, decay, kept, weight: kept * v + weight * F.square(sign * g + decay * p),
    3,
    4,
)
_ADAM = _rule(_adam_step, 4, 5)
_MOMENTUM = _rule(
    lambda b, g, p, sign, decay, kept, weight: kept * b + weight * (sign * g + decay * p), 3, 4
)
_FIRST_MOMENTUM = _rule(lambda _, g, p, sign, decay: sign * g + decay * p, 3, 2)
_SGD = _rule(lambda p, g, sign, decay, lr: p - lr * (sign * g + decay * p), 2, 3)
_NESTEROV = _rule(
    lambda p, g, b, sign, decay, lr, momentum: p - lr * (sign * g + decay * p + momentum * b), 3, 4
)
_ADAGRAD = _rule(
    lambda p, g, total, step, sign, decay, lr, lr_decay, eps: (
        p - lr / (1 + (step - 1) * lr_decay) * (sign * g + decay * p) / (F.sqrt(total) + eps)
    ),
    4,
    5,
)


def _adam(
    is_decoupled: bool,
    lists: Sequence[Tensors],
    *,
    lr: Any,
    beta1: float,
    beta2: float,
    weight_decay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    params, grads, means, squares, greatest, steps = lists
    if not params or not _may_step(grads, grad_scale, found_inf):
        return
    lr = float(lr)
    gradient = (grads, params, -1 if maximize else 1, 0 if is_decoupled else weight_decay)
    _update(_MEAN, means, *gradient, 1 - beta1)
    _update(_SQUARE, squares, *gradient, beta2, 1 - beta2)
    if amsgrad:
        torch._foreach_maximum_(greatest, squares)
    kept = 1 - lr * weight_decay if is_decoupled else 1
    logs = [math.log(beta) if beta else -math.inf for beta in (beta1, beta2)]
    _update(_ADAM, params, means, greatest if amsgrad else squares, steps, kept, lr, *logs, eps)


@kernel("_fused_adam_", "_fused_adam_.tensor_lr", mixes_devices=True)
def fused_adam(*lists: Tensors, **settings: Any) -> None:
    _adam(False, lists, **settings)


@kernel("_fused_adamw_", "_fused_adamw_.tensor_lr", mixes_devices=True)
def fused_adamw(*lists: Tensors, **settings: Any) -> None:
    _adam(True, lists, **settings)


@kernel("_fused_sgd_", "_fused_sgd_.tensor_lr", mixes_devices=True)
def fused_sgd(
    params: Tensors,
    grads: Tensors,
    buffers: Tensors,
    *,
    weight_decay: float,
    momentum: float,
    lr: Any,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    is_first_step: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    if not params or not _may_step(grads, grad_scale, found_inf):
        return
    lr, gradient = float(lr), (-1 if maximize else 1, weight_decay)
    if not momentum:
        return _update(_SGD, params, grads, *gradient, lr)
    if is_first_step:
        _update(_FIRST_MOMENTUM, buffers, grads, params, *gradient)
    else:
        _update(_MOMENTUM, buffers, grads, params, *gradient, momentum, 1 - dampening)
    if nesterov:
        _update(_NESTEROV, params, grads, buffers, *gradient, lr, momentum)
    else:
        torch._foreach_add_(params, buffers, alpha=-lr)


@kernel("_fused_adagrad_", "_fused_adagrad_.tensor_lr", mixes_devices=True)
def fused_adagrad(
    params: Tensors,
    grads: Tensors,
    totals: Tensors,
    steps: Tensors,
    *,
    lr: Any,
    lr_decay: float,
    weight_decay: float,
    eps: float,
    maximize: bool,
    grad_scale: Tensor | None = None,
    found_inf: Tensor | None = None,
) -> None:
    if not params or not _may_step(grads, grad_scale, found_inf):
        return
    gradient = (-1 if maximize else 1, weight_decay)
    _update(_SQUARE, totals, grads, params, *gradient, 1, 1)
    _update(_ADAGRAD, params, grads, totals, steps, *gradient, float(lr), lr_decay, eps)


@kernel("_amp_foreach_non_finite_check_and_unscale_")
def unscale(grads: Tensors, found_inf: Tensor, inverse_scale: Tensor) -> None:
    if grads:
        is_finite = torch.stack([grad.isfinite().all() for grad in grads]).all()
        found_inf.masked_fill_(~is_finite, 1)
        torch._foreach_mul_(grads, inverse_scale.reshape(()))


@kernel("_amp_update_scale_")
def update_scale(
    scale: Tensor, streak: Tensor, found_inf: Tensor, growth: float, backoff: float, interval: int
) -> Tensor:
    has_failed = found_inf.reshape(()) != 0
    streak.add_(1).masked_fill_(has_failed, 0)
    grown, is_due = scale * growth, streak == interval
    streak.masked_fill_(is_due, 0)
    kept = torch.where(is_due & grown.isfinite(), grown, scale)
    return scale.copy_(torch.where(has_failed, scale * backoff, kept))
