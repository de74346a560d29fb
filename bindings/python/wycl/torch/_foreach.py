"""The `_foreach_` operators. One call is one command, and up to eight small tensors share a dispatch."""

import functools
from typing import Any

import torch

from ._bridge import Kernel
from ._formula import F, formula, in_place_name, parameters_of
from ._pointwise import FLOAT_FUNCTIONS, lerp, sigmoid, sign
from ._registry import operator, register

_LISTS = "List Scalar ScalarList"


def _one_by_one(op: Any) -> Kernel:
    return functools.partial(op._op_dk, torch._C.DispatchKey.CompositeExplicitAutograd)


def _foreach(name: str, overloads: str, function: Kernel, roles: str = "", **options: Any) -> None:
    for overload in overloads.split() or ["default"]:
        full = f"_foreach_{name}.{overload}".removesuffix(".default")
        op, in_place = operator(full), operator(in_place_name(full))
        if in_place is None:
            continue
        built = formula(function, parameters=parameters_of(in_place, roles), **options)
        register(in_place_name(full), built.each_in_place, last=_one_by_one(in_place))
        if op is not None:
            register(full, built.each, last=_one_by_one(op))


for _name in FLOAT_FUNCTIONS:
    _foreach(_name, "", getattr(F, _name), floats=True)
_foreach("abs", "", F.abs, kinds="if")
_foreach("neg", "", F.negative)
_foreach("sign", "", sign, kinds="bif")
_foreach("sigmoid", "", sigmoid, floats=True)
_foreach("add", "List Tensor", lambda a, b, alpha: a + alpha * b)
_foreach("add", "Scalar ScalarList", F.add)
_foreach("sub", "List", lambda a, b, alpha: a - alpha * b)
_foreach("sub", "Scalar ScalarList", F.subtract, kinds="fc")
_foreach("mul", f"{_LISTS} Tensor", F.multiply)
_foreach("div", f"{_LISTS} Tensor", F.divide, floats=True)
_foreach("pow", _LISTS, F.pow, kinds="fc")
_foreach("addcmul", "Scalar ScalarList", lambda x, a, b, value: x + value * a * b, "ooof")
_foreach("addcdiv", "Scalar ScalarList", lambda x, a, b, by: x + by * a / b, "ooof", kinds="fc")
_foreach("lerp", _LISTS, lerp, "oov", kinds="fc")
for _name in ("maximum", "clamp_min"):
    _foreach(_name, _LISTS, F.maximum, "ob", kinds="bif")
for _name in ("minimum", "clamp_max"):
    _foreach(_name, _LISTS, F.minimum, "ob", kinds="bif")
_foreach("zero", "", lambda x: F.where(F.isnan(x), 0, 0))
