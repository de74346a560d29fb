"""Buffers, accessors, fills and copies, against NumPy's slices."""

import numpy as np
import pytest
from runtime_support import ADD, contents, host_layouts, ints
from support import DTYPES, sample

import wycl
import wycl.tensor as xp

PAIR = np.dtype([("key", "<u4"), ("value", "<f4")])


@pytest.mark.parametrize("dtype", DTYPES)
def test_buffer_copies_any_layout(rng, dtype):
    expected = sample(rng, (3, 4, 5), dtype)
    for array in host_layouts(expected):
        buffer = wycl.Buffer(array)
        assert (buffer.shape, buffer.dtype) == (expected.shape, expected.dtype)
        assert (buffer.size, buffer.nbytes) == (expected.size, expected.nbytes)
        np.testing.assert_array_equal(np.asarray(buffer), expected, strict=True)


def test_buffer_holds_the_values_as_of_the_call():
    data = np.arange(3)
    buffer = wycl.Buffer(data)
    data[:] = 9
    np.asarray(buffer)[:] = 8
    assert contents(buffer) == [0, 1, 2]
    assert contents(wycl.Buffer(np.broadcast_to(np.int8(3), (2, 2)))) == [[3, 3], [3, 3]]
    assert contents(wycl.Buffer(shape=(1, 2), dtype="f2")) == [[0, 0]]


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: wycl.Buffer(), TypeError),
        (lambda: wycl.Buffer(8), ValueError),
        (lambda: wycl.Buffer(shape=8), TypeError),
        (lambda: wycl.Buffer([1], shape=1), TypeError),
        (lambda: wycl.Buffer(np.zeros((1, 1, 1, 1))), ValueError),
        (lambda: wycl.Buffer(["a"]), TypeError),
        (lambda: wycl.Buffer([None]), TypeError),
        (lambda: wycl.Buffer(shape=1, dtype=[("a", "O")]), TypeError),
        (lambda: wycl.Buffer(shape=1, dtype=[]), ValueError),
        (lambda: wycl.Buffer(shape=-1, dtype="u1"), ValueError),
        (lambda: wycl.Buffer(shape=1.5, dtype="u1"), TypeError),
        (lambda: wycl.Buffer(shape=2**70, dtype="u1"), ValueError),
        (lambda: wycl.Buffer(shape=(2**40, 2**40), dtype="u1"), ValueError),
        (lambda: wycl.Buffer([1, 2, 3], dtype=("i4", 2)), ValueError),
        (lambda: np.asarray(wycl.Buffer(shape=2**60, dtype="u1")), MemoryError),
        (lambda: ints(1, 2).read(3), ValueError),
        (lambda: ints(1, 2).read(1, 2), ValueError),
        (lambda: ints(1, 2).read(-1), ValueError),
        (lambda: ints(1, 2).read((0, 0)), ValueError),
        (lambda: ints(1, 2).write(2**63 - 1, 2**63 - 1), ValueError),
        (lambda: wycl.Buffer(np.eye(3)).sub_buffer((0, 1), (2, 2)), ValueError),
        (lambda: ints(1, 2, 3).reinterpret("i8"), ValueError),
        (lambda: ints(1, 2).reinterpret("u1").sub_buffer(1, 4).reinterpret("i4"), ValueError),
    ],
)
def test_bad_buffers_and_ranges_are_refused(make, error):
    with pytest.raises(error):
        make()


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64", "complex128"])
def test_fill_changes_exactly_a_box(device, rng, dtype):
    expected = sample(rng, (4, 5, 7), dtype)
    queue, buffer = wycl.Queue(device), wycl.Buffer(expected)
    queue.fill(buffer.write((1, 2, 3), (2, 2, 3)), 77)
    queue.fill(buffer.write((3, 4, 5), no_init=True), np.uint8(5))
    expected[1:3, 2:4, 3:6], expected[3:, 4:, 5:] = 77, 5
    np.testing.assert_array_equal(np.asarray(buffer), expected)


def test_structured_and_vector_elements(device):
    queue = wycl.Queue(device)
    pairs = wycl.Buffer(np.array([(1, 0.5), (2, 1.5)], PAIR.newbyteorder("S")))
    queue.fill(pairs.write(1), (7, 2.5))
    assert (pairs.dtype, contents(pairs)) == (PAIR, [(1, 0.5), (7, 2.5)])
    vectors = wycl.Buffer([[1, 2, 3], [4, 5, 6]], dtype=("i4", 3))
    queue.fill(vectors.write(0, 1), (7, 8, 9))
    assert (vectors.shape, contents(vectors)) == ((2,), [[7, 8, 9], [4, 5, 6]])


def test_copies(device):
    queue, buffer = wycl.Queue(device), ints(*range(8))
    queue.copy(buffer.read(0, 5), buffer.write(2))
    assert contents(buffer) == [0, 1, 0, 1, 2, 3, 4, 7]
    gate, data = wycl.UserEvent(), np.array([[10, 11], [12, 13]]).T
    queue.copy(data, buffer, depends_on=gate)
    data[:] = 0
    gate.signal()
    assert contents(buffer) == [10, 12, 11, 13, 2, 3, 4, 7]


def test_bad_commands_change_nothing(device):
    queue, buffer = wycl.Queue(device), ints(1, 2)
    for command, error in [
        (lambda: queue.fill(buffer.read(), 0), ValueError),
        (lambda: queue.fill(buffer, 0.5), ValueError),
        (lambda: queue.fill(buffer, 2**31), OverflowError),
        (lambda: queue.fill(buffer, "0"), TypeError),
        (lambda: queue.fill(np.zeros(2), 0), TypeError),
        (lambda: queue.fill(buffer, 0, depends_on=[None]), TypeError),
        (lambda: queue.copy([1, 2, 3], buffer), ValueError),
        (lambda: queue.copy(wycl.Buffer([0.0], dtype="f4"), buffer), TypeError),
        (lambda: queue.copy(ints(0), buffer.read()), ValueError),
    ]:
        with pytest.raises(error):
            command()
    queue.wait()
    assert contents(buffer) == [1, 2]


def test_empty_buffers_work_everywhere(device):
    queue, empty, seen = wycl.Queue(device), wycl.Buffer(np.zeros((0, 3), "i4")), []
    queue.fill(empty, 1)
    queue.copy([], empty)
    queue.parallel_for(0, ADD, empty, 1)
    queue.host_task(lambda array: seen.append(array.shape), empty)
    queue.wait()
    with empty.host_access() as view:
        assert seen == [view.shape] == [(0, 3)]


def test_sub_buffers_and_reinterpretations_share_bytes(device):
    expected = np.arange(12, dtype=np.int32).reshape(4, 3)
    queue, buffer = wycl.Queue(device), wycl.Buffer(expected)
    queue.parallel_for(2, ADD, buffer.sub_buffer((1, 0)).sub_buffer((1, 1), (1, 2)), 100)
    queue.fill(buffer.reinterpret("u1").write(5, 2), 255)
    expected[2, 1:] += 100
    expected.reshape(-1).view("u1")[5:7] = 255
    assert contents(buffer) == expected.tolist()
    assert (
        contents(buffer.reinterpret("i2", (2, 12))) == expected.view("i2").reshape(2, 12).tolist()
    )


def test_a_buffer_belongs_to_no_device():
    buffer, devices = ints(0), wycl.devices()
    for device in devices * 2:
        wycl.Queue(device).parallel_for(1, ADD, buffer, 1)
    assert contents(buffer) == [2 * len(devices)]


def test_a_buffer_shares_a_tensor(device):
    x = xp.asarray([[1, 2], [3, 4]], dtype=xp.int16, device=device)
    with wycl.Buffer.from_tensor(x).host_access() as view:
        view[1] *= 10
    assert xp.asnumpy(x).tolist() == [[1, 2], [30, 40]]
    with pytest.raises(ValueError, match="contiguous"):
        wycl.Buffer.from_tensor(xp.asarray(np.eye(2), device=device, order="F"))


def test_allocations(device):
    queue = wycl.Queue(device, in_order=True)
    private, shared = queue.malloc(2, "i4"), queue.malloc(2, "i4", usm_type="shared")
    queue.fill(private, 3)
    queue.copy(private, shared)
    assert (private.usm_type, ints(1).usm_type, contents(shared)) == ("device", None, [3, 3])
    with pytest.raises(wycl.InvalidError, match="device allocation"):
        np.asarray(private)
    with pytest.raises(wycl.InvalidError, match="context"):
        wycl.Queue(device, context=wycl.Context([device])).fill(shared, 0)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "int64", "complex64"])
@pytest.mark.parametrize("part", [np.s_[1:], np.s_[2, 1, ...], np.s_[3:], np.s_[None, None, 1:]])
def test_a_buffer_over_part_of_an_array(dtype, part):
    values = (np.arange(9).reshape(3, 3) % 4).astype(dtype)
    found = np.asarray(wycl.Buffer.from_tensor(xp.asarray(values, device="host")[part]))
    expected = values[part] if 1 <= values[part].ndim <= 3 else values[part].ravel()
    np.testing.assert_array_equal(found, expected, strict=True)
