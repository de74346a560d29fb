"""Faults that users of other GPU array libraries have met."""

import numpy as np
import pytest
from support import assert_same, run_python, sample

import wycl
import wycl.tensor as xp

NAN, INF = np.nan, np.inf


@pytest.fixture
def array(device):
    return lambda values, dtype="float32": xp.asarray(values, dtype=dtype, device=device)


def test_arithmetic_is_not_the_shader_languages(array):
    a, b = array([-1, -7, 7, -1000], "int32"), array([2, 3, -3, 768], "int32")
    assert ((a % b).tolist(), (a // b).tolist()) == ([1, 2, -2, 536], [-1, -3, -3, -2])
    assert xp.tanh(array([44, 45, 100, -100, INF])).tolist() == [1, 1, 1, -1, 1]
    powers = array([-2, -2, -2, 0, -8]) ** array([2, 3, -1, 0, 0.5])
    assert_same(powers, np.float32([4, -8, -0.5, 1, NAN]))


def test_special_values_reach_the_kernel(device, array):
    assert xp.full(3, -INF, device=device).tolist() == [-INF] * 3
    x = array([2, NAN, 9, NAN])
    assert np.isnan([float(xp.max(x)), float(xp.min(x)), float((x * NAN)[0])]).all()
    assert [int(xp.argmax(x)), int(xp.argmin(x)), int(xp.argmax(array([4, 9, 9])))] == [1, 1, 1]
    assert (array([0.1, 0.3, 12.5]) > 0.25).tolist() == [False, True, True]


@pytest.mark.parametrize("n", [32768, 32769, 65535, 65536, 65537, 66049])
def test_scans_and_sorts_across_block_edges(device, n):
    ascending = np.arange(n, dtype="int32")
    ones, x = xp.ones(n, dtype="int32", device=device), xp.asarray(ascending[::-1], device=device)
    for _ in range(3):
        assert_same(xp.cumulative_sum(ones, dtype="int32"), ascending + 1)
        assert_same(x[ones > 0], ascending[::-1])
        assert_same(xp.sort(x), ascending)
        assert_same(xp.argsort(x), ascending[::-1].astype("int64"))


def test_a_running_float_sum_is_within_its_tolerance(device):
    sums = xp.cumulative_sum(xp.arange(65536, dtype="float32", device=device))
    np.testing.assert_allclose(xp.asnumpy(sums), np.cumsum(np.arange(65536.0)), rtol=2e-5)


def test_more_workgroups_than_one_grid_axis_has(device):
    x = xp.arange(16777217, dtype="int32", device=device)
    assert (int((x + 1)[-1]), int(xp.astype(x, "int64")[-1])) == (16777217, 16777216)
    matrices = xp.ones((81920, 2, 2), dtype="float32", device=device)
    assert xp.all(matrices @ matrices == 2)


@pytest.mark.parametrize("length", [2**31 + 8, 2**32 + 8])
def test_positions_past_32_bits(device, length):
    if not device.is_gpu:
        pytest.skip("it takes 8 GiB, so only on GPUs")
    x = xp.zeros(length, dtype="uint8", device=device)
    x[-1] = 7
    assert (int(x[-1]), int(x[7]), int(xp.argmax(x)), int(xp.sum(x + 1))) == (
        7,
        0,
        length - 1,
        length + 7,
    )
    with pytest.raises(wycl.Error, match="limit"):
        xp.sort(x)


def test_work_past_the_binding_limit_is_split_or_names_it(device):
    code = f"""
        import numpy as np, pytest, wycl, wycl.tensor as xp
        a = np.random.default_rng(0).integers(-99, 99, (70, 3000), "int32")
        x = xp.asarray(a, device="{device.filter_string}")
        same = lambda x, a: np.testing.assert_array_equal(xp.asnumpy(x), a)
        same(x[::-1] // 7 * x[0], a[::-1] // 7 * a[0])
        same(xp.astype(x.T, "int8", order="C"), a.T)
        same(xp.arange(100_000, device=x.device), np.arange(100_000))
        for axis in (None, 0, 1):
            same(xp.sum(x, axis=axis), a.sum(axis))
            same(xp.argmax(xp.flip(x), axis=axis), np.argmax(a[::-1, ::-1], axis))
        for refused in (lambda: xp.sort(x), lambda: x[[0, 1]]):
            with pytest.raises(wycl.Error, match="65536 bytes"):
                refused()
    """
    run_python(code, WYCL_LIMITS="binding=64K,allocation=256K")


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16"])
def test_narrow_elements_leave_their_neighbours(device, rng, dtype):
    for start, stop, step in [(0, 1, 1), (1, 3, 1), (3, 25, 1), (1, 25, 2), (24, 2, -3)]:
        a, other = sample(rng, 25, dtype), sample(rng, 25, dtype)
        x, y, part = (
            xp.asarray(a, device=device),
            xp.asarray(other, device=device),
            slice(start, stop, step),
        )
        for value, on_host in ((1, 1), (y[part], other[part]), (y[part] > 0, other[part] > 0)):
            x[part], a[part] = value, on_host
            x[part] ^= y[part]
            a[part] ^= other[part]
            assert_same(x, a)


@pytest.mark.parametrize("n", [5, 1_000_003])
def test_outputs_may_overlap_inputs(device, n):
    a = np.arange(1, n + 1, dtype="int32")
    x = xp.asarray(a, device=device)
    for both in (x, a):
        both[1:] += both[:-1]
        both[:] = both[::-1]
        both -= both[0]
    assert_same(x, a)
    roots = xp.astype(x % 100, "float32") ** 2
    assert_same(xp.sqrt(roots, out=roots), np.float32(a % 100))


def test_views_are_outputs_also_in_a_graph(device):
    queue = wycl.Queue(device)
    x, y = xp.arange(1, 6, device=queue), xp.zeros(5, dtype="int64", device=queue)
    with queue.record() as graph:
        y[::-1] += 3 * x[::-1]
    graph.replay()
    assert y.tolist() == [3, 6, 9, 12, 15]
    graph.replay()
    assert y.tolist() == [6, 12, 18, 24, 30]
    a = xp.asarray([[1, 2, 3], [4, 5, 6]], dtype="float32", device=queue)
    z = xp.zeros((2, 4), dtype="float32", device=queue)
    xp.matmul(a, a.T, out=z[:, 1:3])
    assert z.tolist() == [[0, 14, 32, 0], [0, 32, 77, 0]]


def test_empty_arrays_are_ordinary(device):
    x = xp.ones((0, 3), dtype="float32", device=device)
    assert xp.min(x, axis=1).shape == (0,)
    assert (xp.sum(x, axis=0).tolist(), xp.sum(x, keepdims=True).tolist()) == ([0, 0, 0], [[0]])
    assert (float(xp.prod(x)), bool(xp.all(x)), bool(xp.any(x))) == (1, True, False)
    assert (x.T @ x).tolist() == [[0] * 3] * 3
    for same_shape in (
        xp.exp(x),
        x[x[:, 0] > 0],
        xp.sort(x),
        xp.cumulative_sum(x, axis=0),
        xp.roll(x, 1),
    ):
        assert same_shape.shape == (0, 3)
    for call in (xp.min, xp.argmax):
        with pytest.raises(ValueError, match="length zero"):
            call(x, axis=0)


def test_memory_levels_off(device):
    code = f"""
        import resource, wycl.tensor as xp
        x, peaks = xp.zeros((1000, 100), dtype="float32", device="{device.filter_string}"), []
        for _ in range(3):
            for value in range(3000):
                x[0] = value
                x[1] = x[0] + 1
            x.sycl_queue.wait()
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print(peaks[2] / peaks[1])
    """
    pytest.importorskip("resource")
    assert float(run_python(code)) < 1.15
