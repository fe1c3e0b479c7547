"""Cases for the limits on tokenizers, conversations and chat templates."""

import json
import shutil
from ctypes import byref, c_void_p

import models
import ramet
from limits import GIB, MIB, cases_of, nested, write_sparse
from ramet._abi import lib
from ramet._values import call

json_case, case, template_case = cases_of("JSON"), cases_of("Tokenizer"), cases_of("Template")

BPE = {"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": []}
HELLO = [{"role": "user", "content": "Hello"}]


def encoding(folder, text="a", spliced="", **members):
    """`spliced` is JSON that takes the place of the string "HERE", where Python's objects would be too slow."""
    (folder / "tokenizer.json").write_text(json.dumps({"model": BPE} | members).replace('"HERE"', spliced))
    return lambda: ramet.Tokenizer(folder).encode(text)


def replace(old, new, kind="String"):
    return {"type": "Replace", "pattern": {kind: old}, "content": new}


def added(texts):
    return [{"id": 2 + i, "content": text} for i, text in enumerate(texts)]


@case("Bytes in the file", far=64 * GIB)
def file_bytes(size, folder):
    write_sparse(folder / "tokenizer.json", size, b"{")
    return lambda: ramet.Tokenizer(folder)


@case("Levels", far=1_000_000)
def levels(size, folder):
    return encoding(folder, spliced=nested(size - 1), more="HERE")


@json_case("Bytes", at=False)
def settings_bytes(size, folder):
    return encoding(folder, spliced=f'"{"a" * size}"', more="HERE")


@json_case("Objects and arrays", at=False)
def settings_containers(size, folder):
    return encoding(folder, spliced="{}," * size + "{}", more=["HERE"])


@case("Largest id", far=2**62)
def largest_id(size, folder):
    return encoding(folder, model=BPE | {"vocab": {"a": size}})


@case("Merges", at=False)
def merges(size, folder):
    return encoding(folder, spliced='"a a",' * (size - 1) + '"a a"', model=BPE | {"merges": ["HERE"]})


@case("Bytes in a token", far=16 * MIB)
def token(size, folder):
    return encoding(folder, model=BPE | {"vocab": {"a": 0, "a" * size: 1}})


@case("Bytes in a token of Unigram", far=60_000)
def unigram_token(size, folder):
    return encoding(folder, model={"type": "Unigram", "unk_id": 0, "vocab": [["a", 0], ["a" * size, 0]]})


@case("Bytes in the subword prefix", far=MIB)
def prefix(size, folder):
    return encoding(folder, model=BPE | {"continuing_subword_prefix": "#" * size})


@case("Bytes in an added token", far=MIB)
def added_token(size, folder):
    return encoding(folder, added_tokens=added(["b" * size]))


@case("Bytes in all added", at=False, memory=512 * MIB)
def added_tokens(size, folder):
    return encoding(folder, added_tokens=added(f"{at:x}.".ljust(1024, "b")[: size - at] for at in range(0, size, 1024)))


@case("Steps in the normaliser", far=10_000)
def normaliser_steps(size, folder):
    return encoding(folder, normalizer={"type": "Sequence", "normalizers": [{"type": "Lowercase"}] * size})


@case("Decoders", far=10_000)
def decoders(size, folder):
    return encoding(folder, decoder={"type": "Sequence", "decoders": [replace("a", "b")] * size})


@case("Times longer", far=MIB)
def decoder_growth(size, folder):
    return encoding(folder, decoder=replace("a", "b" * size))


@case("Characters that a decoder strips", far=2**62)
def stripped(size, folder):
    return encoding(folder, decoder={"type": "Strip", "content": " ", "start": size, "stop": 0})


@case("Ids that the post-processor adds", far=100_000)
def frame(size, folder):
    single = [{"SpecialToken": {"id": "s"}}, {"Sequence": {"id": "A"}}]
    processor = {"type": "TemplateProcessing", "single": single, "special_tokens": {"s": {"ids": [0] * size}}}
    return encoding(folder, post_processor=processor)


@case("Bytes in a pattern", far=MIB)
def pattern(size, folder):
    return encoding(folder, normalizer=replace("b" * size, "", "Regex"))


@case("Any of", far=8000)
def operators(size, folder):
    return encoding(folder, normalizer=replace("(" * size + "b" + ")" * size, "", "Regex"))


@case("Places that a pattern keeps", at=False)
def places(size, folder):
    """Each group keeps at least one for each byte."""
    return encoding(folder, "a" * size, normalizer=replace("((((a))))+", "", "Regex"))


@case("Times that the patterns", far=2**1000, at=False)
def backtracking(size, folder):
    return encoding(folder, "a" * size.bit_length() + "b", normalizer=replace("(a|a)+(?=c)", "", "Regex"))


@case("Bytes in a text", at=False)
def text(size, folder):
    return encoding(folder, "a" * size)


@case("Times a text's size", far=MIB, memory=GIB)
def rewriting(size, folder):
    steps = [replace("a", "b" * size), replace("b+", "", "Regex")]
    return encoding(folder, "a" * 70_000, normalizer={"type": "Sequence", "normalizers": steps})


@cases_of("Grammar")("Bytes of text in all", at=False, memory=512 * MIB)
def text_of_the_vocabulary(size, folder):
    vocabulary = {f"{i}{'a' * 60_000}": i for i in range(size // (16 * 60_000) + 1)}
    encoding(folder, decoder=replace("a", "b" * 16), model=BPE | {"vocab": vocabulary})
    return lambda: ramet.Grammar(ramet.Tokenizer(folder), json=True)


# ---- Conversations ----


def parsing(text):
    data = text.encode()
    return lambda: call(lib.ramet_messages_parse, data, len(data), byref(c_void_p()))


@json_case("Bytes")
def bytes_in_a_conversation(size, folder):
    return parsing('[{"content": "'.ljust(size - 3, "a") + '"}]')


@json_case("Bytes")
def bytes_in_an_added_message(size, folder):
    messages, content = c_void_p(), b"a" * (size - len("user"))

    def attempt():
        call(lib.ramet_messages_create, byref(messages))
        call(lib.ramet_messages_add, messages, b"user", content)

    return attempt


@json_case("Levels", far=200_000)
def levels_in_a_conversation(size, folder):
    return parsing(f'[{{"content": {nested(size - 2)}}}]')


# ---- Templates ----


def rendering(folder, source):
    shutil.copy(models.tiny_llama() / "tokenizer.json", folder)
    (folder / "chat_template.jinja").write_text(source)
    return lambda: ramet.Tokenizer(folder).render(HELLO)


@template_case("Bits", far=10**12)
def bits(size, folder):
    return rendering(folder, f"{{{{ 2 ** {size - 2} }}}}")


@template_case("Bytes of source", far=16 * MIB)
def source(size, folder):
    return rendering(folder, "a" * size)


@template_case("Levels of blocks", far=100_000, at=False)
def brackets(size, folder):
    return rendering(folder, f"{{{{ {nested(size)} }}}}")


@template_case("Levels of expressions", far=10**12, at=False)
def recursion(size, folder):
    return rendering(folder, f"{{% macro m(n) %}}{{{{ n and m(n - 1) }}}}{{% endmacro %}}{{{{ m({size}) }}}}")


@template_case("Steps", at=False)
def steps(size, folder):
    loops = "{% for i in outer %}{% for j in inner %}{% endfor %}{% endfor %}"
    return rendering(folder, f"{{% set outer, inner = range({size // 10_000 + 1}), range(10000) %}}{loops}")


@template_case("Memory", far=2**62, at=False)
def one_long_text(size, folder):
    return rendering(folder, f"{{{{ 'a' * {size} }}}}")


@template_case("Memory", far=64 * GIB, at=False, memory=512 * MIB)
def many_texts(size, folder):
    loop = f"{{% for i in range({size // MIB + 1}) %}}{{% set a = ('a' * 1024) * 1024 %}}{{% endfor %}}"
    return rendering(folder, loop)


@template_case("Items", far=2**62)
def range_items(size, folder):
    return rendering(folder, f"{{{{ range({size}) | length }}}}")


@template_case("A width", far=10**30)
def width(size, folder):
    return rendering(folder, f"{{{{ '%{size}d' % 1 }}}}")


@template_case("Bytes in a date", far=MIB)
def date(size, folder):
    return rendering(folder, f"{{{{ strftime_now('a' * {size}) }}}}")
