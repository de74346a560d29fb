"""wycl, or with a third argument `torch`, torch on CUDA. See works.py."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from works import factors, is_product, measure, sizes


def run(
    xp: Any, scan: Callable[..., Any], download: Callable[[Any], Any], device: Any, wait: Any
) -> None:
    elements, side = sizes()
    zeros = partial(xp.zeros, dtype=xp.float32, device=device)
    src, dst = zeros(elements), zeros(elements)
    measure("fill", lambda: src.__setitem__(..., 7), wait, lambda _: bool(xp.all(src == 7)))
    measure("copy", lambda: dst.__setitem__(..., src), wait, lambda _: bool(xp.all(dst == 7)))

    ones = xp.ones(elements, dtype=xp.int32, device=device)
    sums, counts = xp.empty_like(ones), xp.arange(1, elements + 1, dtype=xp.int32, device=device)
    work = partial(scan, ones, dtype=xp.int32, out=sums)
    measure("scan", work, wait, lambda _: bool(xp.all(sums == counts)))

    def matmul(name: str, dtype: str) -> None:
        a, b = factors(side, dtype)
        left, right = (xp.asarray(factor, device=device) for factor in (a, b))
        out = xp.empty_like(left)
        work = partial(xp.matmul, left, right, out=out)
        measure(name, work, wait, lambda _: is_product(download(out), a, b))

    matmul("matmul f32", "float32")
    matmul("matmul f16", "float16")

    x, y, step = zeros(16), zeros(16), zeros(16) + 1
    measure("queued", lambda: x.__iadd__(step), wait, lambda runs: download(x)[15] == runs)
    measure(
        "round trip", lambda: download(y.__iadd__(step)), wait, lambda runs: download(y)[15] == runs
    )


def main() -> None:
    if sys.argv[3:] == ["torch"]:
        import torch

        torch.backends.cuda.matmul.allow_tf32 = False
        scan = partial(torch.cumsum, dim=0)
        run(torch, scan, lambda x: x.cpu().numpy(), "cuda", torch.cuda.synchronize)
    else:
        import wycl
        import wycl.tensor as xp

        queue = wycl.Queue()
        run(xp, xp.cumulative_sum, xp.asnumpy, queue, queue.wait)


if __name__ == "__main__":
    main()
