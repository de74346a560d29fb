"""The other side of wycl's benchmarks: torch on CUDA, or NumPy.

It answers one line for each line that it reads. `load WORK ARGUMENTS...` prepares some work and
answers `ok`; `time COUNT` runs it so often and answers each time in seconds.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

Work = Callable[[], object]


class Peer:
    """The works, in the calls that both libraries share."""

    name: str
    xp: Any

    def random(self, *shape: int) -> Any:
        raise NotImplementedError

    def filler(self, out: Any) -> Work:
        raise NotImplementedError

    def copier(self, out: Any, source: Any) -> Work:
        raise NotImplementedError

    def integers(self, values: Any) -> Any:
        raise NotImplementedError

    def synchronize(self) -> None:
        """Waits until all work has ended."""

    def fill(self, count: int) -> Work:
        return self.filler(self.integers(self.random(count)))

    def copy(self, count: int) -> Work:
        source = self.integers(self.random(count) * 100)
        return self.copier(self.xp.empty_like(source), source)

    def transpose(self, side: int) -> Work:
        source = self.random(side, side)
        return self.copier(self.xp.empty_like(source), source.T)

    def scan(self, count: int, is_float: int) -> Work:
        values = self.random(count) * 4
        source = values if is_float else self.integers(values)
        out = self.xp.empty_like(source)
        return lambda: self.xp.cumsum(source, 0, dtype=source.dtype, out=out)

    def matmul(self, batch: int, m: int, n: int, k: int, a_t: int, b_t: int) -> Work:
        stack = (batch,) if batch > 1 else ()
        a = self.random(*stack, k, m).swapaxes(-1, -2) if a_t else self.random(*stack, m, k)
        b = self.random(*stack, n, k).swapaxes(-1, -2) if b_t else self.random(*stack, k, n)
        out = self.random(*stack, m, n)
        return lambda: self.xp.matmul(a, b, out=out)

    def saxpy(self, count: int) -> Work:
        x, y = self.random(count), self.random(count)
        return lambda: 2.0 * x + y

    def chain(self, commands: int) -> Work:
        x, one = self.random(16), self.xp.ones_like(self.random(16))

        def run() -> None:
            value = x
            for _ in range(commands):
                value += one

        return run


class Torch(Peer):
    def __init__(self) -> None:
        import torch

        self.xp = torch
        self.name = f"torch {torch.__version__} on {torch.cuda.get_device_name()}"
        torch.backends.cuda.matmul.allow_tf32 = False

    def random(self, *shape: int) -> Any:
        return self.xp.rand(shape, device="cuda") - 0.5

    def filler(self, out: Any) -> Work:
        return lambda: out.fill_(7)

    def copier(self, out: Any, source: Any) -> Work:
        return lambda: out.copy_(source)

    def integers(self, values: Any) -> Any:
        return values.to(self.xp.int32)

    def synchronize(self) -> None:
        self.xp.cuda.synchronize()


class NumPy(Peer):
    def __init__(self) -> None:
        import numpy

        self.xp = numpy
        self.name = f"NumPy {numpy.__version__}"

    def random(self, *shape: int) -> Any:
        return self.xp.random.default_rng(0).random(shape, dtype="float32") - 0.5

    def filler(self, out: Any) -> Work:
        return lambda: out.fill(7)

    def copier(self, out: Any, source: Any) -> Work:
        return lambda: self.xp.copyto(out, source)

    def integers(self, values: Any) -> Any:
        return values.astype("int32")


def measure(peer: Peer, work: Work) -> float:
    start = time.perf_counter()
    work()
    peer.synchronize()
    return time.perf_counter() - start


def main() -> None:
    peer = Torch() if sys.argv[1] == "cuda" else NumPy()
    print(peer.name, flush=True)
    work: Work = peer.synchronize
    for line in sys.stdin:
        match line.split():
            case ["load", name, *arguments]:
                work = getattr(peer, name)(*map(int, arguments))
                peer.synchronize()
                print("ok", flush=True)
            case ["time", count]:
                print(*[measure(peer, work) for _ in range(int(count))], flush=True)


if __name__ == "__main__":
    main()
