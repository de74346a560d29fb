"""NumPy's ufuncs and functions on our arrays, against the same calls on its own."""

import operator
import sys

import numpy as np
import pytest
from support import assert_close, assert_same

import wycl
import wycl.tensor as xp
from wycl.tensor import _numpy

VALUES = np.array([[0.25, 0.5, 0.875], [0.75, 0.125, 0.375]], np.float32)


@pytest.mark.parametrize("ufunc", _numpy.UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_a_ufunc(ufunc):
    values = VALUES[:, :2] + (ufunc is np.arccosh)
    if not any(loop.startswith("f") for loop in ufunc.types):
        values = (values * 8).astype(np.int32)
    operands = [values, values[::-1].T][: ufunc.nin]
    found = ufunc(*(xp.asarray(one, device="host") for one in operands))
    assert_close(found, ufunc(*operands), 1e-6)


def with_nan(x):
    return np.where((x > 0.6) | (x == 0.25), np.nan, x)


CALLS = """
    np.all(x > 0.2, 1); np.any(x > 0.8, axis=0, keepdims=True); np.amax(x); np.amin(x, 0)
    np.max(x, 1, None, True); np.min(a=x, axis=(0, 1)); np.argmax(x); np.argmin(x, 1, keepdims=True)
    np.count_nonzero(x > 0.4, 0); np.sum(x, 0, np.float16); np.sum(x > 0.3); np.prod(x, axis=-1)
    np.mean(x, 1); np.mean(x > 0.3, dtype="f4"); np.std(x, 0, None, None, 1); np.var(x, ddof=1)
    np.nansum(with_nan(x), 0); np.nansum(x > 0.3); np.nanprod(with_nan(x)); np.nanmax(x > 0.3)
    np.nanmax(with_nan(x), 0); np.nanmin(with_nan(x), axis=0, keepdims=True)
    np.cumsum(x); np.cumprod(x, 1); np.broadcast_to(x, (2, 2, 3)); np.copy(x); np.flip(x, 1)
    np.expand_dims(x, 1); np.imag(x * 1j); np.real(x + 1j); np.moveaxis(x, 0, 1); np.ravel(x.T)
    np.reshape(x, (3, -1)); np.squeeze(x[:1]); np.swapaxes(x, 0, 1); np.transpose(x[None])
    np.transpose(x[None], (1, 0, 2)); np.take(x, [4, 0]); np.take(x, np.array([2]), axis=1)
    np.empty_like(x, shape=(0, 2)); np.full_like(x, 3, np.int8, shape=4); np.ones_like(x, "i4")
    np.round(x, 1); np.round(x * 99, -1); np.repeat(x, 2, 1); np.roll(x, 1); np.roll(x, -1, 0)
    np.zeros_like(x); np.clip(x, 0.3, VALUES[::-1]); np.clip(x, None, 0.5)
    np.concatenate([VALUES, x], 1); np.stack((x, x), axis=-1); np.tensordot(x, VALUES.T, 1)
    np.where(VALUES > 0.3, x, 0); np.array([], "f4", ndmin=2, like=x); np.asarray([1], like=x)
    np.asanyarray(VALUES, like=x); np.add(x, 1, dtype="f2"); np.less(x, 0.3, dtype=bool)
    VALUES - x; x / VALUES[0]; VALUES.T @ x; x @ VALUES.T; x == VALUES; VALUES[0] < x
    np.float32(2) * x; np.float32(0.3) < x; np.array(2, "f4") ** x; np.True_ & (x > 0.3)
    x.astype("i2"); x.copy(); x.T.ravel(); x.reshape(3, 2); x.reshape((-1,)); x[:1, :1].reshape(())
    x[None].squeeze(0); x.sum(); x.sum(1, "f2", keepdims=True)
"""
QUESTIONS = """
    np.iscomplexobj(x); np.isrealobj(x); np.ndim(x); np.shape(x); np.size(x); np.size(x, 1)
    np.unravel_index(np.argmax(x), (2, 3)); np.result_type(x, "f8"); np.can_cast(x, "f2")
    np.allclose(x, VALUES + 1e-3); np.allclose(x, VALUES + 1e-3, 0, 1e-2)
    np.array_equal(x, VALUES); np.array_equal(x, VALUES[0]); np.array_equal(VALUES + 1, x)
"""


def each(calls):
    return [call.strip() for call in calls.strip().replace("\n", ";").split(";")]


def test_every_function_has_a_case():
    for function in _numpy._OF_ONE_ARRAY | _numpy._OF_ANY_ARRAYS:
        assert f"np.{function.__name__}(" in CALLS + QUESTIONS


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("call", each(CALLS))
def test_a_call_stays_on_the_device(device, call):
    found = eval(call, globals(), {"x": xp.asarray(VALUES, device=device)})
    assert_close(found, eval(call, globals(), {"x": VALUES}), 1e-6)
    assert found.device == device


@pytest.mark.parametrize("call", each(QUESTIONS))
def test_a_question(call):
    x = xp.asarray(VALUES, device="host")
    assert eval(call, globals(), {"x": x}) == eval(call, globals(), {"x": VALUES})


def test_updates_reach_the_same_elements(device):
    x, expected = xp.asarray(VALUES, device=device), VALUES.copy()
    for whole in (x, expected):
        view = whole[:, :2]
        view += VALUES[:, 1:]
        view @= VALUES[:, 1:]
        assert np.multiply(view, 2, out=view) is view
        np.negative(VALUES[:, 2], out=whole[:, 2])
    assert_same(x, expected)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (np.median, "numpy.median"),
        (np.linalg.norm, "numpy.linalg.norm"),
        (np.frexp, "numpy.frexp"),
        (np.add.reduce, "numpy.add.reduce"),
        (lambda x: np.add(x, 1, where=False), "numpy.add with where"),
        (lambda x: operator.iadd(VALUES.copy(), x), "into a NumPy array"),
    ],
)
def test_the_rest_is_refused_by_name(call, words):
    with pytest.raises(wycl.InvalidTypeError, match=f"{words} .*asnumpy"):
        call(xp.asarray(VALUES, device="host"))


def test_another_library_gets_its_turn():
    class Other:
        def __array_ufunc__(self, *args, **kwargs):
            return "ufunc"

        def __array_function__(self, *args):
            return "function"

    x = xp.ones(2, device="host")
    assert (np.add(x, Other()), np.concatenate([x, Other()])) == ("ufunc", "function")


def test_the_size_counts_the_elements():
    assert 4000 < sys.getsizeof(xp.empty(1000, dtype=xp.int32, device="host")) < 4500
