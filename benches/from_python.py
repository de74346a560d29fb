"""Measures the Python package beside torch on CUDA, or on the CPU device beside NumPy.

Usage: python benches/from_python.py [--device FILTER] [TEXT...], where TEXT picks rows by name.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import wycl
import wycl.tensor as xp

ROUNDS, WARM_UPS, SAMPLES = 5, 3, 7
TINY_OPERATIONS = 10_000

INCREMENT = """
@group(0) @binding(0) var<storage, read_write> x: array<i32>;
@compute @workgroup_size(16)
fn increment(@builtin(global_invocation_id) id: vec3u) { x[id.x] += 1; }"""

# Runs once, and returns its result.
Work = Callable[[], Any]


class Library:
    """What the works need of wycl, torch or NumPy."""

    def __init__(
        self,
        module: Any,
        upload: Callable[[Any], Any],
        download: Callable[[Any], Any],
        wait: Callable[[], object],
    ) -> None:
        self.m, self.upload, self.download, self.wait = module, upload, download, wait

    def random(self, *shape: int, dtype: str = "float32") -> Any:
        """The same numbers in every library. The host makes a few, and the device repeats them."""
        count, rng = int(np.prod(shape)), np.random.default_rng(len(shape))
        values = rng.uniform(0.1, 1, min(count, 2**20 + 1)) * (100 if dtype == "int32" else 1)
        repeated = self.m.tile(self.upload(values.astype(dtype)), (-(-count // values.size),))
        return self.m.reshape(repeated[:count], shape)

    def assign(self, source: Any, out: Any) -> Any:
        out[...] = source
        return out

    def fill(self, count: int) -> Work:
        return partial(self.assign, 7, self.random(count))

    def copy(self, *shape: int) -> Work:
        x = self.random(*shape)
        return partial(self.assign, x.T if len(shape) > 1 else x, self.m.empty_like(x))

    def scan(self, count: int) -> Work:
        x = self.random(count, dtype="int32")
        out = self.m.empty_like(x)
        if self.m is xp:
            return partial(xp.cumulative_sum, x, dtype=x.dtype, out=out)
        return partial(self.m.cumsum, x, 0, dtype=x.dtype, out=out)

    def matmul(
        self, batch: int, m: int, n: int, k: int, transposed: str = "", dtype: str = "float32"
    ) -> Work:
        stack = (batch,) if batch > 1 else ()
        a, b = self.random(*stack, m, k, dtype=dtype), self.random(*stack, k, n, dtype=dtype)
        a, b = a.T if "a" in transposed else a, b.T if "b" in transposed else b
        return partial(self.m.matmul, a, b, out=self.random(*stack, m, n, dtype=dtype))

    def elementwise(self, name: str, operands: int, count: int, dtype: str = "float32") -> Work:
        inputs = [self.random(count, dtype=dtype) for _ in range(operands)]
        return partial(getattr(self.m, name), *inputs, out=self.m.empty_like(inputs[0]))

    def sum(self, side: int, axis: int | None, dtype: str = "float32") -> Work:
        return partial(self.m.sum, self.random(side, side, dtype=dtype), axis=axis)

    def sort(self, count: int) -> Work:
        x = self.upload(np.random.default_rng(0).integers(-(2**31), 2**31, count, "int32"))
        return partial(xp.sort, x) if self.m is xp else lambda: self.m.sort(x).values

    def captured(self, function: Callable[..., Any], *shapes: tuple[int, ...]) -> Work:
        """The peer runs the same expression eagerly."""
        work = partial(function, self.m)
        arguments = [self.random(*shape) for shape in shapes]
        return partial(wycl.capture(work) if self.m is xp else work, *arguments)

    def replay(self, count: int) -> Work:
        x = self.random(16, dtype="int32")
        if self.m is xp:
            # A user's kernel, which cannot be fused.
            queue, kernel = x.sycl_queue, wycl.Kernel(INCREMENT)
            with queue.record() as graph:
                for _ in range(count):
                    queue.parallel_for(16, kernel, x)
            assert graph.command_count == count
        else:
            with self.m.cuda.graph(graph := self.m.cuda.CUDAGraph()):
                for _ in range(count):
                    x += 1
        return lambda: [graph.replay(), x][1]

    def tiny(self, in_place: bool) -> Work:
        start, step = self.random(16), self.m.ones_like(self.random(16))

        def run() -> Any:
            x = start + step
            for _ in range(TINY_OPERATIONS - 1):
                x = x.__iadd__(step) if in_place else x + step
            return x

        return run

    def round_trip(self) -> Work:
        x = self.random(16)
        return lambda: [self.download(x + x) for _ in range(1000)][-1]

    def uploads(self, count: int) -> Work:
        values = np.arange(count, dtype="int32")

        def run() -> Any:
            # wycl moves data when a command needs it.
            x = self.upload(values)
            x += 1
            return x

        return run

    def downloads(self, count: int) -> Work:
        x = self.random(count, dtype="int32") + 1
        return partial(self.download, x)


def chain(m: Any, f: Any) -> Any:
    return m.tanh(f * 2 + 1) * f + f


def softmax(m: Any, x: Any) -> Any:
    greatest = m.max if m is xp else m.amax
    powers = m.exp(x - greatest(x, axis=-1, keepdims=True))
    return powers / m.sum(powers, axis=-1, keepdims=True)


def layer_norm(m: Any, x: Any, scale: Any, shift: Any) -> Any:
    centred = x - m.mean(x, axis=-1, keepdims=True)
    variance = m.mean(centred * centred, axis=-1, keepdims=True)
    return centred / m.sqrt(variance + 1e-5) * scale + shift


def dot(m: Any, x: Any, y: Any) -> Any:
    return m.sum(x * y)


def running_squares(m: Any, x: Any) -> Any:
    return m.sqrt(xp.cumulative_sum(x * x) if m is xp else m.cumsum(x * x, 0))


def layer(m: Any, x: Any, weight: Any, bias: Any) -> Any:
    return m.tanh((x @ weight) / 256 + bias)


Row = tuple[str, Callable[[Library], Work]]


def row(name: str, work: Callable[..., Work], *arguments: Any) -> Row:
    return name, lambda library: work(library, *arguments)


def gpu_rows() -> Iterator[Row]:
    yield row("fill, 1 GiB", Library.fill, 2**28)
    yield row("copy, 1 GiB", Library.copy, 2**28)
    yield row("transposing copy, 16384^2", Library.copy, 16384, 16384)
    yield row("scan, 2^28 int32", Library.scan, 2**28)
    for side in (4096, 512, 1000, 2048, 4097):
        yield row(f"matmul {side}^3", Library.matmul, 1, side, side, side)
    yield row("matmul 1x4096x4096", Library.matmul, 1, 1, 4096, 4096)
    yield row("matmul 64x64x65536", Library.matmul, 1, 64, 64, 65536)
    yield row("matmul 256 batches of 128^3", Library.matmul, 256, 128, 128, 128)
    for which in "ab":
        yield row(f"matmul 2048^3, {which} transposed", Library.matmul, 1, 2048, 2048, 2048, which)
    yield row("matmul 4096^3 float16", Library.matmul, 1, 4096, 4096, 4096, "", "float16")
    rows, line, long = (16384, 4096), (4096,), (2**28,)
    yield row("captured `tanh(f*2+1)*f+f`, 2^28", Library.captured, chain, long)
    yield row("captured softmax, 16384 x 4096", Library.captured, softmax, rows)
    yield row("captured layer norm, 16384 x 4096", Library.captured, layer_norm, rows, line, line)
    yield row("captured `sum(x*y)`, 2^28", Library.captured, dot, long, long)
    yield row("captured `sqrt(cumsum(x*x))`, 2^28", Library.captured, running_squares, long)
    factors = (16384, 256), (256, 4096), line
    yield row("captured `tanh(x@w/256+b)`, 16384x4096x256", Library.captured, layer, *factors)
    yield row("add, 2^28", Library.elementwise, "add", 2, 2**28)
    yield row("exp, 2^28", Library.elementwise, "exp", 1, 2**28)
    for name, axis in (("all", None), ("rows", 1), ("columns", 0)):
        yield row(f"sum of {name}, 16384^2", Library.sum, 16384, axis)
    yield row("sort, 2^26 int32", Library.sort, 2**26)
    yield row("10,000 tiny `x += y`", Library.tiny, True)
    yield row("10,000 tiny `x = x + y`", Library.tiny, False)
    yield row("replay of 1,000 tiny dependent kernels", Library.replay, 1000)
    yield row("1,000 times: add 16 floats and read them", Library.round_trip)
    yield row("upload, 256 MiB", Library.uploads, 2**26)
    yield row("download, 256 MiB", Library.downloads, 2**26)


def cpu_rows() -> Iterator[Row]:
    yield row("1,000 times: add 16 floats and read them", Library.round_trip)
    for dtype in ("float32", "float64"):
        for name in ("add", "divide", "maximum", "pow", "atan2"):
            yield row(f"{name}, 2^22 {dtype}", Library.elementwise, name, 2, 2**22, dtype)
        for name in ("sqrt", "exp", "log", "sin", "tanh", "asin"):
            yield row(f"{name}, 2^22 {dtype}", Library.elementwise, name, 1, 2**22, dtype)
    for dtype in ("float32", "float64", "int32"):
        for name, axis in (("all", None), ("rows", 1), ("columns", 0)):
            yield row(f"sum of {name}, 2048^2 {dtype}", Library.sum, 2048, axis, dtype)


def peer_of(device: wycl.Device) -> tuple[str, Library]:
    if not device.is_gpu:
        return f"NumPy {np.__version__}", Library(np, np.array, np.asarray, lambda: None)
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    library = Library(
        torch,
        lambda a: torch.from_numpy(a).cuda(),
        lambda x: x.cpu().numpy(),
        torch.cuda.synchronize,
    )
    return f"torch {torch.__version__} on {torch.cuda.get_device_name()}", library


def sample(library: Library, work: Work) -> float:
    start = time.perf_counter()
    result = work()
    library.wait()
    seconds = time.perf_counter() - start
    del result
    return seconds


def spread_of(library: Library, result: Any) -> Any:
    """Elements from all over a result, on the host."""
    module = np if isinstance(result, np.ndarray) else library.m
    flat = module.reshape(result, (-1,))
    part = flat[:: len(flat) // 100_000 + 1]
    return part if module is np else library.download(part)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("only", nargs="*", default=[""])
    options = parser.parse_args()
    queue = wycl.Queue(options.device)
    name, peer = peer_of(queue.device)
    libraries = [Library(xp, partial(xp.asarray, device=queue), xp.asnumpy, queue.wait), peer]
    print(f"wycl on {queue.device}\n\n| Work | wycl | {name} | Ratio |\n|---|---|---|---|")
    for name, load in gpu_rows() if queue.device.is_gpu else cpu_rows():
        if not any(text in name for text in options.only):
            continue
        sides = [(library, load(library), list[float]()) for library in libraries]
        for library, work, _ in sides:
            sample(library, work)
        # A card that has idled, as it does while a kernel compiles, takes this long to speed up.
        start = time.perf_counter()
        while time.perf_counter() < start + 0.4:
            for library, work, _ in sides:
                sample(library, work)
        for _ in range(ROUNDS):
            for library, work, times in sides:
                times += [sample(library, work) for _ in range(WARM_UPS + SAMPLES)][WARM_UPS:]
        found, expected = (spread_of(library, work()) for library, work, _ in sides)
        tolerance = {"float16": 2e-3, "float32": 1e-3, "float64": 1e-3}.get(found.dtype.name, 0)
        np.testing.assert_allclose(found, expected, tolerance, 1e-6)
        ours, theirs = (statistics.median(times) for _, _, times in sides)
        cells = f"{ours * 1e3:.3f} ms | {theirs * 1e3:.3f} ms | {theirs / ours:.2f}"
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
