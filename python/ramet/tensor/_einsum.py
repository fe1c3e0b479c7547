"""Einstein summation."""

from collections.abc import Iterable, Sequence
from ctypes import POINTER, byref, c_double, c_int, c_int64, c_void_p, cast, sizeof
from typing import Any

from .._errors import Error, Status
from ._creation import asarray
from ._declare import TENSORS, function, int_array, op
from ._library import ramet_equation
from ._tensor import Tensor

__all__ = ["einsum", "einsum_order"]

Order = Sequence[tuple[int, int]]
COMMA, ARROW, ELLIPSIS = -1, -2, -3

_einsum = op("ramet_einsum_equation", c_void_p, TENSORS)
_order = function("ramet_einsum_order", c_int, c_void_p, TENSORS, c_void_p, c_void_p)


def _tokens(labels: Iterable[Any]) -> Iterable[int]:
    for label in labels:
        if label is not ... and label < 0:
            raise Error(Status.ARGUMENT, f"einsum: label {label} is negative")
        yield ELLIPSIS if label is ... else label


def _read(arguments: Sequence[Any], order: Order | None) -> tuple[Any, list[Tensor]]:
    equation = ramet_equation(sizeof(ramet_equation))
    if arguments and isinstance(arguments[0], str):
        if "\0" in arguments[0]:
            raise Error(Status.ARGUMENT, "einsum: the subscripts have a NUL in them")
        equation.subscripts, operands = arguments[0].encode(errors="surrogatepass"), arguments[1:]
    else:
        operands = arguments[:-1:2]
        tokens = [token for labels in arguments[1::2] for token in (COMMA, *_tokens(labels))][1:]
        if operands and len(arguments) % 2:
            tokens += [ARROW, *_tokens(arguments[-1])]
        equation.labels, equation.label_count = cast(int_array(tokens), POINTER(c_int64)), len(tokens)
    if order is not None:
        if any(len(pair) != 2 for pair in order):
            raise Error(Status.ARGUMENT, f"einsum: the order {order!r:.80} is not made of pairs")
        terms = int_array(term for pair in order for term in pair)
        equation.order, equation.order_length = cast(terms, POINTER(c_int64)), len(terms)
    return byref(equation), [x if isinstance(x, Tensor) else asarray(x) for x in operands]


def einsum(*arguments: Any, order: Order | None = None) -> Tensor:
    """`einsum("ij,jk->ik", a, b)`, or with integer labels `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    `order` lists the pairs to contract. Operands are numbered from 0, and each pair's result takes the next number.
    """
    return _einsum(*_read(arguments, order))


def einsum_order(*arguments: Any, order: Order | None = None) -> tuple[list[tuple[int, int]], float]:
    """The order that `einsum` would take, and its number of multiplications."""
    equation, operands = _read(arguments, order)
    terms, cost = (c_int64 * (2 * len(operands)))(), c_double()
    _order(equation, operands, terms, byref(cost))
    return [(terms[2 * i], terms[2 * i + 1]) for i in range(len(operands) - 1)], cost.value
