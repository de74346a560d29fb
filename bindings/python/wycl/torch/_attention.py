"""`scaled_dot_product_attention`, fused where it can be."""

from typing import Any

import torch
from torch import Tensor

from ._bridge import KEY, computes_with, native
from ._registry import kernel, library, operator

_ATTENTION = operator("scaled_dot_product_attention")
# The operator that torch keeps for other backends. It has a derivative, and shapes for tracing.
_FUSED = "_scaled_dot_product_fused_attention_overrideable"
_FUSED_ATTENTION = operator(_FUSED)
# As many keys as `wycl::nn::Attention` takes.
_MAX_KEYS = 1 << 18


@kernel(_FUSED)
def fused_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: float | None = None,
) -> Any:
    if dropout_p or return_debug_mask:
        return NotImplemented
    y = native.attention((query, key, value), mask, is_causal, scale)
    # The backward pass computes the weights again, so it needs nothing else from here.
    return y, None, None, None, query.shape[2], key.shape[2], None, None, None


@kernel(f"{_FUSED}_backward")
def fused_attention_backward(
    dy: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    wanted: list[bool],
    *saved: Any,
    scale: float | None = None,
) -> Any:
    *_, dropout_p, is_causal, _seed, _offset = saved
    if dropout_p or wanted[3]:
        return NotImplemented
    return *native.attention_backward(dy, (query, key, value), mask, is_causal, scale), None


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Any:
    """Picks the fused operator or torch's formula, as `torch.nn.attention.sdpa_kernel` allows."""
    is_fused = (
        query.ndim == key.ndim == value.ndim == 4
        and query.shape[:2] == key.shape[:2] == value.shape[:2]
        and query.is_floating_point()
        and computes_with(query.device, query.dtype)
        and key.shape[2] <= _MAX_KEYS
        and not dropout_p
        and (mask is None or not (is_causal or mask.requires_grad))
        and torch.backends.cuda.mem_efficient_sdp_enabled()
    )
    arguments = query, key, value, mask, dropout_p, is_causal
    if is_fused:
        return _FUSED_ATTENTION(*arguments, scale=options.get("scale"))[0]
    formula = torch._C.DispatchKey.CompositeImplicitAutograd
    return _ATTENTION._op_dk(formula, *arguments, **options)


for _key in (KEY, f"Autograd{KEY}"):
    library.impl(_ATTENTION, _attention, _key)
