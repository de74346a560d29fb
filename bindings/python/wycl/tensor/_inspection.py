"""What the data types and devices can do."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import wycl
from wycl import tensor as xp

if TYPE_CHECKING:
    from ._types import DeviceLike, DType, DTypeLike

# Each with the letters of `dtype.kind` that it covers.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}

_STANDARD_DTYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


class FloatInfo(NamedTuple):
    """The limits of a floating-point type."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        """The same as `smallest_normal`."""
        return self.smallest_normal

    @property
    def precision(self) -> int:
        """The number of decimal digits that it holds."""
        return int(-np.log10(self.eps))

    @property
    def resolution(self) -> float:
        """Ten to the power of minus `precision`."""
        return 10.0**-self.precision


class IntInfo(NamedTuple):
    """The limits of an integer type."""

    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: DTypeLike | xp.Tensor, /) -> FloatInfo:
    """The limits of a floating-point dtype or array; of its parts, if it is complex."""
    dtype = xp._as_dtype(type)
    if dtype is xp.bfloat16:
        greatest = 2.0**128 - 2.0**120
        return FloatInfo(16, 2.0**-7, greatest, -greatest, 2.0**-126, dtype)
    if dtype.kind not in "fc":
        raise wycl.InvalidTypeError(f"{dtype} is not a floating-point type")
    info = np.finfo(dtype.name)
    limits = (float(limit) for limit in (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo._make((info.bits, *limits, info.dtype))


def iinfo(type: DTypeLike | xp.Tensor, /) -> IntInfo:
    """The limits of an integer dtype or array."""
    dtype = xp._as_dtype(type)
    if dtype.kind not in "iu":
        raise wycl.InvalidTypeError(f"{dtype} is not an integer type")
    info = np.iinfo(dtype.name)
    return IntInfo(info.bits, info.max, info.min, dtype)


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> builtins.bool:
    """Whether `dtype` is a given dtype, of a kind such as "integral", or any in a tuple."""
    if isinstance(kind, tuple):
        return sum(isdtype(dtype, one) for one in kind) > 0  # Each is checked for errors.
    if not isinstance(kind, str):
        return xp._as_dtype(dtype) is xp._as_dtype(kind)
    if kind not in _KINDS:
        raise wycl.InvalidError(f"{kind!r} is none of the kinds {', '.join(_KINDS)}")
    return xp._as_dtype(dtype).kind in _KINDS[kind]


class Info:
    """The answers of `__array_namespace_info__`."""

    def capabilities(self) -> dict[str, Any]:
        """The optional parts of the standard that are there."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> wycl.Device:
        """The device of arrays that were given none."""
        return wycl.Device()

    def devices(self) -> list[wycl.Device]:
        """The same as `wycl.devices()`."""
        return wycl.devices()

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """The dtypes of arrays that were given none: single precision without `fp64`."""
        is_wide = wycl.Device(device).has("fp64")
        return {
            "real floating": xp.float64 if is_wide else xp.float32,
            "complex floating": xp.complex128 if is_wide else xp.complex64,
            "integral": xp.int64,
            "indexing": xp.int64,
        }

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """The standard's dtypes that `device` has, by name. It always has float16 and bfloat16."""
        missing = () if wycl.Device(device).has("fp64") else ("float64", "complex128")
        present = {name: xp._as_dtype(name) for name in _STANDARD_DTYPES if name not in missing}
        return {name: d for name, d in present.items() if kind is None or isdtype(d, kind)}

    def __repr__(self) -> str:
        return "wycl.tensor.__array_namespace_info__()"


def __array_namespace_info__() -> Info:
    """An object that lists the devices, their dtypes and their defaults."""
    return Info()
