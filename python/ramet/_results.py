"""What comes out of a turn."""

import json
import math
from collections.abc import Callable
from ctypes import string_at
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _abi
from ._abi import lib

PartKind: TypeAlias = Literal["text", "reasoning", "call"]
_KINDS: tuple[PartKind, ...] = "text", "reasoning", "call"


@dataclass(frozen=True)
class Part:
    """A part of an answer, or in an event a piece of one. A call's `text` is its arguments, as JSON."""

    kind: PartKind
    index: int
    text: str
    id: str | None
    name: str | None
    whole: bool = False
    """Only in a result: a call that may be run, as its text is a JSON object."""


class ToolCall(NamedTuple):
    id: str
    name: str
    arguments: dict[str, Any]


def _reasoning(parts: list[Part]) -> str:
    return "".join(part.text for part in parts if part.kind == "reasoning")


@dataclass(frozen=True)
class Event:
    """A new token. The texts of a turn's events join to the text of its result, and their pieces to its parts."""

    token: int
    text: str
    choice: int
    logprob: float | None
    top_logprobs: dict[int, float]
    parts: list[Part]

    @property
    def reasoning(self) -> str:
        return _reasoning(self.parts)


@dataclass(frozen=True)
class Result:
    """A finished turn. `token_ids` has the end token and those of a stop string; `text` leaves them out."""

    text: str
    token_ids: list[int]
    finish_reason: Literal["stop", "length", "tool_calls", "cancelled"]
    stop: str | None
    parts: list[Part]
    prompt_tokens: int
    cached_tokens: int
    proposed_tokens: int
    accepted_tokens: int
    reasoning_tokens: int
    seed: int
    prefill_seconds: float
    decode_seconds: float
    decode_tokens_per_second: float
    logprobs: list[float] | None
    top_logprobs: list[dict[int, float]] | None
    prompt_logprobs: list[float] | None
    """Nothing predicts the first token, which has NaN here and an empty dict below."""
    prompt_top_logprobs: list[dict[int, float]] | None

    @property
    def reasoning(self) -> str:
        return _reasoning(self.parts)

    @property
    def tool_calls(self) -> list[ToolCall]:
        """The calls that are whole. One that was cut off or is malformed is only in `parts`."""
        calls = (part for part in self.parts if part.whole)
        return [ToolCall(call.id or "", call.name or "", json.loads(call.text)) for call in calls]


Listener: TypeAlias = Callable[[Event], object]
Report: TypeAlias = Callable[[Event], bool]


def _read_top(values: Any, start: int, count: int) -> dict[int, float]:
    return {each.token: each.value for each in values[start : start + count] if not math.isnan(each.value)}


def _read_scores(logprobs: Any, top: Any, count: int, width: int) -> tuple[list[float], list[dict[int, float]]]:
    return logprobs[:count], [_read_top(top, i * width, width) for i in range(count)]


def _read_text(struct: Any) -> str:
    return string_at(struct.text, struct.text_size).decode()


def _read_name(name: bytes | None) -> str | None:
    return None if name is None else name.decode()


def _read_parts(struct: Any) -> list[Part]:
    return [
        Part(
            _KINDS[part.kind],
            part.index,
            _read_text(part),
            _read_name(part.id),
            _read_name(part.name),
            bool(part.flags & _abi.RAMET_PART_WHOLE),
        )
        for part in struct.parts[: struct.part_count]
    ]


def report_to(report: Report, options: _abi.ramet_generate_options) -> None:
    def on_token(_: object, pointer: Any) -> bool:
        event = pointer.contents
        logprob = None if math.isnan(event.logprob) else event.logprob
        top = _read_top(event.top_logprobs, 0, event.top_logprob_count)
        return report(Event(event.token, _read_text(event), event.choice, logprob, top, _read_parts(event)))

    options.on_token = _abi.ramet_token_fn(on_token)


def take_result(pointer: Any, options: _abi.ramet_generate_options) -> Result:
    """Copies a ramet_result, and frees it."""
    try:
        result = pointer.contents
        logprobs = top = prompt_logprobs = prompt_top = None
        width = result.top_logprob_count
        if options.logprobs != _abi.RAMET_UNSET:
            logprobs, top = _read_scores(result.logprobs, result.top_logprobs, result.token_count, width)
        if result.prompt_logprobs:
            scores = result.prompt_logprobs, result.prompt_top_logprobs
            prompt_logprobs, prompt_top = _read_scores(*scores, result.prompt_tokens, width)
        return Result(
            text=_read_text(result),
            token_ids=result.token_ids[: result.token_count],
            finish_reason=result.finish_reason.decode(),
            stop=_read_name(result.stop),
            parts=_read_parts(result),
            prompt_tokens=result.prompt_tokens,
            cached_tokens=result.cached_tokens,
            proposed_tokens=result.proposed_tokens,
            accepted_tokens=result.accepted_tokens,
            reasoning_tokens=result.reasoning_tokens,
            seed=result.seed,
            prefill_seconds=result.prefill_seconds,
            decode_seconds=result.decode_seconds,
            decode_tokens_per_second=result.decode_tokens_per_second,
            logprobs=logprobs,
            top_logprobs=top,
            prompt_logprobs=prompt_logprobs,
            prompt_top_logprobs=prompt_top,
        )
    finally:
        lib.ramet_result_free(pointer)
