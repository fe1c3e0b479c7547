"""Small sources of each kind, and two vocabularies that have every byte and some tokens that cross JSON's."""

import json

from grammars import KINDS

WORDS = ['{"', '":', '": "', '","', '"}', "[]", "],", "}]", "true", "null", "ab", "aab", " a", "  ", "\n ", "10", "0.5"]
WORDS += ["-1", "e+", "\\u", '\\"', "\\ud83d", "é", "aé", "日本", "😀", "name"]
NUMBER, TEXT = {"type": "number"}, {"type": "string"}
SOURCES = {
    "json": [""],
    "schema": [
        {"type": "object", "properties": {"a": TEXT, "é": NUMBER}, "required": ["a"], "additionalProperties": False},
        {"patternProperties": {"^a": {"type": "null"}}, "propertyNames": {"maxLength": 2}, "maxProperties": 2},
        {"type": "array", "prefixItems": [{"const": {"a": [1.5]}}], "items": {"$ref": "#"}, "maxItems": 3},
        {"$defs": {"a/b": {"enum": [1, "a\n", None, True]}}, "allOf": [{"$ref": "#/$defs/a~1b"}], "not": False},
        {"oneOf": [TEXT | {"minLength": 1, "pattern": "^[a😀]+b$"}, {"type": ["boolean", "null"]}]},
        {"anyOf": [TEXT | {"format": "date"}, NUMBER | {"exclusiveMinimum": -0.05, "maximum": 3e20}]},
        {"type": "integer", "minimum": -20, "maximum": 18446744073709551615, "multipleOf": 7},
        NUMBER | {"multipleOf": 0.25, "exclusiveMaximum": 10},
    ],
    "regex": [
        r"(ab|a)*?b{2,3}\d+\.?",
        r"^(?=.*a)(?!ab)[^\s\W]{1,4}$",
        r"(?<n>[é-日\u{1F600}])+\x41\ud83d\ude00|(?:\n|)",
    ],
    "choices": [["a", "ab", "日本", ""]],
    "gbnf": [
        'root ::= e\ne ::= e "+" e | "(" e ")" | [0-9]+ # sums\n',
        'root ::= a{1,3} <s> b? <[70]>\na ::= [^a-c\\n] | "\\x41\\u00e9" .\nb ::= a b | ""',
    ],
}


def letter(byte):
    """As byte-level vocabularies spell it."""
    hidden = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    return chr(0x100 + hidden.index(byte) if byte in hidden else byte)


def save(folder, tokens, model, **parts):
    vocabulary = {token: number for number, token in enumerate(["<s>", *tokens])}
    model |= {"vocab": vocabulary, "merges": []}
    added = [{"id": 0, "content": "<s>", "special": True}]
    folder.mkdir()
    (folder / "tokenizer.json").write_text(json.dumps({"model": model, "added_tokens": added, **parts}))


def prepare(folder):
    words = [*(bytes([byte]) for byte in range(256)), *map(str.encode, WORDS), b"a\xe6", b"\x97\xa5", b'\xa9"']
    level = {"type": "ByteLevel", "add_prefix_space": False}
    save(folder / "bytes", ["".join(map(letter, word)) for word in words], {}, pre_tokenizer=level, decoder=level)
    steps = [{"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1}]
    tokens = [*(f"<0x{byte:02X}>" for byte in range(256)), *WORDS, " ", "a"]
    save(folder / "marks", tokens, {"byte_fallback": True}, decoder={"type": "Sequence", "decoders": steps})
    for kind, sources in SOURCES.items():
        for source in sources:
            text = source if isinstance(source, str) else json.dumps(source, separators=(",", ":"), ensure_ascii=False)
            yield from (bytes([KINDS[kind] + len(KINDS) * drops_space]) + text.encode() for drops_space in (0, 1))
