"""Forks, losses of the device, low memory and teardown, each in a process of its own."""

import os

import pytest
from support import run_python

import wycl
import wycl.testing

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork")


@pytest.fixture
def gpu(device):
    if device.backend == "host":
        pytest.skip("the CPU device has no driver")
    return device


@posix_only
def test_ctx_05_workers_and_their_children_compute_while_the_parent_submits(device, tmp_path):
    # The server must not take the user's files for Python's own.
    (tmp_path / "importlib.py").write_text("raise SystemExit(3)")
    assert (
        run_python(
            f"""
        import multiprocessing, os, threading, numpy as np, wycl, wycl.tensor as xp
        os.chdir({str(tmp_path)!r})
        weights = xp.asarray(np.arange(4), device="{device}")
        random = xp.random.Generator(1)

        def work(d):
            x = xp.ones(1, device=d)
            y = xp.empty_like(x)
            y[...] = x
            random.uniform(device=d)
            return int(xp.asnumpy(y)[0]) + int(xp.sum(weights))

        def work_in_a_grandchild(d):
            work(d)
            if os.fork() == 0:
                os._exit(work(d))
            return os.waitstatus_to_exitcode(os.wait()[1])

        def submit():
            while not done:
                assert work("{device}") == 7

        done = not work("{device}")
        threads = [threading.Thread(target=submit) for _ in range(2)]
        for thread in threads:
            thread.start()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            done = True
            print(*pool.map(work, ["cpu", "{device}", weights.device], 1))
            print(pool.apply(work_in_a_grandchild, ["{device}"]))
        for thread in threads:
            thread.join()
        print(work("{device}"))
    """,
            WYCL_DEVICE_SELECTOR="",
        ).split()
        == ["7"] * 5
    )


@posix_only
def test_ctx_05_a_child_has_what_the_host_had(device):
    computed = "6" if device.backend == "host" else "forked"
    assert run_python(f"""
        import os, sys, numpy as np, wycl, wycl.tensor as xp
        queue, buffer = wycl.Queue("{device}"), wycl.Buffer([1])
        queue.fill(buffer, 2)
        event = queue.host_task(len, buffer)
        event.wait()
        x = xp.asarray([3], device=queue) * 2
        if os.fork() == 0:
            for use in (event.wait, x.item):
                try:
                    print(use())
                except wycl.ForkedError:
                    print("forked")
            queue.host_task(lambda x: np.negative(x, out=x), buffer)
            queue.device.synchronize()
            print(np.asarray(buffer)[0])
            sys.exit()
        print(os.wait()[1], np.asarray(buffer)[0], x.item())
    """).split() == ["forked", computed, "-2", "0", "2", "6"]


def test_err_05_a_loss_is_an_error_until_recover(gpu):
    run_python(f"""
        import pytest, wycl, wycl.testing, wycl.tensor as xp
        device = wycl.Device("{gpu}")
        kept = xp.asarray([1, 2], device=device)
        only_there = kept * 2
        device.synchronize()
        wycl.testing.lose_device(device)
        for use in (device.check, lambda: kept + 1, lambda: xp.asnumpy(only_there)):
            with pytest.raises(wycl.DeviceLostError, match=r"recover\\(\\).*WYCL_RECOVER=1"):
                use()
        device.recover()
        device.check()
        assert xp.asnumpy(kept + 1).tolist() == [2, 3]
        for use in (lambda: xp.asnumpy(only_there), lambda: xp.asnumpy(only_there + 1)):
            with pytest.raises(wycl.DataLostError):
                use()
        only_there[...] = 5
        assert xp.asnumpy(only_there).tolist() == [5, 5]
    """)


@pytest.mark.parametrize("by_variable", [True, False])
def test_err_06_with_recovery_the_program_does_not_notice(gpu, by_variable):
    code = f"""
        import sys, wycl, wycl.testing, wycl.tensor as xp
        device = wycl.Device("{gpu}")

        def program(disturb):
            random, x = xp.random.Generator(7), xp.zeros(5000, dtype=xp.float32, device=device)
            for _ in range(2):
                x += xp.cumulative_sum(random.normal(size=5000, dtype=xp.float32, device=device))
                disturb(device)
            return xp.asnumpy(x).tobytes()

        if not {by_variable}:
            device.set_recovery(True, journal_size=4096)
        print(program(id) == program(wycl.testing.lose_device))
    """
    assert run_python(code, WYCL_RECOVER=str(int(by_variable))).strip() == "True"


def test_err_04_arrays_of_four_times_the_limit(gpu):
    run_python(
        f"""
        import pytest, wycl, wycl.tensor as xp
        device = wycl.Device("{gpu}")
        arrays = [xp.full(1 << 16, k, dtype=xp.int32, device=device) for k in range(16)]
        for left, right in zip(arrays, arrays[1:]):
            right += left
        assert [int(x[-1]) for x in arrays] == [k * (k + 1) // 2 for k in range(16)]
        usage = device.memory_usage()
        assert usage.in_use <= usage.held <= 1 << 20 and usage.peak <= 1 << 20, usage
        assert usage.on_host >= 3 << 20, usage
        with pytest.raises(wycl.MemoryAllocationError, match="limit is 1048576"):
            xp.ones(1 << 20, device=device)
        device.set_memory_limit(None)
        assert int(xp.ones(1 << 20, device=device)[-1]) == 1
    """,
        WYCL_MEMORY_LIMIT=" 1m ",
    )


def test_bad_settings_are_refused():
    host = wycl.Device("host")
    for nbytes in (-1, 0, 1 << 64):
        with pytest.raises(ValueError, match=str(nbytes)):
            host.set_memory_limit(nbytes)
    with pytest.raises(wycl.FeatureNotSupportedError, match="no driver"):
        wycl.testing.lose_device(host)
    assert host.memory_usage().held == 0
    for name, value in [("MEMORY_LIMIT", "512"), ("MEMORY_LIMIT", "lots"), ("RECOVER", "2")]:
        code = "import wycl\ntry: wycl.devices()\nexcept ValueError as error: print(error)"
        assert f"WYCL_{name}={value}" in run_python(code, **{f"WYCL_{name}": value})


def test_ctx_03_objects_go_in_any_order(device):
    for seed in range(int(os.environ.get("WYCL_TRIALS", "2"))):
        run_python(
            f"""
            import ctypes, gc, os, random, sys, threading, wycl, wycl.tensor as xp
            random.seed({seed})
            queue, buffer = wycl.Queue("{device}"), wycl.Buffer(shape=(1000,), dtype="i4")
            with queue.record() as graph:
                queue.fill(buffer, 1)
            x, gate = xp.ones((200, 200), device=queue), wycl.UserEvent()
            things = [queue, queue.device, buffer, graph, graph.replay(), x, x @ x, x.T, gate]
            things += [queue.fill(buffer, 2, depends_on=gate), queue.host_task(len, buffer)]
            del queue, buffer, graph, gate

            def compile_for_ever(x):
                while True:
                    for function in (xp.sin, xp.cumulative_sum, xp.sort, xp.sum, xp.argmax):
                        function(xp.astype(x[0], random.choice([xp.float16, xp.float32])))

            if random.random() < 0.5:
                threading.Thread(target=compile_for_ever, args=[x], daemon=True).start()
            del x
            random.shuffle(things)
            while things:
                box, fate = [things.pop()], random.randrange(5)
                if fate == 0:
                    box.append(box)
                elif fate == 1:
                    threading.Thread(target=box.clear, daemon=True).start()
                elif fate == 2:
                    ctypes.pythonapi.Py_IncRef(ctypes.py_object(box))
                elif fate == 3:
                    gc.collect()
            if random.random() < 0.5:
                sys.exit()
        """,
            WYCL_RECOVER=str(seed % 2),
        )


def test_err_04_whatever_fits_a_limit_runs_also_when_captured(device):
    if device.backend == "host":
        pytest.skip("no memory of its own")
    assert run_python(f"""
        import wycl, wycl.tensor as xp
        device = wycl.Device("{device}")
        ones = lambda count: [xp.ones(153600, dtype="float32", device=device) for _ in range(count)]

        @wycl.capture
        def accumulate(total, a, b, c):
            total += a * b + c

        accumulate(*ones(4))
        device.set_memory_limit(2 << 20)
        arrays = ones(4)
        accumulate(*arrays)
        print(int(arrays[0][-1]))
    """).split() == ["3"]


def test_err_06_a_loss_before_recovery_ends_is_recovered_from(device):
    if device.backend == "host":
        pytest.skip("it cannot be lost")
    assert run_python(f"""
        import wycl, wycl.testing, wycl.tensor as xp
        device = wycl.Device("{device}")
        device.set_recovery(True)
        x = xp.asarray([1], device=device) + 1
        device.synchronize()
        wycl.testing.lose_device(device)
        device.set_recovery(False)
        print(int(x[0]))
    """).split() == ["2"]
