"""Measures the device memory of MNIST training steps at batch 64, on wycl and on CUDA if there is one."""

import argparse

import torch
from torch_models import Side, mnist_step

MIB = 1 << 20


def train(device: str, steps: int) -> str:
    """Returns a row of the table."""
    work, backend, in_use, held = mnist_step(device), torch.get_device_module(device), [], []
    for step in range(1, steps + 1):
        work()
        if step % 10 == 0:
            backend.synchronize(device)
            in_use.append(backend.memory_allocated(device) / MIB)
            held.append(backend.memory_reserved(device) / MIB)
    ranges = " | ".join(f"{min(sizes):.1f} to {max(sizes):.1f} MiB" for sizes in (in_use, held))
    peak = backend.max_memory_allocated(device) / MIB
    return f"| {backend.get_device_name(device)}, {device} | {peak:.1f} MiB | {ranges} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="wycl:0")
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args()
    sides = [Side(device) for device in [options.device, "cuda"][: 1 + torch.cuda.is_available()]]
    print("| Device | Peak in use | Between steps | Held, with the cache |\n|---|---|---|---|")
    for side in sides:
        print(side.call(train, options.steps).result())


if __name__ == "__main__":
    main()
