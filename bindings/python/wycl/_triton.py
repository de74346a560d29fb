"""Keeps `import triton`, which torch's optimizers do, from crashing once a driver has been loaded.

Mesa's OpenGL makes its LLVM's symbols global, and Triton's library would take them for its own.
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, PathFinder


class _Preloader:
    """Finds no module. It loads that library just before Python does, bound to its own symbols."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        if name == "triton._C.libtriton" and hasattr(ctypes.CDLL(None), "LLVMContextCreate"):
            spec = PathFinder.find_spec(name, path)
            if spec and isinstance(spec.loader, ExtensionFileLoader):
                try:
                    ctypes.CDLL(spec.origin, os.RTLD_NOW | os.RTLD_DEEPBIND)
                except OSError:
                    pass  # The import itself reports it.


def register() -> None:
    if hasattr(os, "RTLD_DEEPBIND"):
        sys.meta_path.insert(0, _Preloader())
