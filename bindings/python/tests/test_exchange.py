"""Arrays to and from NumPy, DLPack and pickles."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from runtime_support import host_layouts
from support import DTYPES, assert_same, needs, run_python, sample

import wycl
import wycl.tensor as xp


class Foreign:
    """Another library's array, which offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", DTYPES)
def test_numpy_arrays_of_any_layout(device, rng, dtype):
    needs(device, dtype)
    expected = sample(rng, (3, 4, 5), dtype)
    for array in host_layouts(expected):
        x = xp.from_numpy(array, device=device)
        assert_same(x, expected)
        np.testing.assert_array_equal(np.asarray(x), expected, strict=True)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (1,) * 32])
def test_odd_shapes_go_every_way(device, shape):
    expected = np.full(shape, 7, np.int16)
    x = xp.from_numpy(expected, device=device)
    assert_same(x, expected)
    assert_same(pickle.loads(pickle.dumps(x)), expected)
    assert_same(xp.from_dlpack(Foreign(x), device=device), expected)


def test_numpy_never_shares_memory(device):
    source = np.arange(3, dtype=np.int32)
    x = xp.from_numpy(source, device=device)
    source[:] = 9
    xp.asnumpy(x)[:] = 8
    assert np.asarray(x, dtype=np.float64).tolist() == [0.0, 1.0, 2.0]
    for refused in (lambda: x.__array__(copy=False), lambda: xp.asarray(source, copy=False)):
        with pytest.raises(ValueError, match="copy=False"):
            refused()


@pytest.mark.parametrize("array", [np.array(["a"]), np.array([None]), np.zeros(1, "M8[s]")])
def test_numpy_arrays_of_no_numbers(array):
    with pytest.raises(TypeError):
        xp.from_numpy(array, device="host")


@pytest.mark.parametrize("dtype", DTYPES)
def test_dlpack_both_ways(device, rng, dtype):
    needs(device, dtype)
    expected = sample(rng, (4, 6), dtype)[::2, 1:].T
    x = xp.from_dlpack(Foreign(expected), device=device)
    assert x.device == device
    np.testing.assert_array_equal(np.from_dlpack(x), expected, strict=True)


@pytest.mark.skipif(not hasattr(np, "unstack"), reason="NumPy takes copy= from 2.1 on")
def test_dlpack_without_a_copy_holds_writers_back(device):
    x = xp.arange(3, device=device)
    shared = np.from_dlpack(x, copy=False)
    assert (shared.flags.writeable, (x + 1).tolist()) == (False, [1, 2, 3])
    x += 5
    with pytest.raises(wycl.WouldDeadlockError):
        x.tolist()
    assert shared.tolist() == [0, 1, 2]
    del shared
    assert x.tolist() == [5, 6, 7]


def test_what_dlpack_cannot_do(device):
    x = xp.asarray([1, 2], device=device)
    assert xp.from_dlpack(x, copy=False) is x
    for refused in (
        lambda: x[::-1].__dlpack__(copy=False),
        lambda: x.__dlpack__(dl_device=(2, 0)),
        lambda: xp.from_dlpack(np.zeros(1), copy=False),
        lambda: xp.asarray([1], dtype=xp.bfloat16, device=device).__dlpack__(),
    ):
        with pytest.raises(BufferError):
            refused()
    with pytest.raises(AttributeError):
        xp.from_dlpack([1, 2])


@pytest.mark.parametrize("dtype", [*DTYPES, "bfloat16"])
def test_pickles_keep_values_and_attributes(device, dtype):
    needs(device, dtype)
    x = xp.asarray([[0, 1, 2], [3, 4, 5]], dtype=dtype, device=device, usm_type="shared", order="F")
    protocols = range(pickle.HIGHEST_PROTOCOL + 1)
    for y in [copy.deepcopy(x), *(pickle.loads(pickle.dumps(x, one)) for one in protocols)]:
        assert (y.dtype, y.device, y.usm_type) == (x.dtype, device, "shared")
        assert y.tolist() == x.tolist()
    assert pickle.loads(pickle.dumps(x.dtype)) == x.dtype


def version_1(version=1, elements=b"\x01\x00\xfe\xff"):
    """A pickle written by hand, of `[1, -2]` on a device that no machine has."""
    return b"cwycl.tensor\n_unpickle\n(I%d\n(Vint16\n(I2\ntC%c%bVmetal:gpu:99\nVdevice\nttR." % (
        version,
        len(elements),
        elements,
    )


def test_the_pickle_format_is_stable_and_versioned():
    assert_same(pickle.loads(version_1()), np.array([1, -2], np.int16))
    with pytest.raises(ValueError, match="version 2"):
        pickle.loads(version_1(version=2))
    with pytest.raises(ValueError, match="3 bytes"):
        pickle.loads(version_1(elements=b"abc"))


def test_a_pickle_loads_where_its_device_is_missing(device):
    data = pickle.dumps(xp.asarray([5, 6], device=device))
    code = f"import pickle; x = pickle.loads({data!r}); print(x.device, *x.tolist())"
    assert run_python(code, WYCL_DEVICE_SELECTOR="host").split() == ["host:cpu:0", "5", "6"]


def test_a_pickle_loads_where_no_device_has_its_dtype():
    needs(wycl.Device("host"), "float64")
    data = pickle.dumps(xp.asarray([0.1], dtype=xp.float64, device="host"))
    code = f"""
        import pickle, pytest, wycl
        x = pickle.loads({data!r})
        with pytest.raises(wycl.FeatureNotSupportedError, match="fp64"):
            x + 1
        print(x.dtype, *x.tolist())
    """
    assert run_python(code, WYCL_DISABLE_ASPECTS="fp64").split() == ["float64", "0.1"]


def test_the_pickles_of_the_first_release_load():
    """Never write that file again: a new version of the format gets a new one beside it."""
    stored = pickle.loads(Path(__file__).with_name("version_1.pickle").read_bytes())
    values = np.array([[0, 1, 2], [3, 100, 127]])
    for dtype in DTYPES:
        assert_same(stored[dtype], (values * (1 - 2j if "complex" in dtype else 1)).astype(dtype))
    assert (stored["bfloat16"].dtype, stored["bfloat16"].tolist()) == (xp.bfloat16, values.tolist())
    assert_same(stored["no axes"], np.float32(-1.5))
    assert_same(stored["empty"], np.zeros((2, 0), np.int32))
    assert (stored["shared"].usm_type, stored["int8"].usm_type) == ("shared", "device")
    assert (stored["result"].values.tolist(), stored["result"].counts.tolist()) == ([4, 7], [1, 2])
    assert (stored["device"], stored["dtype"]) == (wycl.Device("host"), xp.bfloat16)
