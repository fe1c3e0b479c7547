"""Parameters between tags, where a string has no quotes and only its schema tells what a value is."""

import json

import jsonschema
import pytest
import tool_helpers
from tool_helpers import TAGGED, function, parameter, tool

read = tool_helpers.read

STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def ask(read, properties, values, beside=None, **fields):
    tools = [tool("f", properties, **fields)]
    tools[0]["function"]["parameters"] |= beside or {}
    answer = function("f", *map(parameter, values, values.values()))
    return read(TAGGED, answer, tools=tools, constrain=True, tool_choice="required")


def arguments(reply):
    return json.loads(reply["parts"][0]["text"])


def test_the_schema_tells_a_string_from_a_number(read):
    optional = {"anyOf": [STRING, NULL]}
    properties = {"a": optional, "b": optional, "c": {"$ref": "#/$defs/Size"}, "d": {"$ref": "#/$defs/Loop"}}
    properties["e"] = {"$ref": "#/properties/a"}
    shelf = {"$defs": {"Size": {"enum": ["1", "2"]}, "Loop": {"$ref": "#/$defs/Loop"}}}
    reply = ask(read, properties, {"a": "12", "b": "None", "c": "1", "d": "1", "e": "1"}, shelf)
    assert arguments(reply) == {"a": "12", "b": None, "c": "1", "d": 1, "e": "1"}


def test_a_reference_may_have_percent_escapes(read):
    reply = ask(read, {"a": {"$ref": "#/$defs/Box%5Bstr%5D"}}, {"a": "12"}, {"$defs": {"Box[str]": STRING}})
    assert arguments(reply) == {"a": "12"}


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("most", [2**64 - 1, 18446744073709552000])
def test_a_schema_and_a_call_may_have_integers_past_64_bits(read, most, strict):
    properties = {"a": INTEGER | {"minimum": -9223372036854776000, "maximum": most}}
    reply = ask(read, properties, {"a": str(most)}, strict=strict)
    assert (arguments(reply), reply["allows"]) == ({"a": most}, True)
    assert f"<maximum>{most}</maximum>" in reply["prompt"]
    assert not ask(read, properties, {"a": str(most + 1)}, strict=strict)["allows"]


def test_the_quotes_of_a_string_are_its_own_unless_the_tool_is_strict(read):
    for text in '"use strict"', "bare":
        reply = ask(read, {"old": STRING | {"minLength": 1}}, {"old": text})
        assert (arguments(reply), reply["allows"]) == ({"old": text}, True)
    assert arguments(ask(read, {"old": STRING | {"minLength": 1}}, {"old": '"a"'}, strict=True)) == {"old": "a"}


@pytest.mark.parametrize(
    ("schema", "value", "strict"),
    [(STRING | {"minLength": 1}, 'a"</parameter>b', True), ({"type": "array"}, ["</parameter>", 1], False)],
)
def test_a_closing_tag_inside_a_string_of_json_is_data(read, schema, value, strict):
    reply = ask(read, {"a": schema, "b": INTEGER}, {"a": json.dumps(value), "b": "1"}, strict=strict)
    assert (arguments(reply), reply["allows"]) == ({"a": value, "b": 1}, True)


@pytest.mark.parametrize(
    "schema",
    [
        STRING | {"enum": ["a", None]},
        STRING | {"anyOf": [STRING, NULL]},
        {"enum": ["a"], "anyOf": [STRING, NULL]},
        {"anyOf": [{"enum": ["a"]}, STRING]},
        {"type": ["string", "null"], "enum": ["a", None], "deprecated": True},
        {"$ref": "#/properties/other"},
        {"type": "array", "items": {"$ref": "#"}},
        {"type": "object", "properties": {"other": NULL, "again": {"$ref": "#/properties/other"}}},
    ],
)
def test_a_strict_tool_takes_exactly_its_valid_values(read, schema):
    properties = {"other": INTEGER, "value": schema}
    judge = jsonschema.Draft202012Validator({"type": "object", "properties": properties})
    values = ["a", "b", None, 1, [{"other": 1}], [{"other": "a"}], {"again": 1}, {"again": None}]
    texts = ["a", "b", "None", *map(json.dumps, values)]
    replies = [ask(read, properties, {"value": text}, {"$comment": "Any"}, strict=True) for text in texts]
    taken = [arguments(reply) for reply in replies if reply["allows"]]
    assert all(map(judge.is_valid, taken))
    assert all(({"value": value} in taken) == judge.is_valid({"value": value}) for value in values)


@pytest.mark.parametrize(
    ("properties", "beside", "words"),
    [
        ({"a": STRING}, {"required": ["b"]}, '"required" names "b"'),
        ({"a>b": STRING}, {}, '"a>b" cannot stand in a tag'),
        ({"a": STRING}, {"minProperties": 1}, '"minProperties" cannot be enforced'),
    ],
)
def test_what_tags_cannot_enforce_is_named(read, properties, beside, words):
    assert words in ask(read, properties, {}, beside, strict=True)["error"]
    assert ask(read, properties, {}, beside)["allows"]


def test_a_long_enum_is_within_the_limits(read):
    words = {"enum": [f"word {i}" for i in range(3000)]}
    verdicts = [ask(read, {"a": words}, {"a": f"word {i}"}, strict=True)["allows"] for i in (2999, 3000)]
    assert verdicts == [True, False]
