"""Taichi on Vulkan: its own fill, copy and scan, and a product in register blocks. See works.py."""

from typing import Any

import numpy as np
import taichi as ti
from works import factors, is_product, measure, sizes

BLOCK = 8


def streams(elements: int) -> None:
    src, dst = ti.ndarray(ti.f32, elements), ti.ndarray(ti.f32, elements)
    ends = (0, elements // 3, elements - 1)
    measure("fill", lambda: src.fill(7), ti.sync, lambda _: all(src[i] == 7 for i in ends))
    measure("copy", lambda: dst.copy_from(src), ti.sync, lambda _: all(dst[i] == 7 for i in ends))


def scan(elements: int) -> None:
    """It works in place, so it is checked on a run of its own."""
    values, executor = ti.field(ti.i32, elements), ti.algorithms.PrefixSumExecutor(elements)

    def check(_: int) -> bool:
        values.fill(1)
        executor.run(values)
        return all(values[i] == i + 1 for i in (0, elements // 3, elements - 1))

    measure("scan", lambda: executor.run(values), ti.sync, check)


def matmul(name: str, dtype: str, element: Any, side: int) -> None:
    a, b = factors(side, dtype)
    left, right, out = (ti.field(element, (side, side)) for _ in range(3))
    left.from_numpy(a)
    right.from_numpy(b)
    step = side // BLOCK

    # Taichi takes an annotation for a type of its own, and has none for no result.
    def multiply():  # type: ignore[no-untyped-def]
        for i, j in ti.ndrange(step, step):
            sums = ti.Matrix.zero(ti.f32, BLOCK, BLOCK)
            for k in range(side):
                column = ti.Vector([left[i + n * step, k] for n in ti.static(range(BLOCK))], ti.f32)
                row = ti.Vector([right[k, j + n * step] for n in ti.static(range(BLOCK))], ti.f32)
                sums += column.outer_product(row)
            for y, x in ti.static(ti.ndrange(BLOCK, BLOCK)):
                out[i + y * step, j + x * step] = ti.cast(sums[y, x], element)

    measure(name, ti.kernel(multiply), ti.sync, lambda _: is_product(out.to_numpy(), a, b))


def small(name: str) -> None:
    x, step = ti.field(ti.f32, 16), ti.field(ti.f32, 16)
    step.from_numpy(np.ones(16, "float32"))

    def add():  # type: ignore[no-untyped-def]
        for i in x:
            x[i] = x[i] + step[i]

    kernel = ti.kernel(add)
    work = kernel if name == "queued" else lambda: (kernel(), x[15])
    measure(name, work, ti.sync, lambda runs: x[15] == runs)


def main() -> None:
    elements, side = sizes()
    ti.init(arch=ti.vulkan, enable_fallback=False, log_level=ti.ERROR, unrolling_limit=0)
    small("queued")
    small("round trip")
    matmul("matmul f32", "float32", ti.f32, side)
    matmul("matmul f16", "float16", ti.f16, side)
    streams(elements)
    scan(elements)


if __name__ == "__main__":
    main()
