"""Registers the backend with torch."""

import torch

from . import _backend, _patches
from ._bridge import KEY, NAME, native
from ._fallback import fall_back

# Its kernels last as long as it does.
_fallbacks = torch.library.Library("_", "IMPL")


def install() -> None:
    taken_by = torch._C._get_privateuse1_backend_name()
    if taken_by != "privateuseone":
        raise ImportError(f"torch has room for one external backend, and {taken_by!r} has taken it")
    kind = native.DeviceType(torch._C._autograd.DeviceType.PrivateUse1)
    guard = type("Guard", (torch._C._acc.DeviceGuard,), {"type_": kind})
    torch.utils.backend_registration._setup_privateuseone_for_python_backend(
        NAME, _backend, None, guard()
    )
    _fallbacks.fallback(fall_back, KEY)
    _fallbacks.fallback(torch.library.fallthrough_kernel, f"Autocast{KEY}")
    _backend.manual_seed_all(torch.initial_seed())
    _patches.mend()
