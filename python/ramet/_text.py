"""Tokenizers and conversations."""

import json
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, c_void_p
from typing import Any, Self, TypeAlias

from . import _abi
from ._abi import lib
from ._handles import Handle, Resource
from ._tools import open_or_download
from ._values import Output, PathLike, TokenIds, c_path, c_tokens, call, utf8

Messages: TypeAlias = Sequence[Mapping[str, Any]] | Mapping[str, Any]
"""A list of messages, or a dict with one as "messages", whose other keys (such as "tools") go to the template."""


def c_messages(messages: Messages) -> Handle:
    text, pointer = utf8(json.dumps(messages, ensure_ascii=False)), c_void_p()
    call(lib.ramet_messages_parse, text, len(text), byref(pointer))
    return Handle(pointer, lib.ramet_messages_free)


def read_messages(messages: Handle) -> list[dict[str, Any]]:
    text = c_char_p()
    call(lib.ramet_messages_json, messages, byref(text))
    try:
        return list(json.loads(text.value or b""))
    finally:
        lib.ramet_free(text)


def _render_flags(generation_prompt: bool, allow_control: bool, continue_last: bool) -> int:
    flags = 0 if generation_prompt else _abi.RAMET_TEXT_NO_GENERATION_PROMPT
    flags |= _abi.RAMET_TEXT_CONTINUE if continue_last else 0
    return flags | (_abi.RAMET_TEXT_ALLOW_CONTROL if allow_control else 0)


class Tokenizer(Resource):
    """A model's vocabulary and chat template, opened without its weights. Threads may share it."""

    def __init__(self, model: PathLike) -> None:
        pointer = c_void_p()
        # Unlike `pull`, the program's `tokenize` downloads no weights.
        open_or_download(model, lambda: call(lib.ramet_tokenizer_open, c_path(model), byref(pointer)), ["tokenize"])
        self._held = Handle(pointer, lib.ramet_tokenizer_close)

    @classmethod
    def _borrow(cls, model: Handle) -> Self:
        tokenizer = cls.__new__(cls)
        # There is nothing to release, but the function that would do so keeps the model alive.
        tokenizer._held = Handle(c_void_p(lib.ramet_model_tokenizer(model)), lambda _: model)
        return tokenizer

    @property
    def size(self) -> int:
        """One more than the largest token id."""
        return int(lib.ramet_tokenizer_size(self._handle))

    @property
    def template(self) -> str | None:
        """The chat template's source."""
        handle = self._handle
        source: bytes | None = lib.ramet_tokenizer_template(handle)
        return None if source is None else source.decode()

    def encode(self, text: str, *, special: bool = True, literal: bool = False) -> list[int]:
        """`special` adds the model's BOS or EOS. With `literal`, text that spells a control token stays text."""
        flags = (0 if special else _abi.RAMET_TEXT_NO_SPECIAL) | (_abi.RAMET_TEXT_LITERAL if literal else 0)
        data, ids = utf8(text), Output()
        call(lib.ramet_tokenizer_encode, self._handle, data, len(data), flags, *ids.places)
        return ids.take_tokens()

    def decode(self, ids: TokenIds, *, special: bool = True) -> str:
        """Without `special`, control tokens are left out."""
        tokens, text, flags = c_tokens(ids), Output(), 0 if special else _abi.RAMET_TEXT_NO_SPECIAL
        call(lib.ramet_tokenizer_decode, self._handle, tokens, len(tokens), flags, *text.places)
        return text.take_bytes().decode()

    def piece(self, id: int) -> bytes:
        """What one token adds in the middle of a text, which need not be whole characters."""
        data = Output()
        call(lib.ramet_tokenizer_piece, self._handle, c_tokens([id])[0], *data.places)
        return data.take_bytes()

    def render(
        self,
        messages: Messages,
        *,
        generation_prompt: bool = True,
        allow_control: bool = False,
        continue_last: bool = False,
    ) -> str:
        """A conversation through the chat template. `continue_last` leaves its last message open."""
        text, flags = Output(), _render_flags(generation_prompt, allow_control, continue_last)
        call(lib.ramet_tokenizer_render, self._handle, c_messages(messages), flags, *text.places, None, None)
        return text.take_bytes().decode()

    def encode_chat(
        self,
        messages: Messages,
        *,
        generation_prompt: bool = True,
        allow_control: bool = False,
        continue_last: bool = False,
    ) -> list[int]:
        """The ids of `render`. A control token that a message spells stays text, unless `allow_control`."""
        ids, flags = Output(), _render_flags(generation_prompt, allow_control, continue_last)
        call(lib.ramet_tokenizer_render, self._handle, c_messages(messages), flags, None, None, *ids.places)
        return ids.take_tokens()
