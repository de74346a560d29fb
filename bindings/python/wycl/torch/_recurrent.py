"""The cells of `nn.LSTM` and `nn.GRU`, which torch expects of every accelerator."""

from typing import Any

import torch
from torch import Tensor

from ._registry import kernel

aten = torch.ops.aten


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


@kernel("_thnn_fused_lstm_cell")
def lstm_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    sums = _biased(from_input, input_bias) + _biased(from_hidden, hidden_bias)
    gates = sums.sigmoid()
    admit, forget, candidate, emit = gates.chunk(4, 1)
    candidate.copy_(sums.chunk(4, 1)[2].tanh())
    new_cell = torch.addcmul(forget * cell, admit, candidate)
    return emit * new_cell.tanh(), new_cell, gates


@kernel("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_backward(
    grad_hidden: Tensor | None,
    grad_cell: Tensor | None,
    cell: Tensor,
    new_cell: Tensor,
    gates: Tensor,
    has_bias: bool,
) -> Any:
    admit, forget, candidate, emit = gates.chunk(4, 1)
    grad_hidden = torch.zeros_like(cell) if grad_hidden is None else grad_hidden
    squashed = new_cell.tanh()
    grad = _biased(aten.tanh_backward(grad_hidden * emit, squashed), grad_cell)
    parts = [
        aten.sigmoid_backward(grad * candidate, admit),
        aten.sigmoid_backward(grad * cell, forget),
        aten.tanh_backward(grad * admit, candidate),
        aten.sigmoid_backward(grad_hidden * squashed, emit),
    ]
    grad_gates = torch.cat(parts, 1)
    return grad_gates, grad * forget, grad_gates.sum(0) if has_bias else None


@kernel("_thnn_fused_gru_cell")
def gru_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    inputs = _biased(from_input, input_bias).chunk(3, 1)
    hiddens = _biased(from_hidden, hidden_bias).chunk(3, 1)
    reset, keep = ((inputs[gate] + hiddens[gate]).sigmoid_() for gate in (0, 1))
    candidate = torch.addcmul(inputs[2], reset, hiddens[2]).tanh_()
    saved = torch.cat([reset, keep, candidate, hidden, hiddens[2]], 1)
    return candidate.lerp(hidden, keep), saved


@kernel("_thnn_fused_gru_cell_backward")
def gru_cell_backward(grad: Tensor, saved: Tensor, has_bias: bool) -> Any:
    reset, keep, candidate, hidden, from_hidden = saved.chunk(5, 1)
    grad_keep = aten.sigmoid_backward(grad * (hidden - candidate), keep)
    grad_candidate = aten.tanh_backward(grad * (1 - keep), candidate)
    grad_reset = aten.sigmoid_backward(grad_candidate * from_hidden, reset)
    grad_gates = [
        torch.cat([grad_reset, grad_keep, last], 1)
        for last in (grad_candidate, grad_candidate * reset)
    ]
    return *grad_gates, grad * keep, *(one.sum(0) if has_bias else None for one in grad_gates)
