"""Functions that are traced once and run many times."""

import functools
from collections.abc import Callable, Hashable, Sequence
from ctypes import c_int, c_size_t, c_void_p
from typing import Any

import numpy as np

from .._handles import Handle
from ._creation import asarray
from ._declare import OUTS, TENSORS, function, op_with_results, tensor_array
from ._exec import current_exec
from ._library import plain
from ._tensor import Tensor

__all__ = ["compile"]

MOST_PROGRAMS = 64

_begin = function("ramet_trace_begin", c_int, c_void_p, c_size_t)
_end = function("ramet_trace_end", c_void_p, TENSORS)
_run = op_with_results("ramet_program_run", c_void_p, TENSORS, OUTS, c_size_t)
_free = plain("ramet_program_free", None, c_void_p)


class _Program:
    """What `f`, a function of a list of tensors, does to tensors like `examples`."""

    def __init__(self, f: Callable[[list[Tensor]], Any], examples: Sequence[Tensor]) -> None:
        exec, stand_ins = current_exec(), tensor_array(examples)
        outputs: list[Tensor] = []
        with exec.recording(True):  # So that a no_grad block inside `f` is one that the trace sees.
            _begin(stand_ins, len(stand_ins))  # The trace holds them.
            exec.traces += 1
            try:
                result = f(list(map(Tensor._retaining, filter(None, stand_ins))))
                given = list(result) if isinstance(result, tuple | list) else [result]
                if not all(isinstance(y, Tensor) for y in given):
                    raise TypeError(f"a compiled function must give a tensor or several, not {type(result).__name__}")
                outputs = given
            finally:
                exec.traces -= 1
                self.handle = Handle(c_void_p(_end(outputs)), _free)
        self.count, self.gives_one = len(outputs), isinstance(result, Tensor)

    def __call__(self, inputs: Sequence[Tensor]) -> Any:
        outputs = _run(self.handle, inputs, self.count, self.count)
        return outputs[0] if self.gives_one else outputs


def _signature(value: Any) -> tuple[object, ...]:
    return (Tensor, value.dtype, value.shape) if isinstance(value, Tensor) else (type(value), value)


def compile(f: Callable[..., Any], /) -> Callable[..., Any]:
    """Turns a function that gives a tensor or several into a program. It is traced once for each set of the tensor
    arguments' shapes and types and of the other arguments' values, which must be hashable."""
    programs: dict[Hashable, _Program] = {}

    @functools.wraps(f)
    def compiled(*arguments: Any, **keywords: Any) -> Any:
        values = [asarray(x) if isinstance(x, np.ndarray) else x for x in (*arguments, *keywords.values())]
        inputs = [x for x in values if isinstance(x, Tensor)]

        def of_tensors(stand_ins: list[Tensor]) -> Any:
            replaced = [stand_ins.pop(0) if isinstance(x, Tensor) else x for x in values]
            return f(*replaced[: len(arguments)], **dict(zip(keywords, replaced[len(arguments) :], strict=True)))

        key = (current_exec().runtime, tuple(keywords), *map(_signature, values))
        if (program := programs.get(key)) is None:
            program = programs[key] = _Program(of_tensors, inputs)
            for oldest in list(programs)[:-MOST_PROGRAMS]:
                programs.pop(oldest, None)
        return program(inputs)

    return compiled
