"""Discrete Fourier transforms, as in the Array API's `fft` extension."""

from collections.abc import Callable, Sequence
from ctypes import c_int, c_void_p
from typing import Literal, Protocol, get_args

from .._errors import Error, Status
from . import _creation, _dtypes, _elementwise, _structure
from ._declare import LIST, TENSOR, function, int_array, op
from ._dtypes import DType
from ._tensor import Tensor

__all__ = [
    "fft",
    "fft_in_place",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifft_in_place",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

Norm = Literal["backward", "ortho", "forward"]  # In the order of ramet_fft_norm.
Axes = int | Sequence[int] | None


class _OneAxis(Protocol):
    def __call__(self, x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor: ...


class _SeveralAxes(Protocol):
    def __call__(
        self, x: Tensor, /, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
    ) -> Tensor: ...


def _code(norm: Norm) -> int:
    if norm not in get_args(Norm):
        raise Error(Status.ARGUMENT, f"norm is {norm!r}, not backward, ortho or forward")
    return get_args(Norm).index(norm)


def _transforms(name: str) -> tuple[_OneAxis, _SeveralAxes]:
    transform = op(f"ramet_{name}", TENSOR, LIST, c_void_p, c_int)

    def one(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
        return transform(x, [axis], None if n is None else int_array([n]), _code(norm))

    def several(
        x: Tensor, /, s: Sequence[int] | None = None, axes: Sequence[int] | None = None, norm: Norm = "backward"
    ) -> Tensor:
        if s is None:
            return transform(x, axes, None, _code(norm))
        axes = range(-len(s), 0) if axes is None else axes
        if len(s) != len(axes):
            raise Error(Status.SHAPE, f"{name}n: the lengths {list(s)} and the axes {list(axes)} do not pair up")
        lengths = [x.shape[a] if n == -1 and -x.ndim <= a < x.ndim else n for n, a in zip(s, axes, strict=True)]
        return transform(x, axes, int_array(lengths), _code(norm))

    one.__qualname__, several.__qualname__ = name, f"{name}n"
    return one, several


fft, fftn = _transforms("fft")
ifft, ifftn = _transforms("ifft")
rfft, rfftn = _transforms("rfft")
irfft, irfftn = _transforms("irfft")

_fft_in_place = function("ramet_fft_in_place", c_void_p, TENSOR, LIST, c_int)
_ifft_in_place = function("ramet_ifft_in_place", c_void_p, TENSOR, LIST, c_int)


def fft_in_place(x: Tensor, /, axes: Axes = -1, norm: Norm = "backward") -> None:
    """Overwrites a complex tensor, unless it is shared, borrowed or tracked."""
    _fft_in_place(x, axes, _code(norm))


def ifft_in_place(x: Tensor, /, axes: Axes = -1, norm: Norm = "backward") -> None:
    _ifft_in_place(x, axes, _code(norm))


def _opposite(norm: Norm) -> Norm:
    norms: tuple[Norm, ...] = get_args(Norm)
    return norms[-1 - _code(norm)]


def hfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    """The real spectrum of a Hermitian signal, of which `x` is the first half."""
    return irfft(_elementwise.conj(x), n, axis, _opposite(norm))


def ihfft(x: Tensor, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Tensor:
    return _elementwise.conj(rfft(x, n, axis, _opposite(norm)))


def _frequencies(start: int, stop: int, n: int, d: float, dtype: DType | None) -> Tensor:
    if n < 1:
        raise Error(Status.SHAPE, f"there is no transform of length {n}")
    return _creation.astype(_creation.arange(start, stop, dtype=_dtypes.float64) / (n * d), dtype or _dtypes.float64)


def fftfreq(n: int, /, d: float = 1.0, *, dtype: DType | None = None) -> Tensor:
    """The frequency of each result, for `n` samples that are `d` apart."""
    return ifftshift(_frequencies(-(n // 2), (n + 1) // 2, n, d, dtype))


def rfftfreq(n: int, /, d: float = 1.0, *, dtype: DType | None = None) -> Tensor:
    return _frequencies(0, n // 2 + 1, n, d, dtype)


def _rotated(x: Tensor, axes: Axes, first: Callable[[int], int]) -> Tensor:
    for axis in range(x.ndim) if axes is None else int_array(axes):
        rows = _structure.swap_axes(x, axis, 0)
        start = first(rows.shape[0])
        x = _structure.swap_axes(_structure.concat([rows[start:], rows[:start]]), axis, 0)
    return x


def fftshift(x: Tensor, /, axes: Axes = None) -> Tensor:
    """Moves frequency 0 to the middle."""
    return _rotated(x, axes, lambda length: (length + 1) // 2)


def ifftshift(x: Tensor, /, axes: Axes = None) -> Tensor:
    return _rotated(x, axes, lambda length: length // 2)
