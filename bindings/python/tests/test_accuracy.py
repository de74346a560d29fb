"""The error bounds of docs/accuracy.md, over each function's whole domain."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from accuracy import arguments, errors, exact
from support import needs

import wycl.tensor as xp

DTYPES = ["float32", "float64", "complex64", "complex128"]
COUNT = int(os.environ.get("WYCL_ACCURACY_SAMPLES", "1000"))


def documented_bounds():
    manual = Path(__file__).parents[3] / "docs" / "accuracy.md"
    for names, cells in re.findall(
        r"^\| (`\w.*?) \|(.*)\|$", manual.read_text("utf-8"), re.MULTILINE
    ):
        for name in re.findall(r"`(\w+)`", names):
            for dtype, bound in zip(DTYPES, cells.split("|"), strict=True):
                if bound.strip():
                    yield name, dtype, float(bound)


BOUNDS = list(documented_bounds())


@pytest.mark.parametrize(("name", "dtype", "bound"), BOUNDS)
def test_errors_stay_within_their_bounds(device, rng, name, dtype, bound):
    needs(device, dtype)
    if np.finfo(dtype).bits == 64 and np.finfo(np.longdouble).nmant < 63:
        pytest.skip("NumPy has no wider type here")
    args = arguments(rng, name, dtype, COUNT)
    if np.dtype(dtype).kind == "c" and sys.platform == "win32":
        # There NumPy strays from the standard wherever an infinity or a NaN takes part.
        with np.errstate(all="ignore"):
            ordinary = np.isfinite([*args, exact(name, *args)]).all(axis=0)
        args = [arg[ordinary] for arg in args]
    result = xp.asnumpy(getattr(xp, name)(*(xp.asarray(arg, device=device) for arg in args)))
    found = errors(name, args, result)
    worst = np.argmax(found)
    assert found[worst] <= bound, (
        f"{found[worst]:.2f} at {[arg[worst] for arg in args]}: {result[worst]}"
    )


def test_the_manual_has_the_bounds():
    assert len(BOUNDS) > 100


@pytest.mark.parametrize("name", ["exp", "log", "sin", "sqrt", "tanh", "reciprocal"])
def test_every_half_is_within_one_unit(device, name):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    result = xp.asnumpy(getattr(xp, name)(xp.asarray(x, device=device)))
    assert errors(name, [x], result).max() <= 1
