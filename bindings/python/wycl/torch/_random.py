"""Random numbers, from each device's Philox stream. A CPU generator that is passed gives a seed."""

import math
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ._bridge import native
from ._fallback import deliver
from ._formula import F, formula
from ._registry import kernel

Generator: TypeAlias = "torch.Generator | None"


def _seed(generator: Generator) -> int | None:
    if generator is None:
        return None
    return int(torch.empty((), dtype=torch.long, device="cpu").random_(generator=generator))


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


def _fractions(like: Tensor, generator: Generator) -> Tensor:
    """Numbers in [0, 1) of the shape of `like`, with at least single precision."""
    if like.dtype not in (torch.float32, torch.float64):
        like = torch.empty_like(like, dtype=torch.float32)
    return native.uniform(like, _seed(generator), 0.0, 1.0)


def _parts(x: Tensor) -> Tensor:
    return torch.view_as_real(x) if x.is_complex() else x


_BELOW = formula(lambda x, low, high: F.where(x < high, x, low), "ovv")


@kernel("uniform_")
def uniform_(x: Tensor, low: float = 0, high: float = 1, *, generator: Generator = None) -> Tensor:
    values = native.uniform(_parts(x), _seed(generator), low, high)
    # Rounding can reach the end of the range.
    _parts(x).copy_(values if (low, high) == (0, 1) else _BELOW.in_place(values, low, high))
    return x


@kernel("normal_")
def normal_(x: Tensor, mean: float = 0, std: float = 1, *, generator: Generator = None) -> Tensor:
    each = std / math.sqrt(2) if x.is_complex() else std
    _parts(x).copy_(native.normal(_parts(x), _seed(generator), mean, each))
    return x


@kernel("normal.Tensor_float", "normal.float_Tensor", "normal.Tensor_Tensor")
def normal(mean: Any, std: Any = 1.0, *, generator: Generator = None) -> Tensor:
    _require(bool(torch.as_tensor(std >= 0).all()), "normal expects std >= 0.0")
    model = torch.broadcast_tensors(*(x for x in (mean, std) if isinstance(x, Tensor)))[0]
    return model.new_empty(model.shape).normal_(generator=generator).mul_(std).add_(mean)


@kernel("random_.from")
def random_between(x: Tensor, low: int, high: int | None, *, generator: Generator = None) -> Tensor:
    if x.is_floating_point():
        greatest = round(2 / torch.finfo(x.dtype).eps)
    else:
        greatest = 1 if x.dtype == torch.bool else torch.iinfo(x.dtype).max
        least = 0 if x.dtype == torch.bool else torch.iinfo(x.dtype).min
        is_inside = least <= low and (high is None or high - 1 <= greatest)
        _require(is_inside, f"the range from {low} to {high} is out of bounds for {x.dtype}")
    return x.copy_(
        native.integers(x, _seed(generator), low, greatest + 1 if high is None else high)
    )


@kernel("random_", "random_.to")
def random_(x: Tensor, high: int | None = None, *, generator: Generator = None) -> Tensor:
    return random_between(x, 0, high, generator=generator)


@kernel("bernoulli_.float", "bernoulli_.Tensor", mixes_devices=True)
def bernoulli_(x: Tensor, p: Any = 0.5, *, generator: Generator = None) -> Tensor:
    if isinstance(p, Tensor):
        p = p.to(x.device)
    else:
        _require(0 <= p <= 1, f"bernoulli_ expects p to be in [0, 1], but got p={p}")
    return x.copy_(_fractions(x, generator) < p)


@kernel("bernoulli.out")
def bernoulli(p: Tensor, *, generator: Generator = None, out: Tensor) -> Tensor:
    return deliver(_fractions(p, generator) < p, out)


# Half a step keeps a fraction of single precision above zero.
_EXPONENTIAL = formula(lambda u, rate: -F.log1p(-F.maximum(u, 2.0**-25)) / rate, "ov")
_CAUCHY = formula(lambda u, median, sigma: median + sigma * F.tan(math.pi * (u - 0.5)), "ovv")


@kernel("exponential_")
def exponential_(x: Tensor, rate: float = 1, *, generator: Generator = None) -> Tensor:
    _require(rate > 0, f"exponential_ expects lambda > 0.0, but found lambda={rate}")
    _require(x.is_floating_point(), f"exponential_ expects a floating point dtype, not {x.dtype}")
    return x.copy_(_EXPONENTIAL(_fractions(x, generator), rate))


@kernel("geometric_")
def geometric_(x: Tensor, p: float, *, generator: Generator = None) -> Tensor:
    _require(0 < p < 1, f"geometric_ expects p to be in (0, 1), but got p={p}")
    return x.copy_(_EXPONENTIAL(_fractions(x, generator), -math.log1p(-p)).ceil_())


@kernel("cauchy_")
def cauchy_(
    x: Tensor, median: float = 0, sigma: float = 1, *, generator: Generator = None
) -> Tensor:
    _require(sigma > 0, f"cauchy_ expects sigma > 0.0, but found sigma={sigma}")
    _require(x.is_floating_point(), f"cauchy_ expects a floating point dtype, not {x.dtype}")
    return x.copy_(_CAUCHY(_fractions(x, generator), median, sigma))


@kernel("log_normal_")
def log_normal_(
    x: Tensor, mean: float = 1, std: float = 2, *, generator: Generator = None
) -> Tensor:
    _require(std > 0, f"log_normal_ expects std > 0.0, but found std={std}")
    return x.normal_(mean, std, generator=generator).exp_()


@kernel("randperm.generator_out")
def randperm(count: int, *, generator: Generator, out: Tensor) -> Tensor:
    keys = out.new_empty(count, dtype=torch.long).random_(generator=generator)
    return deliver(keys.argsort().to(out.dtype), out)


@kernel("multinomial")
def multinomial(
    weights: Tensor, count: int, replacement: bool = False, *, generator: Generator = None
) -> Any:
    if weights.ndim not in (1, 2) or not weights.is_floating_point() or count <= 0:
        return NotImplemented
    weights = weights.to(torch.promote_types(weights.dtype, torch.float32))
    totals = weights.sum(-1, keepdim=True)
    _require(
        bool((weights >= 0).all() & (totals > 0).all() & totals.isfinite().all()),
        "invalid multinomial distribution (an element is inf, nan or < 0, or the sum is 0)",
    )
    if count == 1 or not replacement:
        # The first of exponential clocks with these rates to ring.
        speeds = weights / torch.empty_like(weights).exponential_(generator=generator)
        return speeds.argmax(-1, keepdim=True) if count == 1 else speeds.topk(count).indices
    # The rounding of a parallel scan must not give a width to a weight of zero.
    ends = weights.cumsum(-1).masked_fill_(weights == 0, 0).cummax(-1).values
    points = _fractions(weights.new_empty((*weights.shape[:-1], count)), generator)
    return torch.searchsorted(ends, (1 - points) * ends[..., -1:])
