"""Devices, storage, exchange with `wycl.tensor`, and the fallback."""

import copy
import io
import os
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_support import REALS, agree, finish, has_fp64, run_script, start

import wycl
import wycl.tensor as xp
from wycl.torch import FallbackError, FallbackWarning, as_array, as_torch

DTYPES = [*REALS, torch.complex64]


def test_devices_are_numbered_as_they_are_listed():
    listed = wycl.devices()
    assert torch.wycl.device_count() == len(listed) and torch.wycl.get_device() == wycl.Device()
    for index, device in enumerate(listed):
        x = torch.ones(2, device=f"wycl:{index}") * 2
        assert (x.device.index, as_array(x).device, x.tolist()) == (index, device, [2, 2])
        assert x.to("wycl:0").add(1).to(x.device).tolist() == [3, 3]


def test_tensors_that_are_made_from_another_stay_on_its_device(device):
    x = torch.arange(4.0, device=device)
    made = [x.new(), x.new(2, 3), x.new(x.shape), x.new([1, 2]), x.new(x), x.new_tensor([[5]])]
    made.append(x[2:].new(x.untyped_storage()))
    assert {(one.device, one.dtype) for one in made} == {(device, x.dtype)}
    assert [list(one.shape) for one in made] == [[0], [2, 3], [4], [2], [4], [1, 1], [4]]
    assert made[-1].tolist() == [0, 1, 2, 3] and x.new_tensor(1, device="cpu").is_cpu


def test_a_wrong_index_lists_the_devices_and_the_filter():
    run_script(
        """
        import wycl
        for use in (torch.ones(1).to, lambda device: torch.ones(1, device=device)):
            with raises(wycl.NoDeviceError, match="wycl:1.*wycl CPU.*WYCL_DEVICE_SELECTOR=host:"):
                use("wycl:1")
        with raises(wycl.NoDeviceError, match="there is no wycl:200"):
            torch.ones(1, device="wycl:200")
        """,
        WYCL_DEVICE_SELECTOR="host:*",
    )


def test_the_import_opens_no_device_and_threads_may_race_to_open_one():
    run_script("""
        import os
        from concurrent.futures import ThreadPoolExecutor
        assert not torch.wycl.is_initialized()
        assert not os.path.exists("/proc/self/maps") or "libvulkan" not in open("/proc/self/maps").read()
        def work(n):
            x = torch.full((100,), float(n), device=f"wycl:{n % min(2, torch.wycl.device_count())}")
            for _ in range(50):
                x = x + 1
            return x.sum().item()
        assert list(ThreadPoolExecutor(8).map(work, range(8))) == [100 * (n + 50) for n in range(8)]
    """)


def test_without_torch_the_error_names_the_extra():
    run_script(
        """
        with raises(ModuleNotFoundError, match=r"wycl\\[torch\\]"):
            import wycl.torch
        """,
        before="import sys; sys.modules['torch'] = None",
    )


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float64, torch.float8_e4m3fn], ids=str)
def test_every_layout_goes_there_and_back(device, dtype):
    whole = torch.randint(0, 2 if dtype == torch.bool else 9, (3, 5, 7)).to(dtype)
    for x in (
        whole,
        whole[0, 0, 0],
        whole[:, :0],
        whole.mT,
        whole[1:, ::2, 1:4],
        whole[:1].expand(2, 5, 7),
    ):
        there = x.to(device)
        assert (there.shape, there.dtype, there.device) == (x.shape, dtype, device)
        assert there.cpu().tolist() == there.clone().tolist() == x.tolist()
    assert whole.to(device)[1:, ::2, 1:4].cpu().tolist() == whole[1:, ::2, 1:4].tolist()


@pytest.mark.filterwarnings("ignore:Casting complex")
def test_copies_convert_broadcast_and_leave_their_neighbours(device):
    def copies(source):
        results = []
        for dtype in DTYPES:
            target = torch.ones(3, 9, dtype=dtype, device=source.device)
            target[:, 1::2] = source
            target[1, ::4] = source.cpu()[:3]
            results.append(target)
        return results

    for dtype in (torch.bool, torch.int64, torch.float16, torch.float32, torch.complex64):
        agree(device, copies, torch.tensor([0, 2.5, 100, 7]).to(dtype))


def test_views_share_their_storage_which_lives_as_long_as_any(device):
    base = torch.zeros(2, 3, device=device)
    row, bits = base.t()[1], base.detach().view(torch.int32)
    del base
    others = [torch.ones(2, 3, device=device) * 5 for _ in range(4)]
    row += 1
    assert bits.tolist() == [[0, 0x3F800000, 0]] * 2 and others[-1].sum() == 30


def test_tensors_and_arrays_share_their_elements(device):
    x = torch.zeros(3, 4, device=device)
    array = as_array(x[1:, ::2])
    array += 2
    assert x.tolist() == [[0] * 4, [2, 0, 2, 0], [2, 0, 2, 0]]
    array = xp.arange(6, dtype=xp.int16, device=torch.wycl.get_device(device))
    tensor = as_torch(array[1::2])
    tensor.mul_(10)
    assert (tensor.device, tensor.dtype) == (device, torch.int16)
    assert array.tolist() == [0, 10, 2, 30, 4, 50]
    del array
    assert tensor.tolist() == [10, 30, 50]


def test_what_cannot_be_shared_is_refused(device):
    with pytest.raises(RuntimeError, match="not one on cpu"):
        as_array(torch.ones(2))
    with pytest.raises(TypeError, match="torch.Tensor, not numpy.ndarray"):
        as_array(np.ones(2))
    with pytest.raises(ValueError, match="resolve_conj"):
        as_array(torch.ones(2, dtype=torch.complex64, device=device).conj())
    with pytest.raises(TypeError, match="array of wycl.tensor"):
        as_torch(torch.ones(2))
    with pytest.raises(ValueError, match="negative strides"):
        as_torch(as_array(torch.ones(2, device=device))[::-1])


def test_a_model_and_its_optimizer_are_saved_loaded_and_copied(device):
    def step(model, optimizer):
        optimizer.zero_grad()
        model(torch.ones(3, device=device)).square().sum().backward()
        optimizer.step()
        return model.weight.tolist()

    model, file = torch.nn.Linear(3, 2).to(device), io.BytesIO()
    optimizer = torch.optim.Adam(model.parameters())
    step(model, optimizer)
    torch.save([model.state_dict(), optimizer.state_dict()], file)
    twins, expected = copy.deepcopy((model, optimizer)), step(model, optimizer)
    assert step(*twins) == expected
    for place in (None, "cpu", device):
        file.seek(0)
        states = torch.load(file, map_location=place)
        assert states[0]["weight"].device == torch.device(place or device)
        for part, state in zip(twins, states, strict=True):
            part.load_state_dict(state)
        assert step(*twins) == expected


def test_tensors_print_as_on_the_cpu(device):
    for x in (torch.tensor([1e-7, 2, torch.nan]), torch.randn(50, 50), torch.tensor([[True]])):
        printed = repr(x.to(device)).replace(f"device='{device}'", "")
        assert printed.removesuffix(")").rstrip(", \n") == repr(x).removesuffix(")")


def test_an_operator_with_no_kernel_runs_on_the_cpu_with_one_warning(device, monkeypatch):
    x = torch.tensor([[2.0, 1.0], [1.0, 3.0]], device=device)
    with pytest.raises(FallbackError, match="aten::special_airy_ai.*WYCL_TORCH_FALLBACK=error"):
        torch.special.airy_ai(x)
    monkeypatch.setenv("WYCL_TORCH_FALLBACK", "yes")
    with pytest.raises(ValueError, match="'warn' or 'error', not 'yes'"):
        torch.special.airy_ai(x)
    monkeypatch.delenv("WYCL_TORCH_FALLBACK")
    monkeypatch.setattr(wycl.torch._fallback, "_warned", set())
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        agree(device, torch.special.airy_ai, x)
        agree(device, lambda x: torch.special.airy_ai(x, out=x.new_empty(0)), x)
    assert [(one.category, "aten::special_airy_ai" in str(one.message)) for one in caught] == [
        (FallbackWarning, True)
    ]
    assert caught[0].filename.endswith("torch_support.py")
    with pytest.warns(FallbackWarning, match="igamma"):
        agree(device, lambda x: (x[:, 1].igamma_(x[0].clone()), x), x)
    with pytest.raises(RuntimeError, match="square"):
        torch.linalg.inv(x[:1])


@pytest.mark.filterwarnings("ignore::wycl.torch.FallbackWarning")
@pytest.mark.parametrize(
    "dtype", [torch.int8, torch.float16, torch.float32, torch.float64], ids=str
)
def test_numbers_reach_derived_operators_and_the_fallback(device, dtype, monkeypatch):
    def results(x):
        written = [torch.remainder(x, 2, out=x.new_empty(0)), x.clone().fmod_(2), x % 1.5]
        written.append(torch.copysign(x, -0.1, out=x.new_empty(0, dtype=(x * 0.1).dtype)))
        x = x.float() if dtype == torch.float16 else x
        return written, torch.special.zeta(2.5, x), torch.special.chebyshev_polynomial_t(x, 3)

    monkeypatch.delenv("WYCL_TORCH_FALLBACK")
    agree(device, results, torch.tensor([2, 3], dtype=dtype))


def test_float64_is_computed_where_the_device_has_it(device):
    x = torch.tensor([1 + 2.0**-40], dtype=torch.float64, device=device)
    if has_fp64(device):
        assert (x - 1).item() == 2.0**-40
    else:
        with pytest.raises(FallbackError, match="float64"):
            x - 1


def test_a_device_without_float64_trains_prints_and_stores_it():
    run_script(
        """
        import copy, numpy as np, os, pytest
        device = DEVICE
        assert not torch.wycl.get_device(device).has_aspect_fp64
        x = torch.tensor(np.linspace(0, 1, 8), dtype=torch.float32, device=device)
        model = torch.nn.Linear(8, 2).to(device)
        for fused in (False, True):
            optimizer = torch.optim.Adam(model.parameters(), fused=fused)
            model(x * np.float64(0.5) / torch.tensor(2.0, dtype=torch.float64)).std().backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        whole = torch.arange(4, device=device)
        assert (whole / 2).dtype == whole.sin().dtype == torch.rand_like(x).dtype == torch.float32
        assert "0.1429" in repr(x) and x.to("cpu", torch.float64).dtype == torch.float64
        wide = torch.tensor([1 + 2.0**-40], dtype=torch.float64, device=device)
        assert copy.deepcopy(wide).item() == 1 + 2.0**-40 and "1.0000" in repr(wide)
        with raises(wycl.torch.FallbackError, match="float64"):
            wide - 1
        del os.environ["WYCL_TORCH_FALLBACK"]
        with pytest.warns(wycl.torch.FallbackWarning, match="float64"):
            assert (wide - 1).item() == 2.0**-40 and wide.float().item() == 1
            assert x.sum(dtype=torch.float64).item() == pytest.approx(4)
            assert torch.ones(2, dtype=torch.float64, device=device).cumsum(0).tolist() == [1, 2]
            wide = torch.ones(1, 1, 2, 4, dtype=torch.float64, device=device)
            attended = torch.nn.functional.scaled_dot_product_attention(wide, wide, wide)
            assert attended.flatten().tolist() == pytest.approx([1] * 8)
        """,
        WYCL_DISABLE_ASPECTS="fp64,int64,fp16,subgroups",
    )


@pytest.mark.skipif(not torch.cuda.device_count(), reason="needs CUDA")
def test_cuda_still_infers_and_its_backward_pass_says_why_it_fails():
    run_script("""
        x = torch.ones(2, device="cuda", requires_grad=True)
        assert (x * 2).detach().to("wycl").add(1).to("cuda").tolist() == [3, 3]
        with raises(RuntimeError, match="in another process"):
            (x * 2).sum().backward()
    """)


def test_what_does_not_work_raises():
    run_script("""
        x = torch.arange(4.0, device="wycl")
        storage = x.untyped_storage()
        for refused in '''
            x.numpy(); x.apply_(abs); x.to_sparse(); x.view(2, 2).to_sparse_csr(); x.to_mkldnn()
            torch.quantize_per_tensor(x, 0.1, 0, torch.qint8); torch.nested.nested_tensor([x, x[:2]]) * 2
            storage.resize_(100); storage._share_fd_cpu_(); torch.Generator(device="wycl")
            torch.empty(3, device="wycl", pin_memory=True)
            torch.empty(3, dtype=torch.bits8, device="wycl"); torch.from_dlpack(x)
            torch.empty(2).set_(storage); x.set_(torch.ones(3)); x.new().set_(storage, 0, (100,), (1,))
            x.as_strided((100,), (1,)); x.expand(3, 4).add_(1); x.view([1] * 40 + [4]) + 1
            torch.empty(-1, device="wycl"); torch.empty(2**45, device="wycl"); x.resize_(-1)
            torch.empty_strided((2**62, 2**62), (2**62, 1), device="wycl")
            torch.empty_strided((2,), (1, 1), device="wycl"); torch.ones(9)[x.long()]
            torch.ones(()).add_(x[0]); x.copy_(torch.empty(4, device="meta")); x.copy_(x[:3])
            torch.gru(x[:, None], x[1:3].long(), x[None, :1, None], [x[:3, None]] * 2, False, 1, 0.0, False, False)
            x.new(torch._C._construct_storage_from_data_pointer(8, x.device, 16)) + 1
        '''.replace("\\n", ";").split(";")[1:-1]:
            with raises((RuntimeError, TypeError, ValueError)):
                eval(refused.strip())
                print("no error from", refused)
        assert x.tolist() == [0, 1, 2, 3]
    """)


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_no_made_up_call_crashes():
    runner = Path(__file__).with_name("crashes.py")
    *fatal, count = finish(start(runner, WYCL_DEVICE_SELECTOR="host"))[0].splitlines()
    assert not fatal and int(count) > 10000


@pytest.mark.parametrize(
    "statement",
    ["x += 0.5", "x /= 2", "x **= 0.5", "x[:] *= 1.5", "b |= x", "f *= 1j", "f @ f.half()"],
)
def test_pythons_operators_do_not_swallow_an_error_of_types(device, statement):
    for place in ("cpu", device):
        x = torch.tensor([10, 200], device=place)
        with pytest.raises(RuntimeError):
            exec(statement, {"x": x, "b": x > 10, "f": x.float()})  # noqa: S102
        assert x.tolist() == [10, 200]
