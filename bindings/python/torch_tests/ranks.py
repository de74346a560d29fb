"""One of the two processes of `test_distributed.py`: `ranks.py RANK STORE`.

Collectives are compared with the same calls on the CPU, and training with one process on the CPU.
"""

import copy
import datetime
import sys
import warnings

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves

with warnings.catch_warnings():
    warnings.filterwarnings("error", "(?s).*Overriding")
    import wycl.torch  # noqa: F401

RANK, STORE = int(sys.argv[1]), sys.argv[2]
OTHER = 1 - RANK
# The last is the CPU device, so the two differ wherever there is a driver.
DEVICE = torch.device("wycl", RANK * (torch.wycl.device_count() - 1))

# Each has `x`, which differs by rank, `parts`, two of its like, and `both`, twice as long.
COLLECTIVES = """
    dist.all_reduce(x); dist.all_reduce(x, dist.ReduceOp.MAX, async_op=True).wait(LONG)
    dist.broadcast(x, 1); dist.all_gather(parts, x); dist.all_gather_into_tensor(both, x)
    dist.reduce(x, 0), RANK and x.zero_(); dist.gather(x, None if RANK else parts)
    dist.scatter(x, None if RANK else parts); dist.reduce_scatter(x, parts)
    dist.reduce_scatter_tensor(x, both); dist.all_to_all_single(parts[0], x); dist.all_reduce(x[:0])
    dist.recv(x, 0) if RANK else dist.send(x, 1); x.add_(dist.recv(x)) if RANK == 0 else dist.send(x, 0)
    [work.wait() for work in (dist.irecv(parts[0], OTHER), dist.isend(x, OTHER))]
    [work.wait() for work in dist.batch_isend_irecv([dist.P2POp(dist.irecv, parts[0], OTHER), dist.P2POp(dist.isend, x, OTHER)])]
    parts[1].add_(dist.all_reduce(x, async_op=True).get_future().wait()[0]); dist.barrier()
"""
LONG = datetime.timedelta(seconds=120)


def after(call, device, dtype):
    x = (torch.arange(8) * (RANK + 2)).to(device, dtype).view(4, 2)
    tensors = {"x": x, "parts": [x + 1, x + 2], "both": torch.cat([x, x * 2])}
    eval(call, globals(), tensors)
    return tensors


def collectives():
    for call in map(str.strip, COLLECTIVES.strip().replace("\n", ";").split(";")):
        for dtype, mode in (
            (torch.float32, torch.enable_grad),
            (torch.int64, torch.inference_mode),
        ):
            with mode():
                found, expected = after(call, DEVICE, dtype), after(call, "cpu", dtype)
            assert {x.device for x in tree_leaves(found)} == {DEVICE}
            assert_close(found, expected, check_device=False, msg=call)


def views_and_other_types():
    for dtype in (torch.uint8, torch.float16, torch.bfloat16, torch.complex64):
        x = torch.full((3, 4), RANK + 1, dtype=dtype, device=DEVICE)
        dist.all_reduce(x[1:, ::2])
        assert x.tolist() == [[RANK + 1] * 4, *[[3, RANK + 1] * 2] * 2]
    gathered = [None, None]
    dist.all_gather_object(gathered, f"rank {RANK}")
    assert gathered == ["rank 0", "rank 1"]
    with pytest.raises((RuntimeError, ValueError)):
        dist.all_gather([x, x[1:]], x)


class Network(nn.Module):
    def __init__(self, has_spare):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Tanh(), nn.Flatten(), nn.Linear(8, 3))
        self.spare = nn.Linear(1, 1) if has_spare else None
        self.register_buffer("scale", torch.rand(()) + 0.5)

    def forward(self, x):
        return self.layers(x * self.scale)


def trained(model, batches):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for x, labels in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()
    return list(model.state_dict().values())


def training(hook=None, tolerance=1e-5, **options):
    has_spare = "find_unused_parameters" in options or "static_graph" in options
    torch.manual_seed(0)
    batches = [(torch.randn(8, 1, 4, 4), torch.randint(3, (8,))) for _ in range(4)]
    models = [Network(has_spare) for _ in range(2)]
    expected = trained(copy.deepcopy(models[0]), batches)
    model = DistributedDataParallel(models[RANK].to(DEVICE), **options)
    if hook:
        model.register_comm_hook(None, hook)
    found = trained(model, [[x[RANK::2].to(DEVICE) for x in batch] for batch in batches])
    assert {x.device for x in found} == {DEVICE}
    assert_close(found, expected, check_device=False, rtol=0, atol=tolerance)


def join(backend, name):
    dist.init_process_group(backend, f"{STORE}{name}", LONG, world_size=2, rank=RANK)


join("gloo", "named")
collectives()
views_and_other_types()
training()
training(device_ids=[DEVICE.index], gradient_as_bucket_view=True, bucket_cap_mb=1e-5)
training(fp16_compress_hook, 2e-3)
training(find_unused_parameters=True)
training(static_graph=True)
dist.destroy_process_group()

join(None, "default")
dist.barrier()
training()
if RANK == 0:
    with pytest.raises(RuntimeError):
        dist.all_reduce(torch.ones(2, device=DEVICE))  # The other process has left.
dist.destroy_process_group()
print("reached the end")
