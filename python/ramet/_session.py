"""Sessions: conversations that grow, go back and branch."""

import weakref
from collections.abc import Callable
from ctypes import POINTER, byref, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _abi
from ._abi import lib
from ._errors import Error, Status
from ._generation import GenerateOptions, c_conversation, c_options
from ._handles import Handle, when_collected
from ._results import Event, Listener, Report, Result, report_to, take_result
from ._stream import Stream
from ._task import Task
from ._text import Messages, Tokenizer, read_messages
from ._values import Output, PathLike, TokenIds, c_path, c_tokens, call, integer, utf8


class Checkpoint(NamedTuple):
    """A position and a hash of the tokens before it. It holds in any session that starts with those tokens."""

    position: int
    hash: int


@dataclass(frozen=True, eq=False)
class Score:
    """For each token of a continuation: its log-probability, and whether greedy decoding would have chosen it."""

    token_ids: list[int]
    logprobs: list[float]
    is_top: list[bool]
    logits: NDArray[np.float32] | None
    """If asked for: the row that predicts each token, and the one after the last."""


class EngineHandle(Handle):
    """An engine, with what its sessions need to know of its model."""

    def __init__(self, pointer: c_void_p, vocabulary: int, tokenizer: Tokenizer) -> None:
        super().__init__(pointer, lib.ramet_engine_close)
        self.vocabulary = vocabulary
        self.tokenizer = tokenizer

    def session(self, id: int) -> _abi.ramet_session:
        session = _abi.ramet_session(self._as_parameter_, id)
        session.owner = self  # Whoever holds the struct holds the engine.
        return session


def _position(name: str, value: int) -> int:
    return integer(name, value, _abi.RAMET_AT_END, Status.RANGE)


class Session:
    """One conversation, made by `Engine.session`, `Engine.load_session` or `fork`. It serves one call at a time."""

    def __init__(self, engine: EngineHandle, id: int) -> None:
        self.id = id
        # Only the finalizer holds the engine, so that a closed session does not keep a model in memory.
        self._release = when_collected(self, lib.ramet_session_close, engine.session(id), None)
        self._find_engine = weakref.ref(engine)
        self._streams: weakref.WeakSet[Stream] = weakref.WeakSet()
        self._closed = False

    @property
    def _engine(self) -> EngineHandle:
        if (engine := self._find_engine()) is None:
            raise Error(Status.NOT_FOUND, f"session {self.id} and its engine are closed")
        return engine

    def _call(self, function: Callable[..., int], *arguments: object) -> None:
        call(function, self._engine.session(self.id), *arguments)

    def _try_cancel(self) -> None:
        if engine := self._find_engine():
            lib.ramet_session_cancel(engine.session(self.id), None)

    def _run(self, function: Callable[..., int], *arguments: object) -> None:
        Task(lambda _: self._call(function, *arguments), self._try_cancel).run()

    # The history.

    def append(self, input: str | TokenIds, /, *, literal: bool = False) -> None:
        """Adds text or token ids. With `literal`, text that spells a control token stays text."""
        if isinstance(input, str):
            text = utf8(input)
            self._call(lib.ramet_session_append_text, text, len(text), _abi.RAMET_TEXT_LITERAL if literal else 0)
        else:
            tokens = c_tokens(input)
            self._call(lib.ramet_session_append, tokens, len(tokens))

    def replace(self, ids: TokenIds) -> None:
        """Makes `ids` the history, and keeps what was computed for the prefix that it shares with the old one."""
        tokens = c_tokens(ids)
        self._call(lib.ramet_session_replace, tokens, len(tokens))

    @property
    def tokens(self) -> list[int]:
        ids = Output()
        self._call(lib.ramet_session_tokens, *ids.places)
        return ids.take_tokens()

    @property
    def token_count(self) -> int:
        count = c_size_t()
        self._call(lib.ramet_session_token_count, byref(count))
        return count.value

    @property
    def messages(self) -> list[dict[str, Any]]:
        """Those of the last chat turn, with its reply, less any that a rewind has cut into."""
        pointer = c_void_p()
        self._call(lib.ramet_session_messages, byref(pointer))
        return read_messages(Handle(pointer, lib.ramet_messages_free))

    @property
    def metadata(self) -> bytes:
        """Bytes of your own, which travel with the session into its forks and files."""
        data = Output()
        self._call(lib.ramet_session_metadata, *data.places)
        return data.take_bytes()

    @metadata.setter
    def metadata(self, value: bytes) -> None:
        data = memoryview(value).tobytes()
        self._call(lib.ramet_session_set_metadata, data, len(data))

    # Running the model.

    def logits(self) -> NDArray[np.float32]:
        """Those of the next token."""
        row = np.empty(self._engine.vocabulary, np.float32)
        self._run(lib.ramet_session_logits, row.ctypes, row.size)
        return row

    def score(self, input: str | TokenIds, /, *, logits: bool = False) -> Score:
        """Scores text or token ids as a continuation of the history, which does not change."""
        engine = self._engine
        tokens = c_tokens(engine.tokenizer.encode(input, special=False) if isinstance(input, str) else input)
        scores = (_abi.ramet_token_score * len(tokens))()
        rows = np.empty((len(tokens) + 1, engine.vocabulary), np.float32) if logits else None
        room = (None, 0) if rows is None else (rows.ctypes, rows.size)
        self._run(lib.ramet_session_score, tokens, len(tokens), scores, *room)
        return Score(list(tokens), [each.logprob for each in scores], [bool(each.is_top) for each in scores], rows)

    def _turn(self, messages: Messages | None, options: GenerateOptions, events: bool) -> Task[Event, Result]:
        settings = c_options(self._engine.tokenizer, options, is_chat=messages is not None)
        conversation = None if messages is None else c_conversation(messages, options)

        def work(report: Report) -> Result:
            if events:
                report_to(report, settings)
            result = POINTER(_abi.ramet_result)()
            if conversation is None:
                self._call(lib.ramet_session_generate, byref(settings), byref(result))
            else:
                self._call(lib.ramet_session_chat, conversation, byref(settings), byref(result))
            return take_result(result, settings)

        return Task(work, self._try_cancel)

    def generate(self, *, on_token: Listener | None = None, **options: Unpack[GenerateOptions]) -> Result:
        """Continues the history. `on_token` gets each `Event`, and may return False to cancel the turn."""
        return self._turn(None, options, on_token is not None).run(on_token)

    def chat(
        self, messages: Messages, *, on_token: Listener | None = None, **options: Unpack[GenerateOptions]
    ) -> Result:
        """Answers a whole conversation, which becomes the history. Only what differs from the old one is computed."""
        return self._turn(messages, options, on_token is not None).run(on_token)

    def stream(self, messages: Messages | None = None, **options: Unpack[GenerateOptions]) -> Stream:
        """As `generate`, or with messages as `chat`, a token at a time."""
        stream = Stream(self._turn(messages, options, events=True))
        self._streams.add(stream)
        return stream

    def cancel(self) -> None:
        """Ends the running turn, if there is one, at its next token or prefill chunk. Meant for another thread."""
        self._call(lib.ramet_session_cancel)

    # Going back and branching.

    def checkpoint(self) -> Checkpoint:
        mark = _abi.ramet_checkpoint()
        self._call(lib.ramet_session_checkpoint, byref(mark))
        return Checkpoint(mark.position, mark.hash)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Rewinds to a checkpoint. It is stale if the history no longer starts with its tokens."""
        numbers = [integer("a part of the checkpoint", each, 2**64) for each in checkpoint]
        self._call(lib.ramet_session_restore, _abi.ramet_checkpoint(*numbers))

    def rewind_by(self, count: int) -> None:
        self._call(lib.ramet_session_rewind_by, _position("the number of tokens to rewind by", count))

    def rewind_to(self, position: int) -> None:
        self._call(lib.ramet_session_rewind_to, _position("the position to rewind to", position))

    def reset(self) -> None:
        """Drops the tokens and the messages. The id, the salt and the metadata stay."""
        self._call(lib.ramet_session_reset)

    def fork(self, at: int | None = None) -> "Session":
        """A new session from the first `at` tokens, or from all. The two share memory until they differ."""
        engine, branch = self._engine, _abi.ramet_session()
        position = _abi.RAMET_AT_END if at is None else _position("the position to fork at", at)
        self._call(lib.ramet_session_fork, position, byref(branch))
        return Session(engine, branch.id)

    def save(self, path: PathLike, *, kv: bool = True) -> None:
        """Replaces `path` atomically. Without `kv` the file is small, and its tokens are replayed after a load."""
        self._call(lib.ramet_session_save, c_path(path), 0 if kv else _abi.RAMET_FILE_NO_KV)

    def close(self) -> None:
        """Ends the session and its streams. Any later call, a second `close` too, fails as not found."""
        for stream in list(self._streams):
            stream.close()
        self._call(lib.ramet_session_close)
        self._closed = True
        self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._closed:
            self.close()
