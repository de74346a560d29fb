"""Faults on demand, for testing programs that use wycl."""

from . import Device, Queue, _native

__all__ = ["lose_device"]


def lose_device(device: Device | Queue | str | int, /) -> None:
    """Loses `device` now, as a reset of its driver does.

    The built-in CPU device cannot be lost. Without a GPU, use a software driver such as lavapipe.
    """
    _native.lose_device(device)
