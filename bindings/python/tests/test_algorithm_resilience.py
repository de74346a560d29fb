"""`wycl.algorithms` and the codec in a forked child and across a loss of the device."""

import os

import pytest
from support import run_python

SETUP = """
        import os, threading, numpy as np, wycl, wycl.testing, wycl.tensor as xp
        from wycl.algorithms import Elementwise, GenericScan, copy_if
        from wycl.codecs.byte_offset import decode, encode

        def scan_of(item):
            arguments = f"src: array<{item}>, dst: array<{item}>"
            return GenericScan(item, arguments, "src[i]", "a + b", "0", "dst[i] = item;")

        values = np.random.default_rng(0).integers(-999, 999, 200_000, "int32")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_child_runs_inherited_and_new_algorithms(device):
    assert run_python(f"""{SETUP}
        inherited = scan_of("i32")

        def work():
            x, sums = (xp.asarray(values, device="{device}") for _ in range(2))
            inherited(x, sums)
            assert np.array_equal(xp.asnumpy(sums), np.cumsum(values))
            return x

        def keep_the_caches_busy():
            while not done:
                scan_of("u32")
                Elementwise("x: array<i32>", f"x[i] = {{next(numbers)}};")

        work()
        done, numbers = False, iter(range(2**31))
        thread = threading.Thread(target=keep_the_caches_busy)
        thread.start()
        if os.fork() == 0:
            x = work()
            assert int(copy_if(x, "ary[i] > 7")[1]) == np.sum(values > 7)
            assert np.array_equal(xp.asnumpy(decode(encode(x), x.size)), values)
            os._exit(7)
        done = True
        thread.join()
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """).split() == ["7"]


def test_recovery_gives_the_same_bits(device):
    if device.backend == "host":
        pytest.skip("the CPU device has no driver")
    run_python(
        f"""{SETUP}
        x = xp.asarray(values, device="{device}")
        floats = xp.astype(x, "float32") / 7
        sums, stream = xp.empty_like(floats), encode(x)
        scan_of("f32")(floats, sums)
        kept, count = copy_if(x, "ary[i] > 7")
        before = xp.asnumpy(sums + 0)
        np.testing.assert_allclose(before, np.cumsum(values / 7), atol=0.5)
        wycl.testing.lose_device(x.device)
        assert np.array_equal(xp.asnumpy(sums), before)
        assert np.array_equal(xp.asnumpy(kept[: int(count)]), values[values > 7])
        assert np.array_equal(xp.asnumpy(decode(stream, x.size)), values)
        """,
        WYCL_RECOVER="1",
    )
