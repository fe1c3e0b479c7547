"""Structured output."""

import json
from collections.abc import Iterable, Mapping
from ctypes import byref, c_void_p
from typing import Any, Protocol, TypeAlias, TypedDict, Unpack

from . import _abi
from ._abi import lib
from ._handles import Handle, Resource
from ._text import Tokenizer
from ._values import call, utf8


class HasSchema(Protocol):
    """Such as a Pydantic class."""

    def model_json_schema(self) -> Mapping[str, Any]: ...


Schema: TypeAlias = Mapping[str, Any] | bool | str | HasSchema


class GrammarOptions(TypedDict, total=False):
    """What an answer's text must be. Give one."""

    json: bool
    """Any JSON value."""
    schema: Schema | None
    """A JSON Schema: as a dict, as text, or a class with `model_json_schema`."""
    regex: str | None
    choices: Iterable[str] | None
    grammar: "str | Grammar | None"
    """GBNF, or one that is compiled already."""


def _source(name: str, value: Any) -> tuple[int, str]:
    if name == "schema":
        schema = value.model_json_schema() if hasattr(value, "model_json_schema") else value
        return _abi.RAMET_GRAMMAR_SCHEMA, schema if isinstance(schema, str) else json.dumps(schema)
    if name == "choices":
        if isinstance(value, str):
            raise TypeError("choices must be a list of strings, not one string")
        return _abi.RAMET_GRAMMAR_CHOICES, json.dumps(list(value))
    if name == "json":
        if value is not True:
            raise TypeError("json must be True or False; give a schema as schema=")
        return _abi.RAMET_GRAMMAR_JSON, ""
    return _abi.RAMET_GRAMMAR_REGEX if name == "regex" else _abi.RAMET_GRAMMAR_GBNF, value


def c_grammar(tokenizer: Tokenizer, options: Mapping[str, Any]) -> Handle | None:
    """The grammar that some options ask for, if they do."""
    given = [name for name in GrammarOptions.__annotations__ if options.get(name) is not None]
    given = [name for name in given if name != "json" or options[name] is not False]
    if len(given) > 1:
        raise TypeError(f"{given[0]!r} and {given[1]!r} cannot both be given")
    if not given:
        return None
    if isinstance(value := options[given[0]], Grammar):
        return value._handle
    kind, text = _source(given[0], value)
    source, pointer, vocabulary = utf8(text), c_void_p(), tokenizer._handle
    call(lib.ramet_grammar_compile, vocabulary, kind, source, len(source), byref(pointer))
    # The function that frees it keeps the tokenizer alive until then.
    return Handle(pointer, lambda grammar: (lib.ramet_grammar_free(grammar), vocabulary))


class Grammar(Resource):
    """A constraint compiled once, for any number of turns as `grammar=`. `tokenizer` is that of their engine."""

    def __init__(self, tokenizer: Tokenizer, **options: Unpack[GrammarOptions]) -> None:
        for name in options.keys() - GrammarOptions.__annotations__.keys():
            raise TypeError(f"unknown option {name!r}")
        self._held = c_grammar(tokenizer, options)
        if self._held is None:
            raise TypeError(f"a Grammar needs one of {', '.join(GrammarOptions.__annotations__)}")
