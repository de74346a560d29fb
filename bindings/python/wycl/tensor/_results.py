"""The named tuples of functions with several results."""

from collections import namedtuple
from functools import cache
from typing import Any


@cache
def result_class(name: str, fields: tuple[str, ...]) -> Any:
    """The one class of this name."""
    make: Any = namedtuple
    result = make(name, fields, module="wycl.tensor")
    result.__reduce__ = lambda values: (restore, (name, fields, tuple(values)))
    return result


def restore(name: str, fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    """Loads a pickle of such a tuple. Stored pickles name this function, so it cannot move."""
    return result_class(name, fields)(*values)
