"""Arrays on any device, to the Array API standard 2024.12, with the additions of `dpctl.tensor`."""

import sys
from math import e, inf, nan, pi

from .. import _native
from . import random
from ._inspection import __array_namespace_info__, finfo, iinfo, isdtype

__array_api_version__ = "2024.12"
newaxis = None

__all__ = [
    "__array_api_version__",
    "__array_namespace_info__",
    "e",
    "finfo",
    "iinfo",
    "inf",
    "isdtype",
    "nan",
    "newaxis",
    "pi",
    "random",
    "usm_ndarray",
]

# This defines all the other names, and adds them to `__all__`.
_native.define_tensor(sys.modules[__name__])

usm_ndarray = sys.modules[__name__].Tensor

del sys
