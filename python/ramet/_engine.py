"""Engines, and batches of turns."""

import copy
import re
from collections.abc import Callable, Iterable
from ctypes import POINTER, Array, byref, c_void_p, sizeof
from dataclasses import dataclass, fields
from typing import TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from . import _abi
from ._abi import lib
from ._adapter import Adapter
from ._errors import BatchError, Error, Status
from ._generation import GenerateOptions, c_conversation, c_options
from ._handles import Resource
from ._model import Model, ModelOptions
from ._profile import Profile, c_profile
from ._results import Listener, Report, Result, report_to, take_result
from ._session import EngineHandle, Session
from ._task import Task
from ._text import Messages, Tokenizer
from ._values import PathLike, c_path, c_string, call, failure, integer

T = TypeVar("T")


@dataclass(frozen=True)
class EngineStats:
    """As `ramet_engine_stats` in C."""

    threads: int
    workers: int
    sessions: int
    kv_memory: int
    kv_bytes: int
    kv_held_bytes: int
    evicted_pages: int
    computed_tokens: int
    steps: int
    peak_running: int
    running_turns: int
    waiting_turns: int
    kv_running_bytes: int
    preemptions: int
    kv_host_bytes: int


def _bytes(name: str, size: int | str) -> int:
    if isinstance(size, str):
        if not (match := re.fullmatch(r"(\d{1,20}(?:\.\d+)?) ?(?:([KMGT])I?)?B?", size.upper())):
            raise Error(Status.ARGUMENT, f"{name} is {size!r}; it must be a size such as 512M or 2G")
        size = int(float(match[1]) * (1 << 10 * " KMGT".index(match[2] or " ")))
    return integer(name, size, 2**63)


def _session_options(salt: int, adapter: Adapter | None) -> _abi.ramet_session_options:
    options = _abi.ramet_session_options(sizeof(_abi.ramet_session_options), salt=integer("salt", salt, 2**64))
    if adapter is not None:
        if not isinstance(adapter, Adapter):
            raise TypeError(f"adapter must be a ramet.Adapter, not {type(adapter).__name__}")
        options.held = adapter._handle  # Until the session has a reference of its own.
        options.adapter = options.held._as_parameter_
    return options


class _Batch:
    """The sessions of one call, with a place for each one's outcome."""

    def __init__(self, engine: EngineHandle, sessions: Iterable[Session]) -> None:
        self._engine, self._sessions = engine, list(sessions)
        for session in self._sessions:
            if session._engine is not engine:
                raise Error(Status.ARGUMENT, f"session {session.id} belongs to another engine")
        self.size = len(self._sessions)
        self.handles = (_abi.ramet_session * self.size)(*(engine.session(each.id) for each in self._sessions))
        self.outcomes: Array[_abi.ramet_outcome] = (_abi.ramet_outcome * self.size)()

    def cancel(self) -> None:
        for session in self._sessions:
            session._try_cancel()

    def collect(self, take: Callable[[int], T]) -> list[T]:
        outcomes = [
            failure(each.status, each.error) if each.status else take(i) for i, each in enumerate(self.outcomes)
        ]
        results = [each for each in outcomes if not isinstance(each, Error)]
        if len(results) < self.size:
            raise BatchError(outcomes)
        return results


class Engine(Resource):
    """The KV cache, the workers and the sessions of a model: a path, a Hugging Face name, or a loaded `Model`.

    The keywords are the loading flags of the command line. Threads may share an engine.
    """

    _handle: EngineHandle

    def __init__(
        self,
        model: PathLike | Model,
        *,
        kv: str | None = None,
        kv_memory: int | str | None = None,
        kv_host_memory: int | str | None = None,
        chunk: int | None = None,
        draft_tokens: int | None = None,
        **options: Unpack[ModelOptions],
    ) -> None:
        settings = _abi.ramet_engine_options(
            struct_size=sizeof(_abi.ramet_engine_options),
            threads=integer("threads", options.get("threads") or 0, 2**32),
            workers=integer("workers", options.get("workers") or 0, 2**32),
            chunk=integer("chunk", chunk or 0, 2**32),
            kv_memory=_bytes("kv_memory", kv_memory or 0),
            kv_host_memory=_abi.RAMET_UNSET if kv_host_memory is None else _bytes("kv_host_memory", kv_host_memory),
            kv=c_string("kv", kv),
            draft_tokens=integer("draft_tokens", draft_tokens or 0, 2**32),
        )
        if isinstance(model, Model):
            for name in options.keys() - {"threads", "workers"}:
                raise TypeError(f"{name!r} is not an option for a Model that is already loaded")
            self.model = copy.copy(model)  # A reference of our own, so that the caller may close theirs.
        else:
            self.model = Model(model, **options)
        pointer = c_void_p()
        call(lib.ramet_engine_open, self.model._handle, byref(settings), byref(pointer))
        self._held = EngineHandle(pointer, self.model.info.vocabulary, self.model.tokenizer)

    def close(self) -> None:
        """Lets go of the engine. Sessions that are still open go on working, and keep it in memory."""
        super().close()
        self.model.close()

    @property
    def tokenizer(self) -> Tokenizer:
        return copy.copy(self._handle.tokenizer)

    @property
    def stats(self) -> EngineStats:
        stats = _abi.ramet_engine_stats(sizeof(_abi.ramet_engine_stats))
        call(lib.ramet_engine_get_stats, self._handle, byref(stats))
        return EngineStats(**{field.name: getattr(stats, field.name) for field in fields(EngineStats)})

    def set_profile(self, profile: Profile | None) -> None:
        """Adds the steps from now on to `profile`. None ends that."""
        call(lib.ramet_engine_set_profile, self._handle, c_profile(profile))

    def session(self, *, salt: int = 0, adapter: Adapter | None = None) -> Session:
        """An empty session. Sessions share cached prefixes only if their salts and adapters are equal."""
        engine, session = self._handle, _abi.ramet_session()
        call(lib.ramet_session_create, engine, byref(_session_options(salt, adapter)), byref(session))
        return Session(engine, session.id)

    def load_session(
        self, path: PathLike, *, kv: bool = True, salt: int = 0, adapter: Adapter | None = None
    ) -> Session:
        """A session from a file. Without `kv` its tokens are replayed, as a stranger's should be."""
        engine, session, flags = self._handle, _abi.ramet_session(), 0 if kv else _abi.RAMET_FILE_NO_KV
        call(
            lib.ramet_session_load, engine, c_path(path), flags, byref(_session_options(salt, adapter)), byref(session)
        )
        return Session(engine, session.id)

    def _turns(
        self,
        sessions: Iterable[Session],
        conversations: list[Messages] | None,
        options: GenerateOptions,
        on_token: Listener | None,
    ) -> list[Result]:
        batch = _Batch(self._handle, sessions)
        settings = c_options(self._handle.tokenizer, options, is_chat=conversations is not None)
        if conversations is not None and len(conversations) != batch.size:
            raise Error(Status.ARGUMENT, f"there are {batch.size} sessions, but {len(conversations)} conversations")
        chats = [c_conversation(each, options) for each in conversations or ()]

        def work(report: Report) -> list[Result]:
            if on_token is not None:
                report_to(report, settings)
            results = (POINTER(_abi.ramet_result) * batch.size)()
            rest = byref(settings), results, batch.outcomes
            if conversations is None:
                call(lib.ramet_batch_generate, batch.handles, batch.size, *rest)
            else:
                pointers = (c_void_p * batch.size)(*(chat._as_parameter_ for chat in chats))
                call(lib.ramet_batch_chat, batch.handles, batch.size, pointers, *rest)
            return batch.collect(lambda index: take_result(results[index], settings))

        return Task(work, batch.cancel).run(on_token)

    def generate(
        self, sessions: Iterable[Session], *, on_token: Listener | None = None, **options: Unpack[GenerateOptions]
    ) -> list[Result]:
        """Continues the sessions as one batch; the i-th draws as choice i. See `BatchError` for turns that fail."""
        return self._turns(sessions, None, options, on_token)

    def chat(
        self,
        sessions: Iterable[Session],
        conversations: Iterable[Messages],
        *,
        on_token: Listener | None = None,
        **options: Unpack[GenerateOptions],
    ) -> list[Result]:
        """As `generate`, for chats: the i-th session answers the i-th conversation."""
        return self._turns(sessions, list(conversations), options, on_token)

    def logits(self, sessions: Iterable[Session]) -> NDArray[np.float32]:
        """A row for each session, computed as one batch. See `BatchError` for turns that fail."""
        engine = self._handle
        batch = _Batch(engine, sessions)
        rows = np.empty((batch.size, engine.vocabulary), np.float32)
        arguments = batch.handles, batch.size, rows.ctypes, rows.size, batch.outcomes
        Task(lambda _: call(lib.ramet_batch_logits, *arguments), batch.cancel).run()
        batch.collect(lambda index: rows[index])
        return rows
