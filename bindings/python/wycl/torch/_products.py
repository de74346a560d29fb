"""Matrix products and distances."""

from typing import Any

import torch
from torch import Tensor

from ._bridge import native
from ._formula import formula
from ._registry import kernel, register

register("mm", native.mm)
register("bmm", native.bmm)

_BLEND = formula(lambda product, x, alpha, beta: alpha * product + beta * x, "ooff")
_SCALE = formula(lambda product, alpha: alpha * product, "of")


def _added(x: Tensor, product: Tensor, beta: Any, alpha: Any) -> Tensor:
    if x.dtype != product.dtype:
        raise RuntimeError(
            f"expected operands of the same dtype, not {x.dtype} and {product.dtype}"
        )
    # With a `beta` of zero, NaNs in `x` do not count.
    if beta == 0:
        x.expand_as(product)
        return product if alpha == 1 else _SCALE.in_place(product, alpha)
    return _BLEND.in_place(product, x, alpha, beta)


def _check_vectors(*vectors: Tensor) -> None:
    if any(vector.ndim != 1 for vector in vectors):
        raise RuntimeError(f"1D tensors expected, not {[list(one.shape) for one in vectors]}")


def addmm(x: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    return _added(x, native.mm(a, b), beta, alpha)


register("addmm", native.biased_mm, otherwise=addmm)


@kernel("baddbmm")
def baddbmm(x: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    return _added(x, native.bmm(a, b), beta, alpha)


@kernel("addbmm")
def addbmm(x: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Any:
    if a.ndim != 3 or b.ndim != 3 or len(a) != len(b):
        return NotImplemented
    return _added(x, native.mm(a.transpose(0, 1).flatten(1), b.flatten(0, 1)), beta, alpha)


@kernel("addmv")
def addmv(x: Tensor, matrix: Tensor, vector: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    _check_vectors(vector)
    return _added(x, native.mm(matrix, vector.unsqueeze(1)).squeeze(1), beta, alpha)


@kernel("dot")
def dot(a: Tensor, b: Tensor) -> Tensor:
    _check_vectors(a, b)
    return native.mm(a.unsqueeze(0), b.unsqueeze(1)).view(())


@kernel("vdot")
def vdot(a: Tensor, b: Tensor) -> Tensor:
    return dot(a.conj(), b)


# The differences that `cdist` holds at a time.
_DIFFERENCES_AT_ONCE = 1 << 24


@kernel("_cdist_forward")
def cdist(a: Tensor, b: Tensor, order: float, mode: int | None) -> Any:
    if min(a.ndim, b.ndim) < 2 or a.shape[-1] != b.shape[-1] or order < 0:
        return NotImplemented
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    result = a.new_zeros(*batch, a.shape[-2], b.shape[-2])
    each_row = batch.numel() * b.shape[-2] * b.shape[-1]
    step = max(_DIFFERENCES_AT_ONCE // max(each_row, 1), 1)
    for start in range(0, a.shape[-2] if each_row else 0, step):
        differences = a[..., start : start + step, None, :] - b.unsqueeze(-3)
        result[..., start : start + step, :] = torch.linalg.vector_norm(differences, order, -1)
    return result


@kernel("_pdist_forward")
def pdist(x: Tensor, order: float = 2) -> Tensor:
    is_above = torch.ones(len(x), len(x), dtype=torch.bool, device=x.device).triu(1)
    return cdist(x, x, order, None)[is_above]
