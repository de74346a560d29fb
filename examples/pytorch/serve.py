"""A small model in a serving loop.

With WYCL_RECOVER=1 it answers the same across a loss of its device, and with WYCL_MEMORY_LIMIT=64M
several such processes can share a small card.
"""

import argparse
import json
import sys

import torch
from torch import nn

import wycl.testing
import wycl.torch


def small_model() -> nn.Module:
    return nn.Sequential(nn.Linear(750, 1000), nn.ReLU(), nn.Linear(1000, 2), nn.Softmax(dim=-1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="wycl")
    parser.add_argument("--requests", type=int, default=20)
    parser.add_argument("--lose-every", type=int, help="lose the device after so many requests")
    options = parser.parse_args()

    torch.manual_seed(0)
    model = small_model().eval().to(options.device)
    for number in range(1, options.requests + 1):
        request = torch.randn(1, 750)
        with torch.inference_mode():
            answer = model(request.to(options.device))
        if options.lose_every and number % options.lose_every == 0:
            wycl.testing.lose_device(torch.wycl.get_device(options.device))
        print(json.dumps(answer[0].tolist()), flush=True)
    if options.device.startswith("wycl"):
        peak = torch.wycl.max_memory_allocated(options.device) / 2**20
        print(f"used at most {peak:.1f} MiB of the device", file=sys.stderr)


if __name__ == "__main__":
    main()
