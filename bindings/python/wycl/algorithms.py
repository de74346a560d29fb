"""Scans, reductions and loops programmed with snippets of WGSL, and selection and sorting."""

import sys

from . import _native

_native.define_algorithms(sys.modules[__name__])

del sys
