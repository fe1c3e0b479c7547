"""Linear algebra on the last two axes, as in the Array API's `linalg` extension."""

import math
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_double, c_int, c_int64, c_void_p
from typing import Any, Literal, NamedTuple

from .._errors import Error, Status
from ._declare import LIST, OUT, TENSOR, op, op_with_results
from ._products import matmul, tensordot
from ._structure import adjoint, diagonal, matrix_transpose
from ._tensor import Tensor

__all__ = [
    "Householder",
    "cholesky",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "householder",
    "inv",
    "lstsq",
    "lu",
    "lu_complete",
    "matmul",
    "matrix_norm",
    "matrix_transpose",
    "pinv",
    "qr",
    "qr_pivoted",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svd_truncated",
    "svdvals",
    "tensordot",
    "vector_norm",
]

Mode = Literal["reduced", "complete"]

_ALL = 2**63 - 1
_NORMS = ("fro", "nuc", 2, -2, 1, -1, math.inf, -math.inf)  # In the order of ramet_norm.


def _some_results(name: str, parameters: Sequence[Any], *wanted: bool) -> Callable[..., tuple[Tensor, ...]]:
    """Passes NULL for each result that is not wanted."""
    declared = op_with_results(name, *parameters, *(OUT if each else c_void_p for each in wanted))
    return lambda *arguments: declared(*arguments, *[None] * wanted.count(False))


_solve = op("ramet_solve", TENSOR, TENSOR)
_solve_triangular = op("ramet_solve_triangular", TENSOR, TENSOR, c_bool, c_bool)
_inv = op("ramet_inv", TENSOR)
_lstsq = op_with_results("ramet_lstsq", TENSOR, TENSOR, c_double, OUT, OUT)
_pinv = op("ramet_pinv", TENSOR, c_double)
_det = op("ramet_det", TENSOR)
_slogdet = op_with_results("ramet_slogdet", TENSOR, OUT, OUT)
_cholesky = op("ramet_cholesky", TENSOR)
_lu = _some_results("ramet_lu", [TENSOR], True, True, True, False)
_lu_complete = op_with_results("ramet_lu", TENSOR, OUT, OUT, OUT, OUT)
_qr = _some_results("ramet_qr", [TENSOR, c_bool], True, True, False)
_qr_pivoted = op_with_results("ramet_qr", TENSOR, c_bool, OUT, OUT, OUT)
_householder = op_with_results("ramet_householder", TENSOR, OUT, OUT)
_householder_append = op_with_results("ramet_householder_append", TENSOR, TENSOR, TENSOR, OUT, OUT)
_householder_multiply = op("ramet_householder_multiply", TENSOR, TENSOR, TENSOR, c_bool)
_svd = op_with_results("ramet_svd", TENSOR, c_bool, OUT, OUT, OUT)
_svdvals = _some_results("ramet_svd", [TENSOR, c_bool], False, True, False)
_svd_truncated = op_with_results("ramet_svd_truncated", TENSOR, c_int64, c_double, OUT, OUT, OUT, OUT)
_eigh = op_with_results("ramet_eigh", TENSOR, c_int64, OUT, OUT)
_eigvalsh = _some_results("ramet_eigh", [TENSOR, c_int64], True, False)
_eig = op_with_results("ramet_eig", TENSOR, OUT, OUT)
_eigvals = _some_results("ramet_eig", [TENSOR], True, False)
_vector_norm = op("ramet_vector_norm", TENSOR, c_double, LIST, c_bool)
_matrix_norm = op("ramet_matrix_norm", TENSOR, c_int)


class Eigenpairs(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class Slogdet(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class QR(NamedTuple):
    Q: Tensor
    R: Tensor


class SVD(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class Householder(NamedTuple):
    """QR in LAPACK's form: R is the upper triangle of `packed`, and Q the product of the reflectors below it."""

    packed: Tensor
    scales: Tensor

    def append(self, columns: Tensor, /) -> "Householder":
        """The form of the same matrix with more columns, for the cost of those alone."""
        return Householder(*_householder_append(*self, columns))

    def multiply(self, b: Tensor, /, *, adjoint: bool = False) -> Tensor:
        """The square Q, or its adjoint, times the matrix `b`."""
        return _householder_multiply(*self, b, adjoint)


def _cutoff(rtol: float | None) -> float:
    if rtol is not None and rtol < 0:
        raise Error(Status.ARGUMENT, f"rtol is {rtol}, which is negative")
    return -1 if rtol is None else rtol


def _is_full(mode: Mode) -> bool:
    if mode not in ("reduced", "complete"):
        raise Error(Status.ARGUMENT, f"qr: mode is {mode!r}, not reduced or complete")
    return mode == "complete"


def solve(a: Tensor, b: Tensor, /) -> Tensor:
    """The x with `a @ x == b`. A `b` of one axis is a vector."""
    return _solve(a, b)


def solve_triangular(a: Tensor, b: Tensor, /, *, upper: bool, unit_diagonal: bool = False) -> Tensor:
    return _solve_triangular(a, b, upper, unit_diagonal)


def inv(x: Tensor, /) -> Tensor:
    return _inv(x)


def lstsq(a: Tensor, b: Tensor, /, *, rtol: float | None = None) -> tuple[Tensor, ...]:
    """The least-squares solution of least norm, and the rank of `a`. `rtol` is as for `pinv`."""
    return _lstsq(a, b, _cutoff(rtol))


def pinv(x: Tensor, /, *, rtol: float | None = None) -> Tensor:
    """Singular values up to `rtol` times the largest count as zero. The default is epsilon times the longer side."""
    return _pinv(x, _cutoff(rtol))


def det(x: Tensor, /) -> Tensor:
    return _det(x)


def slogdet(x: Tensor, /) -> Slogdet:
    return Slogdet(*_slogdet(x))


def cholesky(x: Tensor, /, *, upper: bool = False) -> Tensor:
    """It uses the triangle of `x` that it gives."""
    return adjoint(_cholesky(adjoint(x))) if upper else _cholesky(x)


def lu(x: Tensor, /) -> tuple[Tensor, ...]:
    """`L, U, rows`, where `x[rows] == L @ U`."""
    return _lu(x)


def lu_complete(x: Tensor, /) -> tuple[Tensor, ...]:
    """`L, U, rows, columns`, where `x[rows][:, columns] == L @ U` and each pivot is the largest element left."""
    return _lu_complete(x)


def qr(x: Tensor, /, *, mode: Mode = "reduced") -> QR:
    return QR(*_qr(x, _is_full(mode)))


def qr_pivoted(x: Tensor, /, *, mode: Mode = "reduced") -> tuple[Tensor, ...]:
    """`Q, R, columns`, where `x[:, columns] == Q @ R` and the diagonal of R falls in magnitude."""
    return _qr_pivoted(x, _is_full(mode))


def householder(x: Tensor, /) -> Householder:
    return Householder(*_householder(x))


def svd(x: Tensor, /, *, full_matrices: bool = True) -> SVD:
    return SVD(*_svd(x, full_matrices))


def svdvals(x: Tensor, /) -> Tensor:
    return _svdvals(x, False)[0]


def svd_truncated(x: Tensor, /, *, rank: int | None = None, rtol: float | None = None) -> tuple[Tensor, ...]:
    """`U, S, Vh` for at most `rank` values above `rtol` times the largest, and the sum of the others' squares."""
    return _svd_truncated(x, _ALL if rank is None else rank, _cutoff(rtol))


def eigh(x: Tensor, /, *, count: int | None = None) -> Eigenpairs:
    """Of the Hermitian matrix with this lower triangle: all pairs in ascending order, or the lowest `count`."""
    return Eigenpairs(*_eigh(x, _ALL if count is None else count))


def eigvalsh(x: Tensor, /) -> Tensor:
    return _eigvalsh(x, _ALL)[0]


def eig(x: Tensor, /) -> Eigenpairs:
    return Eigenpairs(*_eig(x))


def eigvals(x: Tensor, /) -> Tensor:
    return _eigvals(x)[0]


def vector_norm(
    x: Tensor, /, *, axis: int | Sequence[int] | None = None, keepdims: bool = False, ord: float = 2
) -> Tensor:
    return _vector_norm(x, ord, axis, keepdims)


def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: float | Literal["fro", "nuc"] = "fro") -> Tensor:
    if ord not in _NORMS:
        raise Error(Status.ARGUMENT, f"matrix_norm: ord is {ord!r}, not one of {_NORMS}")
    norm = _matrix_norm(x, _NORMS.index(ord))
    return norm[..., None, None] if keepdims else norm
