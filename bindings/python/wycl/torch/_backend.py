"""`torch.wycl`: the devices, and their random numbers.

The devices are those of `wycl.devices()`, in that order. Plain "wycl" is always `wycl:0`.
"""

import contextlib
import contextvars
import struct
from collections.abc import Iterator
from typing import TypeAlias

import torch

import wycl

from ._bridge import NAME, index_of, native

__all__ = [
    "current_device",
    "device",
    "device_count",
    "get_amp_supported_dtype",
    "get_device",
    "get_device_name",
    "get_queue",
    "get_rng_state",
    "initial_seed",
    "is_available",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "memory_allocated",
    "memory_reserved",
    "set_rng_state",
    "synchronize",
]

Where: TypeAlias = "torch.device | str | int | None"

_STATE = struct.Struct("<QQ")
_default_index = contextvars.ContextVar("index", default=0)

# Without it `torch.utils.checkpoint` draws other random numbers in its second pass.
_initialized = True


def _index(device: Where) -> int:
    if device is None:
        return _default_index.get()
    if isinstance(device, int):
        device = torch.device(NAME, device)
    named = torch.device(device)
    if named.type != NAME:
        raise wycl.InvalidError(f"expected a wycl device, not {named}")
    return index_of(named)


def is_available() -> bool:
    """Always true, as there is the built-in CPU device where there is no GPU."""
    return True


def is_initialized() -> bool:
    """Whether any device has had a tensor."""
    return bool(native.is_used())


def _is_in_bad_fork() -> bool:
    return False


def device_count() -> int:
    """The length of `wycl.devices()`."""
    return len(wycl.devices())


def current_device() -> int:
    """Always 0: torch gives a Python backend no current device."""
    return 0


def get_device(device: Where = None) -> wycl.Device:
    """The `wycl.Device` behind a device of torch."""
    return get_queue(device).device


def get_queue(device: Where = None) -> wycl.Queue:
    """The queue that runs the operators on a device."""
    queue: wycl.Queue = native.queue(_index(device))
    return queue


def get_device_name(device: Where = None) -> str:
    """The name that a device's driver reports."""
    return get_device(device).name


@contextlib.contextmanager
def device(device: Where) -> Iterator[None]:
    """Inside, the functions of this module take `device` when given none. Tensors are not affected."""
    index = _index(None if device == -1 else device)
    get_queue(index)
    outer = _default_index.set(index)
    try:
        yield
    finally:
        _default_index.reset(outer)


def synchronize(device: Where = None) -> None:
    """Waits for all that was submitted to a device, and raises the errors of what failed."""
    get_device(device).synchronize()


def manual_seed_all(seed: int) -> None:
    """Seeds all devices."""
    native.set_stream(None, int(seed) % 2**64, 0)


def manual_seed(seed: int) -> None:
    """Seeds one device. `torch.manual_seed` seeds them all."""
    native.set_stream(_index(None), int(seed) % 2**64, 0)


def initial_seed() -> int:
    """The seed of a device's random numbers."""
    seed: int = native.reserve(_index(None), 0)[0]
    return seed


def get_rng_state(device: Where = None) -> torch.Tensor:
    """The seed of a device, and how far it has drawn."""
    state = _STATE.pack(*native.reserve(_index(device), 0))
    return torch.tensor(list(state), dtype=torch.uint8, device="cpu")


def set_rng_state(new_state: torch.Tensor, device: Where = None) -> None:
    """Restores what `get_rng_state` returned."""
    if new_state.dtype != torch.uint8 or new_state.shape != (_STATE.size,):
        raise wycl.InvalidError("the state is not one that torch.wycl.get_rng_state returned")
    native.set_stream(_index(device), *_STATE.unpack(bytes(new_state.tolist())))


def get_amp_supported_dtype() -> list[torch.dtype]:
    """The types that `torch.autocast` can lower to."""
    return [torch.float16, torch.bfloat16]


def memory_allocated(device: Where = None) -> int:
    """The bytes of device memory that hold tensors and other buffers of wycl's."""
    return get_device(device).memory_usage().in_use


def memory_reserved(device: Where = None) -> int:
    """`memory_allocated`, and the bytes that are kept for reuse."""
    return get_device(device).memory_usage().held


def max_memory_allocated(device: Where = None) -> int:
    """The most that `memory_allocated` has been."""
    return get_device(device).memory_usage().peak
