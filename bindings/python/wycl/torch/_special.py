"""Special functions that take a few formulas in turn."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from ._bridge import Kernel
from ._formula import F, Term, formula
from ._registry import register


def _in_full_precision(function: Kernel) -> Kernel:
    """Has `function` see float32 or float64 alone."""

    @functools.wraps(function)
    def converting(x: Tensor) -> Any:
        if x.is_complex():
            return NotImplemented
        dtype = torch.result_type(x, 1.0)
        return function(x.to(torch.promote_types(dtype, torch.float32))).to(dtype)

    return converting


def _erfinv_guess(x: Term) -> Term:
    """Winitzki's approximation, within 0.2%."""
    logarithm = F.log1p(-x * x)
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    excess = -logarithm / 0.147
    return F.sqrt(excess / (F.sqrt(middle * middle + excess) + middle))


def _erfinv_step(y: Term, x: Term, rest: Term) -> Term:
    """A step of Halley's method towards erf y = |x|, where `rest` is 1 - |x|."""
    miss = F.where(abs(x) < 0.5, F.erf(y) - abs(x), rest - F.erfc(y))
    ratio = miss * (math.sqrt(math.pi) / 2) * F.exp(y * y)
    return y - ratio / (1 + y * ratio)


_ERFINV_GUESS = formula(_erfinv_guess, "o", floats=True)
_ERFINV_STEP = formula(_erfinv_step, "ooo", floats=True)
_ERFINV_END = formula(lambda y, x: F.copysign(F.where(F.equal(abs(x), 1), math.inf, y), x), "oo")


def erfinv(x: Tensor) -> Tensor:
    # Within one kernel NVIDIA's compiler reorders the subtractions, which loses the tail's digits.
    y, rest = _ERFINV_GUESS(x), 1 - x.abs()
    for _ in range(2 if x.dtype == torch.float32 else 3):
        _ERFINV_STEP.in_place(y, x, rest)
    return _ERFINV_END.in_place(y, x)


# From here on Stirling's series is exact to double precision with these Bernoulli numbers.
_FAR = 10
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)


def _series(coefficients: list[float]) -> Any:
    """The formula of a polynomial in 1 / z², given from its constant term up."""

    def horner(z: Term) -> Any:
        total: Any = coefficients[-1]
        for coefficient in reversed(coefficients[:-1]):
            total = total / (z * z) + coefficient
        return total

    return formula(horner, "o")


def _steps(term: Kernel, join: Kernel) -> Any:
    """The formula that joins `term(z + k)` for five `k` from `first` on, where that is not far."""

    def joined(total: Term, z: Term, first: Term) -> Term:
        later, at = total, z + first
        for _ in range(_FAR // 2):
            later, at = join(later, term(at)), at + 1
        return F.where(z < _FAR, later, total)

    return formula(joined, "oov")


def _turn(x: Term) -> Term:
    """πx, less a whole multiple of π."""
    return math.pi * (x - F.round(x))


_REFLECTED = formula(lambda x: F.where(x < 0, 1 - x, x), "o")
_SHIFTED = formula(lambda z: F.where(z < _FAR, z + _FAR, z), "o")
_PRODUCT = _steps(lambda at: at, F.multiply)
_RECIPROCALS = _steps(lambda at: 1 / at, F.add)
_LGAMMA_SERIES = _series([b / (2 * n * (2 * n - 1)) for n, b in enumerate(_BERNOULLI, 1)])
_DIGAMMA_SERIES = _series([b / (2 * n) for n, b in enumerate(_BERNOULLI, 1)])
_LGAMMA = formula(
    lambda series, z, product: (
        (z - 0.5) * (F.log(z) - 1) - F.log(product) + (math.log(2 * math.pi) - 1) / 2 + series / z
    ),
    "ooo",
)
_LGAMMA_END = formula(
    lambda y, x: F.where(
        F.isinf(x),
        math.inf,
        F.where(
            x < 0,
            F.log(math.pi / abs(F.sin(_turn(x)))) - y,
            F.where(F.equal(x, 1) | F.equal(x, 2), 0, y),
        ),
    ),
    "oo",
)
_DIGAMMA = formula(lambda series, z, steps: F.log(z) - 0.5 / z - series / (z * z) - steps, "ooo")
_DIGAMMA_END = formula(
    lambda y, x: F.where(
        x < 0,
        F.where(F.equal(x, F.round(x)), math.nan, y - math.pi / F.tan(_turn(x))),
        F.where(F.equal(x, 0), -1 / x, y),
    ),
    "oo",
)


def _by_recurrence(steps: Any, start: int, series: Any, far: Any, end: Any) -> Kernel:
    """A function that is reflected to the positive numbers, and stepped from there to far ones."""

    def function(x: Tensor) -> Tensor:
        z = _REFLECTED(x)
        total = torch.full_like(z, start)
        for first in (0, _FAR // 2):
            steps.in_place(total, z, first)
        _SHIFTED.in_place(z)
        return end.in_place(far.in_place(series(z), z, total), x)

    return function


for _name, _function in {
    "erfinv": erfinv,
    "lgamma": _by_recurrence(_PRODUCT, 1, _LGAMMA_SERIES, _LGAMMA, _LGAMMA_END),
    "digamma": _by_recurrence(_RECIPROCALS, 0, _DIGAMMA_SERIES, _DIGAMMA, _DIGAMMA_END),
}.items():
    register(_name, _in_full_precision(_function))
