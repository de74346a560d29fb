"""Registering kernels with torch's dispatcher."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import torch

import wycl

from ._bridge import KEY, Kernel, native
from ._fallback import REGISTERED, fall_back, refuse_mixed_devices

Function = TypeVar("Function", bound=Kernel)

# Its kernels last as long as it does.
library = torch.library.Library("aten", "IMPL")


def operator(name: str) -> Any:
    """The overload "op" or "op.overload" of ATen, or `None` if this torch lacks it."""
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet, None), overload or "default", None)


@functools.cache
def _with_base(kind: type[wycl.Error]) -> type[wycl.Error]:
    """`kind`, and also what torch raises in its place."""
    base = torch.OutOfMemoryError if issubclass(kind, MemoryError) else RuntimeError
    members = {"__module__": "wycl", "__reduce__": lambda error: (kind, error.args)}
    return type(kind.__name__, (kind, base), members)


def _failed(name: str, error: BaseException) -> None:
    """Raises what a kernel's `error` means to torch, unless the CPU may have what it lacked."""
    if isinstance(error, wycl.FeatureNotSupportedError):
        return
    is_plain = isinstance(error, (wycl.InvalidError, wycl.OutOfRangeError, MemoryError))
    if is_plain and isinstance(error, wycl.Error) and not isinstance(error, RuntimeError):
        # torch's `+=` and `@` swallow a `TypeError`, and Python then tries `x = x + y`.
        kind: Any = wycl.InvalidError if isinstance(error, TypeError) else type(error)
        translated = _with_base(kind)(f"aten::{name}: {error}")
        raise translated.with_traceback(error.__traceback__) from None
    raise error


def register(
    name: str,
    function: Kernel,
    otherwise: Kernel | None = None,
    *,
    mixes_devices: bool = False,
    last: Kernel | None = None,
) -> None:
    """Makes `function` the kernel of the operator `name`.

    If it returns `NotImplemented`, the call goes to `otherwise`, and then to `last`, which is the
    fallback unless given. Tensors on several devices are an error without `mixes_devices` or `last`.
    """
    op = operator(name)
    if op is None:
        return
    mixed = last or functools.partial(refuse_mixed_devices, op)
    kernels = [function, otherwise, last or functools.partial(fall_back, op)]
    dispatcher = native.Operator(
        [one for one in kernels if one is not None],
        None if mixes_devices else mixed,
        functools.partial(_failed, name),
    )
    library.impl(op, dispatcher, KEY)
    REGISTERED.add(op)


def kernel(*names: str, mixes_devices: bool = False) -> Callable[[Function], Function]:
    """A decorator that registers a function for all of `names`."""

    def decorate(function: Function) -> Function:
        for name in names:
            register(name, function, mixes_devices=mixes_devices)
        return function

    return decorate
