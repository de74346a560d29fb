"""Allocation, views, resizing and copies."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._bridge import KEY, NAME, computes_with, index_of, native
from ._fallback import report
from ._registry import kernel, library, operator, register

Key = torch._C.DispatchKey
aten = torch.ops.aten

# The CPU's kernels for these touch nothing but sizes, strides and the storage's reference count.
for _name in (
    "as_strided",
    "view",
    "_reshape_alias",
    "unfold",
    "view_as_real",
    "view_as_complex",
    "is_set_to",
    "set_.source_Tensor",
    "set_.source_Storage",
    "set_.source_Storage_storage_offset",
):
    library.impl(_name, functools.partial(operator(_name)._op_dk, Key.CPU), KEY)

# Otherwise torch would resolve a lazy operand by a copy, which calls `_copy_from` again.
for _key in ("Conjugate", "Negative"):
    library.impl("_copy_from", torch.library.fallthrough_kernel, _key)


def _shares_a_type(a: Tensor, b: Tensor) -> bool:
    """`Module.to` replaces parameters, and so unties them, unless this holds."""
    plain = (torch._C._dispatch_keys(x) for x in (a, b))
    return all(
        x.device.type in ("cpu", NAME) and x.layout == torch.strided and not x.is_quantized
        for x in (a, b)
    ) and not any(keys.has(Key.Python) or keys.has(Key.NestedTensor) for keys in plain)


for _key in (KEY, f"Autograd{KEY}"):
    library.impl("_has_compatible_shallow_copy_type", _shares_a_type, _key)

# With an accelerator registered, torch asks it for pinned memory, also in code that never uses it.
library.impl("_pin_memory", lambda x, device=None: x.clone(), "CPU")


@functools.cache
def _model(dtype: torch.dtype) -> Tensor:
    return torch.empty(0, dtype=dtype, device="cpu")


def _channels_last(size: Sequence[int], rank: int) -> list[int]:
    if len(size) != rank:
        raise RuntimeError(f"required rank {rank} tensor to use this channels_last format")
    strides, span = [0] * rank, 1
    for axis in (1, *range(rank - 1, 1, -1), 0):
        strides[axis] = span
        span *= max(size[axis], 1)
    return strides


def _strides(size: Sequence[int], memory_format: torch.memory_format | None) -> list[int] | None:
    if memory_format is None or memory_format is torch.contiguous_format:
        return None
    if memory_format is torch.preserve_format:
        raise RuntimeError("unsupported memory format Preserve")
    return _channels_last(size, 4 if memory_format is torch.channels_last else 5)


@kernel("empty_strided", mixes_devices=True)
def empty_strided(
    size: Sequence[int],
    stride: Sequence[int] | None,
    *,
    device: torch.device,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    if pin_memory:
        raise RuntimeError("Only dense CPU tensors can be pinned")
    return native.empty(_model(dtype or torch.get_default_dtype()), device.index or 0, size, stride)


@kernel("empty.memory_format", mixes_devices=True)
def empty(size: Sequence[int], *, memory_format: Any = None, **options: Any) -> Tensor:
    return empty_strided(size, _strides(size, memory_format), **options)


def _bytes_of(storage: Any) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


@kernel("set_")
def set_(x: Tensor) -> Tensor:
    return x.set_(x.new_empty(0))


@kernel("resize_")
def resize_(x: Tensor, size: Sequence[int], *, memory_format: Any = None) -> Tensor:
    if min(size, default=0) < 0:
        raise RuntimeError(f"Trying to create tensor with negative dimension: {list(size)}")
    if x.shape == tuple(size) and memory_format is None:
        return x
    storage, offset = x.untyped_storage(), x.storage_offset()
    needed = math.prod(size) and (offset + math.prod(size)) * x.element_size()
    if needed > storage.nbytes():
        grown = x.new_empty(needed, dtype=torch.uint8)
        grown[: storage.nbytes()].copy_(_bytes_of(storage))
        if hasattr(storage, "_swap_data_ptr_"):
            # A swap needs equal sizes or an empty side.
            storage._swap_data_ptr_(grown.new_empty(0).untyped_storage())
            storage._swap_data_ptr_(grown.untyped_storage())
        else:
            storage = grown.untyped_storage()
    strides = _strides(size, memory_format) or torch._prims_common.make_contiguous_strides_for(size)
    # Autograd has seen the resize, and would refuse `set_` on a tensor that has a gradient.
    aten.set_.source_Storage_storage_offset._op_dk(Key.CPU, x, storage, offset, size, strides)
    return x


def _as_stored(x: Tensor) -> Tensor:
    """A view of what `x` stores, without its lazy conjugation and negation."""
    x = x.conj() if x.is_conj() else x
    return torch._neg_view(x) if x.is_neg() else x


def _converts(device: torch.device, source: torch.dtype, target: torch.dtype) -> bool:
    return source == target or computes_with(device, source) and computes_with(device, target)


def _copy_in_steps(src: Tensor, dst: Tensor, non_blocking: bool = False) -> Tensor:
    if src.is_conj() or src.is_neg() or dst.is_conj() or dst.is_neg():
        values = _as_stored(src)
        if src.is_conj() != dst.is_conj() and src.is_complex():
            values = torch.conj_physical(values)
        _as_stored(dst).copy_(-values if src.is_neg() != dst.is_neg() else values)
    elif src.device.type != NAME:
        src = src.cpu()
        if not _converts(dst.device, src.dtype, dst.dtype) or src.itemsize > dst.itemsize:
            src = src.to(dst.dtype)
        native.copy(native.upload(src.contiguous(), index_of(dst.device)), dst)
    else:
        if dst.device == src.device:
            report("aten::copy_", f"converts {src.dtype} to {dst.dtype}, which {dst.device} cannot")
        dst.copy_(native.copy(src, torch.empty(src.shape, dtype=src.dtype, device="cpu")))
    return dst


register("_copy_from", native.copy, _copy_in_steps, mixes_devices=True)


@kernel("_copy_from_and_resize", mixes_devices=True)
def copy_and_resize(src: Tensor, dst: Tensor) -> Tensor:
    return dst.resize_(src.shape).copy_(src)


@kernel("_to_copy", mixes_devices=True)
def to_copy(x: Tensor, **options: Any) -> Tensor:
    device = options.get("device")
    if (
        device is not None
        and options.get("dtype", x.dtype) is x.dtype
        and options.get("layout", torch.strided) is torch.strided
        and options.get("memory_format", torch.preserve_format) is torch.preserve_format
        and x.is_contiguous()
    ):
        result = NotImplemented
        if x.is_cpu:
            result = native.upload(x, device.index or 0)
        elif device.type == "cpu":
            result = native.copy(x, torch.empty(x.shape, dtype=x.dtype, device=device))
        if result is not NotImplemented:
            return result
    # Either would have torch ask for pinned memory.
    options.update(non_blocking=False, pin_memory=False)
    return aten._to_copy.default._op_dk(Key.CompositeExplicitAutograd, x, **options)


register(
    "clone",
    native.clone,
    functools.partial(aten.clone.default._op_dk, Key.CompositeExplicitAutograd),
)
register("_local_scalar_dense", native.item, last=lambda x: x.cpu().item())
register("fill_.Scalar", native.fill)
register("fill_.Tensor", native.fill)
register("zero_", lambda x: native.fill(x, 0))
register("_efficientzerotensor", lambda size, **options: empty(size, **options).zero_())
register("cat", native.cat)
register("record_stream", lambda x, stream: None)
