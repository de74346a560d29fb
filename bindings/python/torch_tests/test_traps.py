"""What goes wrong with a backend of torch's that is written in Python. Several of these end the process."""

import importlib.metadata

from torch_support import lacking, run_script

import wycl


def test_01_storages_are_allocated_without_an_allocator():
    run_script("""
        import copy, io, pickle
        x = torch.arange(6.0, device="wycl")
        for is_zipped in (True, False):
            file = io.BytesIO()
            torch.save([x, x[2:]], file, _use_new_zipfile_serialization=is_zipped)
            file.seek(0)
            whole, part = torch.load(file, weights_only=is_zipped)
            part.zero_()
            assert whole.device == x.device and whole.tolist() == [0, 1, 0, 0, 0, 0]
        for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
            assert twin.device == x.device and twin.add_(1).tolist() == [1, 2, 3, 4, 5, 6]
        assert x.tolist() == [0, 1, 2, 3, 4, 5]
        storage = torch.UntypedStorage([1, 2, 3, 4], device="wycl")
        storage.byteswap(torch.int16)
        assert storage.device == x.device and storage.clone().tolist() == [2, 1, 4, 3]
        assert storage.new().device == x.device and storage.new().nbytes() == 0
        assert torch.UntypedStorage(3).device.type == "cpu"
    """)


def test_02_moving_a_module_keeps_its_parameters_and_their_ties():
    run_script("""
        model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5))
        weight = model[1].weight = model[0].weight
        for device in ("wycl", "cpu"):
            model.to(device)
            assert model[0].weight is weight and model[1].weight is weight
            assert weight.device.type == device and type(weight) is torch.nn.Parameter
    """)


def test_03_backward_runs_on_every_device_also_after_one_before_the_import():
    if len(wycl.devices()) < 2:
        lacking("two devices")
    run_script(
        """
        import threading
        def check(device):
            x = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
            (x.to("wycl:0") * x.to("wycl:1").to("wycl:0")).cpu().sum().backward()
            found.append((str(x.grad.device), x.grad.tolist()))
        found = []
        check("wycl:0")
        thread = threading.Thread(target=check, args=["wycl:1"])
        thread.start()
        thread.join()
        assert found == [("wycl:0", [2, 4]), ("wycl:1", [2, 4])]
        assert torch.autograd.is_multithreading_enabled()
        """,
        before="import torch; torch.ones(1, requires_grad=True).sum().backward(); import wycl.torch",
    )


def test_04_an_exception_in_a_backward_hook_reaches_the_caller():
    run_script("""
        def fail(*_):
            raise KeyError("from the hook")
        x = torch.ones(2, device="wycl", requires_grad=True)
        hooked = x * 2
        hooked.register_hook(fail)
        layer = torch.nn.Linear(2, 2).to("wycl")
        layer.register_full_backward_hook(fail)
        with torch.autograd.graph.saved_tensors_hooks(lambda saved: saved, fail):
            unpacked = x * x
        for result in (hooked, layer(x), unpacked):
            with raises(KeyError, match="from the hook"):
                result.sum().backward()
        with raises(KeyError, match="from the hook"):
            torch.autograd.grad((y := x * 3, y.register_hook(fail))[0].sum(), x)
        assert torch.autograd.grad((x * 3).sum(), x)[0].tolist() == [3, 3]
    """)


def test_05_being_the_accelerator_breaks_neither_pinning_nor_waiting():
    run_script("""
        import threading, wycl
        batches = torch.utils.data.DataLoader(torch.arange(4), batch_size=2, pin_memory=True)
        moved = [x.to("wycl", non_blocking=True).add(1).to("cpu", non_blocking=True) for x in batches]
        assert torch.cat(moved).tolist() == [1, 2, 3, 4]
        assert torch.ones(2, 2, device="wycl").t().to("cpu", torch.int8, non_blocking=True).sum() == 4
        gate = wycl.UserEvent()
        event = torch.wycl.get_queue().barrier(depends_on=gate)
        threading.Timer(0.05, gate.signal).start()
        torch.accelerator.synchronize()
        assert event.execution_status == "complete"
        kept = torch.ones(1 << 20, device=DEVICE)
        assert kept.sum() == 1 << 20
        is_counted = torch.wycl.get_device(DEVICE).backend != "host"
        assert torch.accelerator.memory_allocated(DEVICE) >= is_counted * kept.nbytes
        torch.accelerator.empty_cache()
        getattr(torch.accelerator, "empty_host_cache", list)()
    """)


def test_06_only_the_import_registers_the_device():
    assert not [
        e for e in importlib.metadata.entry_points(group="torch.backends") if "wycl" in e.value
    ]
    run_script(
        """
        assert not hasattr(torch, "wycl") and torch._C._get_privateuse1_backend_name() != "wycl"
        torch.utils.rename_privateuse1_backend("other")
        with raises(ImportError, match="'other' has taken it"):
            import wycl.torch
        """,
        before="import wycl, wycl.tensor, torch",
    )


def test_07_resizing_grows_the_storage_and_keeps_the_values():
    run_script("""
        x = torch.arange(4.0, device="wycl")[1:]
        view = x[:2]
        assert x.resize_(2, 500) is x and x[0, :3].tolist() == [1, 2, 3] and x.storage_offset() == 1
        assert view.tolist() == [1, 2] and x.fill_(7).sum() == 7000
        if hasattr(torch.UntypedStorage, "_swap_data_ptr_"):
            assert view.tolist() == [7, 7]
        out = torch.empty(0, device="wycl")
        assert torch.add(x, 1, out=out) is out and out.sum() == 8000
    """)


def test_08_autocast_lowers_products_and_passes_the_rest_through():
    run_script("""
        layer, x = torch.nn.Linear(8, 4).to("wycl"), torch.randn(3, 8, device="wycl")
        scaler = torch.amp.GradScaler("wycl", init_scale=2.0**17)
        optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
        before = layer(x).detach()
        for dtype in (torch.bfloat16, torch.float16):
            with torch.autocast("wycl", dtype):
                y = layer(x + 0)
                assert (y.dtype, y.softmax(1).dtype, x.sin().dtype) == (dtype, x.dtype, x.dtype)
            torch.testing.assert_close(y.float(), before, rtol=0.05, atol=0.05)
        # This gradient overflows float16, so the step is skipped and the scale halved.
        scaler.scale(y.float().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        assert scaler.get_scale() == 2.0**16 and torch.equal(layer(x), before)
    """)


def test_09_lazy_conjugation_and_negation_are_honoured():
    run_script("""
        def results(z):
            target = torch.zeros_like(z)
            target.conj().copy_(z)
            return (
                z.conj().clone(), z.conj().cpu(), z.conj().imag + 0, z.conj().imag.cpu(), target,
                z.mH @ z, torch.zeros_like(z).copy_(z.cpu().conj()), torch.fft.hfft(z),
                z.cpu().conj().imag.to(z.device),
            )
        z = torch.randn(3, 3, dtype=torch.complex64)
        torch.testing.assert_close(results(z.to("wycl")), results(z), check_device=False)
    """)


def test_10_numbers_and_single_cpu_elements_stand_for_tensors_and_other_cpu_tensors_are_refused():
    run_script("""
        x = torch.tensor([5, -7], device="wycl")
        assert (x % 3).tolist() == (x % torch.tensor(3)).tolist() == [2, 2]
        assert (torch.tensor(2.5) * x).tolist() == [12.5, -17.5]
        assert torch.take_along_dim(x, x.argsort(), 0).tolist() == [-7, 5]
        assert x.add(x).tolist() == [10, -14] and x.add(x, alpha=2).tolist() == [15, -21]
        for mixed in (
            lambda other: x + other, lambda other: other.add_(x), lambda other: torch.cat([x, other]),
            lambda other: x[None] @ other[:, None], lambda other: torch.add(x, x, out=other),
        ):
            with raises(RuntimeError, match="same device.*(wycl:0 and cpu|cpu and wycl:0)"):
                mixed(torch.tensor([1, 2]))
    """)


def test_11_convolution_and_composite_operators_have_gradients():
    run_script("""
        def gradients(model, x):
            return torch.autograd.grad(model(x).square().sum(), list(model.parameters()))
        model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.Linear(3, 2))
        x = torch.randn(2, 2, 5, 5)
        expected = gradients(model, x)
        actual = gradients(model.to("wycl"), x.to("wycl"))
        torch.testing.assert_close(actual, expected, check_device=False, rtol=1e-4, atol=1e-4)
    """)


def test_12_an_optimizer_takes_as_many_commands_for_twelve_parameters_as_for_two():
    run_script("""
        def commands(count, **options):
            parameters = [torch.ones(n + 1, device="wycl", requires_grad=True) for n in range(count)]
            optimizer = torch.optim.AdamW(parameters, **options)
            sum(one.sum() for one in parameters).backward()
            optimizer.step()
            with torch.wycl.get_queue().record() as graph:
                optimizer.step()
            return len(graph.nodes)
        assert commands(12) == commands(2) == 8 and commands(12, foreach=False) == 12 * 8
        assert commands(12, fused=True) == commands(2, fused=True) == 4
    """)
