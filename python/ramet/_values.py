"""Values on their way to C and back. ctypes would wrap an integer that is too large, and cut a string at a NUL."""

import operator
import os
from array import array
from collections.abc import Callable, Iterable
from ctypes import Array, byref, c_int32, c_size_t, c_void_p, string_at
from typing import Any, SupportsIndex, TypeAlias

from ._abi import lib, ramet_error
from ._errors import Error, Status

PathLike: TypeAlias = str | os.PathLike[str]
TokenIds: TypeAlias = Iterable[SupportsIndex]


def failure(status: int, error: ramet_error) -> Error:
    return Error(Status(lib.ramet_status_name(status).decode()), error.message.decode())


def call(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function that can fail."""
    error = ramet_error()
    if status := function(*arguments, byref(error)):
        raise failure(status, error)


def integer(name: str, value: SupportsIndex, limit: int, status: Status = Status.ARGUMENT) -> int:
    number = operator.index(value)
    if not 0 <= number < limit:
        raise Error(status, f"{name} is {number}; it must be {'0 or more' if number < 0 else f'below {limit}'}")
    return number


def utf8(text: str) -> bytes:
    """A lone surrogate goes through, for the library to refuse as it does any invalid text."""
    return str.encode(text, errors="surrogatepass")


def _without_nul(name: str, data: bytes) -> bytes:
    if b"\0" in data:
        raise Error(Status.ARGUMENT, f"{name} holds a NUL character")
    return data


def c_string(name: str, text: str | None) -> bytes | None:
    return None if text is None else _without_nul(name, utf8(text))


def c_path(path: PathLike) -> bytes:
    return _without_nul("the path", os.fsencode(path))


def c_tokens(ids: TokenIds) -> Array[c_int32]:
    if isinstance(ids, str | bytes | bytearray):
        raise TypeError(f"token ids must be integers, not {type(ids).__name__}")
    numbers = array("i", [integer("a token id", each, 2**31, Status.RANGE) for each in ids])
    return (c_int32 * len(numbers)).from_buffer(numbers)


class Output:
    """Receives an array that the library hands over, and frees it."""

    def __init__(self) -> None:
        self._data, self._count = c_void_p(), c_size_t()
        self.places: tuple[Any, Any] = byref(self._data), byref(self._count)

    def take_bytes(self, item_size: int = 1) -> bytes:
        try:
            return string_at(self._data, self._count.value * item_size)
        finally:
            lib.ramet_free(self._data)

    def take_tokens(self) -> list[int]:
        return array("i", self.take_bytes(4)).tolist()
