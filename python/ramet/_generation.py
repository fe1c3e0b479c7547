"""What goes into a turn."""

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from ctypes import c_char_p, sizeof
from typing import Any, Literal

from . import _abi
from ._errors import Error, Status
from ._grammar import GrammarOptions, c_grammar
from ._handles import Handle
from ._text import Messages, Tokenizer, c_messages
from ._values import c_string, c_tokens, integer

_INTEGER_LIMITS = {"max_tokens": 2**63, "seed": 2**63, "top_k": 2**31, "logprobs": 2**31}
_REALS = "temperature", "top_p", "min_p", "typical_p", "repetition_penalty", "frequency_penalty", "presence_penalty"
_FLAGS = {
    "ignore_end": _abi.RAMET_GENERATE_IGNORE_END,
    "allow_control": _abi.RAMET_TEXT_ALLOW_CONTROL,
    "continue_last": _abi.RAMET_TEXT_CONTINUE,
    "score_prompt": _abi.RAMET_GENERATE_SCORE_PROMPT,
    "one_call": _abi.RAMET_GENERATE_ONE_CALL,
}


class GenerateOptions(GrammarOptions, total=False):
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
    score_prompt: bool
    """Report log-probabilities for the prompt's tokens."""
    priority: int | None
    """Higher runs first. It may be negative."""
    ignore_end: bool
    allow_control: bool
    """In a chat, let messages spell control tokens."""
    continue_last: bool
    """In a chat, go on with the last message instead of answering it."""
    tools: Sequence[Mapping[str, Any]] | None
    """For a chat: definitions in OpenAI's form."""
    tool_choice: Literal["auto", "none", "required"] | None
    tool_name: str | None
    """Requires a call of this tool."""
    one_call: bool


def c_options(tokenizer: Tokenizer, options: Mapping[str, Any], is_chat: bool) -> _abi.ramet_generate_options:
    """The markers for "unset", -1 and NaN, are refused as values."""
    for name in options.keys() - GenerateOptions.__annotations__.keys():
        raise TypeError(f"unknown option {name!r}")
    given = {name: value for name, value in options.items() if value is not None}
    if "tools" in given and not is_chat:
        raise TypeError("'tools' is an option of a chat")
    result = _abi.ramet_generate_options(sizeof(_abi.ramet_generate_options))
    result.flags = sum(flag for name, flag in _FLAGS.items() if given.get(name))
    for name, limit in _INTEGER_LIMITS.items():
        setattr(result, name, integer(name, given[name], limit) if name in given else _abi.RAMET_UNSET)
    for name in _REALS:
        if math.isnan(given.get(name, 0)):
            raise Error(Status.ARGUMENT, f"{name} is NaN")
        setattr(result, name, given.get(name, math.nan))
    result.priority = priority = operator.index(given.get("priority", 0))
    if result.priority != priority:
        raise Error(Status.ARGUMENT, f"priority is {priority}; it must fit in 32 bits")
    for name in "tool_choice", "tool_name":
        setattr(result, name, c_string(name, given.get(name)))

    bias = given.get("logit_bias", {})
    pairs = map(_abi.ramet_token_value, c_tokens(bias), bias.values())
    result.logit_bias, result.logit_bias_count = (_abi.ramet_token_value * len(bias))(*pairs), len(bias)
    stop = given.get("stop", ())
    stops = [c_string("a stop string", each) for each in ([stop] if isinstance(stop, str) else stop)]
    result.stop, result.stop_count = (c_char_p * len(stops))(*stops), len(stops)
    if grammar := c_grammar(tokenizer, options):
        result.grammar, result.owned = grammar._as_parameter_, grammar  # Whoever holds the struct holds the grammar.
    return result


def c_conversation(messages: Messages, options: GenerateOptions) -> Handle:
    """The messages of a chat, with the option `tools` among their variables."""
    if (tools := options.get("tools")) is None:
        return c_messages(messages)
    return c_messages({**(messages if isinstance(messages, Mapping) else {"messages": messages}), "tools": tools})
