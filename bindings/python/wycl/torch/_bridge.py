"""The native kernels, and the names that all modules of the package share."""

import types
from collections.abc import Callable
from typing import Any

import torch

from .. import _native

NAME = "wycl"
KEY = "PrivateUse1"

Kernel = Callable[..., Any]

native: Any = types.ModuleType("wycl.torch.native")
_native.define_torch(native, torch)


def index_of(device: torch.device) -> int:
    """Plain "wycl" is `wycl:0`."""
    index: int = device.index or 0
    return index


def computes_with(device: torch.device, dtype: torch.dtype) -> bool:
    if dtype in (torch.float64, torch.complex128):
        has_fp64: bool = native.queue(index_of(device)).device.has_aspect_fp64
        return has_fp64
    return dtype in _SINGLE_PRECISION


_SINGLE_PRECISION = {
    torch.bool,
    torch.uint8,
    torch.uint16,
    torch.uint32,
    torch.uint64,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.float32,
    torch.complex64,
}
