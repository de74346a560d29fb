"""Fourier transforms as matrix products: Cooley and Tukey's splitting, and Bluestein's for primes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ._registry import kernel

#: The longest transform that is one product.
_RADIX = 64


def _roots(turns: Tensor, length: int, dtype: torch.dtype) -> Tensor:
    """e^(-2πi turns / length). The tables are rounded from double precision, which a device may lack."""
    angles = (turns % length).double() * (-2 * math.pi / length)
    return torch.polar(torch.ones_like(angles), angles).to(dtype)


@functools.lru_cache(maxsize=32)
def _table(rows: int, columns: int, length: int, dtype: torch.dtype, device: Any) -> Tensor:
    turns = torch.outer(torch.arange(rows, device="cpu"), torch.arange(columns, device="cpu"))
    return _roots(turns, length, dtype).to(device)


def _by_convolution(x: Tensor) -> Tensor:
    length = x.shape[1]
    padded = 1 << (2 * length - 2).bit_length()
    chirp = _roots(torch.arange(length, device="cpu") ** 2, 2 * length, x.dtype).to(x.device)
    response = x.new_zeros(1, padded)
    response[0, :length] = chirp.conj()
    response[0, padded - length + 1 :] = chirp[1:].flip(0).conj()
    signal = torch.constant_pad_nd(x * chirp, [0, padded - length])
    spectrum = _rows(signal) * _rows(response)
    return _rows(spectrum.conj_physical())[:, :length].conj() * (chirp / padded)


def _rows(x: Tensor) -> Tensor:
    """The forward transform of each row of a complex matrix."""
    count, length = x.shape
    if length <= _RADIX:
        return x.mm(_table(length, length, length, x.dtype, x.device))
    first = next((factor for factor in range(_RADIX, 1, -1) if length % factor == 0), None)
    if first is None:
        return _by_convolution(x)
    rest = length // first
    inner = _rows(x.reshape(count, first, rest).transpose(1, 2).reshape(-1, first))
    turned = inner.view(count, rest, first) * _table(rest, first, length, x.dtype, x.device)
    outer = _rows(turned.transpose(1, 2).reshape(-1, rest))
    return outer.view(count, first, rest).transpose(1, 2).reshape(count, length)


def _transform(x: Tensor, dims: Sequence[int], is_forward: bool) -> Tensor:
    x = x if is_forward else x.conj_physical()
    for dim in dims if x.numel() else ():
        lines = x.movedim(dim, -1)
        x = _rows(lines.reshape(-1, lines.shape[-1])).view(lines.shape).movedim(-1, dim)
    return x if is_forward else x.conj_physical()


def _scale(x: Tensor, dims: Sequence[int], normalization: int) -> float:
    """`normalization` is 0 for none, 1 for the root of the size and 2 for the size."""
    return float(math.prod(x.shape[dim] for dim in dims) ** (-normalization / 2))


@kernel("_fft_c2c")
def complex_to_complex(x: Tensor, dims: Sequence[int], normalization: int, forward: bool) -> Any:
    return _transform(x, dims, forward) * _scale(x, dims, normalization)


@kernel("_fft_r2c")
def real_to_complex(x: Tensor, dims: Sequence[int], normalization: int, is_halved: bool) -> Any:
    if x.dtype not in (torch.float32, torch.float64):
        return NotImplemented
    spectrum = _transform(x.to(x.dtype.to_complex()), dims[-1:], True)
    if is_halved:
        spectrum = spectrum.narrow(dims[-1], 0, x.shape[dims[-1]] // 2 + 1)
    return _transform(spectrum, dims[:-1], True) * _scale(x, dims, normalization)


@kernel("_fft_c2r")
def complex_to_real(x: Tensor, dims: Sequence[int], normalization: int, length: int) -> Any:
    last = dims[-1]
    half = _transform(x, dims[:-1], False).narrow(last, 0, length // 2 + 1)
    mirrored = half.narrow(last, min(1, length - 1), (length - 1) // 2).flip(last).conj_physical()
    whole = torch.cat([half, mirrored], last)
    return _transform(whole, [last], False).real * _scale(whole, dims, normalization)
