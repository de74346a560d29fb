"""`torch.distributed` over gloo, which knows only host memory: each tensor goes by a copy there."""

import functools
import warnings
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ._bridge import KEY, NAME

# Its kernels last as long as it does.
_library = torch.library.Library("c10d", "IMPL")
_CPU = torch.device("cpu")


def _on_host(x: Tensor) -> Tensor:
    return x.detach().to(_CPU, memory_format=torch.contiguous_format, copy=True)


def _room_on_host(x: Tensor) -> Tensor:
    return torch.empty(x.shape, dtype=x.dtype, device=_CPU)


def _store(copies: Any, originals: Any) -> None:
    for copy, original in zip(tree_leaves(copies), tree_leaves(originals), strict=True):
        # Through `data` autograd sees no change, as it sees none by a collective on the CPU.
        original.data.copy_(copy)
        # gloo's work and its future hold `copy` as their result, which thus becomes the original.
        copy.data = original


def _admit_the_cpu(group: Any) -> None:
    """A group that was made with no backend named has one for the accelerator alone."""
    if _CPU not in group._device_types:
        backend = group._get_backend(torch.device(NAME))
        group._register_backend(_CPU, dist.ProcessGroup.BackendType.GLOO, backend)


def _start(op: Any, first: Any, *args: Any) -> Any:
    names = [one.name for one in op._schema.arguments[1:]]
    _admit_the_cpu(dist.ProcessGroup.unbox(args[names.index("process_group")]))
    return op(first, *tree_map_only(Tensor, _on_host, args))


def _without_result(op: Any, first: Any, *args: Any) -> Any:
    return _start(op, tree_map_only(Tensor, _on_host, first), *args)


def _collective(op: Any, written: Any, *args: Any) -> Any:
    """It ends before it returns, since a callback could only store the result after `wait` has woken."""
    is_read = not op._schema.arguments[0].name.startswith("output")
    copies = tree_map_only(Tensor, _on_host if is_read else _room_on_host, written)
    result = _start(op, copies, *args)
    work = result[-1] if isinstance(result, tuple) else result
    dist.Work.unbox(work).wait()
    _store(copies, written)
    return (written, work) if isinstance(result, tuple) else work


class _Receiving:
    """The work of `irecv`, which may not block: its sender may be receiving too."""

    def __init__(self, work: Any, copies: list[Tensor], tensors: list[Tensor]) -> None:
        self._work, self._copies, self._tensors = work, copies, tensors

    def wait(self, *args: Any, **kwargs: Any) -> bool:
        if self._tensors and self._work.wait(*args, **kwargs):
            _store(self._copies, self._tensors)
            self._tensors = []
        return not self._tensors

    def __getattr__(self, name: str) -> Any:
        return getattr(self._work, name)


def _mend_receiving(method: str) -> None:
    receive = getattr(dist.ProcessGroup, method)

    def by_the_host(group: Any, tensors: list[Tensor], *args: Any, **kwargs: Any) -> Any:
        if not any(x.device.type == NAME for x in tensors):
            return receive(group, tensors, *args, **kwargs)
        _admit_the_cpu(group)
        # A shorter message leaves the rest as it is.
        copies = [_on_host(x) for x in tensors]
        return _Receiving(receive(group, copies, *args, **kwargs), copies, tensors)

    setattr(dist.ProcessGroup, method, by_the_host)


def _refuse(op: Any, *args: Any) -> None:
    raise NotImplementedError(f"{op.name()} takes no wycl tensors; use torch.distributed.irecv")


_SPECIAL = {
    "barrier": _without_result,
    "send": _without_result,
    "recv_": _refuse,
    "recv_any_source_": _refuse,
}


def _replace_kernels() -> None:
    """torch's own would hand our handles to gloo as addresses."""
    for name in torch._C._dispatch_get_all_op_names():
        space, _, short = name.partition("::")
        if space == "c10d" and torch._C._dispatch_has_kernel_for_dispatch_key(name, KEY):
            op = getattr(torch.ops.c10d, short).default
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                _library.impl(op, functools.partial(_SPECIAL.get(short, _collective), op), KEY)


class _MapOfUseOnHost(TorchDispatchMode):  # type: ignore[misc, unused-ignore]
    """A reducer fills its map of used parameters from pinned memory, unless the map is on the CPU."""

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        options = dict(kwargs or {})
        # Its other tensors have the types of gradients.
        is_map = op is torch.ops.aten.empty.memory_format and options.get("dtype") is torch.int32
        if is_map and options.get("device", _CPU).type == NAME:
            options["device"] = _CPU
        return op(*args, **options)


def _mend_reducer(method: str) -> None:
    original = getattr(dist.Reducer, method)

    def with_map_on_host(*args: Any, **kwargs: Any) -> Any:
        with _MapOfUseOnHost():
            return original(*args, **kwargs)

    setattr(dist.Reducer, method, with_map_on_host)


if dist.is_available():
    _replace_kernels()
    _mend_receiving("recv")
    _mend_receiving("recv_anysource")
    _mend_reducer("__init__")
    _mend_reducer("_set_static_graph")
    dist.Backend.backend_capability[dist.Backend.GLOO].append(NAME)
    dist.Backend.default_device_backend_map[NAME] = dist.Backend.GLOO
