"""`_foreach_` operators and optimizers against torch on the CPU."""

import pytest
import torch
from torch_support import agree, run_script

# Around a work-group's share, and more of them than a dispatch and a command take.
LENGTHS = [1, 0, 255, 256, 257, 1023, 1024, 1025, 5000, *range(2, 12)]


def tensors():
    return [torch.randn(length) for length in LENGTHS]


def test_lists_of_any_lengths_and_scalars(device):
    def results(xs, ys):
        factors = [0.5 * n for n in range(len(xs))]
        torch._foreach_addcmul_(xs, ys, ys, factors)
        torch._foreach_mul_(ys, xs[0][0])
        torch._foreach_lerp_(ys, xs, 0.25)
        return xs, ys, torch._foreach_add(xs, ys, alpha=2), torch._foreach_maximum(xs, 0.5)

    agree(device, results, tensors(), tensors())


def test_lists_of_any_layouts_and_types(device):
    def results(flat, square):
        xs = [flat[1:5], flat[5:9], flat[9::3], square.t(), square.half(), square[0].long()]
        ys = [flat[:1].clone(), square[0].clone(), flat[:7].clone(), *[square.clone()] * 2, xs[5]]
        torch._foreach_mul_(xs, ys)
        return flat, xs, torch._foreach_sqrt(torch._foreach_abs(xs))

    agree(device, results, torch.randn(30), 4 * torch.randn(4, 4))


def test_entries_that_share_elements_take_effect_in_turn(device):
    def results(a, b, c):
        torch._foreach_add_([a, b, a, c], [b, a, c, a])
        return a, b, c

    agree(device, results, *torch.randn(3, 3000))


def test_bad_lists_are_refused_and_writes_reach_autograd(device):
    a, b = torch.ones(2, device=device), torch.ones(3, device=device)
    with pytest.raises(RuntimeError, match="broadcast"):
        torch._foreach_add_([a, a], [a, b])
    with pytest.raises(RuntimeError, match="same number"):
        torch._foreach_add_([a, a], [a])
    assert a.tolist() == [1, 1]
    loss = (torch.ones_like(a, requires_grad=True) * a).sum()
    torch._foreach_mul_([a], 2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


FUSED = [
    ("Adam", {}),
    ("Adam", {"weight_decay": 0.1, "amsgrad": True, "maximize": True, "betas": (0.0, 0.5)}),
    ("AdamW", {"weight_decay": 0.5}),
    ("SGD", {"weight_decay": 0.1, "maximize": True}),
    ("SGD", {"momentum": 0.9, "dampening": 0.2}),
    ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ("Adagrad", {"lr_decay": 0.1, "weight_decay": 0.1}),
]
OTHERS = ["Adadelta", "Adamax", "ASGD", "NAdam", "RAdam", "RMSprop", "Rprop", "Adafactor"]


@pytest.mark.parametrize(
    "name, settings, fused",
    [(*one, fused) for one in FUSED for fused in (None, True)]
    + [(one, {}, None) for one in OTHERS],
    ids=str,
)
def test_optimizers_follow_the_cpu(device, name, settings, fused):
    def trained(parameters, gradients):
        how = {"fused": True} if fused and not parameters[0].is_cpu else {}
        optimizer = getattr(torch.optim, name)(parameters, lr=0.1, **settings, **how)
        for step in gradients:
            for parameter, gradient in zip(parameters, step, strict=True):
                parameter.grad = gradient
            optimizer.step()
        return parameters

    def some():
        return [torch.randn(shape) for shape in [(1,), (3, 5), (1025,)]]

    agree(device, trained, some(), [some() for _ in range(3)], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("form", ["foreach", "fused"])
def test_a_step_fits_a_memory_limit_that_each_tensor_does(form):
    script = f"""
        torch.manual_seed(0)
        values, found = torch.randn(12, 16384), []
        for device in ("cpu", DEVICE):
            weights = [row.to(device, copy=True).requires_grad_() for row in values]
            for weight in weights:
                weight.grad = weight.detach() * 2
            torch.optim.Adam(weights, 0.1, {form}=True).step()
            found.append([weight.cpu() for weight in weights])
        torch.testing.assert_close(*found)
    """
    run_script(script, WYCL_MEMORY_LIMIT="512K")
