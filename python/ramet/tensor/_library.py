"""The C functions and structs that this package uses. Tests hold each against the headers."""

from collections.abc import Callable
from ctypes import POINTER, Structure, c_char_p, c_int64, c_size_t, c_uint32, c_uint64
from typing import Any

from .._abi import lib

PROTOTYPES: list[tuple[str, tuple[Any, ...]]] = []


class ramet_runtime_options(Structure):
    _fields_ = (("struct_size", c_uint32), ("device", c_uint32), ("threads", c_size_t))


class ramet_onnx_options(Structure):
    _fields_ = (("struct_size", c_uint32), ("work_limit", c_size_t))


class ramet_equation(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("subscripts", c_char_p),
        ("labels", POINTER(c_int64)),
        ("label_count", c_size_t),
        ("order", POINTER(c_int64)),
        ("order_length", c_size_t),
    )


class ramet_random_key(Structure):
    _fields_ = (("seed", c_uint64), ("stream", c_uint64))


def plain(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """Declares a C function by its ctypes. `_declare` has more convenient forms for those that take an exec."""
    function = lib[name]
    function.restype, function.argtypes = result, arguments
    PROTOTYPES.append((name, (result, *arguments)))
    return function
