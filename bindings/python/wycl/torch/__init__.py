"""wycl as a device of PyTorch: after this import, `model.to("wycl")` works.

It registers torch's one `PrivateUse1` backend and opens no device. `torch.wycl` then has
`synchronize`, `device_count` and the like.
"""

try:
    import torch as _  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        "wycl.torch needs torch: pip install 'wycl[torch]'", name="torch"
    ) from None

from ._exchange import as_array, as_torch
from ._fallback import FallbackError, FallbackWarning
from ._setup import install as _install

_install()

# Each registers its kernels.
from . import (  # noqa: F401
    _activations,
    _attention,
    _autocast,
    _bags,
    _creation,
    _distributed,
    _foreach,
    _fourier,
    _guards,
    _histograms,
    _indexing,
    _memory,
    _nn,
    _nn_images,
    _optimizers,
    _pointwise,
    _products,
    _random,
    _recurrent,
    _reductions,
    _scatter,
    _sorting,
    _special,
    _transformers,
)

__all__ = ["FallbackError", "FallbackWarning", "as_array", "as_torch"]
