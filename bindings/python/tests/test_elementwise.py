"""Elementwise functions: exact results, promotion, layouts, outputs and bad operands."""

import operator

import numpy as np
import pytest
from accuracy import NUMPY_NAMES, special_values
from support import DTYPES, FLOATS, INTEGERS, assert_same, layouts, needs, sample, supported

import wycl
import wycl.tensor as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


def both(name, device, *args):
    result = getattr(xp, name)(*(xp.asarray(arg, device=device) for arg in args))
    names = NUMPY_NAMES | {"bitwise_invert": "invert"}
    return result, getattr(
        np, names.get(name, name).replace("bitwise_left", "left").replace("bitwise_right", "right")
    )(*args)


def pairs(values):
    return [grid.ravel() for grid in np.meshgrid(values, values)]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic_wraps_as_in_numpy(device, rng, dtype):
    limits = np.iinfo(dtype)
    edges = np.array([0, 1, 2, 3, 7, limits.max, limits.max - 1, limits.min], dtype)
    a, b = pairs(np.concatenate([edges, -edges, sample(rng, 12, dtype)]))
    names = ["add", "subtract", "multiply", "floor_divide", "remainder", "maximum", "minimum"]
    for name in [*names, "less", "greater_equal", "bitwise_xor"]:
        assert_same(*both(name, device, a, b))
    for name in ("pow", "bitwise_left_shift", "bitwise_right_shift"):
        assert_same(*both(name, device, a, (b % 70).astype(dtype)))
    for name in ("abs", "negative", "sign", "bitwise_invert", "positive", "isfinite", "isnan"):
        assert_same(*both(name, device, a))


@pytest.mark.parametrize("dtype", FLOATS)
def test_exact_float_functions_keep_special_values(device, dtype):
    needs(device, dtype)
    last_halves = np.exp2([np.finfo(dtype).nmant - 1, np.finfo(dtype).nmant // 2]) + 1.5
    a, b = pairs(np.concatenate([special_values(dtype), last_halves, -last_halves], dtype=dtype))
    for name in [*COMPARISONS, "copysign", "nextafter", "maximum", "minimum", "logical_and"]:
        assert_same(*both(name, device, a, b))
    for name in (
        "abs",
        "negative",
        "floor",
        "ceil",
        "trunc",
        "round",
        "sign",
        "isnan",
        "isinf",
        "signbit",
    ):
        result, expected = both(name, device, a)
        assert_same(result, expected)
        if name != "sign":
            assert (np.signbit(xp.asnumpy(result)) == np.signbit(expected))[~np.isnan(a)].all()


@pytest.mark.filterwarnings("ignore:Casting complex")
@pytest.mark.parametrize("source", DTYPES)
def test_every_cast_matches_numpy(device, rng, source):
    needs(device, source)
    values = sample(rng, 41, source)
    for target in supported(device, DTYPES):
        # A negative float has no defined unsigned value.
        is_open = values.dtype.kind in "fc" and target.startswith("u")
        x = abs(values * 20).astype(source) if is_open else values
        assert_same(xp.astype(xp.asarray(x, device=device), target), x.astype(target))


def test_bfloat16_rounds_each_result(device):
    x = xp.asarray([1.0, 256.0, 3.0e38], dtype=xp.bfloat16, device=device)
    assert (x + 1).dtype == xp.bfloat16
    assert (x + 1).tolist()[:2] == [2.0, 256.0]
    assert (x * 2).tolist()[2] == np.inf
    assert float(xp.sum(x[:2]) + (x[:2] @ x[:2])) == 65536.0


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 7), (2**14 - 1,), (2**14 + 3,), (67, 260)])
def test_any_layouts_mix(device, rng, dtype, shape):
    a, b = sample(rng, shape, dtype), sample(rng, shape, dtype)
    xs, ys = list(layouts(a, device)), list(layouts(b, device))
    for x, y in zip(xs, ys[1:] + ys[:1], strict=True):
        assert_same(x - y, a - b)
        assert_same(xp.where(x > y, x, 1), np.where(a > b, a, np.ones((), dtype)))
        x -= y
        assert_same(x, a - b)


def test_operands_broadcast_and_promote(device, rng):
    column, row = sample(rng, (130, 1), "int8"), sample(rng, (1, 1, 132), "uint8")
    x, y = xp.asarray(column, device=device), xp.asarray(row, device=device)
    assert_same(x * y, column * row)
    assert_same(3 - x, 3 - column)
    assert_same(xp.clip(x, -5, y), np.clip(column, -5, row).astype("int8"))
    many = sample(rng, (2,) * 10, "int32")
    order = rng.permutation(10).tolist()
    z = xp.asarray(many, device=device)
    assert_same(z + xp.permute_dims(z, order), many + many.transpose(order))


@pytest.mark.parametrize("name", ["lt", "le", "eq", "ne", "gt", "ge"])
def test_comparisons_take_any_integer(device, name):
    compare, values = getattr(operator, name), np.array([0, 5, 255], "uint8")
    for number in (-1, 5, 256, 2**70):
        expected = [compare(int(value), number) for value in values]
        assert compare(xp.asarray(values, device=device), number).tolist() == expected


@pytest.mark.parametrize("name", ["lt", "le", "eq", "ne", "gt", "ge"])
def test_signed_and_unsigned_words_compare_exactly(device, name):
    compare, unsigned = getattr(operator, name), [0, 2**53, 2**53 + 1, 2**63, 2**64 - 1]
    signed = [-(2**63), -1, 0, 2**53, 2**63 - 1]
    x = xp.asarray(unsigned, dtype="uint64", device=device)[:, None]
    y = xp.asarray(signed, device=device)
    assert compare(x, y).tolist() == [[compare(a, b) for b in signed] for a in unsigned]
    assert compare(y, x).tolist() == [[compare(b, a) for b in signed] for a in unsigned]
    assert xp.isin(x, y).tolist() == [[a in signed] for a in unsigned]
    assert xp.isin(y, x).tolist() == [b in unsigned for b in signed]


def test_a_bound_beyond_the_type_gives_its_nearest_value(device):
    x, bound = xp.asarray([1, 200], dtype="uint8", device=device), xp.asarray([300], device=device)
    assert (xp.clip(x, None, -bound).tolist(), xp.clip(x, bound).tolist()) == ([0, 0], [255, 255])


def test_an_output_is_returned_and_its_neighbours_are_kept(device):
    whole = xp.zeros(7, dtype="int16", device=device)
    x, out = xp.asarray([1, 2, 3], dtype="int8", device=device), whole[1::2]
    assert xp.add(x, x, out=out) is out
    assert whole.tolist() == [0, 2, 0, 4, 0, 6, 0]


def test_bad_operands_change_nothing(device):
    x = xp.asarray([1, 2, 3], dtype="int8", device=device)
    for error, call in [
        (ValueError, lambda: x + x[:2]),
        (OverflowError, lambda: x + 300),
        (TypeError, lambda: operator.itruediv(x, 2)),
        (TypeError, lambda: operator.iadd(x, "1")),
        (ValueError, lambda: operator.iadd(x, x[:, None])),
        (ValueError, lambda: operator.iadd(xp.broadcast_to(x, (2, 3)), 1)),
        (TypeError, lambda: xp.add(1, 2)),
        (TypeError, lambda: x == [1, 1, 1]),
        (TypeError, lambda: ~(x * 0.5)),
        (ValueError, lambda: x**-1),
    ]:
        with pytest.raises(error):
            call()
    assert x.tolist() == [1, 2, 3]


def test_a_device_without_fp64_says_so(device):
    if device.has("fp64"):
        assert xp.ones(1, device=device).dtype == xp.float64
        return
    assert (xp.arange(3, device=device) / 2).dtype == xp.float32
    assert "float64" not in xp.__array_namespace_info__().dtypes(device=device)
    with pytest.raises(wycl.Error, match="fp64"):
        xp.sum(xp.ones(1, device=device), dtype=xp.float64)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="needs NumPy's new rules")
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", "float32"])
def test_a_number_of_numpy_promotes_with_its_dtype(device, dtype):
    values = np.array([200, 0, 3]).astype(dtype)
    x = xp.asarray(values, device=device)
    numbers = [np.uint8(100), np.int32(-1), np.array(100, "i4"), np.float32(2), np.float64(2)]
    for number in numbers:
        if device.has("fp64") or np.result_type(values, number) != np.float64:
            assert_same(x + number, values + number)
            assert_same(number * x, number * values)
            assert_same(x < number, values < number)
            assert_same(np.where(x > 1, x, number), np.where(values > 1, values, number))
            assert xp.result_type(x, number[()]) == np.result_type(values, number)
    both_numbers = xp.where(x > 1, np.int16(1), np.int8(-1))
    assert_same(both_numbers, np.where(values > 1, np.int16(1), np.int8(-1)))
    assert_same(xp.full(2, np.int16(7), device=device), np.full(2, np.int16(7)))


def test_a_number_of_numpy_in_place_and_as_a_power(device):
    x = xp.asarray([100], dtype="int8", device=device)
    assert_same(x ** np.int32(2), np.int32([10_000]))
    with pytest.raises(wycl.InvalidError, match="negative"):
        x ** np.int32(-1)
    x //= np.int32(-300)
    assert_same(x, np.int8([-1]))
    wide = xp.ones(1, dtype="float32", device=device) * np.float64(2)
    assert wide.dtype == (xp.float64 if device.has("fp64") else xp.float32)
