"""ONNX graphs as compiled programs."""

import os
from collections.abc import Callable, Hashable
from ctypes import byref, c_bool, c_char_p, c_int, c_size_t, c_void_p, sizeof
from itertools import count, takewhile
from typing import Any

from .._errors import Error, Status
from .._handles import Handle
from .._values import call, integer
from ._creation import asarray
from ._declare import TENSORS, function
from ._exec import current_exec
from ._library import plain, ramet_onnx_options
from ._programs import MOST_PROGRAMS, _free, _run
from ._tensor import Tensor

__all__ = ["OnnxGraph"]

_open = plain("ramet_onnx_open", c_int, c_char_p, c_void_p, c_void_p, c_void_p)
_close = plain("ramet_onnx_close", None, c_void_p)
_input_name = plain("ramet_onnx_input_name", c_char_p, c_void_p, c_size_t)
_output_name = plain("ramet_onnx_output_name", c_char_p, c_void_p, c_size_t)
_is_fixed = plain("ramet_onnx_input_is_fixed", c_bool, c_void_p, c_size_t)
_compile = function("ramet_onnx_compile", c_void_p, c_void_p, TENSORS)


class OnnxGraph:
    """An .onnx file as a function of its inputs, by position or by name, which gives a tuple of its outputs. It is
    compiled once for each set of input shapes, and of values that decide a shape.

    For a stranger's file, `work_limit` bounds the bytes allocated, elements read and multiply-adds of a compilation.
    """

    def __init__(self, path: str | os.PathLike[str], *, work_limit: int = 0) -> None:
        pointer, encoded = c_void_p(), os.fsencode(path)
        if b"\0" in encoded:
            raise Error(Status.ARGUMENT, "the path has a NUL in it")
        options = ramet_onnx_options(sizeof(ramet_onnx_options), integer("work_limit", work_limit, 1 << 64))
        call(_open, encoded, byref(options), byref(pointer))
        self._handle = Handle(pointer, _close)
        self.inputs, self.outputs = self._names(_input_name), self._names(_output_name)
        self._fixed = [_is_fixed(self._handle, i) for i in range(len(self.inputs))]
        self._programs: dict[Hashable, Handle] = {}

    def _names(self, name_at: Callable[..., Any]) -> tuple[str, ...]:
        return tuple(map(os.fsdecode, takewhile(bool, (name_at(self._handle, i) for i in count()))))

    def __call__(self, /, *arguments: Any, **keywords: Any) -> tuple[Tensor, ...]:
        named = self.inputs[len(arguments) :]
        if len(arguments) > len(self.inputs) or set(keywords) != set(named):
            raise TypeError(f"the graph takes {list(self.inputs)}, not {len(arguments)} inputs and {list(keywords)}")
        inputs = [asarray(x) for x in (*arguments, *(keywords[name] for name in named))]
        pairs = list(zip(inputs, self._fixed, strict=True))
        key = (current_exec().runtime, *((x.dtype, x.shape, fixed and x.numpy().tobytes()) for x, fixed in pairs))
        if (program := self._programs.get(key)) is None:
            program = self._programs[key] = Handle(c_void_p(_compile(self._handle, inputs)), _free)
            for oldest in list(self._programs)[:-MOST_PROGRAMS]:
                self._programs.pop(oldest, None)
        return _run(program, [x for x, fixed in pairs if not fixed], len(self.outputs), len(self.outputs))
