"""Measures `wycl.algorithms` beside the built-in scan and torch, and the codec beside fabio.

Usage: python benches/algorithms.py [--device FILTER] [FILE.cbf...]. The frames of the files are
checked against fabio and measured too.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from fabio.ext import byte_offset as fabio_codec

import wycl
import wycl.tensor as xp
from wycl.algorithms import GenericScan, Reduction, copy_if, radix_sort
from wycl.codecs.byte_offset import decode, encode

ROUNDS, WARM_UPS, SAMPLES = 3, 2, 7

Work = Callable[[], Any]


def waiting(wait: Callable[[], object], work: Work) -> Work:
    return lambda: (work(), wait())[0]


def seconds(work: Work) -> float:
    start = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def compare(peer: str, theirs: Work, rows: dict[str, Work]) -> None:
    sides = [(work, list[float]()) for work in (theirs, *rows.values())]
    for _ in range(ROUNDS):
        for work, times in sides:
            times += [seconds(work) for _ in range(WARM_UPS + SAMPLES)][WARM_UPS:]
    base, *medians = (statistics.median(times) * 1e3 for _, times in sides)
    for name, ours in zip(rows, medians, strict=True):
        print(
            f"| {name} | {ours:.3f} ms | {peer} | {base:.3f} ms | {base / ours:.2f} |", flush=True
        )


def plain_sum(neutral: str = "0") -> GenericScan:
    arguments = "src: array<i32>, dst: array<i32>"
    return GenericScan("i32", arguments, "src[i]", "a + b", neutral, "dst[i] = item;")


def new_scan(queue: wycl.Queue) -> None:
    """From the text to the first result. A random constant keeps the driver's cache out of it."""
    count = 2**26 if queue.device.is_gpu else 2**16
    x, times = xp.ones(count, dtype="int32", device=queue), []
    out = x + x
    queue.wait()
    for salt in np.random.default_rng().integers(2**27, 2**31, 5):
        text = f"i32(N == {salt})"
        times.append(seconds(lambda: plain_sum(text)(x, out).wait()))  # noqa: B023
        assert int(out[-1]) == count
    print(f"| a new scan, the slowest of five | {max(times) * 1e3:.0f} ms | | | |")


def algorithms(queue: wycl.Queue) -> None:
    import torch

    def ours(work: Work) -> Work:
        return waiting(queue.wait, work)

    def theirs(work: Work) -> Work:
        return waiting(torch.cuda.synchronize, work)

    keys = np.random.default_rng(0).integers(-(2**31), 2**31, 2**26, "int32")
    x, t = xp.asarray(keys, device=queue), torch.from_numpy(keys).cuda()
    src, scan = xp.tile(x, (4,)), plain_sum()
    dst, expected = xp.empty_like(src), xp.empty_like(src)
    built_in = ours(lambda: xp.cumulative_sum(src, dtype=src.dtype, out=expected))
    rows = {"a sum through `GenericScan`, 2^28 int32": ours(lambda: scan(src, dst))}
    # A card takes a good part of a second to raise its clocks.
    for _ in range(500):
        built_in()
    compare("the built-in scan", built_in, rows)
    assert xp.all(dst == expected)

    total = Reduction("i32", "0", "a + b", "x[i]", "x: array<i32>")
    rows = {"a sum through `Reduction`, 2^28 int32": ours(lambda: total(src))}
    compare("the built-in sum", ours(lambda: xp.sum(src, dtype=src.dtype)), rows)
    assert total(src) == expected[-1]

    def select() -> xp.Tensor:
        kept, count = copy_if(x, "ary[i] > 0")
        return kept[: int(count)]

    mask = t > 0
    rows = {"`copy_if`, half of 2^26 int32, count read back": select}
    compare("`masked_select`, mask given", theirs(lambda: torch.masked_select(t, mask)), rows)
    assert np.array_equal(xp.asnumpy(select()), keys[keys > 0])

    places = xp.arange(2**26, dtype="int32", device=queue)
    rows = {"`radix_sort`, 2^26 pairs of int32": ours(lambda: radix_sort(x, places))}
    compare("`torch.sort`", theirs(lambda: torch.sort(t, stable=True)), rows)
    for found, wanted in zip(radix_sort(x, places), torch.sort(t, stable=True), strict=True):
        assert np.array_equal(xp.asnumpy(found), wanted.cpu().numpy())


def codec(queue: wycl.Queue, name: str, frame: Any) -> None:
    values, count = np.ascontiguousarray(frame, "int32").ravel(), frame.size
    stream = fabio_codec.comp_cbf32(values).tobytes()
    on_device = xp.asarray(values, device=queue)
    encoded = encode(on_device)
    assert xp.asnumpy(encoded).tobytes() == stream
    assert np.array_equal(xp.asnumpy(decode(stream, count, device=queue)), values)
    name = f"{name}, {len(stream) / count:.2f} bytes a value"
    rows = {
        f"encode {name}": waiting(queue.wait, lambda: encode(on_device)),
        "the same, from and to NumPy": lambda: xp.asnumpy(encode(values, device=queue)),
    }
    compare("fabio", lambda: fabio_codec.comp_cbf32(values), rows)
    rows = {
        f"decode {name}": waiting(queue.wait, lambda: decode(encoded, count)),
        "the same, from bytes to NumPy": lambda: xp.asnumpy(decode(stream, count, device=queue)),
    }
    compare("fabio", lambda: fabio_codec.dec_cbf32(stream, count), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    queue, rng = wycl.Queue(options.device), np.random.default_rng(0)
    print(
        f"wycl on {queue.device}\n\n| Work | wycl | Peer | Its time | Ratio |\n|---|---|---|---|---|"
    )
    new_scan(queue)
    if queue.device.is_gpu:
        algorithms(queue)
    # A background of a few photons, with a bright pixel in every two hundred.
    frame = rng.poisson(10, 2**24)
    frame[rng.integers(0, 2**24, 2**24 // 200)] = 10 ** rng.uniform(2, 6, 2**24 // 200)
    codec(queue, "2^24 pixels", frame)
    if queue.device.is_gpu:
        codec(queue, "2^24 values of escape bytes alone", np.arange(1, 2**24 + 1) * -32640)
    for path in options.files:
        import fabio

        codec(queue, path.name, fabio.open(path).data)


if __name__ == "__main__":
    main()
