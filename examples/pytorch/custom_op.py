"""An extension: two operators that share a torch tensor with WGSL and with the host.

The first records a graph with the author's kernel and replays it. The second, called later and knowing
nothing of that graph, reads the tensor through a host accessor, which waits for the replay.
"""

import sys

import torch

import wycl
import wycl.torch

SMOOTH_STEP = wycl.Kernel("""
    @group(0) @binding(0) var<storage, read_write> x: array<f32>;
    @group(0) @binding(1) var<uniform> edge: f32;
    @compute @workgroup_size(64)
    fn smooth_step(@builtin(global_invocation_id) id: vec3u) {
        x[id.x] = smoothstep(0.0, edge, x[id.x]);
    }""")


def smooth_step_(x: torch.Tensor, edge: float, times: int) -> None:
    queue = torch.wycl.get_queue(x.device)
    with queue.record() as graph:
        x.abs_()  # torch's own operators are recorded too.
        queue.parallel_for(x.numel(), SMOOTH_STEP, wycl.torch.as_array(x), edge)
    for _ in range(times):
        graph.replay()


def host_total(x: torch.Tensor) -> float:
    with wycl.Buffer.from_tensor(wycl.torch.as_array(x)).host_access("read") as view:
        return float(view.sum())


torch.library.custom_op("example::smooth_step_", smooth_step_, mutates_args=["x"])
torch.library.custom_op("example::host_total", host_total, mutates_args=[])

if __name__ == "__main__":
    values = torch.linspace(-1, 1, 1000, device=sys.argv[1] if sys.argv[1:] else "wycl")
    torch.ops.example.smooth_step_(values, 0.8, 2)
    print(torch.ops.example.host_total(values), values.sum().item())
