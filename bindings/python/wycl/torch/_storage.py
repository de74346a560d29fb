"""torch has no allocator for this device, and crashes where it wants one or takes our addresses for real."""

from multiprocessing.reduction import ForkingPickler
from typing import Any, NoReturn

import torch
from torch.multiprocessing.reductions import reduce_storage

import wycl

from ._bridge import NAME

Storage = torch.UntypedStorage


def _allocated(size: int, device: Any) -> Any:
    return torch.empty(size, dtype=torch.uint8, device=device).untyped_storage()


def _moved(contents: Any, device: torch.device) -> Any:
    return _allocated(contents.nbytes(), device).copy_(contents)


def _not_received(message: str) -> NoReturn:
    raise RuntimeError(message)


def _sent(storage: Any) -> Any:
    """Another process gets a copy. A queue only prints what this raises, and its reader waits on."""
    if storage.device.type != NAME:
        return reduce_storage(storage)
    try:
        return _moved, (storage.cpu(), storage.device)
    except wycl.Error as error:
        return _not_received, (f"a tensor on {storage.device} was not sent: {error}",)


def mend() -> None:
    construct, new, swap_bytes = Storage.__new__, Storage.new, Storage._byteswap

    def construct_anywhere(cls: type, *args: Any, **kwargs: Any) -> Any:
        device = kwargs.get("device")
        if device is None or torch.device(device).type != NAME:
            return construct(cls, *args, **kwargs)
        on_cpu = {**kwargs, "device": "cpu"}
        if len(args) == 1 and isinstance(args[0], int) and len(kwargs) == 1:
            return _allocated(args[0], device)
        return _moved(construct(cls, *args, **on_cpu), device)

    def new_anywhere(storage: Any) -> Any:
        return _allocated(0, storage.device) if storage.device.type == NAME else new(storage)

    def swap_bytes_anywhere(storage: Any, width: int) -> None:
        on_cpu = storage.cpu() if storage.device.type == NAME else storage
        swap_bytes(on_cpu, width)
        if on_cpu is not storage:
            storage.copy_(on_cpu)

    Storage._byteswap = swap_bytes_anywhere
    Storage.__new__ = staticmethod(construct_anywhere)
    Storage.new = new_anywhere
    ForkingPickler.register(Storage, _sent)
