"""Guards for the composite operators that take any tensor's address for one of the host's."""

import functools
from typing import Any, NoReturn

import torch

from ._bridge import KEY
from ._registry import library, operator

_CPU_ONLY = (
    "_reshape_from_tensor _saturate_weight_to_fp16 choose_qparams_optimized "
    "_sobol_engine_draw _sobol_engine_ff_ _sobol_engine_initialize_state_ _sobol_engine_scramble_ "
    "fbgemm_linear_fp16_weight fbgemm_linear_fp16_weight.out "
    "fbgemm_linear_fp16_weight_fp32_activation fbgemm_linear_fp16_weight_fp32_activation.out "
    "fbgemm_linear_int8_weight fbgemm_linear_int8_weight_fp32_activation "
    "fbgemm_linear_quantize_weight fbgemm_pack_gemm_matrix_fp16 "
    "fbgemm_pack_quantized_matrix fbgemm_pack_quantized_matrix.KN"
)
_PACKED_SEQUENCES = "gru.data lstm.data rnn_relu.data rnn_tanh.data"


def _refuse(op: Any, *args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(f"{op.name()} takes only tensors of the CPU")


def _with_sizes_on_cpu(op: Any, data: torch.Tensor, batch_sizes: torch.Tensor, *rest: Any) -> Any:
    if not batch_sizes.is_cpu:
        raise RuntimeError(f"{op.name()} needs batch_sizes on the CPU, not on {batch_sizes.device}")
    return op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, data, batch_sizes, *rest)


for _names, _guard in ((_CPU_ONLY, _refuse), (_PACKED_SEQUENCES, _with_sizes_on_cpu)):
    for _op in filter(None, map(operator, _names.split())):
        for _key in (KEY, f"Autograd{KEY}"):
            library.impl(_op, functools.partial(_guard, _op), _key)
