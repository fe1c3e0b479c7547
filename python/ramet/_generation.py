"""What goes into a turn and what comes out of it."""

import math
from collections.abc import Callable, Iterable, Mapping
from ctypes import c_char_p, sizeof, string_at
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypedDict

from . import _abi
from ._abi import lib
from ._errors import Error, Status
from ._values import c_string, c_tokens, integer

_INTEGER_LIMITS = {"max_tokens": 2**63, "seed": 2**63, "top_k": 2**31, "logprobs": 2**31}
_REALS = "temperature", "top_p", "min_p", "typical_p", "repetition_penalty", "frequency_penalty", "presence_penalty"
_FLAGS = {"ignore_end": _abi.RAMET_GENERATE_IGNORE_END, "allow_control": _abi.RAMET_TEXT_ALLOW_CONTROL}


class GenerateOptions(TypedDict, total=False):
    """An option that is left out, or is None, takes the model's own default."""

    max_tokens: int | None
    seed: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    typical_p: float | None
    repetition_penalty: float | None
    frequency_penalty: float | None
    presence_penalty: float | None
    logit_bias: Mapping[int, float] | None
    stop: str | Iterable[str] | None
    logprobs: int | None
    """Report each token's log-probability, and this many of the likeliest tokens."""
    ignore_end: bool
    allow_control: bool
    """In a chat, let messages spell control tokens."""


@dataclass(frozen=True)
class Event:
    """A new token. The texts of a turn's events join to the text of its result."""

    token: int
    text: str
    choice: int
    logprob: float | None
    top_logprobs: dict[int, float]


@dataclass(frozen=True)
class Result:
    """A finished turn. `token_ids` has the end token and those of a stop string; `text` leaves them out."""

    text: str
    token_ids: list[int]
    finish_reason: Literal["stop", "length", "cancelled"]
    prompt_tokens: int
    cached_tokens: int
    seed: int
    prefill_seconds: float
    decode_seconds: float
    decode_tokens_per_second: float
    logprobs: list[float] | None
    top_logprobs: list[dict[int, float]] | None


Listener: TypeAlias = Callable[[Event], object]
Report: TypeAlias = Callable[[Event], bool]


def c_options(options: Mapping[str, Any]) -> _abi.ramet_generate_options:
    """The markers for "unset", -1 and NaN, are refused as values."""
    for name in options.keys() - GenerateOptions.__annotations__.keys():
        raise TypeError(f"unknown option {name!r}")
    given = {name: value for name, value in options.items() if value is not None}
    result = _abi.ramet_generate_options(sizeof(_abi.ramet_generate_options))
    result.flags = sum(flag for name, flag in _FLAGS.items() if given.get(name))
    for name, limit in _INTEGER_LIMITS.items():
        setattr(result, name, integer(name, given[name], limit) if name in given else _abi.RAMET_UNSET)
    for name in _REALS:
        if math.isnan(given.get(name, 0)):
            raise Error(Status.ARGUMENT, f"{name} is NaN")
        setattr(result, name, given.get(name, math.nan))

    bias = given.get("logit_bias", {})
    pairs = map(_abi.ramet_token_value, c_tokens(bias), bias.values())
    result.logit_bias, result.logit_bias_count = (_abi.ramet_token_value * len(bias))(*pairs), len(bias)
    stop = given.get("stop", ())
    stops = [c_string("a stop string", each) for each in ([stop] if isinstance(stop, str) else stop)]
    result.stop, result.stop_count = (c_char_p * len(stops))(*stops), len(stops)
    return result


def _read_top(values: Any, start: int, count: int) -> dict[int, float]:
    return {each.token: each.value for each in values[start : start + count]}


def report_to(report: Report, options: _abi.ramet_generate_options) -> None:
    def on_token(_: object, pointer: Any) -> bool:
        event = pointer.contents
        text = string_at(event.text, event.text_size).decode()
        logprob = None if math.isnan(event.logprob) else event.logprob
        top = _read_top(event.top_logprobs, 0, event.top_logprob_count)
        return report(Event(event.token, text, event.choice, logprob, top))

    options.on_token = _abi.ramet_token_fn(on_token)


def take_result(pointer: Any, options: _abi.ramet_generate_options) -> Result:
    """Copies a ramet_result, and frees it."""
    try:
        result, scored = pointer.contents, options.logprobs != _abi.RAMET_UNSET
        count, width = result.token_count, result.top_logprob_count
        return Result(
            text=string_at(result.text, result.text_size).decode(),
            token_ids=result.token_ids[:count],
            finish_reason=result.finish_reason.decode(),
            prompt_tokens=result.prompt_tokens,
            cached_tokens=result.cached_tokens,
            seed=result.seed,
            prefill_seconds=result.prefill_seconds,
            decode_seconds=result.decode_seconds,
            decode_tokens_per_second=result.decode_tokens_per_second,
            logprobs=result.logprobs[:count] if scored else None,
            top_logprobs=[_read_top(result.top_logprobs, i * width, width) for i in range(count)] if scored else None,
        )
    finally:
        lib.ramet_result_free(pointer)
