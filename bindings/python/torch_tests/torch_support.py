"""What the tests of the PyTorch device share."""

import importlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import wycl

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples" / "pytorch"
LOOPBACK = {"linux": {"GLOO_SOCKET_IFNAME": "lo"}, "darwin": {"GLOO_SOCKET_IFNAME": "lo0"}}.get(
    sys.platform, {}
)
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
REALS = [torch.bool, *INTEGERS, torch.float16, torch.bfloat16, torch.float32]


def manual(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def require(*modules):
    for name in modules:
        if importlib.util.find_spec(name) is None:
            lacking(name)


def example(name):
    if str(EXAMPLES) not in sys.path:
        sys.path.append(str(EXAMPLES))
    return importlib.import_module(name)


def fastest_driver():
    """The first device that a driver runs, else the CPU device."""
    backends = [device.backend for device in wycl.devices()]
    return f"wycl:{next((at for at, name in enumerate(backends) if name != 'host'), 0)}"


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONIOENCODING": "utf-8"} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def finish(process):
    """The two outputs of a process, which must end with the status 0."""
    try:
        out, err = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0, f"status {process.returncode}\n{out}\n{err}"
    return out, err


def run_script(code, before="import torch, wycl.torch", **environment):
    """Runs `code` to its end in a new process, with pytest's `raises` and a driver's `DEVICE`."""
    given = f"from pytest import raises; DEVICE = {fastest_driver()!r}"
    lines = [given, before, textwrap.dedent(code), "print('reached the end')"]
    out, _ = finish(start("-X", "faulthandler", "-c", "\n".join(lines), **environment))
    assert out.endswith("reached the end\n")


def to(device, tree):
    return tree_map_only(torch.Tensor, lambda x: x.detach().to(device, copy=True), tree)


def agree(device, function, *args, **tolerances):
    """Checks that `function` gives on `device` what it gives on the CPU."""
    expected, actual = function(*to("cpu", args)), function(*to(device, args))
    assert all(x.device == device for x in tree_leaves(actual) if isinstance(x, torch.Tensor))
    torch.testing.assert_close(to("cpu", actual), to("cpu", expected), equal_nan=True, **tolerances)


def has_fp64(device):
    return torch.wycl.get_device(device).has_aspect_fp64
