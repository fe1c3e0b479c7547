"""Loaded models."""

import os
from collections.abc import Callable
from ctypes import byref, c_void_p, sizeof
from dataclasses import dataclass, fields
from functools import partial
from typing import TypedDict, Unpack

from . import _abi
from ._abi import lib
from ._handles import Handle, Resource
from ._task import Task
from ._text import Tokenizer
from ._tools import load_onnxruntime, open_or_download
from ._values import PathLike, c_path, c_string, call, integer


class ModelOptions(TypedDict, total=False):
    """The loading flags of the command line. None takes the default."""

    weights: str | None
    backend: str | None
    device: str | None
    provider: str | None
    isa: str | None
    threads: int | None
    workers: int | None
    context: int | None
    draft: PathLike | None
    weight_cache: PathLike | None
    progress: Callable[[float], object] | None
    """Told how far the loading is, from 0 to 1. Returning False cancels it."""


@dataclass(frozen=True)
class ModelInfo:
    """What a model is, how it runs, and its own defaults for generation."""

    vocabulary: int
    context: int
    layers: int
    embedding_width: int
    parameters: int
    weight_bytes: int
    path: str
    format: str
    architecture: str
    weights: str
    backend: str
    isa: str
    device: str
    device_name: str
    temperature: float
    top_p: float
    min_p: float
    typical_p: float
    repetition_penalty: float
    top_k: int
    end_tokens: list[int]
    weight_cache: str


def _describe(model: Handle) -> ModelInfo:
    info = lib.ramet_model_describe(model).contents
    values = {field.name: getattr(info, field.name) for field in fields(ModelInfo)}
    values |= {name: os.fsdecode(value) for name, value in values.items() if isinstance(value, bytes)}
    values["end_tokens"] = info.end_tokens[: info.end_token_count]
    return ModelInfo(**values)


def _c_options(options: ModelOptions) -> _abi.ramet_model_options:
    result = _abi.ramet_model_options(sizeof(_abi.ramet_model_options))
    for name in options:
        value = options[name]  # type: ignore[literal-required]
        if name not in ModelOptions.__annotations__:
            raise TypeError(f"unknown option {name!r}")
        if name in ("threads", "workers", "context"):
            setattr(result, name, integer(name, value or 0, 2**32))
        elif name in ("draft", "weight_cache"):
            setattr(result, name, None if value is None else c_path(value))
        elif name != "progress":
            setattr(result, name, c_string(name, value))
    return result


class Model(Resource):
    """Weights, tokenizer and template, from a path or a Hugging Face name. Engines and threads may share one."""

    def __init__(self, model: PathLike, **options: Unpack[ModelOptions]) -> None:
        path, c_options = c_path(model), _c_options(options)
        if options.get("backend") == "ort":
            load_onnxruntime()

        def load(report: Callable[[float], bool]) -> Handle:
            pointer = c_void_p()
            c_options.progress = _abi.ramet_progress_fn(lambda _, fraction: report(fraction))
            call(lib.ramet_model_open, path, byref(c_options), byref(pointer))
            return Handle(pointer, lib.ramet_model_close)

        progress, pull = options.get("progress"), ["pull", "--backend", options.get("backend") or "native"]
        draft = options.get("draft") or ""
        run = partial(open_or_download, draft, lambda: Task(load, cancel=lambda: None).run(progress), ["pull"])
        self._held = open_or_download(model, run, pull)
        self.info = _describe(self._handle)

    @property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer._borrow(self._handle)
