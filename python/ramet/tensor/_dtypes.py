"""Element types, and how they combine with each other and with Python's numbers."""

import builtins
from ctypes import c_int
from enum import Enum
from functools import reduce
from typing import TypeAlias

import numpy as np

import ramet.tensor as rt

from ._library import plain

__all__ = [
    "DType",
    "bfloat16",
    "bool",
    "complex64",
    "complex128",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

Number: TypeAlias = builtins.bool | int | float | complex

_promote = plain("ramet_promote", c_int, c_int, c_int)


class DType(Enum):
    """An element type. Its value is its number in C."""

    float32 = 0
    float16 = 1
    bfloat16 = 2
    int8 = 3
    uint8 = 4
    int32 = 5
    float64 = 6
    complex64 = 7
    complex128 = 8
    int16 = 9
    int64 = 10
    uint16 = 11
    uint32 = 12
    uint64 = 13
    bool = 14

    @property
    def numpy(self) -> np.dtype[np.generic]:
        """The NumPy type that holds its values, which for bfloat16 is float32."""
        return np.dtype("float32" if self is DType.bfloat16 else self.name)

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


bool = DType.bool
int8, int16, int32, int64 = DType.int8, DType.int16, DType.int32, DType.int64
uint8, uint16, uint32, uint64 = DType.uint8, DType.uint16, DType.uint32, DType.uint64
float16, bfloat16, float32, float64 = DType.float16, DType.bfloat16, DType.float32, DType.float64
complex64, complex128 = DType.complex64, DType.complex128


def _with_number(dtype: DType, number: Number) -> DType:
    """A Python number is weak: it changes the type only if it is of a wider kind."""
    inexact = dtype.numpy.kind in "fc"
    if isinstance(number, complex):
        return result_type(dtype, complex64) if inexact else complex128
    if isinstance(number, float):
        return dtype if inexact else float64
    return int64 if dtype is bool and not isinstance(number, builtins.bool) else dtype


def result_type(*operands: "rt.Tensor | DType | Number") -> DType:
    """The type in which an op on these would compute."""
    strong = [x if isinstance(x, DType) else x.dtype for x in operands if isinstance(x, DType | rt.Tensor)]
    dtype = reduce(lambda a, b: DType(_promote(a.value, b.value)), strong, bool)
    return reduce(_with_number, (x for x in operands if not isinstance(x, DType | rt.Tensor)), dtype)
