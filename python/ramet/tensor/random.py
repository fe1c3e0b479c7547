"""Random numbers without state: the same seed and stream give the same tensor."""

from ctypes import c_int64

from .._values import integer
from ._creation import Shape
from ._declare import DTYPE, LIST, Kind, op
from ._dtypes import DType, float64
from ._library import ramet_random_key
from ._tensor import Tensor

__all__ = ["integers", "normal", "uniform"]

_KEY = Kind(
    (ramet_random_key,),
    lambda key: (ramet_random_key(integer("seed", key[0], 1 << 64), integer("stream", key[1], 1 << 64)),),
)
_uniform = op("ramet_random_uniform", _KEY, DTYPE, LIST)
_normal = op("ramet_random_normal", _KEY, DTYPE, LIST)
_integers = op("ramet_random_integers", _KEY, c_int64, c_int64, LIST)


def uniform(shape: Shape, *, seed: int, stream: int = 0, dtype: DType = float64) -> Tensor:
    """In [0, 1)."""
    return _uniform((seed, stream), dtype, shape)


def normal(shape: Shape, *, seed: int, stream: int = 0, dtype: DType = float64) -> Tensor:
    return _normal((seed, stream), dtype, shape)


def integers(low: int, high: int, shape: Shape, *, seed: int, stream: int = 0) -> Tensor:
    """In [low, high)."""
    return _integers((seed, stream), low, high, shape)
