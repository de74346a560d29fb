"""Mends what torch leaves open for a backend that is written in Python."""

import functools
import re
from typing import Any

import torch

from . import _backend, _storage
from ._bridge import NAME, native

# torch's engine finds streams only for its one accelerator, and asserts that any GPU's tensor has one.
_LACKS_A_STREAM = re.compile(r"opt_\w+_stream INTERNAL ASSERT FAILED")


def _mend_backward() -> None:
    run_backward = torch.autograd._engine_run_backward

    @functools.wraps(run_backward)
    def on_this_thread(*args: Any, **kwargs: Any) -> Any:
        # torch counts one wycl device when it starts its threads, or none if that was before the import.
        has_threads = torch.autograd.is_multithreading_enabled() and not native.is_used()
        with torch.autograd.set_multithreading_enabled(has_threads):
            try:
                return run_backward(*args, **kwargs)
            except SystemError:
                raised_by_hook = native.take_set_aside()
                if raised_by_hook is None:
                    raise
            except RuntimeError as error:
                if not _LACKS_A_STREAM.search(str(error)):
                    raise
                raise RuntimeError(
                    "torch computes gradients on one kind of accelerator in a process, and since "
                    "`import wycl.torch` that is wycl; train on CUDA, MPS or XPU in another process"
                ) from error
        raise raised_by_hook

    torch.autograd._engine_run_backward = on_this_thread
    torch.autograd.graph._engine_run_backward = on_this_thread


def _mend_printing() -> None:
    """Has the CPU choose the format, which takes a dozen operators and float64."""
    choose_format = torch._tensor_str._Formatter.__init__

    @functools.wraps(choose_format)
    def on_cpu(formatter: Any, tensor: torch.Tensor) -> None:
        choose_format(formatter, tensor.cpu() if tensor.device.type == NAME else tensor)

    torch._tensor_str._Formatter.__init__ = on_cpu


def _mend_accelerator() -> None:
    """torch's own either fail, return zero or without waiting, or follow a null pointer."""
    torch._C._accelerator_synchronizeDevice = _backend.synchronize
    torch._C._accelerator_isAllocatorInitialized = lambda: False
    torch._C._accelerator_emptyHostCache = lambda: None
    for name in ("memory_allocated", "memory_reserved", "max_memory_allocated"):
        for module in (torch.accelerator, torch.accelerator.memory):
            setattr(module, name, getattr(_backend, name))


def _mend_constructors() -> None:
    """These two keep a tensor's device by making it the current one, and ours is always `wycl:0`."""
    new, new_tensor = torch.Tensor.new, torch.Tensor.new_tensor

    def is_elsewhere(x: torch.Tensor, options: dict[str, Any]) -> bool:
        return x.device.type == NAME and x.device.index != 0 and options.get("device") is None

    @functools.wraps(new)
    def new_beside(x: torch.Tensor, *args: Any, **options: Any) -> Any:
        first = args[0] if args else None
        if not is_elsewhere(x, options) or isinstance(first, torch.Tensor) and len(args) == 1:
            return new(x, *args, **options)
        if torch.is_storage(first):
            return x.new_empty(0).set_(*args)
        return new(x.new_empty(0, device="cpu"), *args, **options).to(x.device)

    @functools.wraps(new_tensor)
    def new_tensor_beside(x: torch.Tensor, *args: Any, **options: Any) -> Any:
        if is_elsewhere(x, options):
            options["device"] = x.device
        return new_tensor(x, *args, **options)

    torch.Tensor.new, torch.Tensor.new_tensor = new_beside, new_tensor_beside


def mend() -> None:
    _mend_accelerator()
    _mend_backward()
    _mend_constructors()
    _mend_printing()
    _storage.mend()
