"""JSON Schemas: what a grammar lets through is valid for the jsonschema package, and what is valid gets through."""

import base64
import datetime
import ipaddress
import json
import random
import urllib.parse
import uuid
from decimal import Decimal

import grammars
import jsonschema
import pytest
import schemas
from grammars import Refusal
from pydantic import TypeAdapter

CHECKED_FORMATS = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])


@pytest.fixture(scope="module")
def driver(build):
    with grammars.Driver(build, grammars.byte_level()) as started:
        yield started


def validator(schema):
    return jsonschema.validators.validator_for(schema)(schema, format_checker=CHECKED_FORMATS)


def spellings(document):
    return [
        json.dumps(document),
        json.dumps(document, separators=(",", ":"), ensure_ascii=False),
        json.dumps(document, indent=4, ensure_ascii=False),
        json.dumps(document, indent="\t").replace("\n", "\r\n"),
    ]


@pytest.mark.parametrize("part", range(4))
def test_answers_are_valid_and_valid_documents_are_accepted(driver, part):
    cases = schemas.every_schema(300)[part::4]
    finished = 0
    for schema, documents in cases:
        judge = validator(schema)
        texts = [text for document in documents for text in spellings(document)]
        assert all(map(judge.is_valid, documents)), schema
        assert driver.accepted("schema", schema, texts) == texts, schema
        answers = driver.walks("schema", schema, range(8))
        finished += len(answers)
        for answer in answers:
            assert judge.is_valid(json.loads(answer)), (schema, answer)
    assert finished > 7.5 * len(cases)  # A random walk may never hit on what an unanchored pattern wants.


VALUES = [None, True, False, 0, 1, 2, 3, 6, -1, 2.5, "", "a", "ab", "b", "é", "😀", "😀😀", "a\nb", "xaby"]
VALUES += [[], [1], ["a"], [1, "a"], [1, 2], [1, "a", 3], [[]], {}, {"a": 1}, {"a": "x"}, {"b": 1}, {"c": 1}]
VALUES += [{"a": 1, "b": 2}, {"a": 1, "b": "x"}, {"a": 1, "b": 2, "c": 3}, {"a": {"a": {}}}, {"a": 1, "cc": 1}]
INTEGER, STRING = {"type": "integer"}, {"type": "string"}
ABC = {"properties": {"a": {}, "b": {}, "c": {}}, "additionalProperties": False}


@pytest.mark.parametrize(
    "schema",
    [
        True,
        {"type": "string", "enum": ["a", 1, None, "ab"], "maxLength": 1},
        {"enum": [1, 2, 3, 2.5, "a", [1], {"a": 1}, {"a": "x"}], "minimum": 2, "additionalProperties": STRING},
        {"const": None},
        {"enum": [1, 2], "const": 2.0},
        {"type": "integer", "enum": [1.0, 2.5]},
        {"minLength": 1, "maxLength": 1},
        {"pattern": "ab"},
        {"pattern": "^a$|^$|b$"},
        {"allOf": [{"multipleOf": 2}, {"multipleOf": 3}]},
        {"$ref": "#/$defs/a~1b%20c", "maximum": 2, "$defs": {"a/b c": INTEGER | {"minimum": 1}}},
        {"prefixItems": [INTEGER, STRING], "items": False},
        {"prefixItems": [INTEGER], "items": STRING, "minItems": 2},
        {"prefixItems": [INTEGER, False]},
        {"allOf": [{"prefixItems": [INTEGER]}, {"items": {"type": "number"}, "maxItems": 2}]},
        {"uniqueItems": True, "maxItems": 1},
        {"allOf": [{"properties": {"a": INTEGER}}, {"properties": {"b": STRING}, "required": ["b"]}]},
        {"allOf": [{"properties": {"a": {}}, "additionalProperties": False}, {"properties": {"b": {}}}]},
        {"properties": {"a": False}},
        {"required": ["a"], "additionalProperties": INTEGER},
        {"properties": {"a": {}}, "patternProperties": {"a|b": INTEGER, "^c$": False}},
        {"propertyNames": {"anyOf": [{"const": "a"}, {"minLength": 2}]}},
        {"propertyNames": False},
        {"minProperties": 1, "maxProperties": 2},
        ABC | {"minProperties": 2},
        ABC | {"maxProperties": 1},
        {"properties": {"a": {}}, "required": ["a"], "minProperties": 2, "maxProperties": 2},
        {"type": "object", "properties": {"a": {"$ref": "#"}}},
        {"oneOf": [INTEGER | {"maximum": 1}, INTEGER | {"minimum": 3}, STRING]},
        {"anyOf": [STRING, {"type": "object", "properties": {"a": {"$ref": "#/anyOf/1"}}, "required": ["a"]}]},
        {"x-anything": 1, "title": "t", "default": 3, "$defs": {"unused": {"if": {}}}, "type": "null"},
    ],
)
def test_a_schema_accepts_exactly_its_valid_values(driver, schema):
    valid = [json.dumps(value) for value in VALUES if validator(schema).is_valid(value)]
    assert driver.accepted("schema", schema, [json.dumps(value) for value in VALUES]) == valid


def signed(sizes):
    return [sign + size for sign in ("", "-") for size in sizes.split()]


@pytest.mark.parametrize("edge", [2**63, 2**64 - 1, 2**64, -(2**63), -9223372036854776000, 10**30, 10**40 + 1])
@pytest.mark.parametrize("keyword", ["minimum", "maximum", "exclusiveMaximum", "const"])
def test_integers_past_64_bits_are_exact(driver, keyword, edge):
    schema = {"type": "integer", keyword: edge}
    values = [0, edge - 1, edge, edge + 1]
    valid = [str(value) for value in values if validator(schema).is_valid(value)]
    assert driver.accepted("schema", schema, [*map(str, values)]) == valid


def test_bounds_on_numbers_agree_with_decimal_arithmetic(driver):
    choose = random.Random(0).choice
    limits = [0, 1, -1, 0.5, -0.05, 9, 10, 99.99, 100, 1e-7, -2.5e-9, 1234.5678, 3e20, -1e21, 2**63 - 1]
    sizes = "1 5 9 10 11 99 100 101 1234 1235 9223372036854775807 9223372036854775808 300000000000000000000"
    whole = ["0", *signed(sizes)]
    sizes = "0.5 0.50 0.49 0.05 0.051 0.0000001 0.00000009 1.0 99.99 99.991 99.9 1234.5678 1234.56781 0.15 2.25"
    decimal = [*whole, "0.0", *signed(sizes)]
    sizes = "1e-07 1E-7 9.9e-8 1.1e-7 2.5e-9 2.51e-09 5e-1 1e0 1e+00 1e1 9.999e+1 3e20 3.1e20 1e+21 1e100"
    scientific = decimal + signed(sizes)
    for _ in range(300):
        schema = {"type": choose(["integer", "number"])}
        for names in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
            schema |= choose([{}, {names[0]: choose(limits)}, {names[1]: choose(limits[:-1])}])
        schema |= choose([{}, {}, {"multipleOf": choose([5, 0.01, 0.15, 2.5, 100])}])
        texts = whole if schema["type"] == "integer" else decimal if "multipleOf" in schema else scientific
        judge = validator(json.loads(json.dumps(schema), parse_float=Decimal))
        valid = [text for text in texts if judge.is_valid(json.loads(text, parse_float=Decimal))]
        assert driver.accepted_or_none("schema", schema, texts) == valid, schema


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        ({"exclusiveMaximum": 1}, "0.99999999999999999999"),
        ({"exclusiveMinimum": 0}, "1e-400"),
        ({"minimum": 1, "exclusiveMinimum": True}, "1"),
        ({"properties": {"a": INTEGER}}, '{"a":1,"a":"x"}'),
        ({"properties": {"a": INTEGER}}, '{"\\u0061":"x"}'),
        ({"properties": {"é": INTEGER}}, '{"\\u00E9":"x"}'),
        ({"minLength": 2}, '"\\ud83d\\ude00"'),
        ({}, '"\\ud83d"'),
        ({}, '"\\ude00"'),
        ({}, '"\n"'),
        ({}, "01"),
        ({}, "[1,]"),
        ({}, "[  1]"),
        ({}, "[\n\n1]"),
        ({}, "[\n" + " " * 129 + "1]"),
        ({}, "1 "),
        ({"format": "date"}, '"2023-02-29"'),
        ({"format": "date"}, '"1900-02-29"'),
    ],
)
def test_a_text_that_only_looks_right_is_refused(driver, schema, text):
    assert driver.accepted("schema", schema, [text, "true"]) == ["true"]


@pytest.mark.parametrize("divisor", [86400, 9999991, 10**7, 0.997])
@pytest.mark.parametrize("bounds", [(-(2**53), 2**53), (123456789, 987654321), (0, 10**12)])
def test_a_large_divisor_within_bounds_stays_inside_the_limits(driver, divisor, bounds):
    schema = {"type": "number", "multipleOf": divisor, "minimum": bounds[0], "maximum": bounds[1]}
    answers = [Decimal(text) for text in driver.walks("schema", schema, range(2))]
    assert answers
    assert all(bounds[0] <= n <= bounds[1] and n % Decimal(str(divisor)) == 0 for n in answers)


def test_any_json_takes_every_escape_and_any_depth(driver):
    texts = ['"\\/\\u0041\\b\\uD83D\\ude00"', "-0.0E+10", "[\n" + " " * 128 + "1]", '[{"a":' * 3000 + "0" + "}]" * 3000]
    assert driver.accepted("json", "", texts) == texts


def test_pydantic_reads_a_union_whose_tags_have_defaults(driver):
    answers = driver.walks("schema", schemas.Shelter.model_json_schema(), range(20))
    pets = {type(pet) for answer in answers for pet in schemas.Shelter.model_validate_json(answer).pets}
    assert pets == {schemas.Cat, schemas.Dog}


LONG = "x" * 400_000
LONG_READS = {
    "reference": {"type": "null", "$ref": f"#/$defs/{LONG}"},
    "name": {"type": "object", "required": [LONG], "minProperties": 1, "maxProperties": 0},
    "class": {"type": "string", "pattern": "[" + r"\S" * 500 + "]"},
    "list": {"type": "null", "allOf": [True] * 10_000},
}


@pytest.mark.parametrize("kind", LONG_READS)
def test_something_long_counts_as_work_each_time_it_is_read(driver, kind):
    forks = [{"anyOf": [{"minimum": i}, {"maximum": i}]} for i in range(10)]
    with pytest.raises(Refusal, match=r"^limit: .*too complex"):
        driver.ask("schema", {"allOf": [*forks, {"anyOf": [LONG_READS[kind]]}], "$defs": {LONG: {}}})


def test_options_that_stay_undecided_do_not_multiply(driver):
    twins = [schemas.strict(next={"$ref": "#"}, tag={"const": tag}) for tag in (1, 2)]
    text = '{"next":' * 60 + "null" + ',"tag":1},"tag":2}' * 30
    assert driver.accepted("schema", {"anyOf": [*twins, {"type": "null"}]}, [text, text[:-1]]) == [text]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        *(({key: {}}, f'unsupported: .*"{key}"') for key in ("if", "contains", "dependentRequired", "maxlength")),
        ({"properties": {"tags": {"uniqueItems": True}}}, 'unsupported: property "tags": .*"uniqueItems"'),
        ({"not": STRING}, 'unsupported: .*"not"'),
        ({"oneOf": [STRING, INTEGER, {"type": "number"}]}, 'unsupported: .*"oneOf".* option 2 and option 3'),
        ({"oneOf": [{"properties": {"k": {"const": k}}, "type": "object"} for k in "ab"]}, 'unsupported: .*"oneOf"'),
        ({"minProperties": 2}, 'unsupported: .*"minProperties"'),
        ({"format": "colour"}, 'unsupported: .*"format" of "colour"'),
        ({"$ref": "other.json"}, 'unsupported: "\\$ref" is "other.json"'),
        ({"$ref": "#/$defs/gone"}, "format: .*#/\\$defs/gone"),
        ({"anyOf": [{"$ref": "#"}, STRING]}, "format: .*back to itself"),
        (schemas.strict(name={}) | {"required": ["nmae"]}, 'format: no text can satisfy .*"nmae"'),
        ({"type": "text"}, 'format: .*"type".*"text"'),
        ({"minLength": "3"}, 'format: .*"minLength".*string'),
        ({"minItems": -1}, 'format: .*"minItems" must be a count'),
        ({"multipleOf": 0}, 'format: "multipleOf"'),
        ({"required": [1]}, 'format: .*"required"'),
        ({"properties": {"a": 1}}, 'format: property "a": a schema must be'),
        ("{", "format: invalid JSON"),
        ("null", "format: a schema must be"),
        ({"multipleOf": 10**7 + 1}, 'limit: "multipleOf"'),
        ({"multipleOf": 1.001}, 'limit: "multipleOf"'),
        ({"minimum": 10**400}, "limit: .*range of a double"),
        ({"minItems": 2**31}, 'limit: "minItems"'),
        ({"allOf": [{"minimum": i} for i in range(64)]}, "limit: too many schemas"),
        ({"patternProperties": {str(i): {} for i in range(9)}}, 'limit: "patternProperties"'),
        ({"description": "x" * 2**20}, "limit: .*source"),
        (
            {"$ref": "#/$defs/0", "$defs": {i: {"items": {"$ref": f"#/$defs/{i + 1}"}} for i in range(200)}},
            "limit: .*nests",
        ),
        ({"allOf": [{"anyOf": [{"minimum": i}, {"maximum": i}]} for i in range(30)]}, "limit: .*too complex"),
    ],
)
def test_a_refusal_names_its_cause(driver, schema, message):
    with pytest.raises(Refusal, match=f"^{message}"):
        driver.ask("schema", schema)


@pytest.mark.parametrize(
    "schema",
    [
        False,
        {"enum": []},
        {"type": "string", "enum": [1]},
        INTEGER | {"exclusiveMinimum": 1, "exclusiveMaximum": 2},
        INTEGER | {"minimum": 8, "maximum": 13, "multipleOf": 7},
        STRING | {"pattern": "^(aa)+$", "minLength": 3, "maxLength": 3},
        {"type": "array", "items": False, "minItems": 1},
        {"type": "object", "required": ["a"], "additionalProperties": False},
        schemas.strict(next={"$ref": "#"}),
    ],
)
def test_a_schema_that_nothing_satisfies_is_refused(driver, schema):
    with pytest.raises(Refusal, match=r"^format: no text can satisfy"):
        driver.ask("schema", schema)


@pytest.mark.parametrize("name", schemas.FORMATS | {"duration": [], "hostname": [], "base64": []})
def test_a_parser_reads_every_string_of_a_format(driver, name):
    types = {"date": datetime.date, "time": datetime.time, "date-time": datetime.datetime, "uuid": uuid.UUID}
    types |= {"ipv4": ipaddress.IPv4Address, "ipv6": ipaddress.IPv6Address, "duration": datetime.timedelta}
    readers = {key: TypeAdapter(kind).validate_python for key, kind in types.items()}
    readers |= {"uri": urllib.parse.urlsplit, "email": lambda text: text.split("@")[1].encode("idna")}
    readers |= {"hostname": lambda text: text.encode("idna"), "base64": lambda t: base64.b64decode(t, validate=True)}
    answers = driver.walks("schema", STRING | {"format": name}, range(60))
    assert len(set(answers)) > 10
    for answer in answers:
        readers[name](json.loads(answer))


def test_a_schema_saved_on_windows_means_the_same(driver):
    source = json.dumps(schemas.Person.model_json_schema(), indent=2)
    saved = "\ufeff" + source.replace("\n", "\r\n") + "\r\n"
    assert driver.walks("schema", saved, range(5)) == driver.walks("schema", source, range(5)) != []
