"""Masks and forced tokens, on byte-level and byte-fallback vocabularies and on SmolLM2's."""

import json

import grammars
import pytest
import regex
import schemas

STRING = {"type": "string"}
CASES = [
    (
        "regex",
        "".join(f"{letter}?" for letter in "abcdefghijklmnopqrstuvwxyz 0123"),
    ),  # More pieces than are taken apart.
    ("json", ""),
    ("schema", STRING | {"minLength": 2, "maxLength": 36}),
    ("schema", {"type": "array", "items": STRING | {"maxLength": 3}, "minItems": 3}),
    ("schema", {"type": "object", "properties": {"the": STRING, "é": {}}, "minProperties": 1}),
    ("schema", schemas.Person.model_json_schema()),
    ("regex", r"(.{0,5}[日😀é]){2}\n"),
    ("regex", r"[a-z ]*[a-z ]*(the|\p{Lo}){2}.*"),
    ("gbnf", 'root ::= root [ ,] word | word  word ::= [^ ,]+ | "(" root ")" | <[1]>'),
]


@pytest.fixture(scope="module", params=[grammars.byte_level, grammars.byte_fallback])
def driver(request, build):
    with grammars.Driver(build, request.param()) as started:
        yield started


@pytest.fixture(scope="module")
def smol(build, smol_135m):
    with grammars.Driver(build, smol_135m) as started:
        yield started


@pytest.mark.parametrize("continues", [False, True])
def test_a_mask_is_what_trying_every_token_gives(driver, continues):
    for kind, source in CASES + [("schema", schemas.seeded(seed)[0]) for seed in range(12)]:
        assert driver.walks(kind, source, range(3), check=True, continues=continues)


@pytest.mark.parametrize("case", range(len(CASES)))
def test_so_it_is_with_a_real_vocabulary(smol, case):
    assert smol.walks(*CASES[case], [1], check=True)


def spelled_bytes(driver):
    """What each token stands for, from its spelling alone; None for a control token."""
    visible = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    hidden = [byte for byte in range(256) if byte not in visible]
    alphabet = {chr(byte): byte for byte in visible} | {chr(256 + i): byte for i, byte in enumerate(hidden)}
    falls_back = driver.tokenizer.model.byte_fallback
    controls = driver.tokenizer.get_added_tokens_decoder()

    def read(spelling):
        if not falls_back:
            return bytes(map(alphabet.get, spelling))
        return bytes.fromhex(spelling[3:5]) if spelling.startswith("<0x") else spelling.replace("▁", " ").encode()

    ids = range(driver.tokenizer.get_vocab_size())
    return [None if i in controls else read(driver.tokenizer.id_to_token(i)) for i in ids]


# Table 3-7 of the Unicode standard, less what a JSON string escapes.
CHARACTER = (
    rb"(?:[ !#-\[\]-\x7f]|[\xc2-\xdf]T|\xe0[\xa0-\xbf]T|[\xe1-\xec\xee\xef]TT|\xed[\x80-\x9f]T"
    rb"|\xf0[\x90-\xbf]TT|[\xf1-\xf3]TTT|\xf4[\x80-\x8f]TT)"
).replace(b"T", rb"[\x80-\xbf]")


def check_against_partial_matches(driver, step):
    spelled = spelled_bytes(driver)
    for pattern, in_bytes, text in [
        (r'"[^"\\\x00-\x1f]{0,4}", ?[a-z]+', b'"' + CHARACTER + b'{0,4}", ?[a-z]+', '"é😁 a", the'),
        ("(日本|日曜|😀| the)+", "(?:日本|日曜|😀| the)+".encode(), "日曜😀 the"),
    ]:
        tokens = [spelled.index(bytes([byte])) for byte in text.encode()]
        sizes = range(1, len(tokens) + 1, step)
        masks = driver.ask("regex", pattern, masks=[tokens[:size] for size in sizes], continues=True)["masks"]
        judge = regex.compile(in_bytes)
        for size, mask in zip(sizes, masks, strict=True):
            before = text.encode()[:size]
            assert mask == [
                i for i, more in enumerate(spelled) if more and judge.fullmatch(before + more, partial=True)
            ]


def test_masks_are_the_partial_matches_of_the_regex_package(driver):
    check_against_partial_matches(driver, 1)


def test_so_they_are_with_a_real_vocabulary(smol):
    check_against_partial_matches(smol, 4)


def test_the_decoded_text_matches_whatever_the_decoder_does_to_a_first_space(driver):
    assert set(driver.walks("choices", ["the root", " the", "  a"], range(200))) == {"the root", " the", "  a"}
    text = "the root"
    assert driver.ask("choices", [text], masks=[driver.encode(text)])["masks"] == [[]]


def test_a_control_token_is_allowed_only_by_name(driver):
    free, after = driver.ask("gbnf", 'root ::= .* </s> "a"', masks=[[], [1]])["masks"]
    assert ({0, 1} & set(free), {0, 1} & set(after)) == ({1}, set())
    assert not {0, 1} & set(driver.ask("choices", ["<s>", "</s>"], masks=[[]])["masks"][0])


def forced(driver, kind, source, text=""):
    tokens = driver.ask(kind, source, forced=[driver.encode(text)], continues=True)["forced"][0]
    return [driver.tokenizer.decode([token], skip_special_tokens=False) for token in tokens]


def test_forced_text_is_spelled_as_the_tokenizer_would(smol):
    schema = schemas.strict(date_of_birth=STRING, colour={"enum": ["dark green", "dark grey"]})
    assert forced(smol, "schema", schema) == []
    assert forced(smol, "schema", schema, '{"') == ["date", "_", "of", "_", "birth"]  # '":' may become '":"'.
    assert forced(smol, "schema", schema, '{"date_of_birth": "", "colour": "') == ["dark"]
    assert forced(smol, "choices", ["The answer is 42."]) == ["The", " answer", " is", " ", "4", "2", "."]
    assert forced(smol, "choices", ["one two", "one two three"], "one") == [" two"]
    assert forced(smol, "gbnf", 'root ::= "<|im_end|>" <|im_start|> "user"')[-3:] == [">", "<|im_start|>", "user"]


def test_forced_tokens_are_allowed_and_get_no_space_before_them(driver):
    text = "root of an aspen 日本語 ☃, and"
    tokens = driver.ask("choices", [text], forced=[[]], continues=True)["forced"][0]
    assert b"".join(spelled_bytes(driver)[token] for token in tokens) == text.encode()
    assert len(tokens) < len(text)
    assert driver.ask("choices", [text], masks=[tokens], continues=True)["masks"] == [[]]


def test_a_document_is_accepted_in_the_tokenizers_own_tokens(smol):
    for schema, documents in schemas.every_schema(20):
        tokens = smol.encode(json.dumps(documents[0], indent=2, ensure_ascii=False))
        assert len(smol.ask("schema", schema, times=[tokens])["times"][0]) == len(tokens)
