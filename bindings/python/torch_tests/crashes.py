"""Calls torch's composite operators and the methods of tensors and storages with made-up arguments.

These run torch's own C++ on our tensors, and some of it takes any address for one of the host's.
It prints each call that ends the process on wycl but not on the CPU, and then the number of calls.
"""

import contextlib
import ctypes
import functools
import itertools
import multiprocessing
import os
import signal
import warnings

import torch

import wycl.torch  # noqa: F401

Key = torch._C.DispatchKey
COMPOSITE = Key.CompositeImplicitAutograd, Key.CompositeExplicitAutograd
# The shape and type of a call's tensors, and the value of its integers.
KINDS = [
    ((2, 2), torch.float32, 1),
    ((2,), torch.float32, 0),
    ((2, 2, 2), torch.float32, 2),
    ((2,), torch.int64, 0),
    ((2, 30), torch.int64, 2),
    ((), torch.int64, 0),
    ((2, 2), torch.int8, 2),
]
# On any device these, like those of weak references, trust their arguments with a pointer.
UNCHECKED = "_expired", "_set_from_file", "_write_file"
INDEX_WORDS = "ind", "length", "size", "offset", "stride", "target"
BY_NAME = {"dtype": torch.float32, "layout": torch.strided, "memory_format": torch.preserve_format}
BY_TYPE = {"float": 0.5, "number": 1, "bool": False, "str": "mean", "complex": 1j}


def made_up(type_name, name, kind, devices):
    shape, dtype, integer = kind
    if "Device" in type_name:
        return torch.device(next(devices))
    if type_name.startswith("Optional["):
        return made_up("Tensor", name, kind, devices) if type_name == "Optional[Tensor]" else None
    if type_name.startswith("List["):
        return [made_up(type_name[5:-1], name, kind, devices) for _ in range(2)]
    if type_name == "Tensor":
        if dtype.is_floating_point and any(word in name for word in INDEX_WORDS):
            shape, dtype = (2,), torch.int64
        return torch.ones(shape, dtype=dtype).to(next(devices))
    return BY_NAME.get(name, BY_TYPE.get(type_name, integer))


def call_operator(op, kind, is_first_on_cpu, device):
    devices = itertools.chain(["cpu"] * is_first_on_cpu, itertools.repeat(device))
    values = [
        (one, made_up(str(one.type), one.name, kind, devices)) for one in op._schema.arguments
    ]
    named = {one.name: value for one, value in values if one.kwarg_only}
    op(*(value for one, value in values if not one.kwarg_only), **named)


def call_method(make, name, choice, device):
    member = getattr(make(device), name)
    arguments = [(), (1,), (0, 1), (device,), (make(device),), (make("cpu"),)][choice]
    repr(member(*arguments) if callable(member) else member)


def all_calls():
    for name in sorted(torch._C._dispatch_get_all_op_names()):
        space, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        op = getattr(getattr(getattr(torch.ops, space), packet, None), overload or "default", None)
        is_composite = (
            space == "aten" and op and any(map(op.has_kernel_for_dispatch_key, COMPOSITE))
        )
        if is_composite and not any(one.is_out for one in op._schema.arguments):
            for case in itertools.product(KINDS, (False, True)):
                yield f"{name} {case}", functools.partial(call_operator, op, *case)
    for make in (
        lambda device: torch.ones(2, 2).to(device),
        lambda device: torch.ones(2).to(device).untyped_storage(),
    ):
        for case in itertools.product(dir(make("cpu")), range(6)):
            if "weak" not in case[0] and case[0] not in UNCHECKED:
                yield f"{type(make('cpu'))} {case}", functools.partial(call_method, make, *case)


def first_fatal(calls, positions, device):
    """The position of the call that ends a process which makes them all, or `None`."""
    context = multiprocessing.get_context("fork")
    current = context.RawValue(ctypes.c_long)

    def work():
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        for current.value in positions:
            signal.alarm(120)
            with contextlib.suppress(Exception):
                calls[current.value][1](device)

    (worker := context.Process(target=work)).start()
    worker.join()
    return current.value if worker.exitcode else None


def main():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    calls, start = list(all_calls()), 0
    while (found := first_fatal(calls, range(start, len(calls)), "wycl")) is not None:
        if first_fatal(calls, [found], "cpu") is None:
            print(calls[found][0], flush=True)
        start = found + 1
    print(len(calls))


if __name__ == "__main__":
    main()
