"""Arrays as text, under NumPy's print options."""

from typing import Any

import numpy as np

import wycl
from wycl import tensor as xp


def _corners(x: xp.Tensor, edge: int) -> Any:
    """A NumPy array with the first and last `edge` items of each axis, and a gap between them."""
    for axis, length in enumerate(x.shape):
        if length > 2 * edge + 1:
            ends = (slice(edge + 1), slice(length - edge, None))
            parts = [_corners(x[(slice(None),) * axis + (end,)], edge) for end in ends]
            return np.concatenate(parts, axis=axis)
    return xp.asnumpy(x)


def _values(x: xp.Tensor, separator: str, prefix: str) -> str:
    options = np.get_printoptions()
    if x.size <= options["threshold"]:
        return np.array2string(xp.asnumpy(x), separator=separator, prefix=prefix)
    shown = _corners(x, options["edgeitems"])
    return np.array2string(shown, separator=separator, prefix=prefix, threshold=0)


def show(x: xp.Tensor) -> str:
    """`str(x)`"""
    return _values(x, " ", "") if x.ndim else str(xp.asnumpy(x))


def represent(x: xp.Tensor) -> str:
    """`repr(x)`, which describes also an array that cannot be read."""
    try:
        values = _values(x, ", ", "Tensor(")
        hides_shape = "..." in values or (x.size == 0 and x.ndim != 1)
    except wycl.Error as error:
        values, hides_shape = f"<{type(error).__name__}: {error}>", True
    shape = f", shape={x.shape}" if hides_shape else ""
    return f"Tensor({values}{shape}, dtype={x.dtype}, device='{x.device}')"
