"""What the tests share: sample data, layouts, and comparisons with NumPy."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import wycl.tensor as xp

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEXES]


def supported(device, dtypes):
    """Those of `dtypes` that `device` has."""
    return [d for d in dtypes if device.has("fp64") or str(d) not in ("float64", "complex128")]


def needs(device, dtype):
    if not supported(device, [dtype]):
        pytest.skip(f"{device} lacks {dtype}")


def sample(rng, shape, dtype):
    """Integers over the whole range of the type, or floats around zero."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        values = rng.random(shape) < 0.5
    elif dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    elif dtype.kind == "c":
        values = rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
    else:
        values = rng.standard_normal(shape)
    return np.asarray(values, dtype)


def layouts(array, device):
    """Tensors that equal `array`: contiguous, offset, strided, reversed and transposed."""
    array = np.asarray(array)
    yield xp.asarray(array, device=device, order="C")
    if array.ndim == 0:
        return
    for step, start in ((1, 1), (2, 1)):
        index = tuple(slice(start, start + step * length, step) for length in array.shape)
        wide = np.ones([start + step * length for length in array.shape], array.dtype)
        wide[index] = array
        yield xp.asarray(wide, device=device)[index]
    backwards = (slice(None, None, -1),) * array.ndim
    yield xp.asarray(array[backwards], device=device, order="C")[backwards]
    if array.ndim > 1:
        yield xp.asarray(array, device=device, order="F")


def _read(tensor, expected):
    assert isinstance(tensor, xp.Tensor)
    actual, expected = xp.asnumpy(tensor), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    return actual, expected


def assert_same(tensor, expected):
    """The same dtype, shape and values; NaN equals NaN."""
    __tracebackhide__ = True
    np.testing.assert_array_equal(*_read(tensor, expected))


def assert_close(tensor, expected, rtol, atol=0):
    """The same dtype and shape, and nearly the same values."""
    __tracebackhide__ = True
    np.testing.assert_allclose(*_read(tensor, expected), rtol=rtol, atol=atol)


def run_python(code, **environment):
    """What `code` prints in a new interpreter, which must exit well."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == 0, f"status {done.returncode}: {done.stdout}{done.stderr}"
    assert "panicked" not in done.stderr, done.stderr
    return done.stdout
