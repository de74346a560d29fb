"""Reductions, cumulative functions and products."""

import itertools

import numpy as np
import pytest
from support import DTYPES, assert_close, assert_same, layouts, needs, sample

import wycl.tensor as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def check(result, expected):
    if np.asarray(expected).dtype.kind in "fc":
        tolerance = 20 * np.finfo(expected.dtype).eps
        assert_close(result, expected, tolerance, tolerance * max(1, np.abs(expected).max()))
    else:
        assert_same(result, expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_reduces_and_scans(device, rng, dtype):
    needs(device, dtype)
    a = sample(rng, (5, 9), dtype)
    x = xp.asarray(a, device=device)
    ordered = [] if a.dtype.kind == "c" else ["min", "max", "argmin", "argmax"]
    for name in ["sum", "prod", "all", "any", "count_nonzero", *ordered]:
        check(getattr(xp, name)(x, axis=1), getattr(np, name)(a, axis=1))
    if a.dtype.kind in "fc" or device.has("fp64"):
        for name in ("mean", "var", "std"):
            check(getattr(xp, name)(x, axis=0), getattr(np, name)(a, axis=0))
    check(xp.cumulative_sum(x, axis=0), np.cumsum(a, axis=0))
    check(xp.cumulative_prod(x, axis=1, include_initial=True)[:, 1:], np.cumprod(a, axis=1))
    check(x @ x.T, a @ a.T)
    check(xp.vecdot(x, x[0]), (a.conj() @ a[0]))


def test_any_axes_of_any_layout(device, rng):
    a = sample(rng, (3, 1, 70, 5), "int32")
    all_axes = [axes for count in range(5) for axes in itertools.combinations(range(4), count)]
    for x in layouts(a, device):
        for axes in all_axes:
            assert_same(
                xp.sum(x, axis=axes, keepdims=True), a.sum(axes, keepdims=True, dtype="int64")
            )
        for axis in (None, 0, 1, -2):
            assert_same(xp.argmax(x % 3, axis=axis), np.argmax(a % 3, axis=axis))


@pytest.mark.parametrize("length", [1, 255, 257, 2047, 2049, 32768, 32769, 2**20 + 1])
@pytest.mark.parametrize("lines", [1, 3])
def test_lines_across_every_chunk_size(device, rng, length, lines):
    a = sample(rng, (lines, length), "int32")
    for values, axis in ((a, 1), (a.T.copy(), 0)):
        x = xp.asarray(values, device=device)
        assert_same(xp.sum(x, axis=axis), values.sum(axis, dtype="int64"))
        assert_same(xp.argmin(x // 2**28, axis=axis), np.argmin(values // 2**28, axis=axis))


@pytest.mark.parametrize("shape", [(4, 20_000), (20_000, 4), (260, 1028), (12, 36, 200)])
def test_wide_and_narrow_lines_of_views(device, rng, shape):
    a = sample(rng, shape, "int32")
    x = xp.asarray(a, device=device)
    for part in (..., (..., slice(4, None)), slice(None, None, -1)):
        for axis in (None, 0, -1, (0, -1)):
            assert_same(xp.sum(x[part], axis=axis), a[part].sum(axis, dtype="int64"))
            assert_same(xp.all(x[part] % 50, axis=axis), np.all(a[part] % 50, axis=axis))


def test_long_float_sums_do_not_drift(device):
    x = xp.full((2**22, 2), 0.1, dtype="float32", device=device)
    exact = float(np.float32(0.1)) * 2**22
    assert float(xp.sum(x)) == pytest.approx(2 * exact, rel=2e-6)
    assert xp.sum(x, axis=0).tolist() == pytest.approx([exact] * 2, rel=2e-6)
    assert float(xp.sum(xp.ones(10_000, dtype="float16", device=device))) == 10_000
    assert float(xp.var(xp.asarray([1e6, 1e6 + 2], dtype="float32", device=device))) == 1


def test_dpctl_reductions_do_not_overflow(device):
    a = np.array([[1000, 1000], [-np.inf, -np.inf], [3e30, 4e30], [0, 0]], "float32")
    x = xp.asarray(a, device=device)
    assert_close(xp.logsumexp(x, axis=1), np.logaddexp.reduce(a, axis=1), 1e-6)
    assert_close(xp.reduce_hypot(x, axis=1), np.hypot.reduce(a, axis=1), 1e-6)
    assert_close(xp.cumulative_logsumexp(x, axis=0), np.logaddexp.accumulate(a, axis=0), 1e-6)
    assert xp.allclose(x, x * (1 + 1e-6))
    assert not xp.allclose(x, x * 1.001)


def test_tensordot_and_mixed_products(device, rng):
    a, b = sample(rng, (3, 4, 5), "int8"), sample(rng, (5, 2, 3), "int32")
    x, y = xp.asarray(a, device=device), xp.asarray(b, device=device)
    for axes in (0, 1, ([0, -1], [2, 0])):
        assert_same(xp.tensordot(x, y, axes=axes), np.tensordot(a, b, axes))
    assert_same(x @ y[:, 0], a @ b[:, 0])


def test_bad_axes_and_outputs_are_named(device):
    x = xp.ones((2, 3), dtype="float32", device=device)
    for error, call in [
        (IndexError, lambda: xp.sum(x, axis=2)),
        (ValueError, lambda: xp.sum(x, axis=(0, -2))),
        (ValueError, lambda: xp.sum(x, axis=0, out=x)),
        (ValueError, lambda: xp.cumulative_sum(x)),
        (TypeError, lambda: xp.max(x * 1j)),
        (ValueError, lambda: x @ x),
        (ValueError, lambda: xp.tensordot(x, x, axes=([0], [1]))),
    ]:
        with pytest.raises(error):
            call()
    assert xp.sum(x, axis=0, out=x[1]).tolist() == [2, 2, 2]
