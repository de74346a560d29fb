"""Creation and manipulation."""

import numpy as np
import pytest
from support import assert_close, assert_same, layouts, sample

import wycl
import wycl.tensor as xp

CALLS = [
    lambda m, x: m.reshape(x, (6, -1)),
    lambda m, x: m.reshape(x, (2, 3, 2, 2)),
    lambda m, x: m.reshape(x, [4, 6], order="F"),
    lambda m, x: m.flip(x, axis=(0, -1)),
    lambda m, x: m.moveaxis(x, (0, 1), (-1, 0)),
    lambda m, x: m.swapaxes(x, 0, -1),
    lambda m, x: m.squeeze(m.expand_dims(x, axis=(0, -1)), axis=0),
    lambda m, x: m.roll(x, 5),
    lambda m, x: m.roll(x, (1, -7), axis=(0, 2)),
    lambda m, x: m.repeat(x, 2),
    lambda m, x: m.repeat(x, [2, 0, 3], axis=1),
    lambda m, x: m.tile(x, (2, 1, 3, 1)),
    lambda m, x: m.stack([x, x + 1], axis=-2),
    lambda m, x: m.diff(x, n=2, axis=1, prepend=x[:, :1]),
    lambda m, x: m.tril(x, k=1),
    lambda m, x: m.triu(x, k=-1),
    lambda m, x: m.meshgrid(x[0, 0], x[0, :, 0])[1],
    lambda m, x: m.broadcast_arrays(x[:, :1], x[0])[0],
    lambda m, x: m.take(x, [3, -4], axis=2),
    lambda m, x: x.real - x.imag,
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("dtype", ["int8", "complex64"])
def test_manipulations_of_any_layout(device, rng, call, dtype):
    a = sample(rng, (2, 3, 4), dtype)
    for x in layouts(a, device):
        assert_same(call(xp, x), call(np, a))


def test_reshape_shares_whenever_strides_allow(device):
    x = xp.zeros((4, 6), dtype="int32", device=device)
    xp.reshape(x[:, ::2], (2, 2, 3), copy=False)[1, 0, 1] = 7
    xp.reshape(x, -1, copy=True)[0] = 1
    assert xp.nonzero(x)[1].tolist() == [2]
    with pytest.raises(ValueError, match="in place"):
        xp.reshape(x[:, :4], -1, copy=False)


@pytest.mark.parametrize(
    "bounds", [(0,), (5,), (2, -7, -3), (3, 1), (2**62, 2**62 + 3), (-(2**63), 2**63 - 1, 2**62)]
)
def test_integer_ranges_are_exact(device, bounds):
    assert xp.arange(*bounds, device=device).tolist() == list(range(*bounds))


def test_float_ranges_and_diagonals(device):
    assert_close(
        xp.arange(0.5, 2, 0.3, dtype="float32", device=device),
        np.arange(0.5, 2, 0.3, "float32"),
        1e-6,
    )
    for count, endpoint in ((0, True), (1, True), (2, True), (7, True), (7, False)):
        expected = np.linspace(1, 2j, count, endpoint=endpoint, dtype="complex64")
        assert_close(
            xp.linspace(1, 2j, count, endpoint=endpoint, dtype="complex64", device=device),
            expected,
            1e-6,
            1e-7,
        )
    assert xp.linspace(-5, 5, 4, dtype="int32", device=device).tolist() == [-5, -2, 1, 5]
    far = xp.eye(2, k=2**70, device=device)
    assert (far.tolist(), xp.triu(far + 1, k=-(2**70)).tolist()) == ([[0, 0]] * 2, [[1, 1]] * 2)
    for k in range(-4, 5):
        assert_same(xp.eye(3, 4, k=k, dtype="uint8", device=device), np.eye(3, 4, k, "uint8"))


def test_a_graph_makes_its_zeros_anew(device):
    queue = wycl.Queue(device)
    with queue.record() as graph:
        total = xp.zeros(2, dtype="int32", device=queue)
        total += 1
    graph.replay()
    graph.replay()
    assert total.tolist() == [1, 1]


def test_another_device_cannot_take_what_is_only_recorded(device):
    if device.backend == "host":
        pytest.skip("it needs two devices")
    queue, other = wycl.Queue("host"), xp.ones(2, dtype="float32", device=device)
    x = xp.asarray([1, 2], dtype="float32", device=queue)
    with queue.record() as graph:
        total = x * 2 + (other + x)
        for refused in (lambda: other + total, lambda: total.to_device(device)):
            with pytest.raises(ValueError, match="being recorded"):
                refused()
    graph.replay()
    assert (other + total).tolist() == [5, 8]


def test_usm_data_is_the_whole_storage(device):
    x = xp.arange(6, device=device)[4:0:-2]
    with x.usm_data.host_access() as view:
        view[2] = 9
    assert (x.usm_data.shape, x.tolist()) == ((6,), [4, 9])


def test_bad_shapes_are_refused(device):
    x = xp.ones((2, 3), dtype="int8", device=device)
    for call in [
        lambda: xp.zeros(-1, device=device),
        lambda: xp.zeros((2**40, 2**40), device=device),
        lambda: xp.arange(0, 5, 0, device=device),
        lambda: xp.arange(float("inf"), device=device),
        lambda: xp.reshape(x, (4, -1)),
        lambda: xp.concat([x, x.T]),
        lambda: xp.concat([]),
        lambda: xp.broadcast_to(x, (2, 2, 3)).__setitem__(0, 5),
        lambda: xp.squeeze(x, 0),
        lambda: xp.repeat(x, [1, -1], axis=0),
        lambda: xp.tile(x, (2**62, 2**62)),
        lambda: xp.permute_dims(x, (0, 0)),
    ]:
        with pytest.raises(ValueError, match=r"\w"):
            call()
