"""Aliases for annotations."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

import wycl

# One of NumPy's dtypes or `bfloat16`, and anything that names one.
DType: TypeAlias = Any
DTypeLike: TypeAlias = Any
DeviceLike: TypeAlias = "wycl.Device | wycl.Queue | str"
Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Order: TypeAlias = Literal["C", "F", "A", "K"]
UsmType: TypeAlias = Literal["device", "shared", "host"]
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
