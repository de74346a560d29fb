"""Operators against torch on the CPU, at the edges that its OpInfo samples leave out."""

import itertools
import json
import math
import operator
import os
import re
from pathlib import Path

import pytest
import torch
from torch._decomp import decomposition_table
from torch_support import REALS, agree, finish, has_fp64, manual, require, start

ATEN_NAMES = {name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::")}
LISTS = manual("pytorch-operators.md")
EDGES = torch.tensor([0.0, -0.0, 1, -1, 2, 0.5, -2.5, 30, -30, 1e30, math.inf, -math.inf, math.nan])


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_the_opinfo_samples_pass(tmp_path):
    require("expecttest")
    runner, file = Path(__file__).with_name("opinfo.py"), tmp_path / "verdicts.json"
    finish(start(runner, "--samples=2", "--jobs=2", "--json", file))
    outcomes = {name: one["outcome"] for name, one in json.loads(file.read_text()).items()}
    failed = {name for name, outcome in outcomes.items() if outcome in ("failed", "crashed")}
    assert not {name for name in failed if "sparse" not in name and "jiterator" not in name}
    _, native, on_cpu, _ = (re.findall(r"`([\w.-]+)`", part) for part in LISTS.split("\n## "))
    assert {outcomes.get(name, "native") for name in native} == {"native"} and len(native) >= 450
    assert {name for name in outcomes if outcomes[name] == "fallback"} <= set(on_cpu)
    assert list(outcomes.values()).count("native") >= 450 and len(outcomes) - len(failed) >= 640


def test_all_of_core_aten_has_a_kernel_or_is_made_of_others():
    keys = [
        key
        for name, key in torch._C.DispatchKey.__members__.items()
        if name == "PrivateUse1" or name.startswith("Composite")
    ]
    packets = (getattr(torch.ops.aten, name[6:].partition(".")[0], None) for name in ATEN_NAMES)
    overloads = {getattr(one, name) for one in packets if one for name in one.overloads()}
    core = [op for op in overloads if torch.Tag.core in op.tags and op.name() in ATEN_NAMES]
    assert len(core) > 180
    for op in core:
        assert op in decomposition_table or any(map(op.has_kernel_for_dispatch_key, keys)), op


def test_a_scalar_reaches_a_comparison(device):
    assert (torch.tensor([0.1, 0.3, 12.5], device=device) > 0.25).tolist() == [False, True, True]
    assert torch.full((3,), -math.inf, device=device).tolist() == [-math.inf] * 3
    agree(device, lambda x: (x == 0.1, x.half() == 0.1, x.bfloat16() <= 0.1), torch.tensor([0.1]))


def test_a_product_is_written_into_a_view(device):
    a, z = torch.tensor([[1.0, 2, 3], [4, 5, 6]], device=device), torch.zeros(2, 4, device=device)
    torch.matmul(a, a.T, out=z[:, 1:3])
    assert z.tolist() == [[0, 14, 32, 0], [0, 32, 77, 0]]


def test_types_are_promoted_as_torch_does():
    device = torch.device("wycl:0")
    tensors = [torch.tensor([3, 1]).to(dtype) for dtype in [*REALS, torch.complex64]]
    operands = [*tensors, *(x[0] for x in tensors), True, 2, 2.5, 2j]
    for a, b in itertools.product(operands[:20], operands):
        if "complex32" not in str(torch.result_type(a, b)):
            agree(device, operator.mul, a, b)
    agree(device, lambda x: (x / 2, x.sqrt(), x - 5, x + 300, x > -1), tensors[1])
    with pytest.raises(RuntimeError, match="can't be cast"):
        tensors[4].to(device).mul_(2.5)
    with pytest.raises(RuntimeError, match="cannot hold the value 0.5"):
        torch.add(*[tensors[4].to(device)] * 2, alpha=0.5)


def test_a_filling_must_fit(device):
    x = torch.zeros(2, dtype=torch.uint8, device=device)
    for fill in (x.fill_, lambda value: x.masked_fill_(x < 255, value)):
        with pytest.raises(RuntimeError, match="cannot hold the value 256"):
            fill(256)
        assert fill(2.9).tolist() == [2, 2] and fill(-2).tolist() == [254, 254]


def test_the_default_dtype_is_followed(device):
    torch.set_default_dtype(torch.float16)
    try:
        agree(device, lambda x: (x / 2, x * 0.5, torch.ones(2, device=x.device)), torch.arange(3))
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "name",
    [
        "relu",
        "sigmoid",
        "sign",
        "erf",
        "erfc",
        "erfinv",
        "lgamma",
        "digamma",
        "nan_to_num",
        "logit",
        "frac",
        "angle",
    ],
)
def test_functions_at_special_values(device, name):
    # Versions of torch disagree on the angle of -0.
    agree(device, getattr(torch, name), EDGES + 0 if name == "angle" else EDGES)


@pytest.mark.parametrize(
    "name, low, high, absolute",
    [
        ("erf", -6, 6, 0),
        ("erfc", -6, 9, 0),
        ("erfinv", -1, 1, 0),
        ("lgamma", -20, 100, 100),
        ("digamma", -20, 100, 100),
    ],
)
def test_special_functions_keep_their_digits(device, name, low, high, absolute):
    for dtype in [torch.float32, torch.float64][: 1 + has_fp64(device)]:
        x = torch.cat([torch.linspace(low, high, 4002), 10 ** torch.linspace(-30, 0, 50)]).to(dtype)
        actual, eps = getattr(torch, name)(x.to(device)).cpu(), torch.finfo(dtype).eps
        expected = getattr(torch, name)(x.double()).to(dtype)
        torch.testing.assert_close(
            actual, expected, rtol=(8 + absolute) * eps, atol=absolute * eps, equal_nan=True
        )


def test_divisions_round_as_torch_does(device):
    def quotients(a, b):
        modes = [torch.div(a, b, rounding_mode=mode) for mode in ("trunc", "floor", None)]
        return *modes, a % b, a.fmod(b), a**b

    a, b = torch.cartesian_prod(torch.arange(-7, 8), torch.tensor([-3, -2, -1, 1, 2, 3])).T
    agree(device, quotients, a, b)
    agree(device, quotients, a / 2, b.float())


def test_results_keep_the_memory_format(device):
    x = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    for function in (
        torch.relu,
        torch.clone,
        torch.ones_like,
        lambda x: torch.cat([x, x], 1).half(),
    ):
        assert function(x.to(device)).stride() == function(x).stride()
    agree(device, lambda x: torch.cat([x, x[:, :, :2].int(), x.new_empty(0)], 2), x)


@pytest.mark.parametrize("count", [0, 1, 2, 257, 70000])
def test_values_that_meet_at_an_index_are_all_combined(device, count):
    def combined(index, values):
        table = values.new_ones(6, 2)
        wide = index[:, None].expand(-1, 2)
        return (
            table.index_add(0, index, values, alpha=2),
            table.t().contiguous().t().index_put_((index - 6,), values, accumulate=True),
            table.index_put((index, index % 2), values[:, 0], accumulate=True),
            table.scatter_add(0, wide, values),
            *(
                table.scatter_reduce(0, wide, values, how, include_self=False)
                for how in ("amax", "mean")
            ),
        )

    agree(device, combined, torch.randint(5, (count,)) ** 2 // 4, torch.randint(-9, 9, (count, 2)))


def test_sums_at_an_index_repeat_exactly(device):
    index, values = torch.randint(3, (5000,), device=device), torch.randn(5000, device=device)
    first, second = (values.new_zeros(3).index_add_(0, index, values) for _ in range(2))
    assert torch.equal(first, second)
    agree(device, lambda i, v: v.new_zeros(3).index_add_(0, i, v), index, values, rtol=0, atol=1e-3)


def test_a_bad_index_is_named_and_nothing_is_written(device):
    x = torch.zeros(4, device=device)
    for bad in (4, -1, -5, 2**40):
        index, ones = torch.tensor([0, bad], device=device), torch.ones(2, device=device)
        uses = [
            lambda index=index: x.gather(0, index),
            lambda index=index: x.index_select(0, index),
            lambda index=index: x.scatter_(0, index, 1.0),
            lambda index=index, ones=ones: x.scatter_add_(0, index, ones),
            lambda index=index, ones=ones: x.index_add_(0, index, ones),
            lambda index=index: x[index],
            lambda index=index, ones=ones: x.index_put_((index,), ones, accumulate=True),
        ]
        for use in uses[:5] if bad == -1 else uses:
            with pytest.raises(IndexError, match=f"index {bad} "):
                use()
    assert x.tolist() == [0] * 4


def test_an_assertion_raises_its_message(device):
    torch._assert_async(torch.ones(1, device=device))
    with pytest.raises(RuntimeError, match="it is zero"):
        torch._assert_async(torch.zeros((), device=device), "it is zero")


def test_errors_are_the_classes_that_torch_raises(device):
    x = torch.ones(2, 3, device=device)
    with pytest.raises(RuntimeError, match=r"aten::mm: .*\[2, 3\] and \[2, 3\]"):
        x @ x
    with pytest.raises(RuntimeError, match="aten::add.Tensor: .*do not broadcast"):
        x + x.T
    with pytest.raises(IndexError):
        x.sum(2)
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(2**45, device=device)


@pytest.mark.parametrize("length", [1, 2, 63, 64, 65, 67, 134, 4096, 4099])
def test_fourier_transforms_of_any_length(device, length):
    def transforms(x):
        spectrum = torch.fft.rfft(x, norm="ortho")
        return spectrum, torch.fft.irfft(spectrum, length, norm="ortho"), torch.fft.ifft2(x)

    agree(device, transforms, torch.randn(3, length), rtol=0, atol=2e-5)


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
@pytest.mark.parametrize("bias", [True, False])
def test_recurrent_layers_and_their_gradients(device, kind, bias):
    def results(x):
        output = layer.to(x.device)(x)[0]
        return output, torch.autograd.grad(output.square().sum(), list(layer.parameters()))

    layer = kind(3, 4, num_layers=2, bias=bias)
    agree(device, results, torch.randn(3, 2, 3))


def test_seeds_and_states_repeat_the_draws(device):
    def draws():
        return [torch.randn(3, device=device).tolist(), torch.randperm(20, device=device).tolist()]

    torch.manual_seed(1)
    first, state, second = draws(), torch.wycl.get_rng_state(device), draws()
    torch.manual_seed(1)
    assert first == draws() != second and sorted(first[1]) == list(range(20))
    torch.manual_seed(2)
    assert draws() != first
    torch.wycl.set_rng_state(state, device)
    assert draws() == second
    own = [
        torch.rand(3, device=device, generator=torch.Generator().manual_seed(n)) for n in (5, 5, 6)
    ]
    assert own[0].tolist() == own[1].tolist() != own[2].tolist()


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: x.uniform_(-2, 3),
        lambda x: x.normal_(1, 2),
        lambda x: x.random_(-3, 9),
        lambda x: x.bernoulli_(0.3),
        lambda x: x.fill_(0.8).bernoulli(),
        lambda x: x.exponential_(2),
        lambda x: x.geometric_(0.2),
        lambda x: x.cauchy_(1, 2),
        lambda x: x.log_normal_(0, 1),
        lambda x: torch.normal(x.fill_(3), 2),
        lambda x: x.new_tensor([1, 0, 5, 2]).multinomial(len(x), replacement=True).float(),
        lambda x: x.new_tensor([1, 0, 5, 2]).expand(len(x), 4).multinomial(2)[:, 1].float(),
    ],
)
def test_draws_have_the_distribution_of_torchs(device, draw):
    count = 20000
    ours, theirs = (
        draw(torch.empty(count, device=at)).cpu().sort().values for at in (device, "cpu")
    )
    points = torch.cat([ours, theirs])
    below = [torch.searchsorted(sample, points, right=True) for sample in (ours, theirs)]
    # Kolmogorov and Smirnov's test, at a level of 1e-6.
    assert (below[0] - below[1]).abs().max() / count < 2.7 * math.sqrt(2 / count)


@pytest.mark.parametrize("largest", [9.0, 1e4])
def test_the_gradient_of_logcumsumexp_is_as_exact_as_its_inputs_allow(device, largest):
    """torch's formula subtracts logarithms, so on the CPU too it errs by the inputs' spacing."""
    values, weights = torch.rand(5, 8) * 18 - 9, torch.linspace(-1, 2, 40).view(5, 8)
    values[0, 0] = values[1, 4] = largest

    def gradient(x):
        y = torch.logcumsumexp(x.requires_grad_(), 1)
        return torch.autograd.grad(y, x, weights.to(y))[0].cpu().double()

    exact = gradient(values.double())
    bound = 4 * largest * torch.finfo(torch.float32).eps * exact.abs().max().item()
    torch.testing.assert_close(gradient(values.to(device)), exact, rtol=0, atol=bound)


@pytest.mark.parametrize(
    "bounded",
    [
        lambda x, bound: x.clamp(0, bound),
        lambda x, bound: x.clamp(max=bound),
        lambda x, bound: x.clamp_min(bound),
        lambda x, bound: x.clone().clamp_max_(bound),
        lambda x, bound: torch._foreach_clamp_max([x], bound),
        lambda x, bound: torch._foreach_maximum([x], [bound]),
        lambda x, bound: x**bound,
    ],
)
@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int16])
def test_a_bound_that_the_type_cannot_hold_is_an_error(device, bounded, dtype):
    x, greatest = torch.tensor([0, 3, 100], dtype=dtype), torch.iinfo(dtype).max
    agree(device, bounded, x, greatest)
    for place in ("cpu", device):
        with pytest.raises(RuntimeError, match="overflow|cannot hold"):
            bounded(x.to(place), greatest + 1)


def test_a_float_bound_promotes_integers(device):
    x = torch.tensor([0, 3, 100], dtype=torch.int8)
    agree(device, lambda x: (x.clamp(0.5, 300), x.clamp_max(2.5), x**2.5), x)


def test_an_in_place_leaky_relu_has_no_gradient_at_a_negative_slope(device):
    def gradient(x, slope):
        y = torch.nn.functional.leaky_relu_(x.requires_grad_() * 1, slope)
        return torch.autograd.grad(y.sum(), x)

    agree(device, gradient, torch.tensor([-1.0, 2.0]), 0.5)
    with pytest.raises(RuntimeError, match="slope that is not negative"):
        gradient(torch.tensor([-1.0, 2.0], device=device), -0.5)


@pytest.mark.parametrize(
    "change",
    [
        lambda z, w: z.conj_physical_(),
        lambda z, w: z.copy_(w),
        lambda z, w: z.mul_(w.conj()),
        lambda z, w: z.fill_(1j),
        lambda z, w: z.addmm_(w, w.conj()),
        lambda z, w: z[None].baddbmm_(w[None], w[None]),
        lambda z, w: torch.mm(w, w, out=z),
        lambda z, w: torch.vdot(w[0], w[1], out=z[0, 0]),
    ],
)
def test_writes_reach_a_lazy_conjugate(device, change):
    def changed(z, w):
        change(z.conj(), w)
        return z

    agree(device, changed, *torch.randn(2, 3, 3, dtype=torch.complex64))


@pytest.mark.parametrize("low", [torch.float16, torch.bfloat16])
def test_autocast_lowers_widens_and_promotes(device, low):
    x = torch.full((4,), 32768.0, device=device)
    narrow, positions = x.to(low), torch.arange(4, device=device)
    with torch.autocast("wycl", low):
        assert torch.prelu(narrow, torch.ones(1, device=device)).dtype == low
        assert (narrow.sum().item(), narrow.norm().item()) == (131072, 65536)
        assert narrow.sum(dtype=low).dtype == narrow.dot(narrow).dtype == low
        assert narrow.dot(x).item() == 2**32
        assert narrow.scatter_add(0, positions, x).tolist() == [65536] * 4
        assert narrow.index_put((positions,), x).dtype == torch.float32
        assert positions.sum().dtype == torch.int64
