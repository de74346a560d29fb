"""`torch.autocast("wycl")`, with the policies that torch has for CUDA."""

import functools
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ._bridge import KEY, NAME
from ._registry import library, operator

_LOWERED = (
    "_convolution addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d conv_tbc "
    "conv_transpose1d conv_transpose2d.input conv_transpose3d.input convolution einsum gru_cell "
    "linalg_multi_dot linalg_vecdot linear lstm_cell matmul mm mv prelu rnn_relu_cell "
    "rnn_tanh_cell scaled_dot_product_attention _thnn_fused_gru_cell _thnn_fused_lstm_cell"
)
_IN_FLOAT32 = (
    "acos asin cosh erfinv exp expm1 log log10 log1p log2 pow.Scalar pow.Tensor_Scalar "
    "pow.Tensor_Tensor reciprocal rsqrt sinh softplus tan "
    "cumprod cumsum log_softmax.int logsumexp prod prod.dim_int softmax.int sum sum.dim_IntList "
    "cdist cosine_similarity dist group_norm layer_norm linalg_matrix_norm "
    "linalg_matrix_norm.str_ord linalg_vector_norm native_layer_norm norm.Scalar "
    "norm.ScalarOpt_dim pdist renorm rms_norm "
    "binary_cross_entropy_with_logits cosine_embedding_loss cross_entropy_loss "
    "hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss "
    "multi_margin_loss multilabel_margin_loss nll_loss nll_loss2d poisson_nll_loss "
    "smooth_l1_loss soft_margin_loss triplet_margin_loss "
    "upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d "
    "upsample_nearest2d upsample_nearest3d upsample_trilinear3d _upsample_bicubic2d_aa "
    "_upsample_bilinear2d_aa _upsample_nearest_exact1d _upsample_nearest_exact2d "
    "_upsample_nearest_exact3d"
)
_IN_WIDEST = (
    "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot"
)
_AUTOCAST = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)


def _is_eligible(x: Any) -> bool:
    is_ours = isinstance(x, torch.Tensor) and x.device.type == NAME
    return is_ours and x.is_floating_point() and x.dtype != torch.float64


def _run_in(dtype: torch.dtype, op: Any, /, *args: Any, **kwargs: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST):
        args, kwargs = tree_map_only(_is_eligible, lambda x: x.to(dtype), (args, kwargs))
        return op(*args, **kwargs)


def _run_lowered(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _run_in(torch.get_autocast_dtype(NAME), op, *args, **kwargs)


def _run_in_widest(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    dtypes = (x.dtype for x in tree_leaves((args, kwargs)) if _is_eligible(x))
    widest = functools.reduce(torch.promote_types, dtypes, torch.get_autocast_dtype(NAME))
    return _run_in(widest, op, *args, **kwargs)


for _names, _run in (
    (_LOWERED, _run_lowered),
    (_IN_FLOAT32, functools.partial(_run_in, torch.float32)),
    (_IN_WIDEST, _run_in_widest),
):
    for _op in filter(None, map(operator, _names.split())):
        library.impl(_op, functools.partial(_run, _op), f"Autocast{KEY}")
