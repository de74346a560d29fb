"""Basic, boolean and integer-array indexing and assignment."""

import numpy as np
import pytest
from support import assert_same, layouts, sample

import wycl
import wycl.tensor as xp


def random_entry(rng, shape):
    """An entry for the first axes of `shape`, and how many it takes."""
    length, kind = shape[0], rng.integers(7)
    if kind == 0:
        return None, 0
    if kind == 1:
        return int(rng.integers(-length, length)), 1
    if kind == 2:
        return rng.integers(-length, length, [(2,), (3, 1), ()][rng.integers(3)]), 1
    if kind == 3:
        mask = np.zeros(shape[: rng.integers(1, 3)], bool)
        mask.flat[rng.choice(mask.size, 2, replace=False)] = True
        return mask, mask.ndim
    ends = [None if rng.random() < 0.4 else int(rng.integers(-7, 7)) for _ in range(2)]
    return slice(*ends, int(rng.choice([1, 1, 2, -1, -3]))), 1


def random_index(rng, shape):
    index = []
    while shape and rng.random() < 0.85:
        if not any(entry is ... for entry in index) and rng.random() < 0.2:
            index, shape = [*index, ...], shape[rng.integers(len(shape)) :]
            while shape:
                entry, taken = random_entry(rng, shape)
                index, shape = [*index, entry], shape[taken:]
        else:
            entry, taken = random_entry(rng, shape)
            index, shape = [*index, entry], shape[taken:]
    return tuple(index)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "complex64"])
def test_random_indices_read_and_write_as_in_numpy(device, rng, dtype):
    for _ in range(15):
        a = sample(rng, (3, 4, 2, 5), dtype)
        for x in layouts(a, device):
            index, changed = random_index(rng, a.shape), a.copy()
            assert_same(x[index], a[index])
            # An element that is selected twice gets the same value twice.
            changed[index] = a[index] * 3
            x[index] = x[index] * 3
            assert_same(x, changed)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_an_index_out_of_range_is_reported_and_nothing_is_written(device, dtype):
    x, limits = xp.arange(5, device=device), np.iinfo(dtype)
    for bad in {5, limits.max, limits.min, -6 if limits.min else 6} - {0}:
        indices = xp.asarray([0, bad], dtype=dtype, device=device)
        for call in (
            x.__getitem__,
            lambda i: x.__setitem__(i, 9),
            lambda i: xp.take_along_axis(x, i),
        ):
            with pytest.raises(IndexError, match=str(bad)):
                call(indices)
    assert x.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    "index", [2, -3, 2**70, (0, 0, 0), (..., ...), 1.5, "a", [0.5], [True], ([0, 1], [0, 1, 2])]
)
def test_bad_indices_are_index_errors(device, index):
    with pytest.raises(IndexError):
        xp.ones((2, 3), device=device)[index]


def test_masks_lists_and_truths(device):
    a = np.arange(12).reshape(3, 4)
    x = xp.asarray(a, device=device)
    for index in (
        [],
        [2, 0],
        True,
        False,
        (a[:, 0] > 0, [1]),
        a > 99,
        np.int8(1),
        slice(-(2**70), 2**70),
    ):
        assert_same(x[index], a[index])
    x[x % 2 == 0], a[a % 2 == 0] = -1.5, -1.5
    x[1], a[1] = [[4, 3, 2, 1]], [4, 3, 2, 1]
    x[[2, 1, 0]], a[[2, 1, 0]] = x, a.copy()
    assert_same(x, a)
    assert [row.tolist() for row in x] == a.tolist()
    for found, expected in zip(xp.nonzero(x + 1), np.nonzero(a + 1), strict=True):
        assert_same(found, expected)


def test_a_narrow_element_that_is_written_twice_gets_one_value(device):
    x = xp.zeros(3, dtype="uint8", device=device)
    x[xp.ones(4096, dtype="int32", device=device)] = xp.asarray([15, 240] * 2048, device=device)
    assert x.tolist() in ([0, 15, 0], [0, 240, 0])


def test_the_functions_of_dpctl(device):
    x, indices = xp.arange(5, device=device), xp.asarray([-7, -1, 9], device=device)
    assert xp.take(x, indices, mode="wrap").tolist() == [0, 4, 4]
    assert xp.take(x, indices, mode="clip").tolist() == [0, 0, 4]
    xp.put(x, [0, 1], [7, 8])
    xp.place(x, x < 5, xp.asarray([1, 2], device=device))
    xp.put_along_axis(x, [4], 0)
    assert xp.extract(x, x).tolist() == [7, 8, 1, 2]


def test_a_graph_checks_indices_at_each_replay(device):
    queue = wycl.Queue(device)
    x, indices = xp.asarray([10, 20, 30], device=queue), xp.asarray([2, 0], device=queue)
    with queue.record() as graph:
        picked = x[indices]
        x[x > 25] = 25
        with pytest.raises(ValueError, match="depends on data"):
            x[x > 0]
    graph.replay().wait()
    assert (picked.tolist(), x.tolist()) == ([30, 10], [10, 20, 25])
    indices[1] = 3
    with pytest.raises(IndexError):
        graph.replay().wait()
    with pytest.raises(wycl.Error, match="outside its axis"):
        picked.tolist()
    with pytest.raises(IndexError):
        queue.wait()
