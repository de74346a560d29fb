"""The one thing that dask must be told about our arrays. It is told only once it is in use."""

import functools
import sys
from typing import Any

import numpy as np

from . import Tensor


def _divide(a: Any, b: Any, dtype: Any = None) -> Any:
    """dask merges variances in float64, whatever their type. A device without it keeps its own."""
    quotient = np.divide(a, b)
    if dtype is None or np.dtype(dtype) == np.float64 and not quotient.device.has("fp64"):
        return quotient
    return quotient.astype(dtype, copy=False)


@functools.cache
def _register() -> None:
    sys.modules["dask.array.dispatch"].divide_lookup.register(Tensor, _divide)


def register_if_loaded() -> None:
    # Another thread may be importing it just now.
    if hasattr(sys.modules.get("dask.array.dispatch"), "divide_lookup"):
        _register()
