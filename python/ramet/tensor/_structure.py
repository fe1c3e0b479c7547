"""Ops that rearrange elements. Most give views."""

import operator
from collections.abc import Sequence
from ctypes import c_int64

from .._errors import Error, Status
from ._creation import Shape, operands
from ._declare import LIST, TENSOR, TENSORS, op
from ._tensor import Key, Operand, Tensor

__all__ = [
    "adjoint",
    "broadcast_to",
    "concat",
    "diagonal",
    "embed_diagonal",
    "expand_dims",
    "flip",
    "matrix_transpose",
    "pad",
    "permute_dims",
    "reshape",
    "squeeze",
    "stack",
    "swap_axes",
    "tril",
    "triu",
]

_reshape = op("ramet_reshape", TENSOR, LIST)
_broadcast_to = op("ramet_broadcast_to", TENSOR, LIST)
_permute_dims = op("ramet_permute_dims", TENSOR, LIST)
_swap_axes = op("ramet_swap_axes", TENSOR, c_int64, c_int64)
_expand_dims = op("ramet_expand_dims", TENSOR, c_int64)
_squeeze = op("ramet_squeeze", TENSOR, c_int64)
_slice = op("ramet_slice", TENSOR, c_int64, c_int64, c_int64, c_int64)
_concat = op("ramet_concat", TENSORS, c_int64)
_stack = op("ramet_stack", TENSORS, c_int64)
_flip = op("ramet_flip", TENSOR, LIST)
_pad = op("ramet_pad", TENSOR, c_int64, c_int64, c_int64)
_pad_with = op("ramet_pad_with", TENSOR, c_int64, c_int64, c_int64, TENSOR)
_matrix_transpose = op("ramet_matrix_transpose", TENSOR)
_adjoint = op("ramet_adjoint", TENSOR)
_tril = op("ramet_tril", TENSOR, c_int64)
_triu = op("ramet_triu", TENSOR, c_int64)
_diagonal = op("ramet_diagonal", TENSOR, c_int64)
_embed_diagonal = op("ramet_embed_diagonal", TENSOR, c_int64, c_int64, c_int64)

_FAR = (1 << 63) - 1


def reshape(x: Tensor, /, shape: Shape) -> Tensor:
    return _reshape(x, shape)


def broadcast_to(x: Tensor, /, shape: Shape) -> Tensor:
    return _broadcast_to(x, shape)


def permute_dims(x: Tensor, /, axes: Sequence[int]) -> Tensor:
    return _permute_dims(x, axes)


def swap_axes(x: Tensor, a: int, b: int, /) -> Tensor:
    return _swap_axes(x, a, b)


def expand_dims(x: Tensor, /, axis: int = 0) -> Tensor:
    return _expand_dims(x, axis)


def squeeze(x: Tensor, /, axis: int | Sequence[int]) -> Tensor:
    axes = [each + x.ndim * (-x.ndim <= each < 0) for each in (axis if isinstance(axis, Sequence) else [axis])]
    if len(set(axes)) < len(axes):
        raise Error(Status.SHAPE, f"squeeze: the axes {axes} repeat")
    for each in sorted(axes, reverse=True):
        x = _squeeze(x, each)
    return x


def concat(arrays: Sequence[Tensor], /, axis: int | None = 0) -> Tensor:
    return _concat([reshape(x, -1) for x in arrays], 0) if axis is None else _concat(arrays, axis)


def stack(arrays: Sequence[Tensor], /, axis: int = 0) -> Tensor:
    return _stack(arrays, axis)


def flip(x: Tensor, /, axis: int | Sequence[int] | None = None) -> Tensor:
    return _flip(x, axis)


def pad(x: Tensor, /, before: int, after: int, *, axis: int = -1, value: "Operand | None" = None) -> Tensor:
    """Adds zeros, or `value`, at the ends of one axis."""
    if value is None:
        return _pad(x, axis, before, after)
    return _pad_with(x, axis, before, after, operands(x, value)[1])


def matrix_transpose(x: Tensor, /) -> Tensor:
    return _matrix_transpose(x)


def adjoint(x: Tensor, /) -> Tensor:
    """The conjugate transpose of the last two axes."""
    return _adjoint(x)


def tril(x: Tensor, /, k: int = 0) -> Tensor:
    return _tril(x, k)


def triu(x: Tensor, /, k: int = 0) -> Tensor:
    return _triu(x, k)


def diagonal(x: Tensor, /, offset: int = 0) -> Tensor:
    """Of the last two axes."""
    return _diagonal(x, offset)


def embed_diagonal(x: Tensor, /, offset: int = 0, *, shape: tuple[int, int] | None = None) -> Tensor:
    """Matrices of zeros with the last axis on a diagonal. They are square unless `shape` is given."""
    side = (x.shape[-1] if x.ndim else 0) + abs(offset)
    return _embed_diagonal(x, offset, *(shape or (side, side)))


def _sliced(x: Tensor, axis: int, key: slice) -> Tensor:
    step = 1 if key.step is None else operator.index(key.step)
    first, last = (-_FAR, _FAR) if step > 0 else (_FAR, -_FAR)
    bounds = first if key.start is None else key.start, last if key.stop is None else key.stop, step
    return _slice(x, axis, *(max(-_FAR, min(_FAR, operator.index(bound))) for bound in bounds))


def _picked(x: Tensor, axis: int, index: int) -> Tensor:
    length = x.shape[axis]
    if not -length <= index < length:
        raise Error(Status.RANGE, f"index: there is no {index} on an axis of length {length}")
    return _squeeze(_slice(x, axis, index % length, index % length + 1, 1), axis)


def view(x: Tensor, key: Key) -> Tensor:
    """x[key], for integers, slices, None and an ellipsis."""
    keys = key if isinstance(key, tuple) else (key,)
    unnamed = x.ndim - sum(each is not None and each is not ... for each in keys)
    if unnamed < 0 or sum(each is ... for each in keys) > 1:
        raise Error(Status.SHAPE, f"index: {key} does not fit the shape {list(x.shape)}")
    axis = 0
    for each in keys:
        if each is ...:
            axis += unnamed
        elif each is None:
            x, axis = _expand_dims(x, axis), axis + 1
        elif isinstance(each, slice):
            x, axis = _sliced(x, axis, each), axis + 1
        elif isinstance(each, bool | Tensor | Sequence):
            raise TypeError(f"an index is an integer, a slice, None or an ellipsis, not a {type(each).__name__}")
        else:
            x = _picked(x, axis, operator.index(each))
    return x
