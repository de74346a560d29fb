"""Ranges and other tensors that are made from nothing."""

import math
from typing import Any

import torch
from torch import Tensor

from ._arrays import array, wrap, xp
from ._fallback import deliver
from ._registry import kernel


def _like(out: Tensor) -> dict[str, Any]:
    """The options that make an array with the type and the queue of `out`."""
    model = array(out)
    return {"dtype": model.dtype, "device": model.sycl_queue}


@kernel("arange.start_out")
def arange(start: Any, end: Any, step: Any = 1, *, out: Tensor) -> Any:
    is_whole = all(isinstance(number, int) for number in (start, end, step))
    if not (is_whole or out.is_floating_point()) or out.dtype == torch.bool:
        return NotImplemented
    if step == 0:
        raise RuntimeError("step must be nonzero")
    if not (math.isfinite(start) and math.isfinite(end)):
        raise RuntimeError(f"unsupported range: {start} -> {end}")
    if (end - start) * step < 0:
        raise RuntimeError("upper bound and lower bound inconsistent with step sign")
    options = _like(out) | ({} if out.is_floating_point() else {"dtype": xp.int64})
    return _fill(out, wrap(xp.arange(start, end, step, **options)))


def _fill(out: Tensor, values: Tensor) -> Tensor:
    """`deliver`, but the empty tensor that torch's functional forms pass takes over `values`."""
    if out.dtype == values.dtype and out.untyped_storage().nbytes() == 0:
        return out.set_(values)
    return deliver(values.to(out.dtype), out)


@kernel("linspace.out")
def linspace(start: Any, end: Any, steps: int, *, out: Tensor) -> Any:
    if not (out.is_floating_point() or out.is_complex()):
        return NotImplemented
    return _fill(out, wrap(xp.linspace(start, end, steps, **_like(out))))


@kernel("logspace.out")
def logspace(start: Any, end: Any, steps: int, base: float = 10.0, *, out: Tensor) -> Any:
    if not out.is_floating_point():
        return NotImplemented
    wide = torch.promote_types(out.dtype, torch.float32)
    return _fill(out, base ** torch.linspace(start, end, steps, dtype=wide, device=out.device))


@kernel("eye.out", "eye.m_out")
def eye(rows: int, columns: int | None = None, *, out: Tensor) -> Tensor:
    return _fill(out, wrap(xp.eye(rows, columns, **_like(out))))
