"""Choosing elements by the values of other tensors, and putting them in order."""

from ctypes import c_bool, c_int64

from ._creation import asarray, operands
from ._declare import TENSOR, op
from ._structure import reshape
from ._tensor import Operand, Tensor

__all__ = [
    "argmax",
    "argmin",
    "argsort",
    "dynamic_slice",
    "dynamic_update",
    "scatter",
    "scatter_add",
    "sort",
    "take",
    "take_along_axis",
]

_take_along_axis = op("ramet_take_along_axis", TENSOR, TENSOR, c_int64)
_take = op("ramet_take", TENSOR, TENSOR, c_int64)
_scatter = op("ramet_scatter", TENSOR, TENSOR, TENSOR, c_int64)
_scatter_add = op("ramet_scatter_add", TENSOR, TENSOR, TENSOR, c_int64)
_dynamic_slice = op("ramet_dynamic_slice", TENSOR, TENSOR, c_int64, c_int64)
_dynamic_update = op("ramet_dynamic_update", TENSOR, TENSOR, TENSOR, c_int64)
_sort = op("ramet_sort", TENSOR, c_int64, c_bool)
_argsort = op("ramet_argsort", TENSOR, c_int64, c_bool)
_argmax = op("ramet_argmax", TENSOR, c_int64, c_bool)
_argmin = op("ramet_argmin", TENSOR, c_int64, c_bool)


def along(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """An axis of None is that of the flattened tensor."""
    return (reshape(x, -1), 0) if axis is None else (x, axis)


def take(x: Tensor, indices: Operand, /, axis: int | None = None) -> Tensor:
    x, axis = along(x, axis)
    return _take(x, asarray(indices), axis)


def take_along_axis(x: Tensor, indices: Operand, /, axis: int = -1) -> Tensor:
    return _take_along_axis(x, asarray(indices), axis)


def scatter(x: Tensor, indices: Operand, updates: Operand, /, axis: int = -1) -> Tensor:
    """A copy with `updates` at the places that `take_along_axis` would read."""
    return _scatter(x, asarray(indices), operands(x, updates)[1], axis)


def scatter_add(x: Tensor, indices: Operand, updates: Operand, /, axis: int = -1) -> Tensor:
    return _scatter_add(x, asarray(indices), operands(x, updates)[1], axis)


def dynamic_slice(x: Tensor, start: Operand, length: int, /, axis: int = 0) -> Tensor:
    return _dynamic_slice(x, asarray(start), length, axis)


def dynamic_update(x: Tensor, start: Operand, update: Tensor, /, axis: int = 0) -> Tensor:
    return _dynamic_update(x, asarray(start), update, axis)


def sort(x: Tensor, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    """It is always stable."""
    return _sort(x, axis, descending)


def argsort(x: Tensor, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Tensor:
    return _argsort(x, axis, descending)


def argmax(x: Tensor, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    found = _argmax(*along(x, axis), keepdims)
    return reshape(found, (1,) * x.ndim) if keepdims and axis is None else found


def argmin(x: Tensor, /, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    found = _argmin(*along(x, axis), keepdims)
    return reshape(found, (1,) * x.ndim) if keepdims and axis is None else found
