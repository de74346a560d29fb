"""Runs torch's own OpInfo samples on a wycl device, and compares with torch on the CPU.

    python bindings/python/torch_tests/opinfo.py --jobs 16 [NAME..]

An entry passes natively if all its samples do with WYCL_TORCH_FALLBACK=error. Inputs keep their
strides and offsets. An entry that draws random numbers or leaves memory unset has no values to
compare: its shapes and types must match, and its draws must repeat with the seed.
"""

import argparse
import collections
import json
import multiprocessing
import multiprocessing.connection
import os
import time
import warnings

# torch's test library would open CUDA, which the forked workers must not inherit.
os.environ["CUDA_VISIBLE_DEVICES"] = ""

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

import wycl.torch

TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float64: 1e-7}
SECONDS_FOR_ONE = 300


def name_of(info):
    return ".".join(filter(None, [info.name, info.variant_test_name]))


class NoticeDraws(TorchDispatchMode):
    """Sees whether a call on the CPU uses the generator, also if it then restores that."""

    has_drawn = False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if torch.Tag.nondeterministic_seeded not in op.tags:
            return op(*args, **kwargs or {})
        before = torch.get_rng_state()
        result = op(*args, **kwargs or {})
        self.has_drawn |= not torch.equal(before, torch.get_rng_state())
        return result


def moved(value, device):
    """A copy of a tensor with its whole storage, so that it keeps its layout."""
    if isinstance(value, (str, torch.device)) and str(value) == "cpu":
        return device
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided or value.is_conj() or value.is_neg():
        return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)
    whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).to(device, copy=True)
    view = whole.as_strided(value.shape, value.stride(), value.storage_offset())
    return view.detach().requires_grad_(value.requires_grad)


def call(info, sample, device, form):
    first, args, kwargs = tree_map(
        lambda value: moved(value, device), (sample.input, sample.args, sample.kwargs)
    )
    if info.is_factory_function:
        kwargs = {"device": device} | kwargs
    if info.name == "tensor_split":
        args = sample.args  # torch wants these indices on the CPU.
    torch.manual_seed(0)
    if form == "in_place":
        info.inplace_variant(first, *args, **kwargs)
        return first
    result = info(first, *args, **kwargs)
    if form == "out":
        out = tree_map(lambda x: x.new_empty(0), result)
        info(first, *args, **kwargs, out=tuple(out) if isinstance(out, tuple) else out)
        return out
    if form != "backward":
        return sample.output_process_fn_grad(result) if "linalg" in info.name else result
    outputs, inputs = (
        [x for x in tree_leaves(tree) if isinstance(x, torch.Tensor) and x.requires_grad]
        for tree in (sample.output_process_fn_grad(result), (first, args, kwargs))
    )
    weights = [torch.linspace(-1, 2, x.numel()).view(x.shape).to(x) for x in outputs]
    return torch.autograd.grad(outputs, inputs, weights, allow_unused=True)


def on_cpu(tree):
    return [x.detach().cpu() if isinstance(x, torch.Tensor) else x for x in tree_leaves(tree)]


def outline(values):
    return [(x.shape, x.dtype) if isinstance(x, torch.Tensor) else x for x in values]


def check(info, options):
    """Raises unless all samples pass. Returns whether their values were all compared."""
    dtype, is_compared, checked = options.dtype, True, 0
    torch.manual_seed(0)
    samples = list(info.sample_inputs("cpu", dtype, requires_grad=options.form == "backward"))
    for sample in samples[:: -(-len(samples) // options.samples) or 1]:
        sample = sample.noncontiguous() if options.form == "strided" else sample
        try:
            expected = on_cpu(call(info, sample, "cpu", options.form))
        except Exception:
            if options.form == "plain":
                raise
            continue
        checked += 1
        result = call(info, sample, options.device, options.form)
        places = {x.device for x in tree_leaves(result) if isinstance(x, torch.Tensor)}
        assert places <= {torch.device(options.device)}, f"the result is on {places}"
        actual, tolerance = on_cpu(result), TOLERANCES.get(dtype, 1e-4)
        try:
            torch.testing.assert_close(
                actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True
            )
        except AssertionError:
            with NoticeDraws() as draws:
                call(info, sample, "cpu", options.form)
            if not (draws.has_drawn or "empty" in info.name or info.name.startswith("resize")):
                raise
            assert outline(actual) == outline(expected), f"{outline(actual)}"
            if draws.has_drawn:
                again = on_cpu(call(info, sample, options.device, options.form))
                torch.testing.assert_close(again, actual, rtol=0, atol=0, equal_nan=True)
            is_compared = False
    assert checked or options.form != "plain", "there are no samples"
    return is_compared


def verdict(info, options):
    reason = ""
    for policy, outcome in (("error", "native"), ("warn", "fallback")):
        os.environ["WYCL_TORCH_FALLBACK"] = policy
        try:
            return outcome, check(info, options), reason
        except wycl.torch.FallbackError as error:
            reason = str(error).split()[0]
        except Exception as error:
            if options.raises:
                raise
            return "failed", False, " ".join(f"{type(error).__name__}: {error}".split())[:300]


def serve(pipe, entries, options):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    while (name := pipe.recv()) is not None:
        pipe.send(verdict(entries[name], options))


def sweep(entries, options):
    """Yields each name with its verdict. A worker that dies or hangs is replaced."""
    context, waiting, busy = multiprocessing.get_context("fork"), list(reversed(entries)), {}

    def assign(pipe, worker):
        name = waiting.pop() if waiting else None
        pipe.send(name)
        if name:
            busy[pipe] = worker, name, time.monotonic() + SECONDS_FOR_ONE

    while waiting or busy:
        while waiting and len(busy) < options.jobs:
            pipe, theirs = context.Pipe()
            worker = context.Process(target=serve, args=(theirs, entries, options), daemon=True)
            worker.start()
            theirs.close()
            assign(pipe, worker)
        for worker, _, deadline in busy.values():
            if time.monotonic() > deadline:
                worker.kill()
        for pipe in multiprocessing.connection.wait(list(busy), timeout=1):
            worker, name, _ = busy.pop(pipe)
            try:
                yield name, pipe.recv()
                assign(pipe, worker)
            except EOFError:
                worker.join()
                yield name, ("crashed", False, f"the status is {worker.exitcode}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="the entries to run (default: all)")
    parser.add_argument("--device", default="wycl:0")
    parser.add_argument("--dtype", default=torch.float32, type=lambda name: getattr(torch, name))
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--samples", type=int, default=10**6, help="the most for one entry")
    forms = ["plain", "strided", "backward", "in_place", "out"]
    parser.add_argument("--form", choices=forms, default="plain")
    parser.add_argument("--json", help="a file for the verdicts")
    parser.add_argument("--raises", action="store_true", help="show the traceback of a failure")
    options = parser.parse_args()
    entries = {
        name_of(info): info
        for info in op_db
        if options.dtype in info.supported_dtypes("cpu")
        and (not options.names or name_of(info) in options.names)
        and {
            "backward": info.supports_autograd,
            "in_place": info.inplace_variant,
            "out": info.supports_out,
        }.get(options.form, True)
    }
    verdicts = {}
    for name, (outcome, is_compared, reason) in sweep(entries, options):
        verdicts[name] = {"outcome": outcome, "is_compared": is_compared, "reason": reason}
        if outcome != "native":
            print(outcome, name, reason, flush=True)
    if options.json:
        with open(options.json, "w", encoding="utf-8") as file:
            json.dump(verdicts, file, indent=1, sort_keys=True)
    counts = collections.Counter(one["outcome"] for one in verdicts.values())
    unseen = collections.Counter(v["outcome"] for v in verdicts.values() if not v["is_compared"])
    print(
        f"torch {torch.__version__}: of {len(entries)} entries, {counts['native']} pass natively "
        f"({unseen['native']} of them without values to compare), "
        f"{counts['native'] + counts['fallback']} with the fallback "
        f"({unseen['native'] + unseen['fallback']}), {counts['failed']} fail "
        f"and {counts['crashed']} crash"
    )


if __name__ == "__main__":
    main()
