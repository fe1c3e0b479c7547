"""Reductions. `axis` is one, several, or None for all."""

from collections.abc import Sequence
from ctypes import c_bool
from typing import TypeAlias

from ._declare import LIST, TENSOR, op
from ._tensor import Tensor

__all__ = ["max", "mean", "min", "prod", "sum"]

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
