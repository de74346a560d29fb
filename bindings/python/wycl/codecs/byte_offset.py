"""The byte-offset compression of CBF detector frames."""

import sys

from .. import _native

_native.define_byte_offset(sys.modules[__name__])

del sys
