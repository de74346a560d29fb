"""Activation functions and their gradients."""

import math
from typing import Any

from torch import Tensor

from ._formula import F, Term, chosen, clamp, formula, pointwise
from ._pointwise import sigmoid
from ._registry import kernel


def _softplus(x: Term) -> Term:
    return F.log1p(F.exp(x))


pointwise("relu", lambda x: F.maximum(x, 0), kinds="if")
pointwise("sigmoid", sigmoid, floats=True)
pointwise("sigmoid_backward", lambda grad, y: grad * F.conj((1 - y) * y), kinds="fc")
pointwise("tanh_backward", lambda grad, y: grad * F.conj(1 - y * y), kinds="fc")
pointwise("threshold", lambda x, limit, value: F.where(x <= limit, value, x), kinds="if")
pointwise("threshold_backward", lambda grad, x, limit: F.where(x <= limit, 0, grad), kinds="if")
pointwise("hardtanh", clamp, kinds="if")
pointwise(
    "hardtanh_backward",
    lambda grad, x, low, high: F.where((x <= low) | (x >= high), 0, grad),
    kinds="f",
)
pointwise("hardsigmoid", lambda x: clamp(x + 3, 0, 6) / 6, kinds="f")
pointwise(
    "hardsigmoid_backward", lambda grad, x: F.where((x > -3) & (x < 3), grad / 6, 0), kinds="f"
)
pointwise("hardswish", lambda x: x * clamp(x + 3, 0, 6) / 6, kinds="f")
pointwise(
    "hardswish_backward",
    lambda grad, x: F.where(x <= -3, 0, F.where(x < 3, grad * (x / 3 + 0.5), grad)),
    kinds="f",
)
pointwise("leaky_relu", lambda x, slope: F.where(x > 0, x, x * slope), kinds="f")
pointwise("silu", lambda x: x / (1 + F.exp(-x)), kinds="fc")
pointwise("mish", lambda x: x * F.tanh(_softplus(x)), kinds="f")
pointwise(
    "elu",
    lambda x, alpha, scale, rate: scale * F.where(x > 0, x, alpha * F.expm1(x * rate)),
    kinds="f",
)
pointwise(
    "softplus",
    lambda x, beta, limit: F.where(x * beta > limit, x, _softplus(x * beta) / beta),
    kinds="f",
)
pointwise(
    "softplus_backward",
    lambda grad, x, beta, limit: F.where(x * beta > limit, grad, grad * sigmoid(x * beta)),
    kinds="f",
)
pointwise("hardshrink", lambda x, limit: F.where(abs(x) <= limit, 0, x), kinds="f")
pointwise(
    "hardshrink_backward softshrink_backward",
    lambda grad, x, limit: F.where(abs(x) <= limit, 0, grad),
    kinds="f",
)


_LEAKY_BACKWARD = formula(
    lambda grad, x, slope: F.where(x > 0, grad, grad * slope), "ooo", kinds="f"
)


@kernel("leaky_relu_backward")
def leaky_relu_backward(grad: Tensor, x: Tensor, slope: Any, is_result: bool) -> Any:
    if is_result and slope < 0:
        raise RuntimeError(
            "the gradient of an in-place leaky_relu needs a slope that is not negative; "
            "call the out-of-place form"
        )
    return _LEAKY_BACKWARD(grad, x, slope)


_TANH_SLOPE, _TANH_CUBIC = math.sqrt(8 / math.pi), 0.044715


def _normal_below(x: Term) -> Term:
    return 0.5 * F.erfc(x * -math.sqrt(0.5))


def _nearly_normal_below(x: Term) -> Term:
    return sigmoid(x * (_TANH_SLOPE + _TANH_SLOPE * _TANH_CUBIC * x * x))


def _gelu_backward(grad: Term, x: Term) -> Term:
    return grad * (_normal_below(x) + x * F.exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi)))


def _near_gelu_backward(grad: Term, x: Term) -> Term:
    below = _nearly_normal_below(x)
    slope = _TANH_SLOPE + 3 * _TANH_SLOPE * _TANH_CUBIC * x * x
    return grad * (below + x * below * (1 - below) * slope)


def _by_approximation(name: str, roles: str, **forms: Any) -> None:
    formulas = {form: formula(function, roles, kinds="f") for form, function in forms.items()}

    def choose(*args: Any, approximate: str = "none") -> tuple[Any, ...]:
        if approximate not in formulas:
            raise RuntimeError("approximate argument must be either none or tanh.")
        return formulas[approximate], *args

    chosen(name, choose)


_by_approximation(
    "gelu", "o", none=lambda x: x * _normal_below(x), tanh=lambda x: x * _nearly_normal_below(x)
)
_by_approximation("gelu_backward", "oo", none=_gelu_backward, tanh=_near_gelu_backward)
