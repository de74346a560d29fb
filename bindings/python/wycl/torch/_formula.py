"""Tracing a function of numbers into a formula, which runs as one kernel on any strides and types."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._bridge import Kernel, native
from ._registry import operator, register

_WORDS = {word[0]: word for word in ("operand", "bound", "value", "factor", "mask")}
# torch's names for the parameters that are not simply operands.
_ROLES = {
    "alpha": "factor",
    "beta": "factor",
    "condition": "mask",
    "mask": "mask",
    "max": "bound",
    "max_val": "value",
    "min": "bound",
    "min_val": "value",
    "threshold": "value",
    "value": "value",
}


class Term:
    """A value in a formula: a function of the scalar library, by its name, and its operands."""

    def __init__(self, name: str, *operands: Any) -> None:
        self.name, self.operands = name, operands

    def __add__(self, other: Any) -> "Term":
        return Term("add", self, other)

    def __radd__(self, other: Any) -> "Term":
        return Term("add", other, self)

    def __sub__(self, other: Any) -> "Term":
        return Term("subtract", self, other)

    def __rsub__(self, other: Any) -> "Term":
        return Term("subtract", other, self)

    def __mul__(self, other: Any) -> "Term":
        return Term("multiply", self, other)

    def __rmul__(self, other: Any) -> "Term":
        return Term("multiply", other, self)

    def __truediv__(self, other: Any) -> "Term":
        return Term("divide", self, other)

    def __rtruediv__(self, other: Any) -> "Term":
        return Term("divide", other, self)

    def __neg__(self) -> "Term":
        return Term("negative", self)

    def __abs__(self) -> "Term":
        return Term("abs", self)

    def __lt__(self, other: Any) -> "Term":
        return Term("less", self, other)

    def __le__(self, other: Any) -> "Term":
        return Term("less_equal", self, other)

    def __gt__(self, other: Any) -> "Term":
        return Term("greater", self, other)

    def __ge__(self, other: Any) -> "Term":
        return Term("greater_equal", self, other)

    def __and__(self, other: Any) -> "Term":
        return Term("logical_and", self, other)

    def __or__(self, other: Any) -> "Term":
        return Term("logical_or", self, other)


class _Library:
    """`F.exp(x)` is the term of the function `exp`. `F.where` selects."""

    def __getattr__(self, name: str) -> Callable[..., Term]:
        return lambda *operands: Term(name, *operands)


F = _Library()


def clamp(x: Any, low: Any, high: Any) -> Term:
    return F.minimum(F.maximum(x, low), high)


def _trace(function: Kernel, arity: int) -> list[tuple[str, Any]]:
    steps: dict[str, tuple[int, tuple[str, Any]]] = {}

    def visit(term: Any) -> int:
        step: tuple[str, Any] = ("constant", term)
        if isinstance(term, Term):
            is_argument = term.name == "argument"
            step = (term.name, term.operands[0] if is_argument else [*map(visit, term.operands)])
        return steps.setdefault(repr(step), (len(steps), step))[0]

    visit(function(*(Term("argument", position) for position in range(arity))))
    return [step for _, step in steps.values()]


def formula(
    function: Kernel,
    roles: str = "",
    *,
    parameters: Sequence[tuple[str, str, Any]] | None = None,
    kinds: str = "bifc",
    integer: Kernel | None = None,
    floats: bool = False,
) -> Any:
    """The kernel that computes `function` of each element.

    `roles` has a letter for each argument: an operand, a bound (an operand that may not wrap), a
    value or a factor (which take the type of the operands), or a mask. `kinds` has the promoted
    types that it takes: bool, integer, float and complex. `integer` replaces `function` for the
    first two, and `floats` converts them instead.
    """
    if parameters is None:
        parameters = [("", _WORDS[letter], None) for letter in roles]
    general = _trace(function, len(parameters))
    whole = _trace(integer, len(parameters)) if integer else general
    steps = [(whole if kind in "bi" else general) if kind in kinds else None for kind in "bifc"]
    compares = general[-1][0].startswith(("less", "greater", "equal", "not_equal"))
    return native.Formula(steps, parameters, floats, not compares and general[-1][0] != "nextafter")


def parameters_of(op: Any, roles: str = "") -> list[tuple[str, str, Any]]:
    """The name, role and default of each parameter of `op`. `roles` overrides the first ones."""
    return [
        (
            one.name,
            _WORDS[roles[position]] if position < len(roles) else _ROLES.get(one.name, "operand"),
            one.default_value,
        )
        for position, one in enumerate(op._schema.arguments)
    ]


def in_place_name(name: str) -> str:
    packet, dot, overload = name.partition(".")
    return f"{packet}_{dot}{overload}"


def is_composite(op: Any) -> bool:
    """Whether autograd differentiates the operators that `op` calls, which a kernel would hide."""
    return bool(op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd))


def pointwise(names: str, function: Kernel, roles: str = "", **options: Any) -> None:
    """Registers `function` of an operator's arguments, for each of `names` and its in-place form."""
    for name in names.split():
        op = operator(name)
        if op is None or is_composite(op):
            continue
        built = formula(function, parameters=parameters_of(op, roles), **options)
        register(name, built)
        register(in_place_name(name), built.in_place)


def chosen(names: str, choose: Kernel) -> None:
    """As `pointwise`. `choose` takes a call's arguments, and returns a formula and those for it."""

    def functional(*args: Any, **kwargs: Any) -> Any:
        built, *arguments = choose(*args, **kwargs)
        return built(*arguments)

    def in_place(*args: Any, **kwargs: Any) -> Any:
        built, *arguments = choose(*args, **kwargs)
        return built.in_place(*arguments)

    for name in names.split():
        register(name, functional)
        register(in_place_name(name), in_place)
