"""`wycl.capture`: taking arguments and results apart for the recorder."""

import functools
import numbers
import operator
import warnings
import weakref
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

from . import _native
from ._errors import InvalidTypeError

P = ParamSpec("P")
R = TypeVar("R")

# For how many values of the arguments that are no arrays a function keeps its recordings.
_MAX_OUTLINES = 64
_ONLY_ARRAYS = frozenset([_native.Tensor])
# What each replay may return again.
_CONSTANTS = (type(None), numbers.Number, str, bytes)

# A value without its arrays: None for an array, else a type, its keys or value, and its items.
_Outline = tuple[type, Any, "tuple[_Outline, ...] | None"] | None


class _Known(dict[_Outline, _native.Recordings]):
    """The recordings of a function. cloudpickle sends it to another process without them."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Known, ()


def _items(value: Any) -> list[Any] | None:
    """What a container that we look into holds."""
    kind = type(value)
    if kind is tuple or kind is list or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return list(value)
    return list(value.values()) if kind is dict else None


def _keys(container: Any) -> tuple[Any, ...] | None:
    return tuple(container) if type(container) is dict else None


def _container(kind: type, keys: Any, items: list[Any]) -> Any:
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    return getattr(kind, "_make", kind)(items)


def _outline(value: Any, arrays: list[Any], others: list[Any]) -> _Outline:
    """Appends the arrays within `value` to `arrays`, and what is no constant either to `others`."""
    kind = type(value)
    if kind is _native.Tensor:
        arrays.append(value)
        return None
    if (items := _items(value)) is not None:
        return kind, _keys(value), tuple([_outline(item, arrays, others) for item in items])
    if not isinstance(value, _CONSTANTS):
        others.append(value)
        if _counts_by_identity(value):
            return kind, (weakref.ref(value), None), None
    # Zeros of either sign are equal, and yet give different results.
    is_signed = isinstance(value, numbers.Number) and not isinstance(value, int)
    return kind, (value, repr(value) if is_signed else None), None


def _counts_by_identity(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__hash__ is object.__hash__ and kind.__weakrefoffset__ != 0


def _fill(outline: _Outline, arrays: Iterator[Any]) -> Any:
    if outline is None:
        return next(arrays)
    kind, content, inner = outline
    if inner is None:
        return content[0]
    return _container(kind, content, [_fill(item, arrays) for item in inner])


def _copy(value: Any, arrays: Iterator[Any], copies: list[tuple[Any, Any, Any, Any]]) -> Any:
    """`value` with other arrays. `copies` gets each part that is new, its original, keys and items."""
    if (items := _items(value)) is not None:
        items = [_copy(item, arrays, copies) for item in items]
        copy = _container(type(value), _keys(value), items)
    elif type(value) is _native.Tensor:
        copy = next(arrays)
    else:
        return value
    copies.append((copy, value, _keys(value), items))
    return copy


def _hand_back(copies: list[tuple[Any, Any, Any, Any]]) -> bool:
    """Makes the changes to copied lists and dicts in their originals. Returns whether there were any."""
    originals, has_changed = {id(copy): original for copy, original, _, _ in copies}, False
    for copy, original, keys, before in copies:
        items = _items(copy)
        if items is None or (
            (_keys(copy), len(items)) == (keys, len(before))
            and all(map(operator.is_, items, before))
        ):
            continue
        has_changed, items = True, [originals.get(id(item), item) for item in items]
        original.clear()
        if type(original) is dict:
            original.update(zip(copy, items, strict=True))
        else:
            original.extend(items)
    return has_changed


def _record(
    function: Callable[..., Any], given: Any, *stand_ins: Any
) -> tuple[list[Any], Any, str | None]:
    """The arrays and the outline of a result, or else no arrays, the result and why it cannot recur."""
    copies: list[tuple[Any, Any, Any, Any]] = []
    args, kwargs = _copy(given, iter(stand_ins), copies)
    try:
        result = function(*args, **kwargs)
    finally:
        has_changed = _hand_back(copies)
    arrays: list[Any] = []
    others: list[Any] = []
    outline = _outline(result, arrays, others)
    if has_changed:
        return [], result, "changes a list or a dict that it is given"
    if others:
        return [], result, f"returns an object of the type {type(others[0]).__name__}"
    return arrays, outline, None


def capture(function: Callable[P, R]) -> Callable[P, R]:
    """Records `function` once for each kind of arguments, fuses its operations, and replays it.

    Arrays are of one kind if they agree in dtype, shape, strides and queue. They may lie in tuples,
    lists and dicts, and so may the results; any other argument counts as a key of a dict does, so
    most objects by their identity. Each call gives new results. Arrays that the function reaches in
    another way are read and written as they are at each call, but which arrays those are, and all
    else that it looks at, is fixed when it records.

    A function that cannot be replayed, such as one that reads a value to the host or draws random
    numbers, is called each time, after one `RuntimeWarning`.
    """
    if not callable(function):
        raise InvalidTypeError(f"capture takes a function, not {type(function).__name__}")
    known = _Known()
    has_warned = False

    def warn(reason: str) -> None:
        nonlocal has_warned
        if not has_warned:
            has_warned = True
            name = getattr(function, "__qualname__", repr(function))
            warnings.warn(f"{name} runs unrecorded, because it {reason}", RuntimeWarning, 3)

    def admit(outline: _Outline, others: list[Any]) -> _native.Recordings:
        for oldest in list(known)[: 1 - _MAX_OUTLINES]:
            known.pop(oldest, None)
        for other in filter(_counts_by_identity, others):
            weakref.finalize(other, known.pop, outline, None)
        return known.setdefault(outline, _native.Recordings())

    @functools.wraps(function)
    def captured(*args: P.args, **kwargs: P.kwargs) -> R:
        arrays: Any = args
        others: list[Any] = []
        outline = None
        if kwargs or not _ONLY_ARRAYS.issuperset(map(type, args)):
            outline = _outline((args, kwargs), arrays := [], others)
        try:
            recordings = known.get(outline) or admit(outline, others)
        except TypeError as error:
            warn(f"takes an argument that is neither an array of wycl nor hashable ({error})")
            ended = None
        else:
            ended = recordings.call(arrays, functools.partial(_record, function, (args, kwargs)))
        if ended is None:
            return function(*args, **kwargs)
        results, content, reason = ended
        if reason is not None:
            warn(reason)
        result: R = content if results is None else _fill(content, iter(results))
        return result

    return captured
