"""The fused operators that `nn.MultiheadAttention` and `nn.TransformerEncoder` choose for inference."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ._registry import kernel, register

# What torch's `mask_type` is for a mask with the axes batch and keys.
_KEY_PADDING = 1


@kernel("_native_multi_head_attention")
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    needs_weights: bool = True,
    averages_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    query, key, value = (
        functional.linear(*part).unflatten(-1, (heads, -1)).transpose(1, 2)
        for part in zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    )
    if mask is not None and mask.dtype == torch.bool:
        mask = query.new_zeros(mask.shape).masked_fill_(mask, -torch.inf)
    if mask is not None and mask_type == _KEY_PADDING:
        mask = mask[:, None, None]
    weights = None
    if needs_weights:
        scores = query @ key.mT * (width // heads) ** -0.5
        weights = (scores if mask is None else scores + mask).softmax(-1)
        mixed = weights @ value
        weights = weights.mean(1) if averages_weights else weights
    else:
        mixed = functional.scaled_dot_product_attention(query, key, value, mask)
    return functional.linear(mixed.transpose(1, 2).flatten(2), out_weight, out_bias), weights


@kernel("_transformer_encoder_layer_fwd")
def encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (has_gelu, norms_first, eps) = rest[:4], rest[4:7]
    norms, widening, narrowing = (rest[7:9], rest[9:11]), rest[11:13], rest[13:15]
    mask, mask_type = (*rest[15:], None, None)[:2]
    activation = functional.gelu if has_gelu else functional.relu

    def attend(x: Tensor) -> Tensor:
        arguments: Any = *projections, mask, False, False, mask_type
        return attention(x, x, x, width, heads, *arguments)[0]

    def feed(x: Tensor) -> Tensor:
        return functional.linear(activation(functional.linear(x, *widening)), *narrowing)

    for block, norm in zip((attend, feed), norms, strict=True):
        if norms_first:
            x = x + block(functional.layer_norm(x, [width], *norm, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], *norm, eps)
    return x


# The encoder asks this before it turns its input into a nested tensor, which wycl lacks.
register("_nested_tensor_from_mask_left_aligned", lambda x, mask: False)
