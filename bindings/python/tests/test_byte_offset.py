"""The CBF byte-offset codec against its vectors, fabio, and a serial decoder."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from runtime_support import host_layouts
from support import INTEGERS, assert_same, layouts, sample

import wycl
import wycl.tensor as xp
from wycl.codecs.byte_offset import decode, encode

VECTORS = json.loads(Path(__file__).with_name("byte_offset.json").read_text(encoding="utf-8"))


@pytest.fixture
def fabio():
    if os.environ.get("CI"):
        from fabio.ext import byte_offset

        return byte_offset
    return pytest.importorskip("fabio.ext.byte_offset")


def as_bytes(stream):
    assert (stream.dtype, stream.ndim) == (np.uint8, 1)
    return xp.asnumpy(stream).tobytes()


def frame(rng, size, rate):
    """Counts of a few photons, among which some pixels need three or seven bytes."""
    bright = rng.integers(-(2**29), 2**29, size) >> rng.choice([0, 14, 21], size)
    return np.where(rng.random(size) < rate, bright, rng.poisson(20, size)).astype("int32")


def test_every_vector(device):
    assert len(VECTORS) == 45
    for vector in VECTORS:
        kind, stream = vector["name"].split("/")[0], bytes.fromhex(vector["hex"])
        values = np.array(vector["values"], "int32" if kind == "i32" else "int64")
        assert as_bytes(encode(values, device=device)) == stream, vector["name"]
        if kind != "i32":
            assert_same(decode(stream, len(values), dtype="int64", device=device), values)
        assert_same(decode(stream, len(values), device=device), values.astype("int32"))


def test_random_frames_agree_with_fabio(device, rng, fabio):
    edges = [16, 32, 16 * 256, 16 * 512, 16 * 1024, 16 * 1536, 16 * 2048, 16 * 4608]
    edges += [2**24] * device.is_gpu + [513, 2**20] * (device.backend == "host")
    for size in [1, 2, 3, *(edge + step for edge in edges for step in (-1, 0, 1))]:
        for rate in (0, 0.02, 1):
            values = frame(rng, size, rate)
            stream = fabio.comp_cbf32(values).tobytes()
            assert as_bytes(encode(values, device=device)) == stream, (size, rate)
            assert_same(decode(stream, size, device=device), fabio.dec_cbf32(stream, size))
    wide = sample(rng, 5000, "int64") >> rng.integers(1, 64, 5000)
    stream = fabio.comp_cbf(wide).tobytes()
    assert as_bytes(encode(wide, device=device)) == stream
    assert_same(decode(stream, 5000, dtype="int64", device=device), wide)


def test_1024_values_below_65000_make_the_round_trip(device, rng):
    values = rng.integers(0, 65000, 1024, "int64")
    stream = encode(values, device=device)
    assert stream.device == device
    assert_same(decode(stream, 1024), values.astype("int32"))


def test_every_type_and_layout(device, rng):
    for dtype in INTEGERS:
        values = sample(rng, (7, 9), dtype)
        into = "int64" if values.itemsize == 8 else "int32"
        stream = encode(values, device=device)
        assert_same(decode(stream, 63, dtype=into), values.astype(into).ravel())
    values = frame(rng, 35, 0.5).reshape(5, 7)
    stream = np.frombuffer(as_bytes(encode(values, device=device)), "int8")
    for x in layouts(values, device):
        assert as_bytes(encode(x)) == stream.tobytes()
    for x in host_layouts(values):
        assert as_bytes(encode(x, device=device)) == stream.tobytes()
    for data in [*layouts(stream, device), stream, bytearray(stream), memoryview(stream)]:
        assert_same(decode(data, 35, device=device), values.ravel())


def test_later_calls_leave_earlier_results_intact(device, rng):
    frames = [frame(rng, size, 0.1) for size in (5000, 17, 5000, 0, 40_000, 300)]
    streams = [encode(values, device=device) for values in frames]
    decoded = [decode(stream, len(v)) for stream, v in zip(streams, frames, strict=True)]
    for values, stream, found in zip(frames, streams, decoded, strict=True):
        assert_same(found, values)
        assert serially(as_bytes(stream))[0] == values.tolist()


def test_a_stream_of_escape_bytes_alone(device):
    count = 3_000_001 if device.is_gpu else 100_001
    expected = (np.arange(1, count + 1) * -32640).astype("int32")
    assert_same(decode(b"\x80" * 3 * count, count, device=device), expected)
    assert as_bytes(encode(expected, device=device)) == b"\x80" * 3 * count


def serially(stream):
    """The whole values of a stream, wrapped to int32, and the byte at which each starts or would."""
    values, starts, value = [], [0], 0
    while True:
        at = starts[-1]
        for width in (1, 2, 4, 8):
            if at + width > len(stream):
                return values, starts
            difference = int.from_bytes(stream[at : at + width], "little", signed=True)
            at += width
            if difference != -(2 ** (8 * width - 1)):
                break
        value = (value + difference + 2**31) % 2**32 - 2**31
        values.append(value)
        starts.append(at)


def test_fuzzed_streams_decode_or_name_the_byte(device, rng):
    pieces = [b"\x80", b"\x00", b"\x80\x00\x80", b"\x00\x00\x00\x80", b"\x01", b"\xff" * 9]
    outcomes = set()
    for _ in range(int(os.environ.get("WYCL_FUZZED_STREAMS", "300"))):
        chosen = rng.choice(6, rng.choice([2, 9, 40, 4000]), p=rng.dirichlet([0.5] * 6))
        stream = b"".join(pieces[k] for k in chosen) + rng.bytes(rng.choice([0, 0, 50]))
        values, starts = serially(stream)
        count = max(0, len(values) + rng.choice([0, 0, 0, 1, -1, -30, 2**40]))
        whole = min(count, len(values))
        is_good = whole == count and starts[whole] == len(stream)
        outcomes.add((whole == count, starts[whole] == len(stream)))
        if is_good:
            assert_same(decode(stream, count, device=device), np.int32(values))
            continue
        with pytest.raises(ValueError, match=rf"at byte {starts[whole]}\b"):
            decode(stream, count, device=device)
    assert len(outcomes) == 4


def test_bad_input_is_named(device):
    for stream, count, words in [
        (b"\x01\x80", 2, "cut off: value 1 starts at byte 1"),
        (b"\x01\x80\x01", 2, "cut off: value 1 starts at byte 1"),
        (b"\x01\x02", 3, "ends at byte 2 after 2 values, but the count is 3"),
        (b"", 1, "ends at byte 0 after 0 values"),
        (b"\x01\x02\x03", 1, "end at byte 1, but the stream has 3 bytes"),
        (b"\x01", -1, "count is a count"),
    ]:
        with pytest.raises(ValueError, match=words):
            decode(stream, count, device=device)
    with pytest.raises(TypeError, match="integers, not f32"):
        encode(np.float32([1]), device=device)
    with pytest.raises(TypeError, match="bytes, not i32"):
        decode(np.int32([1]), 1, device=device)
    with pytest.raises(TypeError, match="i32 or i64, not f32"):
        decode(b"\x01", 1, dtype="float32", device=device)
    queue = wycl.Queue(device)
    with queue.record(), pytest.raises(ValueError, match="outside the recording"):
        encode(np.int32([1]), device=queue)
