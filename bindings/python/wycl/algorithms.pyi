from collections.abc import Iterable, Mapping
from typing import TypeAlias, final, overload

import numpy as np

from . import Event
from .tensor import Tensor
from .tensor._types import DTypeLike

_Argument: TypeAlias = Tensor | float | np.generic
_Extra: TypeAlias = Iterable[tuple[str, _Argument]] | Mapping[str, _Argument] | None

@final
class GenericScan:
    def __new__(
        cls,
        dtype: DTypeLike,
        arguments: str,
        input_expr: str,
        scan_expr: str,
        neutral: str,
        output_statement: str,
        is_segment_start_expr: str | None = None,
        *,
        preamble: str = "",
    ) -> GenericScan: ...
    def __call__(self, *arguments: _Argument, size: int | None = None) -> Event: ...

@final
class Elementwise:
    def __new__(cls, arguments: str, operation: str, *, preamble: str = "") -> Elementwise: ...
    def __call__(self, *arguments: _Argument, size: int | None = None) -> Event: ...

@final
class Reduction:
    def __new__(
        cls,
        dtype: DTypeLike,
        neutral: str,
        reduce_expr: str,
        map_expr: str,
        arguments: str,
        *,
        preamble: str = "",
    ) -> Reduction: ...
    def __call__(self, *arguments: _Argument, size: int | None = None) -> Tensor: ...

def copy_if(
    ary: Tensor, predicate: str, extra_args: _Extra = None, preamble: str = ""
) -> tuple[Tensor, Tensor]: ...
def remove_if(
    ary: Tensor, predicate: str, extra_args: _Extra = None, preamble: str = ""
) -> tuple[Tensor, Tensor]: ...
def partition(
    ary: Tensor, predicate: str, extra_args: _Extra = None, preamble: str = ""
) -> tuple[Tensor, Tensor, Tensor]: ...
def unique(
    ary: Tensor, is_equal_expr: str = "a == b", extra_args: _Extra = None, preamble: str = ""
) -> tuple[Tensor, Tensor]: ...
@overload
def radix_sort(
    keys: Tensor, values: Tensor, *, descending: bool = False
) -> tuple[Tensor, Tensor]: ...
@overload
def radix_sort(keys: Tensor, values: None = None, *, descending: bool = False) -> Tensor: ...
