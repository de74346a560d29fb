"""SYCL's programming model on every GPU: queues, buffers, WGSL kernels and command graphs.

Arrays are in `wycl.tensor`. Importing either opens no device.
"""

import sys

from . import _native
from ._errors import *  # noqa: F403

__version__ = _native.__version__

_native.define_runtime(sys.modules[__name__])
