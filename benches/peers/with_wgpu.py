"""wgpu-py, which has no kernels of its own. These are what a careful user writes. See works.py."""

from collections.abc import Callable
from typing import Any

import numpy as np
import wgpu
from works import factors, is_product, measure, sizes

THREADS = 256
ROW_OF_GROUPS = 32768
MAIN = f"""
    @compute @workgroup_size({THREADS})
    fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {{
        let group = id.y * {ROW_OF_GROUPS} + id.x;
        let i = group * {THREADS} + thread;"""

# Scans a tile of four elements an invocation, leaving `through` and `own`.
SCAN_TILE = f"""
    let quad = src[min(i, arrayLength(&src) - 1)];
    let own = vec4(quad.x, quad.x + quad.y, quad.x + quad.y + quad.z, dot(quad, vec4(1)));
    var through = own.w;
    for (var distance = 1u; distance < {THREADS}; distance *= 2) {{
        totals[thread] = through;
        workgroupBarrier();
        if thread >= distance {{ through += totals[thread - distance]; }}
        workgroupBarrier();
    }}"""


class Gpu:
    def __init__(self) -> None:
        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        self.device = adapter.request_device_sync(required_features=["shader-f16"])

    def buffer(self, size: int) -> Any:
        return self.device.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")

    def upload(self, array: Any) -> Any:
        return self.device.create_buffer_with_data(data=array, usage="STORAGE|COPY_SRC")

    def read(self, buffer: Any, dtype: str, last_bytes: int = 1 << 26) -> Any:
        offset = max(0, buffer.size - last_bytes)
        return np.frombuffer(self.device.queue.read_buffer(buffer, offset), dtype)

    def kernel(self, body: str, groups: int, head: str = "", **arrays: tuple[Any, str]) -> Any:
        """The first array is written."""
        for n, (name, (_, element)) in enumerate(arrays.items()):
            access = "read" if n else "read_write"
            head += f"@group(0) @binding({n}) var<storage, {access}> {name}: array<{element}>;"
        module = self.device.create_shader_module(code=f"{head}{MAIN}{body}}}")
        pipeline = self.device.create_compute_pipeline(layout="auto", compute={"module": module})
        entries = [
            {"binding": n, "resource": {"buffer": buffer}}
            for n, (buffer, _) in enumerate(arrays.values())
        ]
        bound = self.device.create_bind_group(
            layout=pipeline.get_bind_group_layout(0), entries=entries
        )
        return pipeline, bound, (min(groups, ROW_OF_GROUPS), -(-groups // ROW_OF_GROUPS))

    def measure(
        self, name: str, kernels: list[Any], check: Callable[[int], bool], reads: Any = None
    ) -> None:
        """All that is queued goes into one submission, which is the fastest way."""
        queued: list[Any] = []
        marker = self.buffer(4)

        def finish(buffer: Any) -> None:
            encoder = self.device.create_command_encoder()
            compute = encoder.begin_compute_pass()
            for pipeline, bound, groups in queued:
                compute.set_pipeline(pipeline)
                compute.set_bind_group(0, bound)
                compute.dispatch_workgroups(*groups)
            compute.end()
            self.device.queue.submit([encoder.finish()])
            queued.clear()
            self.read(buffer, "uint8")

        def work() -> None:
            queued.extend(kernels)
            if reads is not None:
                finish(reads)

        measure(name, work, lambda: finish(marker), check)

    def scan(self, dst: Any, src: Any) -> list[Any]:
        """The totals of the tiles, their scan, and the scan of each tile from there."""
        tiles = -(-src.size // (16 * THREADS))
        head = f"var<workgroup> totals: array<i32, {THREADS}>;"
        source = (src, "vec4i")
        sums, seeds = (self.buffer(-(-tiles // 4) * 16) for _ in range(2))
        total = f"{SCAN_TILE} if thread == {THREADS - 1} {{ sums[group] = through; }}"
        finish = f"""{SCAN_TILE} let seed = select(0, seeds[max(group, 1) - 1], group > 0);
            if i < arrayLength(&dst) {{ dst[i] = own + through - own.w + seed; }}"""
        last = self.kernel(
            finish, tiles, head, dst=(dst, "vec4i"), src=source, seeds=(seeds, "i32")
        )
        if tiles == 1:
            return [last]
        first = self.kernel(total, tiles, head, sums=(sums, "i32"), src=source)
        return [first, *self.scan(seeds, sums), last]

    def matmul(self, name: str, dtype: str, side: int) -> None:
        """Tiles of 128 x 128 x 8 in workgroup memory, and 8 x 8 sums an invocation."""
        a, b = factors(side, dtype)
        dst, element = self.buffer(a.nbytes), f"vec4<{name[-3:]}>"
        fours, blocks = side // 4, [(row, half) for row in range(8) for half in range(2)]
        body = f"""
            let top = group / {side // 128} * 128;
            let left = group % {side // 128} * 32;
            {"".join(f"var sum{row}{half} = vec4f();" for row, half in blocks)}
            for (var first = 0u; first < {side}; first += 8) {{
                rows[thread] = vec4f(a[(top + thread / 2) * {fours} + first / 4 + thread % 2]);
                columns[thread] = vec4f(b[(first + thread / 32) * {fours} + left + thread % 32]);
                workgroupBarrier();"""
        for k in range(8):
            for row, half in blocks:
                body += f"""sum{row}{half} += rows[(thread / 16 + {16 * row}) * 2 + {k // 4}][{k % 4}]
                    * columns[{32 * k + 16 * half} + thread % 16];"""
        body += "workgroupBarrier(); }"
        for row, half in blocks:
            body += f"""dst[(top + thread / 16 + {16 * row}) * {fours} + left + {16 * half} + thread % 16]
                = {element}(sum{row}{half});"""
        head = "enable f16;" + "".join(
            f"var<workgroup> {panel}: array<vec4f, 256>;" for panel in ("rows", "columns")
        )
        inputs = {"a": (self.upload(a), element), "b": (self.upload(b), element)}
        kernel = self.kernel(body, (side // 128) ** 2, head, dst=(dst, element), **inputs)
        self.measure(
            name, [kernel], lambda _: is_product(self.read(dst, dtype).reshape(a.shape), a, b)
        )


def main() -> None:
    (elements, side), gpu = sizes(), Gpu()
    groups = elements // (4 * THREADS)
    src, dst = gpu.buffer(4 * elements), gpu.buffer(4 * elements)
    fill = gpu.kernel("dst[i] = vec4(1);", groups, dst=(src, "vec4i"))
    gpu.measure("fill", [fill], lambda _: all(gpu.read(src, "int32", 4096) == 1))
    copy = gpu.kernel("dst[i] = src[i];", groups, dst=(dst, "vec4i"), src=(src, "vec4i"))
    gpu.measure("copy", [copy], lambda _: all(gpu.read(dst, "int32", 4096) == 1))
    counts = np.arange(elements - 1024, elements) + 1
    gpu.measure("scan", gpu.scan(dst, src), lambda _: all(gpu.read(dst, "int32", 4096) == counts))
    gpu.matmul("matmul f32", "float32", side)
    gpu.matmul("matmul f16", "float16", side)

    def small(name: str) -> None:
        x, step = (gpu.upload(np.full(16, value, "float32")) for value in (0, 1))
        add = gpu.kernel("if i < 16 { x[i] += step[i]; }", 1, x=(x, "f32"), step=(step, "f32"))
        reads = x if name == "round trip" else None
        gpu.measure(name, [add], lambda runs: gpu.read(x, "float32")[15] == runs, reads)

    small("queued")
    small("round trip")


if __name__ == "__main__":
    main()
