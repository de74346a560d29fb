"""The pointwise operators."""

import math
from typing import Any

import torch
from torch import Tensor

from ._formula import F, Term, chosen, clamp, formula, pointwise
from ._registry import kernel, register

#: The functions that convert integers to floats.
FLOAT_FUNCTIONS = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log10",
    "log1p",
    "log2",
    "reciprocal",
    "rsqrt",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]

for _name in FLOAT_FUNCTIONS:
    pointwise(_name, getattr(F, _name), floats=True)
for _name in ("ceil", "floor", "round", "trunc"):
    pointwise(_name, getattr(F, _name), kinds="if")
pointwise("abs", F.abs, kinds="ifc")
pointwise("neg", F.negative)
for _name in ("isnan", "isinf", "logical_not", "logical_and", "logical_or", "logical_xor"):
    pointwise(_name, getattr(F, _name))
for _name in ("atan2", "hypot", "logaddexp", "nextafter", "copysign.Tensor"):
    pointwise(_name, getattr(F, _name.removesuffix(".Tensor")), floats=True)
for _name, _function in {"eq": "equal", "ne": "not_equal"}.items():
    pointwise(f"{_name}.Tensor {_name}.Scalar", getattr(F, _function))
for _name, _function in {
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}.items():
    pointwise(f"{_name}.Tensor {_name}.Scalar", getattr(F, _function), kinds="bif")
for _name in ("and", "or", "xor", "left_shift", "right_shift"):
    pointwise(f"bitwise_{_name}.Tensor", getattr(F, f"bitwise_{_name}"))
for _name, _function in {"lshift": "left_shift", "rshift": "right_shift"}.items():
    _shift = formula(getattr(F, f"bitwise_{_function}"), "oo")
    for _overload in ("Tensor", "Scalar"):
        register(f"__{_name}__.{_overload}", _shift)
        register(f"__i{_name}__.{_overload}", _shift.in_place)


def sigmoid(x: Term) -> Term:
    return 1 / (1 + F.exp(-x))


def sign(x: Term) -> Term:
    return F.where(x > 0, 1, F.where(x < 0, -1, 0))


def lerp(start: Term, end: Term, weight: Term) -> Term:
    """Exact at both ends."""
    step = end - start
    return F.where(abs(weight) < 0.5, start + weight * step, end - step * (1 - weight))


def _fmod(a: Term, b: Term) -> Term:
    return F.copysign(F.remainder(abs(a), abs(b)), a)


def _was_floored(a: Term, b: Term) -> Term:
    return F.not_equal(F.remainder(a, b), 0) & F.not_equal(a < 0, b < 0)


def _times_log(x: Term, y: Term, logarithm: Term) -> Term:
    return F.where(F.equal(x, 0) & F.equal(y, y), 0, x * logarithm)


def _logit(x: Term) -> Term:
    return F.log(x / (1 - x))


pointwise("add.Tensor add.Scalar", lambda a, b, alpha: a + alpha * b)
pointwise("sub.Tensor sub.Scalar", lambda a, b, alpha: a - alpha * b)
pointwise("rsub.Tensor rsub.Scalar", lambda a, b, alpha: b - alpha * a)
pointwise("mul.Tensor mul.Scalar", F.multiply)
pointwise("div.Tensor div.Scalar", F.divide, floats=True)
pointwise("floor_divide", F.floor_divide, kinds="if")
pointwise("remainder.Tensor remainder.Scalar_Tensor", F.remainder, kinds="if")
pointwise(
    "fmod.Tensor",
    _fmod,
    integer=lambda a, b: F.remainder(a, b) - b * _was_floored(a, b),
    kinds="if",
)
pointwise("addcmul", lambda x, a, b, value: x + value * a * b, "ooof")
pointwise("addcdiv", lambda x, a, b, value: x + value * a / b, "ooof", kinds="fc")
pointwise("lerp.Tensor", lerp, kinds="fc")
pointwise("lerp.Scalar", lerp, "oov", kinds="fc")
pointwise("maximum clamp_min clamp_min.Tensor", F.maximum, kinds="bif")
pointwise("minimum clamp_max clamp_max.Tensor", F.minimum, kinds="bif")
pointwise("fmax", lambda a, b: F.where(F.isnan(a) | (b > a), b, a), kinds="bif")
pointwise("fmin", lambda a, b: F.where(F.isnan(a) | (b < a), b, a), kinds="bif")
pointwise("where.self", F.where)
pointwise("masked_fill.Scalar masked_fill.Tensor", lambda x, mask, value: F.where(mask, value, x))
pointwise("bitwise_not", F.bitwise_invert)
pointwise("_conj_physical", F.conj)
register(
    "angle",
    formula(lambda x: F.where(F.isnan(x), x, math.pi * (x < 0)), "o", floats=True, kinds="f"),
    formula(F.angle, "o"),
)
pointwise("sign", sign, kinds="bif")
pointwise("signbit", F.signbit, integer=lambda x: x < 0, kinds="bif")
pointwise("isposinf", lambda x: F.isinf(x) & (x > 0), kinds="bif")
pointwise("isneginf", lambda x: F.isinf(x) & (x < 0), kinds="bif")
pointwise("frac", lambda x: x - F.trunc(x), kinds="f")
pointwise("heaviside", lambda x, at_zero: F.where(F.equal(x, 0), at_zero, x > 0), kinds="bif")
pointwise(
    "sinc",
    lambda x: F.where(F.equal(x, 0), 1, F.sin(math.pi * x) / (math.pi * x)),
    floats=True,
)
pointwise("xlogy.Tensor", lambda x, y: _times_log(x, y, F.log(y)), floats=True)
pointwise("special_xlog1py", lambda x, y: _times_log(x, y, F.log1p(y)), floats=True)
pointwise(
    "logaddexp2",
    lambda a, b: F.logaddexp(a * math.log(2), b * math.log(2)) / math.log(2),
    kinds="f",
)

_ROUNDED_QUOTIENTS = {
    None: formula(F.divide, "oo", floats=True),
    "floor": formula(F.floor_divide, "oo", kinds="if"),
    "trunc": formula(
        lambda a, b: F.trunc(a / b),
        "oo",
        integer=lambda a, b: F.floor_divide(a, b) + _was_floored(a, b),
        kinds="if",
    ),
}


def _divide(a: Any, b: Any, *, rounding_mode: str | None) -> tuple[Any, ...]:
    if rounding_mode not in _ROUNDED_QUOTIENTS:
        raise RuntimeError(f"rounding_mode is None, 'trunc' or 'floor', not {rounding_mode!r}")
    return _ROUNDED_QUOTIENTS[rounding_mode], a, b


_CLAMPS = [formula(F.maximum, "ob", kinds="bif"), formula(F.minimum, "ob", kinds="bif")]
_BOTH_CLAMPS = formula(clamp, "obb", kinds="bif")


def _clamp(x: Tensor, low: Any = None, high: Any = None) -> tuple[Any, ...]:
    if low is None and high is None:
        raise RuntimeError("torch.clamp: At least one of 'min' or 'max' must not be None")
    if low is None or high is None:
        return _CLAMPS[low is None], x, high if low is None else low
    return _BOTH_CLAMPS, x, low, high


def _whole_power(x: Term, y: Term) -> Term:
    return F.where((y < 0) & F.not_equal(abs(x), 1), 0, F.pow(x, abs(y)))


_TENSOR_POWER = formula(F.pow, "oo", integer=_whole_power, kinds="ifc")
_POWER = formula(F.pow, "ob", kinds="ifc")
_CHEAP_POWERS = {
    2: formula(lambda x, _: x * x, "oo"),
    3: formula(lambda x, _: x * x * x, "oo"),
    0.5: formula(lambda x, _: F.sqrt(x), "oo"),
    -0.5: formula(lambda x, _: F.rsqrt(x), "oo", kinds="f"),
    -1: formula(lambda x, _: 1 / x, "oo"),
}


def _power(x: Tensor, exponent: Any) -> tuple[Any, ...]:
    is_whole = isinstance(exponent, int) and not (x.is_floating_point() or x.is_complex())
    if is_whole and exponent < 0:
        raise RuntimeError("Integers to negative integer powers are not allowed.")
    return _POWER if x.is_complex() else _CHEAP_POWERS.get(exponent, _POWER), x, exponent


_NAN_TO_NUM = formula(
    lambda x, nan, high, low: F.where(
        F.isnan(x), nan, F.where(F.isinf(x), F.where(x > 0, high, low), x)
    ),
    "ovvv",
    kinds="bif",
)


def _nan_to_num(x: Tensor, nan: Any = None, high: Any = None, low: Any = None) -> tuple[Any, ...]:
    greatest = torch.finfo(x.dtype).max if x.is_floating_point() else 0
    high, low = greatest if high is None else high, -greatest if low is None else low
    return _NAN_TO_NUM, x, nan or 0, high, low


_LOGIT = formula(_logit, "o", floats=True)
_LIMITED_LOGIT = formula(
    lambda x, eps: _logit(F.where(x < eps, eps, F.minimum(x, 1 - eps))), "ov", floats=True
)
_ROUND_UP_TO = formula(lambda x, scale: F.round(x * scale) / scale, "ov", kinds="f")
_ROUND_DOWN_TO = formula(lambda x, scale: F.round(x / scale) * scale, "ov", kinds="f")

chosen("div.Tensor_mode div.Scalar_mode", _divide)
chosen("clamp clamp.Tensor", _clamp)
chosen("pow.Tensor_Scalar", _power)
chosen("nan_to_num", _nan_to_num)
chosen("logit", lambda x, eps=None: (_LOGIT, x) if eps is None else (_LIMITED_LOGIT, x, eps))
chosen(
    "round.decimals",
    lambda x, *, decimals: (
        _ROUND_DOWN_TO if decimals < 0 else _ROUND_UP_TO,
        x,
        10.0 ** abs(decimals),
    ),
)
register("pow.Tensor_Tensor", _TENSOR_POWER)
register("pow.Scalar", _TENSOR_POWER)
# The in-place forms of `pow` name their overloads after the exponent alone.
register("pow_.Tensor", _TENSOR_POWER.in_place)
register("pow_.Scalar", lambda x, exponent: _power(x, exponent)[0].in_place(x, exponent))


_CONJUGATE = formula(F.conj, "o")


@kernel("conj_physical_")
def conj_physical_(x: Tensor) -> Any:
    # torch leaves the flag of a lazy conjugate to this kernel, and only its memory is to change.
    done = _CONJUGATE.in_place(x.conj() if x.is_conj() else x)
    return done if done is NotImplemented else x


@kernel("complex")
def complex_(real: Tensor, imag: Tensor) -> Any:
    if real.dtype != imag.dtype or real.dtype not in (torch.float32, torch.float64):
        return NotImplemented
    return torch.view_as_complex(torch.stack(torch.broadcast_tensors(real, imag), -1))


@kernel("polar")
def polar(size: Tensor, angle: Tensor) -> Any:
    return complex_(size * angle.cos(), size * angle.sin())
