"""Reductions. `axis` is one, several, or None for all."""

import builtins
from collections.abc import Sequence
from ctypes import c_bool
from typing import TypeAlias

from ._creation import astype
from ._declare import LIST, TENSOR, op
from ._dtypes import DType
from ._elementwise import conj, logical_not, real, sqrt
from ._tensor import Tensor

__all__ = ["all", "any", "max", "mean", "min", "prod", "std", "sum", "var"]

Axes: TypeAlias = int | Sequence[int] | None

_sum = op("ramet_sum", TENSOR, LIST, c_bool)
_prod = op("ramet_prod", TENSOR, LIST, c_bool)
_mean = op("ramet_mean", TENSOR, LIST, c_bool)
_max = op("ramet_max", TENSOR, LIST, c_bool)
_min = op("ramet_min", TENSOR, LIST, c_bool)


def sum(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _sum(x, axis, keepdims)


def prod(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _prod(x, axis, keepdims)


def mean(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _mean(x, axis, keepdims)


def max(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _max(x, axis, keepdims)


def min(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _min(x, axis, keepdims)


def any(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _sum(astype(x, DType.bool, copy=False), axis, keepdims) > 0


def all(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return ~any(logical_not(x), axis, keepdims=keepdims)


def var(x: Tensor, /, axis: Axes = None, *, correction: float = 0, keepdims: bool = False) -> Tensor:
    deviations = x - _mean(x, axis, True)
    y = _mean(real(deviations * conj(deviations)), axis, keepdims)
    count = x.size // builtins.max(y.size, 1)
    return y / (builtins.max(count - correction, 0) / builtins.max(count, 1))


def std(x: Tensor, /, axis: Axes = None, *, correction: float = 0, keepdims: bool = False) -> Tensor:
    return sqrt(var(x, axis, correction=correction, keepdims=keepdims))
