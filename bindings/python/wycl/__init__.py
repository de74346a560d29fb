"""SYCL's programming model on every GPU: queues, buffers, WGSL kernels and command graphs.

Arrays are in `wycl.tensor`. Importing either opens no device.
"""

import sys

from . import _errors, _native
from ._errors import *

__version__ = _native.__version__

# `from wycl import *` leaves Python's own two classes of these names alone.
__all__ = [
    name
    for name in vars(_errors)
    if name.endswith("Error") and name not in ("RuntimeError", "TimeoutError")
]

# This defines the classes, and adds them to `__all__`.
_native.define_runtime(sys.modules[__name__])

from . import _dpctl
from ._dpctl import *

__all__ += _dpctl.__all__

del sys
