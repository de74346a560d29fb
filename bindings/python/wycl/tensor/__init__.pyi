import builtins
from collections.abc import Coroutine, Iterator, Sequence
from types import ModuleType
from typing import Any, Literal, NamedTuple, TypeAlias, final

from numpy.typing import ArrayLike, NDArray
from typing_extensions import Self

from .. import Buffer, Context, Device, Queue
from . import random as random
from ._flags import Flags
from ._inspection import __array_namespace_info__ as __array_namespace_info__
from ._inspection import finfo as finfo
from ._inspection import iinfo as iinfo
from ._inspection import isdtype as isdtype
from ._types import Casting, DeviceLike, DType, DTypeLike, Ints, Order, UsmType

_Bool: TypeAlias = builtins.bool
_Operand: TypeAlias = Tensor | NDArray[Any] | complex

__array_api_version__: str
e: float
inf: float
nan: float
pi: float
newaxis: None

bool: DType
int8: DType
int16: DType
int32: DType
int64: DType
uint8: DType
uint16: DType
uint32: DType
uint64: DType
float16: DType
bfloat16: DType
float32: DType
float64: DType
complex64: DType
complex128: DType

@final
class Tensor:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def flags(self) -> Flags: ...
    @property
    def device(self) -> Device: ...
    @property
    def sycl_device(self) -> Device: ...
    @property
    def sycl_queue(self) -> Queue: ...
    @property
    def sycl_context(self) -> Context: ...
    @property
    def usm_data(self) -> Buffer: ...
    @property
    def usm_type(self) -> UsmType: ...
    @property
    def T(self) -> Tensor: ...
    @property
    def mT(self) -> Tensor: ...
    @property
    def real(self) -> Tensor: ...
    @property
    def imag(self) -> Tensor: ...
    def item(self) -> Any: ...
    def tolist(self) -> Any: ...
    def to_device(self, device: DeviceLike, /, *, stream: DeviceLike | None = None) -> Tensor: ...
    def astype(
        self,
        dtype: DTypeLike,
        *,
        copy: _Bool = True,
        order: Order | None = None,
        casting: Casting = "unsafe",
    ) -> Tensor: ...
    def copy(self, order: Order | None = None) -> Tensor: ...
    def ravel(self) -> Tensor: ...
    def reshape(self, *shape: Ints) -> Tensor: ...
    def squeeze(self, axis: Ints | None = None) -> Tensor: ...
    def sum(
        self, axis: Ints | None = None, dtype: DTypeLike | None = None, *, keepdims: _Bool = False
    ) -> Tensor: ...
    def __array_ufunc__(self, ufunc: Any, method: str, /, *inputs: Any, **options: Any) -> Any: ...
    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any: ...
    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType: ...
    def __array__(self, dtype: Any = None, copy: _Bool | None = None) -> NDArray[Any]: ...
    def __dlpack__(
        self,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: _Bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __getitem__(self, key: Any, /) -> Tensor: ...
    def __setitem__(self, key: Any, value: Tensor | ArrayLike, /) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __contains__(self, value: Tensor | complex, /) -> _Bool: ...
    def __bool__(self) -> _Bool: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    def __float__(self) -> float: ...
    def __complex__(self) -> complex: ...
    def __add__(self, other: _Operand, /) -> Tensor: ...
    def __radd__(self, other: complex, /) -> Tensor: ...
    def __iadd__(self, other: _Operand, /) -> Self: ...
    def __sub__(self, other: _Operand, /) -> Tensor: ...
    def __rsub__(self, other: complex, /) -> Tensor: ...
    def __isub__(self, other: _Operand, /) -> Self: ...
    def __mul__(self, other: _Operand, /) -> Tensor: ...
    def __rmul__(self, other: complex, /) -> Tensor: ...
    def __imul__(self, other: _Operand, /) -> Self: ...
    def __truediv__(self, other: _Operand, /) -> Tensor: ...
    def __rtruediv__(self, other: complex, /) -> Tensor: ...
    def __itruediv__(self, other: _Operand, /) -> Self: ...
    def __floordiv__(self, other: _Operand, /) -> Tensor: ...
    def __rfloordiv__(self, other: complex, /) -> Tensor: ...
    def __ifloordiv__(self, other: _Operand, /) -> Self: ...
    def __mod__(self, other: _Operand, /) -> Tensor: ...
    def __rmod__(self, other: complex, /) -> Tensor: ...
    def __imod__(self, other: _Operand, /) -> Self: ...
    def __pow__(self, other: _Operand, /) -> Tensor: ...
    def __rpow__(self, other: complex, /) -> Tensor: ...
    def __ipow__(self, other: _Operand, /) -> Self: ...
    def __and__(self, other: _Operand, /) -> Tensor: ...
    def __rand__(self, other: complex, /) -> Tensor: ...
    def __iand__(self, other: _Operand, /) -> Self: ...
    def __or__(self, other: _Operand, /) -> Tensor: ...
    def __ror__(self, other: complex, /) -> Tensor: ...
    def __ior__(self, other: _Operand, /) -> Self: ...
    def __xor__(self, other: _Operand, /) -> Tensor: ...
    def __rxor__(self, other: complex, /) -> Tensor: ...
    def __ixor__(self, other: _Operand, /) -> Self: ...
    def __lshift__(self, other: _Operand, /) -> Tensor: ...
    def __rlshift__(self, other: complex, /) -> Tensor: ...
    def __ilshift__(self, other: _Operand, /) -> Self: ...
    def __rshift__(self, other: _Operand, /) -> Tensor: ...
    def __rrshift__(self, other: complex, /) -> Tensor: ...
    def __irshift__(self, other: _Operand, /) -> Self: ...
    def __matmul__(self, other: Tensor | NDArray[Any], /) -> Tensor: ...
    def __imatmul__(self, other: Tensor | NDArray[Any], /) -> Self: ...
    def __lt__(self, other: _Operand, /) -> Tensor: ...
    def __le__(self, other: _Operand, /) -> Tensor: ...
    def __eq__(self, other: _Operand, /) -> Tensor: ...  # type: ignore[override]
    def __ne__(self, other: _Operand, /) -> Tensor: ...  # type: ignore[override]
    def __gt__(self, other: _Operand, /) -> Tensor: ...
    def __ge__(self, other: _Operand, /) -> Tensor: ...
    def __neg__(self) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def __abs__(self) -> Tensor: ...
    def __invert__(self) -> Tensor: ...
    def __copy__(self) -> Tensor: ...

usm_ndarray = Tensor

class _TopK(NamedTuple):
    values: Tensor
    indices: Tensor

class _UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor

class _UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor

class _UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor

def _as_dtype(object: Tensor | DTypeLike) -> DType: ...
def abs(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def acos(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def acosh(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def add(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def all(
    x: Tensor, /, *, axis: Ints | None = None, keepdims: _Bool = False, out: Tensor | None = None
) -> Tensor: ...
def allclose(
    x1: Tensor, x2: Tensor, /, atol: float = 1e-08, rtol: float = 1e-05, equal_nan: _Bool = False
) -> Tensor: ...
def angle(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def any(
    x: Tensor, /, *, axis: Ints | None = None, keepdims: _Bool = False, out: Tensor | None = None
) -> Tensor: ...
def arange(
    start: Tensor | complex,
    /,
    stop: Tensor | complex | None = None,
    step: Tensor | complex = 1,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def argmax(
    x: Tensor, /, *, axis: int | None = None, keepdims: _Bool = False, out: Tensor | None = None
) -> Tensor: ...
def argmin(
    x: Tensor, /, *, axis: int | None = None, keepdims: _Bool = False, out: Tensor | None = None
) -> Tensor: ...
def argsort(
    x: Tensor,
    /,
    *,
    axis: int = -1,
    descending: _Bool = False,
    stable: _Bool | None = True,
    kind: Literal["stable", "radixsort", "mergesort"] | None = None,
) -> Tensor: ...
def asarray(
    obj: Any,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    copy: _Bool | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
    order: Order | None = None,
) -> Tensor: ...
def asin(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def asinh(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def asnumpy(x: Tensor | ArrayLike, /) -> NDArray[Any]: ...
def asnumpy_async(x: Tensor, /) -> Coroutine[Any, Any, NDArray[Any]]: ...
def astype(
    x: Tensor,
    dtype: DTypeLike,
    /,
    *,
    copy: _Bool = True,
    device: DeviceLike | None = None,
    order: Order | None = None,
    casting: Casting = "unsafe",
) -> Tensor: ...
def atan(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def atan2(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def atanh(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def bitwise_and(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def bitwise_invert(
    x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None
) -> Tensor: ...
def bitwise_left_shift(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def bitwise_or(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def bitwise_right_shift(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def bitwise_xor(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def broadcast_arrays(*arrays: Tensor) -> list[Tensor]: ...
def broadcast_to(x: Tensor, /, shape: Ints) -> Tensor: ...
def can_cast(
    from_: Tensor | DTypeLike, to: DTypeLike, /, *, casting: Casting = "safe"
) -> _Bool: ...
def cbrt(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def ceil(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def clip(
    x: Tensor,
    /,
    min: Tensor | complex | None = None,
    max: Tensor | complex | None = None,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def concat(arrays: Sequence[Tensor], /, *, axis: int | None = 0) -> Tensor: ...
def conj(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def copy(x: Tensor, /, *, order: Order | None = None) -> Tensor: ...
def copysign(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def cos(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def cosh(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def count_nonzero(
    x: Tensor, /, *, axis: Ints | None = None, keepdims: _Bool = False, out: Tensor | None = None
) -> Tensor: ...
def cumulative_logsumexp(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: _Bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def cumulative_prod(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: _Bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def cumulative_sum(
    x: Tensor,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: _Bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def diff(
    x: Tensor,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Tensor | complex | None = None,
    append: Tensor | complex | None = None,
) -> Tensor: ...
def divide(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def empty(
    shape: Ints,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    order: Order | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def empty_like(
    x: Tensor,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    order: Order | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def equal(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def exp(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def exp2(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def expand_dims(x: Tensor, /, axis: Ints = 0) -> Tensor: ...
def expm1(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def extract(condition: Tensor, arr: Tensor) -> Tensor: ...
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    order: Order | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def flip(x: Tensor, /, *, axis: Ints | None = None) -> Tensor: ...
def floor(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def floor_divide(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def from_dlpack(
    x: Any, /, *, device: DeviceLike | None = None, copy: _Bool | None = None
) -> Tensor: ...
def from_numpy(
    np_ary: ArrayLike,
    /,
    *,
    device: DeviceLike | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def full(
    shape: Ints,
    fill_value: Tensor | complex,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    order: Order | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def full_like(
    x: Tensor,
    /,
    fill_value: Tensor | complex,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    order: Order | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def greater(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def greater_equal(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def hypot(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def imag(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def isfinite(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def isin(
    x: Tensor | complex, test_elements: Tensor | complex, /, *, invert: _Bool = False
) -> Tensor: ...
def isinf(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def isnan(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def less(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def less_equal(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def linspace(
    start: Tensor | complex,
    stop: Tensor | complex,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    endpoint: _Bool = True,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def log(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def log10(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def log1p(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def log2(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def logaddexp(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def logical_and(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def logical_not(
    x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None
) -> Tensor: ...
def logical_or(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def logical_xor(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def logsumexp(
    x: Tensor,
    /,
    *,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdims: _Bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def matmul(
    x1: Tensor,
    x2: Tensor,
    /,
    *,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    order: Order | None = None,
) -> Tensor: ...
def matrix_transpose(x: Tensor, /) -> Tensor: ...
def max(
    x: Tensor, /, *, axis: Ints | None = None, keepdims: _Bool = False, out: Tensor | None = None
) -> Tensor: ...
def maximum(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def mean(
    x: Tensor, /, *, axis: Ints | None = None, keepdims: _Bool = False, out: Tensor | None = None
) -> Tensor: ...
def meshgrid(*arrays: Tensor, indexing: Literal["xy", "ij"] = "xy") -> list[Tensor]: ...
def min(
    x: Tensor, /, *, axis: Ints | None = None, keepdims: _Bool = False, out: Tensor | None = None
) -> Tensor: ...
def minimum(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def moveaxis(x: Tensor, source: Ints, destination: Ints, /) -> Tensor: ...
def multiply(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def negative(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def nextafter(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def nonzero(x: Tensor, /) -> tuple[Tensor, ...]: ...
def not_equal(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def ones(
    shape: Ints,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    order: Order | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def ones_like(
    x: Tensor,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    order: Order | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def permute_dims(x: Tensor, /, axes: Ints) -> Tensor: ...
def place(arr: Tensor, mask: Tensor, vals: Tensor) -> None: ...
def positive(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def pow(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def prod(
    x: Tensor,
    /,
    *,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdims: _Bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def proj(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def put(
    x: Tensor,
    indices: Tensor | ArrayLike,
    vals: Tensor | ArrayLike,
    /,
    *,
    axis: int | None = None,
    mode: Literal["wrap", "clip"] | None = None,
) -> None: ...
def put_along_axis(
    x: Tensor,
    indices: Tensor | ArrayLike,
    vals: Tensor | ArrayLike,
    /,
    *,
    axis: int = -1,
    mode: Literal["wrap", "clip"] | None = None,
) -> None: ...
def real(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def reciprocal(
    x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None
) -> Tensor: ...
def reduce_hypot(
    x: Tensor,
    /,
    *,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdims: _Bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def remainder(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def repeat(x: Tensor, repeats: Tensor | ArrayLike, /, *, axis: int | None = None) -> Tensor: ...
def reshape(
    x: Tensor, /, shape: Ints, *, copy: _Bool | None = None, order: Order | None = None
) -> Tensor: ...
def result_type(*arrays_and_dtypes: Tensor | DTypeLike | complex) -> DType: ...
def roll(x: Tensor, /, shift: Ints, *, axis: Ints | None = None) -> Tensor: ...
def round(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def rsqrt(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def searchsorted(
    x1: Tensor,
    x2: Tensor | complex,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Tensor | None = None,
) -> Tensor: ...
def sign(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def signbit(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def sin(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def sinh(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def sort(
    x: Tensor,
    /,
    *,
    axis: int = -1,
    descending: _Bool = False,
    stable: _Bool | None = True,
    kind: Literal["stable", "radixsort", "mergesort"] | None = None,
) -> Tensor: ...
def sqrt(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def square(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def squeeze(x: Tensor, /, axis: Ints | None = None) -> Tensor: ...
def stack(arrays: Sequence[Tensor], /, *, axis: int = 0) -> Tensor: ...
def std(
    x: Tensor,
    /,
    *,
    axis: Ints | None = None,
    correction: float = 0.0,
    keepdims: _Bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def subtract(
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def sum(
    x: Tensor,
    /,
    *,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdims: _Bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def swapaxes(x: Tensor, /, axis1: int, axis2: int) -> Tensor: ...
def take(
    x: Tensor,
    indices: Tensor | ArrayLike,
    /,
    *,
    axis: int | None = None,
    out: Tensor | None = None,
    mode: Literal["wrap", "clip"] | None = None,
) -> Tensor: ...
def take_along_axis(
    x: Tensor,
    indices: Tensor | ArrayLike,
    /,
    *,
    axis: int = -1,
    mode: Literal["wrap", "clip"] | None = None,
) -> Tensor: ...
def tan(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def tanh(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def tensordot(x1: Tensor, x2: Tensor, /, *, axes: int | tuple[Ints, Ints] = 2) -> Tensor: ...
def tile(x: Tensor, repetitions: Ints, /) -> Tensor: ...
def top_k(
    x: Tensor,
    k: int,
    /,
    *,
    axis: int | None = None,
    mode: Literal["largest", "smallest"] = "largest",
) -> _TopK: ...
def tril(x: Tensor, /, *, k: int = 0) -> Tensor: ...
def triu(x: Tensor, /, *, k: int = 0) -> Tensor: ...
def trunc(x: Tensor, /, *, out: Tensor | None = None, order: Order | None = None) -> Tensor: ...
def unique_all(x: Tensor, /) -> _UniqueAll: ...
def unique_counts(x: Tensor, /) -> _UniqueCounts: ...
def unique_inverse(x: Tensor, /) -> _UniqueInverse: ...
def unique_values(x: Tensor, /) -> Tensor: ...
def unstack(x: Tensor, /, *, axis: int = 0) -> tuple[Tensor, ...]: ...
def var(
    x: Tensor,
    /,
    *,
    axis: Ints | None = None,
    correction: float = 0.0,
    keepdims: _Bool = False,
    out: Tensor | None = None,
) -> Tensor: ...
def vecdot(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor: ...
def where(
    condition: Tensor,
    x1: Tensor | complex,
    x2: Tensor | complex,
    /,
    *,
    out: Tensor | None = None,
    order: Order | None = None,
) -> Tensor: ...
def zeros(
    shape: Ints,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    order: Order | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...
def zeros_like(
    x: Tensor,
    /,
    *,
    dtype: DTypeLike | None = None,
    device: DeviceLike | None = None,
    order: Order | None = None,
    usm_type: UsmType | None = None,
    sycl_queue: DeviceLike | None = None,
) -> Tensor: ...

to_numpy = asnumpy
