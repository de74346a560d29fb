"""Measures PyTorch models on wycl beside torch on CUDA, or on the CPU if there is no CUDA.

Usage: python benches/torch_models.py [--device wycl:0] [TEXT...], where TEXT picks rows by name.
It needs torchvision and transformers. The weights are random, and nothing is downloaded. Each side
has a process of its own, as torch cannot train on CUDA once another accelerator is registered.
"""

import argparse
import importlib
import multiprocessing
import os
import pathlib
import runpy
import statistics
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy
import torch
from torch import Tensor, nn

ROUNDS, WARM_UPS, SAMPLES = 5, 3, 7
# A card that has idled takes about this many seconds of work to reach its full clock.
WAKING = 0.4

# Runs once, and returns its result.
Work = Callable[[], Tensor]


def inference(model: nn.Module, x: Tensor, device: str) -> Work:
    # Statistics that suit the weights keep the activations from dying away.
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for layer in norms:
        layer.momentum = None
    if norms:
        with torch.no_grad():
            model.train()(x[:2].float())
    model.eval().to(device, x.dtype if x.is_floating_point() else None)
    x = x.to(device)

    def work() -> Tensor:
        with torch.no_grad():
            result = model(x)
        return result if isinstance(result, Tensor) else result[0]

    return work


def resnet18(device: str, dtype: torch.dtype = torch.float32) -> Work:
    import torchvision

    torch.manual_seed(0)
    return inference(torchvision.models.resnet18(), torch.randn(32, 3, 224, 224).to(dtype), device)


def u2net(device: str) -> Work:
    source = pathlib.Path(__file__).parents[1] / "examples" / "pytorch" / "u2net.py"
    return inference(runpy.run_path(str(source))["U2Net"](), torch.randn(1, 3, 320, 320), device)


def distilgpt2(device: str) -> Work:
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    return inference(GPT2LMHeadModel(GPT2Config(n_layer=6)), torch.randint(50257, (8, 256)), device)


def mnist_step(device: str) -> Work:
    """Its result is the first step's gradients, with no dropout: that draws differently."""
    model = nn.Sequential(
        *(nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Dropout(0.25), nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Dropout(0.5)),
        *(nn.Linear(128, 10), nn.LogSoftmax(1)),
    ).to(device)
    images, labels = torch.randn(64, 1, 28, 28), torch.randint(10, (64,))
    optimizer = torch.optim.Adadelta(model.parameters())
    nn.functional.nll_loss(model.eval()(images.to(device)), labels.to(device)).backward()
    gradients = torch.cat([weights.grad.flatten() for weights in model.parameters()]).cpu()
    model.train()

    def work() -> Tensor:
        x, y = images.to(device), labels.to(device)
        optimizer.zero_grad()
        nn.functional.nll_loss(model(x), y).backward()
        optimizer.step()
        return gradients

    return work


def small_model(device: str) -> Work:
    model = nn.Sequential(nn.Linear(750, 1000), nn.ReLU(), nn.Linear(1000, 2), nn.Softmax(1))
    model.to(device)
    request = torch.randn(1, 750)

    def work() -> Tensor:
        with torch.no_grad():
            return model(request.to(device)).cpu()

    return work


class Row(NamedTuple):
    name: str
    load: Callable[[str], Work]
    # Small works are timed this many at once.
    repeats: int = 1
    # How far the two results may differ, as a share of their size.
    tolerance: float = 1e-3


ROWS = [
    Row("resnet18 inference, batch 32", resnet18),
    Row("U2-Net inference, batch 1", u2net),
    Row("MNIST training step, batch 64", mnist_step, 20),
    Row("distilgpt2 forward, 8 x 256 tokens", distilgpt2),
    Row("the small model, input to read-back", small_model, 20),
    Row("resnet18 in float16, batch 32", partial(resnet18, dtype=torch.float16), tolerance=2e-2),
]

# What the process of a side has loaded.
loaded: dict[str, Work] = {}


def start(device: str) -> str:
    """Prepares the process for a device, and describes that."""
    os.environ["WYCL_TORCH_FALLBACK"] = "error"
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    if device.startswith("wycl"):
        importlib.import_module("wycl.torch")
        return f"wycl on {torch.wycl.get_device(device)}"
    return f"torch {torch.__version__} on {device}"


def load(device: str, row: Row) -> Any:
    """Returns the work's result, or an even sample of a large one."""
    torch.manual_seed(0)
    loaded[device] = row.load(device)
    result = loaded[device]().flatten()
    return result[:: 1 + len(result) // 2**20].float().cpu().numpy()


def measure(device: str, repeats: int) -> list[float]:
    """The seconds that the loaded work takes, for one round."""
    work, wait, times = loaded[device], torch.get_device_module(device).synchronize, []
    for _ in range(WARM_UPS + SAMPLES):
        begun = time.perf_counter()
        for _ in range(repeats):
            work()
        wait(device)
        times.append((time.perf_counter() - begun) / repeats)
    return times[WARM_UPS:]


class Side:
    """A process that calls functions with its device as their first argument."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.description = self.call(start)

    def call(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        return self.process.submit(function, self.device, *args)


def open_sides(device: str) -> list[Side]:
    return [Side(device), Side("cuda" if torch.cuda.is_available() else "cpu")]


def on_both(sides: list[Side], function: Callable[..., Any], *args: Any) -> list[Any]:
    """Calls `function` on both sides at once."""
    calls = [side.call(function, *args) for side in sides]
    return [call.result() for call in calls]


def load_and_check(sides: list[Side], row: Row) -> None:
    found, expected = on_both(sides, load, row)
    error = numpy.linalg.norm(found - expected) / numpy.linalg.norm(expected)
    if not error < row.tolerance:
        raise SystemExit(f"{row.name}: the results differ by {error:.1e} of their size")


def compare(sides: list[Side], row: Row, rounds: int) -> str:
    for side in sides:
        awake = time.perf_counter() + WAKING
        while time.perf_counter() < awake:
            side.call(measure, 1).result()
    times: list[list[float]] = [[], []]
    for _ in range(rounds):
        for side, taken in zip(sides, times, strict=True):
            taken += side.call(measure, row.repeats).result()
    own, theirs = map(statistics.median, times)
    return f"| {row.name} | {own * 1e3:.3f} ms | {theirs * 1e3:.3f} ms | {theirs / own:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="wycl:0")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("only", nargs="*", default=[""])
    options = parser.parse_args()
    sides = open_sides(options.device)
    print("| Work |", *(f"{side.description.result()} |" for side in sides), "Ratio |")
    print("|---|---|---|---|")
    for row in ROWS:
        if any(text in row.name for text in options.only):
            load_and_check(sides, row)
            print(compare(sides, row, options.rounds), flush=True)


if __name__ == "__main__":
    main()
