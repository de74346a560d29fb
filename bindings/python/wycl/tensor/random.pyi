from typing import final

from . import Tensor
from ._types import DeviceLike, DTypeLike, Ints

@final
class Generator:
    def __new__(cls, seed: int | None = None) -> Generator: ...
    def uniform(
        self,
        low: float = 0.0,
        high: float = 1.0,
        size: Ints | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Tensor: ...
    def normal(
        self,
        loc: float = 0.0,
        scale: float = 1.0,
        size: Ints | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Tensor: ...
    def integers(
        self,
        low: int,
        high: int | None = None,
        size: Ints | None = None,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
    ) -> Tensor: ...
