"""Matrix products and contractions."""

from collections.abc import Sequence
from ctypes import c_size_t, c_void_p

from .._errors import Error, Status
from ._creation import operands
from ._declare import TENSOR, int_array, op
from ._tensor import Operand, Tensor

__all__ = ["matmul", "tensordot"]

Pairs = tuple[Sequence[int], Sequence[int]]

_matmul = op("ramet_matmul", TENSOR, TENSOR)
_matmul_into = op("ramet_matmul_into", TENSOR, TENSOR, TENSOR)
_contract = op("ramet_contract", TENSOR, TENSOR, c_void_p, c_void_p, c_size_t, c_size_t)


def matmul(a: Operand, b: Operand, /, *, out: Tensor | None = None) -> Tensor:
    return _matmul(*operands(a, b)) if out is None else _matmul_into(out, *operands(a, b))


def tensordot(a: Tensor, b: Tensor, /, axes: int | Pairs = 2, *, batch: Pairs = ((), ())) -> Tensor:
    """Sums over the pairs of `axes`. Those of `batch` are paired too but kept, and come first in the result."""
    if isinstance(axes, int):
        if not 0 <= axes <= a.ndim:
            raise Error(Status.SHAPE, f"tensordot: cannot sum over {axes} of {a.ndim} axes")
        axes = range(-axes, 0), range(axes)
    for left, right in axes, batch:
        if len(left) != len(right):
            raise Error(Status.SHAPE, f"tensordot: the axes {list(left)} and {list(right)} do not pair up")
    a_axes, b_axes = (int_array([*batch[side], *axes[side]]) for side in (0, 1))
    return _contract(a, b, a_axes, b_axes, len(batch[0]), len(axes[0]))
