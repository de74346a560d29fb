"""Shows where the rows of `torch_models.py` spend their time, operator by operator.

Usage: python benches/torch_operators.py [--device wycl:0] [--calls N] [TEXT...]

Each distinct call is repeated back to back, so its time is the host's or the device's, whichever
is longer. "host" is the time until the last call has returned.
"""

import argparse
import collections
import dataclasses
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map
from torch_models import ROWS, load_and_check, loaded, open_sides

REPEATS, SAMPLES = 10, 3


@dataclasses.dataclass
class Cost:
    """Calls, and their microseconds."""

    calls: int = 0
    total: float = 0
    host: float = 0

    def add(self, other: "Cost") -> None:
        self.calls += other.calls
        self.total += other.total
        self.host += other.host

    def __str__(self) -> str:
        return f"{self.calls:4} calls {self.total:8.1f} us, host {self.host:7.1f}"


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    """Counts the calls of each operator by their shapes and settings, and keeps one of each."""

    def __init__(self) -> None:
        super().__init__()
        self.counts = collections.Counter[tuple[str, str]]()
        self.calls: dict[tuple[str, str], Callable[[], Any]] = {}

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        shapes = tree_map(lambda x: [*x.shape] if isinstance(x, torch.Tensor) else x, args)
        key = op.__name__.removesuffix(".default"), str(shapes).replace(" ", "")
        self.counts[key] += 1
        self.calls[key] = lambda: op(*args, **(kwargs or {}))
        return op(*args, **(kwargs or {}))


def measure(device: str, call: Callable[[], Any], count: int) -> Cost:
    wait = torch.get_device_module(device).synchronize
    samples = []
    for _ in range(SAMPLES):
        wait(device)
        start = time.perf_counter()
        for _ in range(REPEATS):
            call()
        returned = time.perf_counter()
        wait(device)
        samples.append((time.perf_counter() - start, returned - start))
    return Cost(count, *(seconds * 1e6 * count / REPEATS for seconds in min(samples)))


def profile(device: str) -> dict[tuple[str, str], Cost]:
    with Recorder() as recorder:
        loaded[device]()
    with torch.no_grad():
        return {key: measure(device, recorder.calls[key], n) for key, n in recorder.counts.items()}


def show(sides: list[dict[Any, Cost]], lines: int) -> None:
    keys = dict.fromkeys(key for side in sides for key in side)
    rows = [(key, [side.get(key, Cost()) for side in sides]) for key in keys]
    rows.sort(key=lambda row: -max(cost.total for cost in row[1]))
    for key, costs in rows[:lines]:
        print(*costs, str(key)[:130], sep=" | ")


def by_operator(calls: dict[tuple[str, str], Cost]) -> dict[str, Cost]:
    totals = collections.defaultdict[str, Cost](Cost)
    for (name, _), cost in calls.items():
        totals[name].add(cost)
        totals["all"].add(cost)
    return totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="wycl:0")
    parser.add_argument("--calls", type=int, default=10, help="how many single calls to list")
    parser.add_argument("only", nargs="*", default=[""])
    options = parser.parse_args()
    sides = open_sides(options.device)
    for row in ROWS:
        if any(text in row.name for text in options.only):
            load_and_check(sides, row)
            costs = [side.call(profile).result() for side in sides]
            print(f"\n{row.name}:", " | ".join(side.device for side in sides))
            show([by_operator(calls) for calls in costs], 40)
            print()
            show(costs, options.calls)


if __name__ == "__main__":
    main()
