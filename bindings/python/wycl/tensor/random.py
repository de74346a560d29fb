"""Seeded random numbers, made on the device."""

import sys

from .. import _native

_native.define_random(sys.modules[__name__])

del sys
