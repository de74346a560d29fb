"""Sorting, searching and set functions."""

import numpy as np
import pytest
from accuracy import special_values
from support import DTYPES, assert_same, layouts, needs, sample

import wycl.tensor as xp


def with_repeats(rng, shape, dtype):
    pool = sample(rng, 150, dtype)
    return rng.choice(
        np.append(pool, special_values(dtype)) if pool.dtype.kind == "f" else pool, shape
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [40, 8000])
def test_every_type_sorts_stably_both_ways(device, rng, dtype, length):
    needs(device, dtype)
    a = with_repeats(rng, (2, length), dtype)
    x, order = xp.asarray(a, device=device), np.argsort(a, kind="stable")
    assert_same(xp.argsort(x), order)
    assert xp.asnumpy(xp.sort(x)).tobytes() == np.take_along_axis(a, order, 1).tobytes()
    backwards = length - 1 - np.argsort(a[:, ::-1], kind="stable")[:, ::-1]
    assert_same(xp.argsort(x, descending=True), backwards)


@pytest.mark.parametrize("length", [0, 1, 256, 257, 1023, 1024, 1025, 7167, 7168, 7169, 300_001])
def test_rows_around_every_tile_size(device, rng, length):
    a = sample(rng, (3, length), "int32")
    x = xp.asarray(a, device=device)
    assert_same(xp.sort(x), np.sort(a))
    assert_same(xp.argsort(x % 300), np.argsort(a % 300, kind="stable"))


def test_any_axis_of_any_layout(device, rng):
    a = sample(rng, (4, 300, 3), "int32")
    for x in layouts(a, device):
        for axis in range(3):
            assert_same(xp.sort(x, axis=axis), np.sort(a, axis))


@pytest.mark.parametrize("length", [0, 1, 2, 7, 8, 1000])
@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_searches(device, rng, length, dtype):
    a = with_repeats(rng, length + 60, dtype)
    haystack, needles = np.sort(a[:length]), a[length:].reshape(3, 20)
    x, y = xp.asarray(haystack, device=device), xp.asarray(needles, device=device)
    for side in ("left", "right"):
        assert_same(xp.searchsorted(x, y, side=side), np.searchsorted(haystack, needles, side))
    assert_same(xp.isin(y, x), (needles[..., None] == haystack).any(-1))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (30, 70)])
def test_unique(device, rng, dtype, shape):
    a = np.asarray(with_repeats(rng, shape, dtype))
    x = xp.asarray(a, device=device)
    values, indices, inverse, counts = np.unique(a, True, True, True, equal_nan=False)
    assert_same(xp.unique_values(x), values)
    for found, expected in zip(
        xp.unique_all(x), (values, indices, inverse.reshape(shape), counts), strict=True
    ):
        assert_same(found, expected)


def test_top_k(device):
    x = xp.asarray([[3, 9, 1], [9, 2, 7]], device=device)
    assert [part.tolist() for part in xp.top_k(x, 3)] == [[9, 9, 7], [1, 3, 5]]
    assert xp.top_k(x, 1, axis=1, mode="smallest").indices.tolist() == [[2], [1]]
    with pytest.raises(ValueError, match="axis"):
        xp.top_k(x, 7)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64"])
def test_searching_for_an_integer_that_the_type_cannot_hold(device, dtype):
    limits = np.iinfo(dtype)
    x = xp.asarray([limits.min, 1, limits.max], dtype=dtype, device=device)
    for beyond, place in ((limits.min - 1, 0), (limits.max + 1, 3), (2**100, 3)):
        assert xp.isin(x, beyond).tolist() == [False] * 3
        assert xp.isin(beyond, x, invert=True).tolist() is True
        assert {int(xp.searchsorted(x, beyond, side=side)) for side in ("left", "right")} == {place}
    assert xp.isin(x, limits.max).tolist() == [False, False, True]
