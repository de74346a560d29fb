"""How a forked child starts the process that holds its GPU."""

import sys

from . import _native

# It loads the native module alone, from where this process found it, and nothing of the user's.
_PROGRAM = """
import sys
sys.path[:] = filter(None, sys.path)
from importlib.machinery import ExtensionFileLoader, ModuleSpec
loader = ExtensionFileLoader("_native", sys.argv[1])
native = loader.create_module(ModuleSpec("_native", loader, origin=sys.argv[1]))
loader.exec_module(native)
native.serve()
"""


def register() -> None:
    """Names this interpreter as the server, unless the executable is an application."""
    if sys.executable and not getattr(sys, "frozen", False):
        _native.set_server_command([sys.executable, "-S", "-c", _PROGRAM, _native.__file__])
