"""Measures what recovery costs, and what a forked child pays for reaching its GPU through a server.

Usage: python benches/resilience.py [--device FILTER] [--side N]
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable

import numpy as np

import wycl
import wycl.tensor as xp
import wycl.testing

ROUNDS = 3


def median_time(device: wycl.Device, work: Callable[[], object], samples: int) -> float:
    times = []
    for _ in range(1 + samples):
        start = time.perf_counter()
        work()
        device.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def measure(device: wycl.Device, side: int) -> dict[str, float]:
    values = np.random.default_rng(0).standard_normal((side, side), np.float32)
    x = xp.asarray(values, device=device)
    # A permutation, so that any number of products leaves the values exact.
    shift = xp.asarray(np.roll(np.eye(side, dtype=np.float32), 1, axis=1), device=device)
    large = xp.ones(16 * side * side, dtype=xp.float32, device=device)
    small = xp.zeros(16, dtype=xp.int32, device=device)

    def products(count: int) -> xp.Tensor:
        y = x
        for _ in range(count):
            y = y @ shift
        return y

    def tiny() -> None:
        for _ in range(10_000):
            small.__iadd__(1)

    times = {
        f"100 products of {side}^3": median_time(device, lambda: products(100), 2),
        f"one product of {side}^3": median_time(device, lambda: products(1), 20),
        f"one addition of {large.nbytes >> 20} MiB": median_time(device, lambda: large + large, 20),
        "10,000 tiny commands": median_time(device, tiny, 3),
        f"download, {large.nbytes >> 20} MiB": median_time(device, lambda: xp.asnumpy(large), 2),
    }
    np.testing.assert_array_equal(xp.asnumpy(products(100)), np.roll(values, 100, axis=1))
    assert int(small[0]) == 40_000
    return times


def recovery_time(device: wycl.Device, side: int) -> float:
    """From a loss to the next result, with one saved matrix."""
    x = xp.ones((side, side), dtype=xp.float32, device=device) + 1
    assert float((x @ x)[0, 0]) == 4 * side
    time.sleep(2)
    start = time.perf_counter()
    wycl.testing.lose_device(device)
    assert float((x @ x)[0, 0]) == 4 * side
    return time.perf_counter() - start


def first_result_time(device: wycl.Device) -> float:
    start = time.perf_counter()
    assert int(xp.ones(1, device=device)[0]) == 1
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--side", type=int, default=4096)
    options = parser.parse_args()
    device, rounds = wycl.Device(options.device), []
    first_result_time(device)
    with multiprocessing.get_context("fork").Pool(1) as child:
        first = child.apply(first_result_time, [device])
        for _ in range(ROUNDS):
            plain = measure(device, options.side)
            device.set_recovery(True)
            recovering = measure(device, options.side)
            device.set_recovery(False)
            rounds.append((plain, recovering, child.apply(measure, [device, options.side])))
    print(f"wycl on {device}\n\n| Work | Plain | Recovery on | Forked child |\n|---|---|---|---|")
    for name in plain:
        base, *others = (statistics.median(one[way][name] for one in rounds) for way in range(3))
        cells = [f"{seconds * 1e3:.3f} ms, {base / seconds:.3f}" for seconds in others]
        print(f"| {name} | {base * 1e3:.3f} ms | {' | '.join(cells)} |")
    device.set_recovery(True)
    print(f"\nA child's first result takes {first:.2f} s.")
    print(f"The first result after a loss takes {recovery_time(device, options.side):.2f} s.")


if __name__ == "__main__":
    main()
