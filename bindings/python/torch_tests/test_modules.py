"""The parts of torch that treat an accelerator in a way of their own."""

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_support import agree


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_a_checkpoint_draws_the_same_dropout_again(device, is_reentrant):
    x = torch.ones(200, device=device, requires_grad=True)
    y = checkpoint(nn.Dropout(), x, use_reentrant=is_reentrant)
    state = torch.wycl.get_rng_state(device)
    y.sum().backward()
    assert torch.equal(x.grad, y) and torch.equal(torch.wycl.get_rng_state(device), state)


def test_a_fork_of_the_generators_restores_them(device):
    with torch.random.fork_rng([device.index], device_type="wycl"):
        inside = torch.rand(3, device=device)
    assert torch.equal(torch.rand(3, device=device), inside)


MASKS = [
    (None, None),
    (None, torch.tensor([[False, False, True], [False] * 3])),
    (torch.ones(3, 3, dtype=torch.bool).triu(1), None),
    (torch.eye(3, dtype=torch.bool).roll(1, 0), torch.tensor([[False, False, True], [False] * 3])),
]


@pytest.mark.parametrize("mask, padding", MASKS)
def test_attention_in_inference(device, mask, padding):
    def results(x, mask, padding):
        with torch.no_grad():
            return [
                layer.to(x.device)(x, x, x, padding, needs, mask, averages)
                for needs, averages in ((False, False), (True, False), (True, True))
            ]

    layer = nn.MultiheadAttention(8, 2, batch_first=True).eval()
    nn.init.normal_(layer.in_proj_bias)
    agree(device, results, torch.randn(2, 3, 8), mask, padding)


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("mask, padding", MASKS)
@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu"}])
def test_an_encoder_in_inference(device, mask, padding, options):
    layer = nn.TransformerEncoderLayer(8, 2, 12, batch_first=True, **options)
    encoder, x = nn.TransformerEncoder(layer, 2).eval(), torch.randn(2, 3, 8)
    for weights in encoder.parameters():
        nn.init.uniform_(weights, -1, 1)
    # With gradients, torch takes its plain formulas.
    expected = encoder(x, mask, padding)
    with torch.no_grad():
        actual = encoder.to(device)(
            *(it if it is None else it.to(device) for it in (x, mask, padding))
        )
    torch.testing.assert_close(actual.cpu(), expected, rtol=1e-4, atol=1e-4)


def test_packed_sequences_and_their_gradients(device):
    def results(x):
        packed = nn.utils.rnn.pack_padded_sequence(x, [3, 2])
        output = layer.to(x.device)(packed)[0].data
        return output, torch.autograd.grad(output.square().sum(), list(layer.parameters()))

    layer = nn.LSTM(4, 2)
    agree(device, results, torch.randn(3, 2, 4))


@pytest.mark.parametrize("dim", [0, 2])
def test_weight_norm_and_its_gradients(device, dim):
    def results(x):
        y = layer.to(x.device)(x)
        return y, torch.autograd.grad(y.square().sum(), list(layer.parameters()))

    layer = nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 4, 3), dim=dim)
    agree(device, results, torch.randn(1, 2, 5))


def test_a_compiled_module_and_its_gradients():
    def results(x):
        y = torch.compile(model.to(x.device), backend="aot_eager", fullgraph=True)(x)
        return y, torch.autograd.grad(y.sum(), list(model.parameters()))

    model = nn.Sequential(nn.Linear(3, 4), nn.GELU(), nn.LayerNorm(4), nn.Linear(4, 1))
    agree(torch.device("wycl:0"), results, torch.randn(2, 3))
