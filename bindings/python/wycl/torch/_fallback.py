"""Operators with no kernel of their own.

Such an operator is derived from its functional form, else decomposed as torch describes, else run
on the CPU.
"""

import functools
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.utils._pytree import tree_leaves, tree_map_only

import wycl

from ._bridge import NAME, Kernel, computes_with

VARIABLE = "WYCL_TORCH_FALLBACK"

#: The overloads that have a kernel.
REGISTERED: set[Any] = set()

# They change these arguments, though their schemas do not say so.
_UNDECLARED_WRITES = {
    "aten::native_batch_norm": ("running_mean", "running_var"),
    "aten::batch_norm_update_stats": ("running_mean", "running_var"),
}

# torch's decomposition of this gives other results than the operator does.
_NOT_DECOMPOSED = {"aten::_scaled_dot_product_flash_attention_for_cpu"}


class FallbackWarning(UserWarning):
    """An operator ran on the CPU. It is given once for each operator."""

    __module__ = "wycl.torch"


class FallbackError(NotImplementedError):
    """An operator would have run on the CPU, and `WYCL_TORCH_FALLBACK` is `error`."""

    __module__ = "wycl.torch"


class _Decomposing(threading.local):
    def __init__(self) -> None:
        self.operators: set[Any] = set()


_decomposing = _Decomposing()
_warned: set[str] = set()


def _callers_level() -> int:
    """The `stacklevel` of the innermost code that is neither torch's nor ours."""
    packages = (
        frame.f_globals.get("__package__") for frame, _ in traceback.walk_stack(sys._getframe())
    )
    is_inner = (str(name).partition(".")[0] in ("torch", "wycl") for name in packages)
    return next((level for level, inner in enumerate(is_inner) if not inner), 1)


def report(name: str, reason: str) -> None:
    """Warns once that the operator `name` runs on the CPU, or raises if that is forbidden."""
    policy = os.environ.get(VARIABLE, "").strip().lower() or "warn"
    if policy == "error":
        raise FallbackError(f"{name} {reason}, and {VARIABLE}=error forbids running it on the CPU")
    if policy != "warn":
        raise wycl.InvalidError(f"{VARIABLE} is 'warn' or 'error', not {policy!r}")
    if name not in _warned:
        _warned.add(name)
        warnings.warn(f"{name} {reason}, so it runs on the CPU", FallbackWarning, _callers_level())


def _tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _arguments(op: Any, args: Any, kwargs: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Each parameter of the schema that the call has a value for, and that value."""
    parameters = op._schema.arguments
    yield from zip(parameters, args, strict=False)
    yield from ((one, kwargs[one.name]) for one in parameters if one.name in kwargs)


def refuse_mixed_devices(op: Any, *args: Any, **kwargs: Any) -> NoReturn:
    devices = dict.fromkeys(str(tensor.device) for tensor in _tensors((args, kwargs)))
    if len(devices) < 2:
        raise RuntimeError(f"{op.name()} got a tensor whose elements wycl cannot reach")
    raise RuntimeError(
        "Expected all tensors to be on the same device, but found at least two devices, "
        f"{' and '.join(devices)}, in {op.name()}"
    )


def deliver(result: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    """Copies `result` to the argument `out=`, which is resized if need be."""
    if not torch.can_cast(result.dtype, out.dtype):
        raise RuntimeError(
            f"result type {result.dtype} can't be cast to the desired output type {out.dtype}"
        )
    if out.shape != result.shape:
        out.resize_(result.shape)
    return out.copy_(result)


def _inputs(op: Any) -> list[tuple[str, str]]:
    return [(one.name, str(one.type)) for one in op._schema.arguments if not one.is_out]


@functools.cache
def _derived(op: Any) -> Kernel | None:
    """The kernel of an in-place or `out=` form whose functional form has one or a decomposition."""
    if op.namespace != "aten" or not op._schema.is_mutable:
        return None
    packet = getattr(torch.ops.aten, op.overloadpacket.__name__.removesuffix("_"), None)
    forms = [getattr(packet, name) for name in packet.overloads()] if packet else []
    forms = [form for form in forms if not form._schema.is_mutable and _inputs(form) == _inputs(op)]
    if forms and forms[0] in REGISTERED:
        functional = forms[0]
    elif forms and forms[0] in decomposition_table:
        # Through the dispatcher it could call its `out=` form.
        functional = functools.partial(fall_back, forms[0])
    else:
        return None
    outputs = [one.name for one in op._schema.arguments if one.is_out]
    has_dtype = any(one.name == "dtype" and one.kwarg_only for one in op._schema.arguments)

    def in_place(x: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
        result = functional(x, *args, **kwargs)
        if result.shape != x.shape:
            raise RuntimeError(f"output with shape {x.shape} doesn't match {result.shape}")
        return deliver(result, x)

    def into_outputs(*args: Any, **kwargs: Any) -> Any:
        if len({x.device for x in _tensors(kwargs) + _tensors(args)[:1] if x.ndim}) > 1:
            refuse_mixed_devices(op, *args, **kwargs)
        given = [kwargs.pop(name) for name in outputs]
        if has_dtype and kwargs.get("dtype") is None and not args[0].is_complex():
            kwargs["dtype"] = given[0].dtype
        results = functional(*args, **kwargs)
        if len(given) == 1:
            return deliver(results, given[0])
        return tuple(map(deliver, results, given))

    return into_outputs if outputs else in_place


def _decomposed(op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    # The primitives under a decomposition may call the very operator again.
    if (
        op not in decomposition_table
        or op in _decomposing.operators
        or op.name() in _NOT_DECOMPOSED
    ):
        return NotImplemented
    _decomposing.operators.add(op)
    try:
        result = decomposition_table[op](*args, **kwargs)
    finally:
        _decomposing.operators.remove(op)
    if any(one.alias_info for one in op._schema.returns):
        return result
    inputs = _tensors((args, kwargs))

    def own(tensor: torch.Tensor) -> torch.Tensor:
        is_shared = any(torch._C._is_alias_of(tensor, other) for other in inputs)
        return tensor.clone() if is_shared else tensor

    return tree_map_only(torch.Tensor, own, result)


def _on_cpu(op: Any, args: Any, kwargs: dict[str, Any], device: torch.device, reason: str) -> Any:
    copies = {id(tensor): tensor.cpu() for tensor in _tensors((args, kwargs))}
    moved = tree_map_only(torch.Tensor, lambda tensor: copies[id(tensor)], (args, kwargs))
    moved = tree_map_only(torch.device, lambda _: torch.device("cpu"), moved)
    # Bad arguments get torch's own error rather than a word about the fallback.
    result = op(*moved[0], **moved[1])
    report(op.name(), reason)
    written = {}
    undeclared = _UNDECLARED_WRITES.get(op._schema.name, ())
    for parameter, value in _arguments(op, args, kwargs):
        if parameter.alias_info and parameter.alias_info.is_write or parameter.name in undeclared:
            for tensor in _tensors(value):
                written[id(copies[id(tensor)])] = deliver(copies[id(tensor)], tensor)

    def back(tensor: torch.Tensor) -> torch.Tensor:
        return written[id(tensor)] if id(tensor) in written else tensor.to(device)

    return tree_map_only(torch.Tensor, back, result)


def _with_tensors_for_numbers(op: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """torch gives us a number in place of a tensor that it made of one, but few operators take it back."""
    model = next((value for value in args if isinstance(value, torch.Tensor)), None)
    if model is None or torch._C._should_allow_numbers_as_tensors(op.overloadpacket.__name__):
        return args

    def restored(parameter: Any, value: Any) -> Any:
        if not (isinstance(value, (int, float, complex)) and str(parameter.type) == "Tensor"):
            return value
        return torch.from_numpy(np.array(value)).to(torch.result_type(model, value))

    return tuple(map(restored, op._schema.arguments, args))


def fall_back(op: Any, *args: Any, **kwargs: Any) -> Any:
    args = _with_tensors_for_numbers(op, args)
    if op not in REGISTERED and (derived := _derived(op)):
        return derived(*args, **kwargs)
    tensors = _tensors((args, kwargs))
    devices = [tensor.device for tensor in tensors if tensor.device.type == NAME]
    device = devices[0] if devices else kwargs.get("device") or torch.device(NAME)
    if len(set(devices)) > 1:
        refuse_mixed_devices(op, *args, **kwargs)
    dtypes = [tensor.dtype for tensor in tensors if tensor.device.type == NAME]
    dtypes += [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.dtype)]
    for dtype in dtypes:
        if not computes_with(device, dtype):
            return _on_cpu(op, args, kwargs, device, f"takes {dtype}, which {device} lacks")
    result = _decomposed(op, args, kwargs)
    if result is NotImplemented:
        return _on_cpu(op, args, kwargs, device, "has no kernel on wycl for these arguments")
    return result
