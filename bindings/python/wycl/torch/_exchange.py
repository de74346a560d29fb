"""Passing elements between torch and `wycl.tensor`."""

import torch

import wycl

from ..tensor import Tensor as Array
from ._bridge import native


def as_array(tensor: torch.Tensor) -> Array:
    """The array of `wycl.tensor` over the elements of a tensor on a wycl device. Nothing is copied.

    Autograd does not see what is done through it.
    """
    if isinstance(tensor, torch.Tensor) and (tensor.is_conj() or tensor.is_neg()):
        raise wycl.InvalidError("the tensor is lazy: call resolve_conj() and resolve_neg() first")
    array: Array = native.as_array(tensor)
    return array


def as_torch(array: Array) -> torch.Tensor:
    """The tensor over the elements of an array of `wycl.tensor`. Nothing is copied."""
    return native.as_torch(array)
