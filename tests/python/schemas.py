"""JSON Schemas with documents that satisfy them: seeded ones, Pydantic's, and ones in the shapes that Zod writes."""

import datetime
import enum
import ipaddress
import random
import uuid
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import AnyUrl, BaseModel, ConfigDict, Field

WORDS = "the quick shoot grows from a shared root naïve café 日本語 😀 name value 47,000 under ground, isn't it?"
NAMES = ["id", "name", "names", "age", "tags", "kind", "x", "created_at", "größe", "a b", 'q"', "items", "type", "$ref"]
PATTERNS = {
    r"^[a-z]+$": ["abc", "z", "shoots"],
    r"^[A-Z]{2}-[0-9]{3,5}$": ["AB-123", "ZZ-00000"],
    r"root": ["root", "a root é", "uprooted"],
    r"^#(?:[0-9a-f]{3}){1,2}$": ["#fff", "#00aa11"],
    r"^a|b$": ["a-", "-b", "ab"],
    r'^[^\\"]*["\\]é?$': ['x"', "\\é"],
    r"^(?=.*[0-9])(?!0)[a-z0-9]{2,}$": ["a1", "9z", "abc0"],
}
FORMATS = {
    "date": ["2024-02-29", "1999-12-31", "2000-02-29"],
    "time": ["23:59:59Z", "01:02:03.456+05:30"],
    "date-time": ["2024-11-05T08:30:00Z", "1985-04-12T23:20:50.52-08:00"],
    "email": ["ann@example.com", "a.b+c@mail.example.org"],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
    "ipv4": ["192.0.2.1", "0.0.0.0"],
    "ipv6": ["::", "2001:db8::1", "::ffff:192.0.2.1", "1:2:3:4:5:6:7:8"],
    "uri": ["https://example.com/a/b?c=d#e", "urn:isbn:0451450523"],
}


class Maker:
    """Each method gives a schema, and a function that makes a document for it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.definitions = {}

    def text(self, least=0, most=40):
        size = self.random.randint(least, most)
        return " ".join(self.random.choices([*WORDS.split(), '"', "\\", "\n"], k=size))[:size]

    def anything(self):
        return {}, lambda: self.random.choice([None, True, -1.5e-9, 12, self.text(), [1, [{}]], {"a": {"b": []}}])

    def constant(self):
        values = self.random.sample([None, True, 0, -7, 2.5, "", "red", "green", "é\n", [1, "a"], {"k": [0.5]}], 4)
        if self.random.random() < 0.3:
            return {"const": values[0]}, lambda: values[0]
        if self.random.random() < 0.5:
            return {"type": "string", "enum": [*values, "blue"]}, lambda: "blue"
        return {"enum": values}, lambda: self.random.choice(values)

    def simple(self):
        return {"type": ["boolean", "null"]}, lambda: self.random.choice([True, False, None])

    def string(self):
        way = self.random.randrange(5)
        if way < 2:
            return {"type": "string"}, self.text
        if way == 2:
            least = self.random.choice([0, 1, 5])
            most = least + self.random.choice([0, 3, 20, 100])
            return {"type": "string", "minLength": least, "maxLength": most}, lambda: self.text(least, most)
        keyword, known = ("pattern", PATTERNS) if way == 3 else ("format", FORMATS)
        name, examples = self.random.choice(list(known.items()))
        schema = {"type": "string", keyword: name}
        if self.random.random() < 0.3:
            schema |= {"minLength": min(map(len, examples)), "maxLength": max(map(len, examples))}
        return schema, lambda: self.random.choice(examples)

    def number(self):
        whole = self.random.random() < 0.5
        step = self.random.choice([1, 1, 3, 25] if whole else [0.25, 0.5, 1.5, 2**-20])
        first = self.random.choice([0, 1, -3, -120, 999])
        last = first + self.random.choice([0, 1, 9, 5000])
        schema = {"type": "integer" if whole else "number"}
        slack = self.random.choice([step, step / 2])
        schema |= self.random.choice([{}, {"minimum": first * step}, {"exclusiveMinimum": first * step - slack}])
        schema |= self.random.choice([{}, {"maximum": last * step}, {"exclusiveMaximum": last * step + slack}])
        if step > 0.1 and self.random.random() < 0.3:
            schema["multipleOf"] = step
        return schema, lambda: self.random.randint(first, last) * step

    def array(self, depth):
        prefix = [self.value(depth) for _ in range(self.random.choice([0, 0, 0, 1, 2]))]
        rest, make_rest = self.value(depth)
        least = self.random.choice([0, 0, 1, 3])
        most = least + self.random.randrange(3)
        schema = {"type": "array", "items": rest} | ({"prefixItems": [s for s, _ in prefix]} if prefix else {})
        schema |= self.random.choice([{}, {"minItems": least}, {"minItems": least, "maxItems": most}])
        makers = [make for _, make in prefix] + [make_rest] * most
        return schema, lambda: [make() for make in makers[: self.random.randint(least, most)]]

    def object(self, depth):
        members = {name: self.value(depth) for name in self.random.sample(NAMES, self.random.randint(0, 5))}
        required = [name for name in members if self.random.random() < 0.6]
        schema = {"type": "object", "properties": {name: s for name, (s, _) in members.items()}, "required": required}
        way = self.random.randrange(8)
        if way < 4:
            schema["additionalProperties"] = False
        else:
            other = self.value(0) if way > 4 else self.anything()
            members["zz"] = other
            if way == 5:
                schema["additionalProperties"] = other[0]
            if way == 6:
                schema |= {"patternProperties": {"^zz": other[0]}, "additionalProperties": False}
            if way == 7:
                schema |= {"additionalProperties": other[0], "propertyNames": {"type": "string", "maxLength": 10}}
        return schema, lambda: {n: make() for n, (_, make) in members.items() if n in required or self.flip()}

    def flip(self):
        return self.random.random() < 0.5

    def union(self, depth):
        options = [self.value(depth) for _ in range(self.random.randint(2, 3))]
        if self.flip():
            return {"anyOf": [s for s, _ in options]}, lambda: self.random.choice(options)[1]()
        tagged = [{"properties": {"tag": {"const": i}, "body": s}} for i, (s, _) in enumerate(options)]

        def make():
            tag = self.random.randrange(len(options))
            return {"tag": tag, "body": options[tag][1]()}

        return {"type": "object", "required": ["tag", "body"], "oneOf": tagged}, make

    def split(self, depth):
        """The keywords of one schema, shared out between an allOf, or a $ref and its siblings."""
        schema, make = self.random.choice([self.number, self.string])()
        halves = [dict(list(schema.items())[start::2]) for start in (0, 1)]
        return ({"allOf": halves} if self.flip() else self.define(halves[0]) | halves[1]), make

    def define(self, schema):
        name = f"d{len(self.definitions)}"
        self.definitions[name] = schema
        return {"$ref": f"#/$defs/{name}"}

    def tree(self, depth):
        leaf, make_leaf = self.value(depth)
        node = {"type": "object", "required": ["value"], "additionalProperties": False}
        reference = self.define(node)
        node["properties"] = {"value": leaf, "children": {"type": "array", "items": reference}}

        def make(level=2):
            return {"value": make_leaf(), "children": [make(level - 1) for _ in range(self.random.randint(0, level))]}

        return reference, make

    def value(self, depth):
        if depth and self.flip():
            kinds = [self.object, self.object, self.array, self.array, self.union, self.split, self.tree]
            return self.random.choice(kinds)(depth - 1)
        kinds = [self.string] * 4 + [self.number] * 3 + [self.constant, self.simple, self.anything]
        return self.random.choice(kinds)()


def seeded(seed):
    maker = Maker(seed)
    schema, make = maker.object(3) if seed % 3 else maker.value(3)
    return schema | {"$defs": maker.definitions}, [make() for _ in range(3)]


# ---- Pydantic ----


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"


class Address(BaseModel):
    """Where letters go."""

    model_config = ConfigDict(extra="forbid")
    street: str = Field(max_length=60, description="With the number.")
    code: str = Field(pattern=r"^[0-9]{5}$")


class Person(BaseModel):
    name: str = Field(min_length=1)
    age: int = Field(ge=0, lt=150)
    height: float | None = Field(None, gt=0, le=2.75)
    colour: Colour = Colour.RED
    home: Address = Field(description="A $ref with a keyword beside it.")
    friends: list["Person"] = []


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog", "puppy"] = "dog"
    tricks: list[str] = Field(max_length=3)


class Shelter(BaseModel):
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]] = Field(min_length=1)
    place: tuple[float, float, str]
    stock: dict[Colour, int]
    notes: dict[str, Any]


class Event(BaseModel):
    id: uuid.UUID
    day: datetime.date
    start: datetime.datetime
    length: datetime.timedelta
    link: AnyUrl
    source: ipaddress.IPv4Address
    price: Decimal
    seats: int = Field(multiple_of=4)


def from_pydantic():
    home = Address(street="12 Rue de l'Été", code="75001")
    friend = Person(name="Bo", age=0, home=home)
    event = Event(
        id=uuid.UUID(int=7**40),
        day="2024-02-29",
        start="2024-02-29T19:30:00Z",
        length=datetime.timedelta(days=1, hours=2, seconds=5),
        link="https://example.com/shows?id=7",
        source="192.0.2.7",
        price="12.50",
        seats=120,
    )
    pets = [Cat(kind="cat", lives=9), Dog(kind="puppy", tricks=["sit", "stay"])]
    values = [
        home,
        Person(name="Ann", age=149, height=1e-7, colour=Colour.GREEN, home=home, friends=[friend, friend]),
        Shelter(pets=pets, place=(48.85, -2.0, "north gate"), stock={Colour.RED: 3}, notes={"open": [9, 17]}),
        event,
    ]
    return [(type(value).model_json_schema(), [value.model_dump(mode="json")]) for value in values]


# ---- Zod ----

SAFE = {"type": "integer", "minimum": -9007199254740991, "maximum": 9007199254740991}
EMAIL = r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$"


def strict(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def record(names, values):
    return {"type": "object", "propertyNames": names, "additionalProperties": values}


def from_zod():
    text = {"type": "string"}
    account = strict(
        id=SAFE,
        email=text | {"format": "email", "pattern": EMAIL},
        token=text | {"format": "cuid2", "pattern": "^[0-9a-z]+$"},
        path=text | {"format": "ends_with", "allOf": [{"pattern": "^\\/.*"}, {"pattern": ".*\\.txt$"}]},
        note={"anyOf": [text, {"type": "null"}]},
    )
    records = strict(
        any=record(text, SAFE),
        listed=record(text | {"enum": ["a", "b"]}, text) | {"required": ["a", "b"]},
        never={"type": "array", "items": {"not": {}}},
    )
    shapes = {"oneOf": [strict(kind=text | {"const": kind}, size={"type": "number"}) for kind in ("circle", "square")]}
    category = strict(name=text, parts={"type": "array", "items": {"$ref": "#"}})
    older = strict(
        pair={"type": "array", "minItems": 2, "maxItems": 2, "items": [text, SAFE]},
        again={"$ref": "#/properties/pair/items/1"},
    )
    return [
        (
            account,
            [{"id": -9007199254740991, "email": "a.b@example.com", "token": "k3", "path": "/a.txt", "note": None}],
        ),
        (records, [{"any": {"x": 1, "": 2}, "listed": {"a": "", "b": "é"}, "never": []}]),
        (shapes, [{"kind": "square", "size": 1e21}]),
        (category, [{"name": "plants", "parts": [{"name": "trees", "parts": []}]}]),
        ({"$schema": "http://json-schema.org/draft-07/schema#"} | older, [{"pair": ["a", 1], "again": 0}]),
    ]


def every_schema(count):
    return from_pydantic() + from_zod() + [seeded(seed) for seed in range(count)]
