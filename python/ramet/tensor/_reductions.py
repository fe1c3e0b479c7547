"""Reductions. `axis` is one, several, or None for all."""

from collections.abc import Sequence
from ctypes import c_bool, c_double, c_int64
from typing import TypeAlias

from ._declare import LIST, TENSOR, op
from ._elementwise import sqrt, where
from ._indexing import along
from ._tensor import Tensor

__all__ = ["all", "any", "cumulative_prod", "cumulative_sum", "max", "mean", "min", "prod", "std", "sum", "var"]

Axes: TypeAlias = int | Sequence[int] | None

_sum = op("ramet_sum", TENSOR, LIST, c_bool)
_prod = op("ramet_prod", TENSOR, LIST, c_bool)
_mean = op("ramet_mean", TENSOR, LIST, c_bool)
_max = op("ramet_max", TENSOR, LIST, c_bool)
_min = op("ramet_min", TENSOR, LIST, c_bool)
_any = op("ramet_any", TENSOR, LIST, c_bool)
_all = op("ramet_all", TENSOR, LIST, c_bool)
_var = op("ramet_var", TENSOR, LIST, c_bool, c_double)
_cumulative_sum = op("ramet_cumulative_sum", TENSOR, c_int64)
_cumulative_prod = op("ramet_cumulative_prod", TENSOR, c_int64)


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
    return _any(x, axis, keepdims)


def all(x: Tensor, /, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    return _all(x, axis, keepdims)


def var(x: Tensor, /, axis: Axes = None, *, correction: float = 0, keepdims: bool = False) -> Tensor:
    return _var(x, axis, keepdims, correction)


def std(x: Tensor, /, axis: Axes = None, *, correction: float = 0, keepdims: bool = False) -> Tensor:
    """Where it is zero, so is its gradient."""
    variance = var(x, axis, correction=correction, keepdims=keepdims)
    return where(variance, sqrt(where(variance, variance, 1)), 0)  # The slope of a root at zero is infinite.


def cumulative_sum(x: Tensor, /, axis: int | None = None) -> Tensor:
    return _cumulative_sum(*along(x, axis))


def cumulative_prod(x: Tensor, /, axis: int | None = None) -> Tensor:
    return _cumulative_prod(*along(x, axis))
