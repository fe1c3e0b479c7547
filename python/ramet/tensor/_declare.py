"""Declares a C function that takes an exec, as a Python function that uses this thread's.

    _sum = op("ramet_sum", TENSOR, LIST, c_bool)                 # _sum(x, axes, keep) is a tensor
    _eigh = op_with_results("ramet_eigh", TENSOR, OUT, OUT)      # _eigh(x) is a tuple of two
    _item = function("ramet_item", c_double, TENSOR)             # any other result

After the name come the parameters that follow the exec. Each is a ctypes type or one of the kinds below. A failure
raises `ramet.Error`.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from ctypes import Array, c_double, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from itertools import chain
from typing import Any, NamedTuple, SupportsFloat, SupportsIndex

from .._errors import Error, Status
from .._values import call
from ._dtypes import DType
from ._exec import current_exec
from ._library import plain
from ._tensor import Tensor

_collect = plain("ramet_exec_collect", c_int, c_void_p, c_void_p)
_scope_begin = plain("ramet_scope_begin", c_size_t, c_void_p)
_scope_end = plain("ramet_scope_end", c_void_p, c_void_p, c_size_t, c_void_p)


class Kind(NamedTuple):
    """How one Python argument becomes C arguments of these types."""

    types: tuple[Any, ...]
    convert: Callable[[Any], Sequence[Any]]


def _integer(value: SupportsIndex, kind: Any = c_int64) -> int:
    """ctypes would drop the bits that do not fit."""
    number = operator.index(value)
    if kind(number).value != number:
        raise Error(Status.RANGE, f"{number} is out of range")
    return number


def real_number(value: SupportsFloat) -> float:
    try:
        return float(value)
    except OverflowError as error:
        raise Error(Status.RANGE, str(error)) from None


def _instance(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected a {kind.__name__} of ramet.tensor, not {value!r:.80}")
    return value


def int_array(values: SupportsIndex | Iterable[SupportsIndex]) -> Array[c_int64]:
    items = list(values) if isinstance(values, Iterable) else [values]
    return (c_int64 * len(items))(*map(_integer, items))


def tensor_array(tensors: Sequence[Tensor]) -> Array[c_void_p]:
    array = (c_void_p * len(tensors))(*(_instance(x, Tensor)._pointer for x in tensors))
    array.tensors = tensors  # type: ignore[attr-defined]  # They live as long as it does.
    return array


def _counted(array: Array[Any]) -> tuple[Array[Any], int]:
    return array, len(array)


TENSOR = Kind((c_void_p,), lambda x: (_instance(x, Tensor)._pointer,))
OPTIONAL_TENSOR = Kind((c_void_p,), lambda x: (None,) if x is None else TENSOR.convert(x))
DTYPE = Kind((c_int,), lambda dtype: (_instance(dtype, DType).value,))
# A pointer and a count. A LIST is an integer, several, or None for NULL.
TENSORS = Kind((c_void_p, c_size_t), lambda tensors: _counted(tensor_array(list(tensors))))
LIST = Kind((c_void_p, c_size_t), lambda values: (None, 0) if values is None else _counted(int_array(values)))
# Where the function puts tensors. OUT is one, and takes no Python argument; that of OUTS is how many.
OUT = Kind((c_void_p,), lambda _: ((c_void_p * 1)(),))
OUTS = Kind((c_void_p,), lambda count: ((c_void_p * count)(),))


def _kind(parameter: Any) -> Kind:
    if isinstance(parameter, Kind):
        return parameter
    if parameter in (c_int, c_int64, c_uint32, c_uint64):
        return Kind((parameter,), lambda value: (_integer(value, parameter),))
    return Kind((parameter,), lambda value: (real_number(value) if parameter is c_double else value,))


def _declare(name: str, result: Any, parameters: Sequence[Any], finish: Callable[..., Any]) -> Callable[..., Any]:
    """`finish` gets the C result and the pointers that were put out, while the call's scope still holds them."""
    kinds = [_kind(parameter) for parameter in parameters]
    c_function = plain(name, result, c_void_p, *(each for kind in kinds for each in kind.types))

    def run(*arguments: Any) -> Any:
        given, converted, outs = iter(arguments), [], []
        for kind in kinds:
            converted.extend(list(kind.convert(None if kind is OUT else next(given))))
            if kind is OUT or kind is OUTS:
                outs.append(converted[-1])
        exec = current_exec()
        scope = _scope_begin(exec)
        try:
            try:
                value = c_function(exec, *converted)
            finally:
                call(_collect, exec)  # Even after Ctrl-C, so that no later op reports this one's failure.
            return finish(value, outs)
        finally:
            _scope_end(exec, scope, None)

    return run


def op(name: str, *parameters: Any) -> Callable[..., Tensor]:
    """A function that returns a tensor."""
    return _declare(name, c_void_p, parameters, lambda pointer, _: Tensor._retaining(pointer))


def op_with_results(name: str, *parameters: Any) -> Callable[..., tuple[Tensor, ...]]:
    """A function that returns a status, and puts tensors out. Those that it leaves NULL are left out."""
    return _declare(name, c_int, parameters, lambda _, outs: tuple(map(Tensor._retaining, filter(None, chain(*outs)))))


def function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    """A function whose result is of the ctypes type `result`."""
    return _declare(name, result, parameters, lambda value, _: value)
