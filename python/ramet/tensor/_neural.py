"""Softmax, norms and activations, as PyTorch defines them."""

from ctypes import c_double, c_int64

from ._declare import LIST, TENSOR, op
from ._reductions import Axes
from ._tensor import Tensor

__all__ = [
    "elu",
    "gelu",
    "gelu_tanh",
    "layer_norm",
    "leaky_relu",
    "log_softmax",
    "relu",
    "rms_norm",
    "silu",
    "softmax",
    "softplus",
]

_softmax = op("ramet_softmax", TENSOR, c_int64)
_log_softmax = op("ramet_log_softmax", TENSOR, c_int64)
_layer_norm = op("ramet_layer_norm", TENSOR, LIST, c_double)
_rms_norm = op("ramet_rms_norm", TENSOR, LIST, c_double)
_leaky_relu = op("ramet_leaky_relu", TENSOR, c_double)
_elu = op("ramet_elu", TENSOR, c_double)
_relu = op("ramet_relu", TENSOR)
_gelu = op("ramet_gelu", TENSOR)
_gelu_tanh = op("ramet_gelu_tanh", TENSOR)
_silu = op("ramet_silu", TENSOR)
_softplus = op("ramet_softplus", TENSOR)


def softmax(x: Tensor, /, axis: int = -1) -> Tensor:
    return _softmax(x, axis)


def log_softmax(x: Tensor, /, axis: int = -1) -> Tensor:
    return _log_softmax(x, axis)


def layer_norm(x: Tensor, /, axis: Axes = -1, *, epsilon: float = 1e-5) -> Tensor:
    return _layer_norm(x, axis, epsilon)


def rms_norm(x: Tensor, /, axis: Axes = -1, *, epsilon: float = 1e-5) -> Tensor:
    return _rms_norm(x, axis, epsilon)


def leaky_relu(x: Tensor, /, slope: float = 0.01) -> Tensor:
    return _leaky_relu(x, slope)


def elu(x: Tensor, /, alpha: float = 1) -> Tensor:
    return _elu(x, alpha)


def relu(x: Tensor, /) -> Tensor:
    return _relu(x)


def gelu(x: Tensor, /) -> Tensor:
    return _gelu(x)


def gelu_tanh(x: Tensor, /) -> Tensor:
    return _gelu_tanh(x)


def silu(x: Tensor, /) -> Tensor:
    return _silu(x)


def softplus(x: Tensor, /) -> Tensor:
    return _softplus(x)
