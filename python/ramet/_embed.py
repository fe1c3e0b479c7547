"""Embeddings."""

import copy
from collections.abc import Callable, Iterable
from ctypes import Array, addressof, byref, c_int32, c_void_p, sizeof
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from . import _abi
from ._abi import lib
from ._handles import Handle, Resource
from ._model import Model, ModelOptions
from ._profile import Profile, c_profile
from ._task import Task
from ._values import PathLike, TokenIds, c_string, c_tokens, call, integer, utf8


def _c_input(held: bytes | Array[c_int32]) -> _abi.ramet_embed_input:
    if isinstance(held, bytes):
        return _abi.ramet_embed_input(text=held, size=len(held))
    return _abi.ramet_embed_input(ids=addressof(held), size=len(held))


class Embedder(Resource):
    """An encoder, ready to run: a path, a Hugging Face name, or a loaded `Model`. Threads may share one."""

    def __init__(self, model: PathLike | Model, *, chunk: int | None = None, **options: Unpack[ModelOptions]) -> None:
        settings = _abi.ramet_embedder_options(
            struct_size=sizeof(_abi.ramet_embedder_options),
            threads=integer("threads", options.get("threads") or 0, 2**32),
            chunk=integer("chunk", chunk or 0, 2**32),
        )
        if isinstance(model, Model):
            for name in options.keys() - {"threads"}:
                raise TypeError(f"{name!r} is not an option for a Model that is already loaded")
        self.model = copy.copy(model) if isinstance(model, Model) else Model(model, **options)
        pointer = c_void_p()
        call(lib.ramet_embedder_open, self.model._handle, byref(settings), byref(pointer))
        self._held = Handle(pointer, lib.ramet_embedder_close)

    def close(self) -> None:
        """Lets go of the embedder and its model."""
        super().close()
        self.model.close()

    def set_profile(self, profile: Profile | None) -> None:
        """Adds the steps from now on to `profile`. None ends that."""
        call(lib.ramet_embedder_set_profile, self._handle, c_profile(profile))

    def embed(
        self,
        inputs: str | Iterable[str | TokenIds],
        *,
        dimensions: int | None = None,
        normalize: bool | None = None,
        truncate: bool = False,
        pooling: str | None = None,
        prompt_name: str | None = None,
        prompt: str | None = None,
        progress: Callable[[float], object] | None = None,
    ) -> NDArray[np.float32]:
        """A row for each text or list of token ids; for one string, a vector. None takes the model's own setting."""
        items = [inputs] if isinstance(inputs, str) else inputs
        held = [utf8(item) if isinstance(item, str) else c_tokens(item) for item in items]
        c_inputs = (_abi.ramet_embed_input * len(held))(*map(_c_input, held))
        options = _abi.ramet_embed_options(
            struct_size=sizeof(_abi.ramet_embed_options),
            dimensions=integer("dimensions", dimensions or 0, 2**32),
            normalize=-1 if normalize is None else bool(normalize),
            truncate=bool(truncate),
            pooling=c_string("pooling", pooling),
            prompt_name=c_string("prompt_name", prompt_name),
            prompt=c_string("prompt", prompt),
        )
        width = self.model.info.embedding_width
        vectors = np.empty((len(held), min(dimensions or width, width)), np.float32)
        handle = self._handle

        def work(report: Callable[[float], bool]) -> None:
            options.progress = _abi.ramet_progress_fn(lambda _, fraction: report(fraction))
            call(lib.ramet_embed, handle, c_inputs, len(held), byref(options), vectors.ctypes.data, vectors.size, None)

        if len(held) > 1 or progress:
            Task(work, cancel=lambda: None).run(progress)
        else:  # One input is one step, which nothing could interrupt.
            work(lambda _: True)
        return vectors.reshape(-1) if isinstance(inputs, str) else vectors
