"""The layers of neural networks on wycl, against torch on the CPU, with no fallback."""

import copy
import pathlib
import runpy
from functools import partial

import pytest
import torch
from torch import nn
from torch.nn import functional as F


def results_of(function, inputs, device):
    """The outputs, the gradients of the inputs and parameters, and the buffers afterwards."""
    if isinstance(function, nn.Module):
        function = copy.deepcopy(function).to(device)
    inputs = [x.to(device, copy=True).requires_grad_(x.is_floating_point()) for x in inputs]
    outputs = function(*inputs)
    outputs = [outputs] if isinstance(outputs, torch.Tensor) else list(outputs)
    first = outputs[0]
    slopes = torch.linspace(-1, 2, first.numel()).view(first.shape).to(device, first.dtype)
    first.backward(slopes)
    is_module = isinstance(function, nn.Module)
    leaves = inputs + (list(function.parameters()) if is_module else [])
    buffers = list(function.buffers()) if is_module else []
    found = outputs + [x.grad for x in leaves if x.grad is not None] + buffers
    return [x.detach().cpu() for x in found]


def check(function, inputs, device, tolerance=1e-4):
    found, expected = (results_of(function, inputs, one) for one in (device, "cpu"))
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


LAYERS = [
    (lambda: nn.Conv1d(4, 6, 3, stride=2, padding=2, dilation=2), (2, 4, 11)),
    (lambda: nn.Conv2d(4, 8, (3, 2), stride=(2, 1), padding=1, groups=2), (2, 4, 7, 6)),
    (lambda: nn.Conv2d(4, 4, 3, padding="same", groups=4, bias=False), (4, 7, 6)),
    (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, output_padding=1), (2, 4, 5, 4)),
    (lambda: nn.ConvTranspose3d(2, 3, 2, 2), (1, 2, 3, 2, 4)),
    (lambda: nn.Linear(7, 5), (3, 4, 7)),
    (lambda: nn.MaxPool1d(3, 2, 1), (2, 3, 9)),
    (lambda: nn.MaxPool2d(3, 2, 1, ceil_mode=True, return_indices=True), (2, 3, 8, 7)),
    (lambda: nn.MaxPool3d(2, dilation=2), (2, 5, 6, 4)),
    (lambda: nn.AvgPool2d(3, 2, 1, ceil_mode=True), (2, 3, 8, 7)),
    (lambda: nn.AvgPool2d(3, 2, 1, count_include_pad=False), (3, 8, 7)),
    (lambda: nn.AvgPool3d(2, divisor_override=3), (1, 2, 4, 5, 6)),
    (lambda: nn.AdaptiveAvgPool2d((3, 5)), (2, 3, 8, 4)),
    (lambda: nn.AdaptiveMaxPool2d((3, None), return_indices=True), (2, 3, 8, 4)),
    (lambda: nn.Upsample(scale_factor=1.7), (2, 3, 5, 4)),
    (lambda: nn.Upsample(size=9, mode="nearest-exact"), (2, 3, 5)),
    (lambda: nn.Upsample(scale_factor=(1.1, 2.5), mode="bilinear"), (2, 3, 5, 4)),
    (lambda: nn.Upsample(size=(7, 3), mode="bicubic", align_corners=True), (2, 3, 5, 4)),
    (lambda: partial(F.interpolate, size=(4, 9), mode="bilinear", antialias=True), (2, 3, 15, 4)),
    (lambda: partial(F.interpolate, size=(4, 9), mode="bicubic", antialias=True), (2, 3, 15, 4)),
    (lambda: nn.BatchNorm2d(3), (4, 3, 5, 2)),
    (lambda: nn.BatchNorm1d(3).eval(), (4, 3)),
    (lambda: nn.BatchNorm1d(3, affine=False, track_running_stats=False), (4, 3, 5)),
    (lambda: nn.InstanceNorm2d(3, affine=True, track_running_stats=True), (2, 3, 4, 5)),
    (lambda: nn.GroupNorm(2, 6), (3, 6, 4, 2)),
    (lambda: nn.LayerNorm((4, 5)), (2, 3, 4, 5)),
    (lambda: nn.LayerNorm(5, bias=False), (5,)),
    (lambda: nn.Softmax(1), (2, 5, 3)),
    (lambda: nn.LogSoftmax(-1), (2, 5, 3)),
    (lambda: nn.Softmax(0), ()),
    (lambda: nn.TransformerEncoderLayer(8, 2, 12, dropout=0, activation="gelu"), (5, 2, 8)),
]


@pytest.mark.parametrize(
    "make, shape", LAYERS, ids=lambda one: type(one()).__name__ if callable(one) else ""
)
def test_a_layer_matches_the_cpu_with_its_gradients(device, make, shape):
    layer = make()
    for weights in layer.parameters() if isinstance(layer, nn.Module) else ():
        nn.init.uniform_(weights, -1, 1)
    check(layer, [torch.randn(shape)], device)


def test_channels_last_and_half_precision(device):
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.AvgPool2d(2), nn.Softmax(1))
    x = torch.randn(4, 3, 9, 8).to(memory_format=torch.channels_last)
    check(model.to(memory_format=torch.channels_last), [x], device)
    expected = results_of(model, [x], "cpu")[:2]
    for dtype, tolerance in ((torch.float16, 5e-3), (torch.bfloat16, 5e-2)):
        found = results_of(copy.deepcopy(model).to(dtype), [x.to(dtype)], device)[:2]
        assert found[0].dtype == dtype
        torch.testing.assert_close(found, expected, rtol=0, atol=tolerance, check_dtype=False)


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_losses(device, reduction):
    weights = torch.rand(5)
    for shape, labels in (((5,), ()), ((6, 5), (6,)), ((2, 5, 3, 4), (2, 3, 4))):
        loss = nn.CrossEntropyLoss(weights, ignore_index=1, reduction=reduction)
        check(
            loss,
            [torch.randn(shape), torch.randint(5, labels).clamp(min=1 if labels else 2)],
            device,
        )
    for kind in (nn.MSELoss, nn.HuberLoss):
        check(kind(reduction=reduction), [torch.randn(4, 3), torch.randn(4, 3)], device)


def test_embedding(device):
    for options in ({}, {"padding_idx": 2}, {"scale_grad_by_freq": True}):
        check(nn.Embedding(5, 3, **options), [torch.randint(5, (4, 6))], device)


def test_attention(device):
    operands = [torch.randn(2, 3, length, 4) for length in (5, 7, 7)]
    attend = F.scaled_dot_product_attention
    kept = torch.rand(5, 7) > 0.3
    kept[1] = False
    check(lambda *qkv: attend(*qkv, is_causal=True, scale=0.3), operands, device)
    check(attend, [*operands, kept], device)
    check(attend, [*operands, torch.randn(2, 1, 5, 7)], device)
    check(lambda q, k, v: attend(q, k[:, :1], v[:, :1], enable_gqa=True), operands, device)
    with torch.inference_mode():
        found = attend(*(x.to(device) for x in operands)).cpu()
    torch.testing.assert_close(found, attend(*operands))


def test_a_second_derivative(device):
    def penalty(x, weight):
        y = F.max_pool2d(F.conv2d(x, weight), 2).softmax(1)
        (slopes,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
        return slopes.square().sum()

    check(penalty, [torch.randn(2, 3, 6, 6), torch.randn(4, 3, 3, 3) / 4], device)


def test_dropout_follows_the_seed_and_its_mask(device):
    x = torch.ones(100, 100, device=device, requires_grad=True)
    torch.manual_seed(1)
    y, other = F.dropout(x, 0.75), F.dropout(x, 0.75)
    y.sum().backward()
    torch.manual_seed(1)
    assert torch.equal(F.dropout(x, 0.75), y) and not torch.equal(other, y)
    assert y.cpu().unique().tolist() == [0, 4] and abs(y.mean().item() - 1) < 0.1
    assert torch.equal(x.grad, y)


def test_bad_arguments_are_errors_that_name_the_cause(device):
    x, labels = torch.zeros(2, 3, 4, 4, device=device), torch.tensor([0, 9], device=device)
    for call, kind, words in (
        (lambda: F.conv2d(x, x[:, :2]), RuntimeError, "take 2 channels"),
        (lambda: F.conv2d(x, x.half()), RuntimeError, "one type"),
        (lambda: F.conv2d(x, x, padding=-1), RuntimeError, "negative"),
        (lambda: F.conv2d(x, x.cpu()), RuntimeError, "same device"),
        (lambda: F.max_pool2d(x, 5), RuntimeError, "a window of 5"),
        (lambda: F.avg_pool2d(x, 2, divisor_override=0), RuntimeError, "divisor"),
        (lambda: x.softmax(4), IndexError, "4"),
        (lambda: F.embedding(labels, x[0, 0]), IndexError, "index 9"),
        (lambda: F.nll_loss(x[:, :, 0, 0], labels), IndexError, "index 9"),
    ):
        with pytest.raises(kind, match=words):
            call()


def test_u2net_matches_the_cpu(device):
    """A GPU takes its full size. Elsewhere the odd size exercises the rounding of its pools."""
    source = pathlib.Path(__file__).parents[3] / "examples" / "pytorch" / "u2net.py"
    model = runpy.run_path(str(source))["U2Net"]()
    assert sum(weights.numel() for weights in model.parameters()) == 44_009_869
    hardware = torch.wycl.get_device(device)
    if hardware.backend != "host" and not hardware.is_gpu:
        model = model.down[0]
    side = 320 if hardware.is_gpu else 37
    x = torch.randn(2, 3, side, side)
    with torch.no_grad():
        # Statistics that suit the weights keep the activations from dying away.
        for layer in model.modules():
            layer.momentum = None
        model(x)
        expected = model.eval()(x[:1])
        found = model.to(device)(x[:1].to(device))
    torch.testing.assert_close(found, expected, rtol=0, atol=2e-3, check_device=False)
