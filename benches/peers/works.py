"""What each program in this folder measures, and how.

A program takes the elements of an array and the side of a matrix as arguments. For each work that
it can do, it checks the result and prints the name, a tab, and the median seconds of one operation.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

TITLES = {
    "fill": "fill, {elements} f32",
    "copy": "copy, {elements} f32",
    "scan": "scan, {elements} i32",
    "matmul f32": "matmul f32, {side}^3",
    "matmul f16": "matmul f16, {side}^3",
    "queued": "one of 1,000 queued small ops",
    "round trip": "a small op and its read-back",
}

WARM_UPS, SAMPLES = 2, 21
# The operations that are queued before each wait; four unless given here.
REPEATS = {"queued": 1000, "round trip": 100}
# A card takes a good part of a second to raise its clocks.
WAKING_SECONDS = 0.4


def sizes() -> tuple[int, int]:
    return int(sys.argv[1]), int(sys.argv[2])


def measure(
    name: str, work: Callable[[], object], wait: Callable[[], object], check: Callable[[int], bool]
) -> None:
    """`check` gets the number of operations that ran."""
    repeats, times = REPEATS.get(name, 4), list[float]()
    while len(times) < WARM_UPS + SAMPLES or sum(times[1:]) < WAKING_SECONDS:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        wait()
        times.append(time.perf_counter() - start)
    assert check(len(times) * repeats), f"{name} gave a wrong result"
    print(f"{name}\t{statistics.median(times[-SAMPLES:]) / repeats}", flush=True)


def factors(side: int, dtype: str) -> list[Any]:
    """Small integers, whose product is exact in any order and either type."""
    return list(np.random.default_rng(0).integers(-1, 2, (2, side, side), "int8").astype(dtype))


def is_product(found: Any, a: Any, b: Any) -> bool:
    rows = slice(None, None, len(a) // 7 + 1)
    return np.array_equal(found[rows], a[rows].astype("float32") @ b.astype("float32"))
