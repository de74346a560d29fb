"""SYCL's programming model on every GPU: queues, buffers, WGSL kernels and command graphs.

Arrays are in `wycl.tensor`. Importing either opens no device.
"""

import sys

from . import _errors, _native, _server, _triton, algorithms, codecs
from ._capture import capture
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
_server.register()
_triton.register()

from . import _dpctl
from ._dpctl import *

__all__ += _dpctl.__all__
__all__ += ["algorithms", "capture", "codecs"]

del sys
