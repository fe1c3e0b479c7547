"""Making tensors, copies and casts."""

import math
from collections.abc import Sequence
from ctypes import c_double, c_int64, c_void_p
from typing import Any, TypeAlias

import numpy as np

import ramet.tensor as rt

from .._errors import Error, Status
from ._declare import DTYPE, LIST, TENSOR, op
from ._dtypes import DType, Number, float64, result_type
from ._tensor import Operand, Tensor

__all__ = [
    "arange",
    "asarray",
    "astype",
    "copy",
    "eye",
    "full",
    "full_like",
    "linspace",
    "ones",
    "ones_like",
    "zeros",
    "zeros_like",
]

Shape: TypeAlias = int | Sequence[int]

_READY = Tensor, int, float, complex

_from_data = op("ramet_from_data", DTYPE, LIST, c_void_p)
_full = op("ramet_full", DTYPE, LIST, c_double)
_arange = op("ramet_arange", DTYPE, c_int64)
_eye = op("ramet_eye", DTYPE, c_int64, c_int64)
_cast = op("ramet_cast", TENSOR, DTYPE)
_copy = op("ramet_copy", TENSOR)
_copy_into = op("ramet_copy_into", TENSOR, TENSOR)


def _holds_tensors(values: Any) -> bool:
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else set()
    return Tensor in kinds or (not kinds.isdisjoint((list, tuple)) and any(map(_holds_tensors, values)))


def asarray(values: Any, /, dtype: DType | None = None, *, copy: bool | None = None) -> Tensor:
    """Copies numbers, nested lists or an array. A tensor is copied only if asked; `copy=False` is `from_dlpack`."""
    if isinstance(values, Tensor) or copy is False:
        x = values if isinstance(values, Tensor) else rt.from_dlpack(values)
        if copy is False and dtype not in (None, x.dtype):
            raise Error(Status.DTYPE, f"asarray: {x.dtype} cannot become {dtype} without a copy")
        return astype(x, dtype or x.dtype, copy=bool(copy))
    if _holds_tensors(values):
        raise TypeError("asarray would lose the tapes of the tensors in this list; use stack")
    try:
        array = np.asarray(values, dtype.numpy if dtype and dtype.numpy.kind in "iu" else None)
    except OverflowError as error:
        raise Error(Status.RANGE, f"asarray: {error}") from None
    except ValueError as error:
        raise Error(Status.ARGUMENT, f"asarray: {error}") from None
    if (own := DType.__members__.get(array.dtype.name)) is None:
        raise Error(Status.DTYPE, f"asarray: there are no tensors of {array.dtype}")
    array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    x = _from_data(own, array.shape, array.ctypes.data)
    return x if dtype in (None, own) else _cast(x, dtype)


def operands(*values: Operand) -> list[Tensor]:
    """Makes tensors of an op's operands, among which Python's numbers take the type of the others."""
    strong = [x if isinstance(x, _READY) and not isinstance(x, np.generic) else asarray(x) for x in values]
    return [x if isinstance(x, Tensor) else full((), x, dtype=result_type(*strong)) for x in strong]


def astype(x: Tensor, dtype: DType, /, *, copy: bool = True) -> Tensor:
    if x.dtype is dtype:
        return _copy(x) if copy else x
    return _cast(x, dtype)


def copy(x: Tensor, /, *, out: Tensor | None = None) -> Tensor:
    """A row-major copy; or `x`, broadcast and cast, is written into `out`."""
    return _copy(x) if out is None else _copy_into(out, x)


def full(shape: Shape, fill_value: Number, *, dtype: DType | None = None) -> Tensor:
    dtype = dtype or result_type(fill_value)
    if dtype.numpy.kind in "fc" and not isinstance(fill_value, complex):
        return _full(dtype, shape, fill_value)
    return _copy(rt.broadcast_to(asarray(fill_value, dtype), shape))  # A double cannot carry these.


def zeros(shape: Shape, *, dtype: DType | None = None) -> Tensor:
    return _full(dtype or float64, shape, 0)


def ones(shape: Shape, *, dtype: DType | None = None) -> Tensor:
    return _full(dtype or float64, shape, 1)


def full_like(x: Tensor, /, fill_value: Number, *, dtype: DType | None = None) -> Tensor:
    return full(x.shape, fill_value, dtype=dtype or x.dtype)


def zeros_like(x: Tensor, /, *, dtype: DType | None = None) -> Tensor:
    return zeros(x.shape, dtype=dtype or x.dtype)


def ones_like(x: Tensor, /, *, dtype: DType | None = None) -> Tensor:
    return ones(x.shape, dtype=dtype or x.dtype)


def eye(n_rows: int, n_cols: int | None = None, /, *, dtype: DType | None = None) -> Tensor:
    return _eye(dtype or float64, n_rows, n_rows if n_cols is None else n_cols)


def arange(start: float, /, stop: float | None = None, step: float = 1, *, dtype: DType | None = None) -> Tensor:
    if stop is None:
        start, stop = 0, start
    if not step or not math.isfinite((stop - start) / step):
        raise Error(Status.ARGUMENT, f"arange: steps of {step} never lead from {start} to {stop}")
    count = max(0, math.ceil((stop - start) / step))
    x = _arange(result_type(*operands(start, stop, step)), count) * step + start
    return astype(x, dtype or x.dtype, copy=False)


def linspace(
    start: complex, stop: complex, /, num: int, *, dtype: DType | None = None, endpoint: bool = True
) -> Tensor:
    share = _arange(float64, num) / max(1, num - endpoint)
    x = start * (1 - share) + stop * share
    return astype(x, dtype or x.dtype, copy=False)
