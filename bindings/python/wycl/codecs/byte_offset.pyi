from numpy.typing import ArrayLike

from ..tensor import Tensor
from ..tensor._types import DeviceLike, DTypeLike

def encode(values: Tensor | ArrayLike, *, device: DeviceLike | None = None) -> Tensor: ...
def decode(
    data: bytes | bytearray | memoryview | Tensor | ArrayLike,
    count: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
) -> Tensor: ...
