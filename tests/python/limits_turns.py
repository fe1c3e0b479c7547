"""Cases for the limits on grammars, on a turn's options and on engines."""

import encoders
import models
import ramet
from limits import MIB, cases_of, nested
from limits_models import tiny_copy
from tool_helpers import HERMES, QUESTION, TAGGED, tool, typed, use_template

json_case, grammar_case, turn_case, engine_case = map(cases_of, ["JSON", "Grammar", "Turn", "Engine"])


def compiling(**source):
    model = models.tiny_llama()
    return lambda: ramet.Grammar(ramet.Tokenizer(model), **source)


@json_case("Levels", far=100_000)
def levels_in_a_schema(size, folder):
    return compiling(schema=f'{{"default": {nested(size - 1)}}}')


@grammar_case("Bits", far=10_000, says="range of a double")
def bits_in_a_bound(size, folder):
    return compiling(schema={"minimum": 2 ** (size - 1)})


@grammar_case("Bytes of source", far=64 * MIB)
def source(size, folder):
    return compiling(schema="{}".ljust(size))


@grammar_case("Levels of groups", far=100_000)
def groups(size, folder):
    return compiling(regex="(" * size + "a" + ")" * size)


@grammar_case("Levels of groups", far=10_000, at=False)
def references(size, folder):
    chain = {i: {"items": {"$ref": f"#/$defs/{i + 1}"}} for i in range(size)}
    return compiling(schema={"$ref": "#/$defs/0", "$defs": chain | {size: {}}})


@grammar_case("Schemas that apply", far=10_000)
def schemas(size, folder):
    return compiling(schema={"allOf": [{"minimum": i} for i in range(size - 1)]})


@grammar_case("`patternProperties`", far=10_000)
def patterns(size, folder):
    return compiling(schema={"patternProperties": {f"^{i}$": {} for i in range(size)}})


@grammar_case("A count", far=10**100)
def repetitions(size, folder):
    return compiling(regex=f"a{{{size}}}")


@grammar_case("A count", far=2**62)
def least_length(size, folder):
    return compiling(schema={"minItems": size})


@grammar_case("A whole `multipleOf`", far=2**62)
def whole_divisor(size, folder):
    return compiling(schema={"multipleOf": size})


@grammar_case("Another `multipleOf`", far=10**12 + 1)
def decimal_divisor(size, folder):
    return compiling(schema=f'{{"multipleOf": {size}e-4}}')


@grammar_case("Places", far=300)
def places(size, folder):
    return compiling(schema=f'{{"multipleOf": 1e-{size}}}')


@grammar_case("Terms", at=False, says="{} terms")
def terms(size, folder):
    return compiling(regex="a" * (size - 1))


@grammar_case("Steps", far=2**60, at=False, says="{} steps")
def steps(size, folder):
    """Each choice doubles the work."""
    return compiling(
        schema={"allOf": [{"anyOf": [{"minimum": i}, {"maximum": i}]} for i in range(min(size.bit_length(), 30))]}
    )


@grammar_case("Levels of rules", far=4000, at=False)
def rules(size, folder):
    return compiling(grammar="".join(f"r{i} ::= r{i + 1}\n" for i in range(size)) + f'r{size} ::= "a" root ::= r0')


# ---- Turns ----


def generating(prompt=(5,), engine=None, **options):
    model = models.tiny_llama()

    def attempt():
        session = ramet.Engine(model, threads=1, **engine or {}).session()
        session.append(prompt)
        return session.generate(max_tokens=1, **options) if options else session.logits()

    return attempt


@turn_case("Tokens in a conversation", figure=1024, far=1_000_000)
def context(size, folder):
    return generating([5] * size)


@turn_case("Tokens in a conversation", figure=64, far=1_000_000)
def embedded_text(size, folder):
    model = encoders.tiny_encoder()
    return lambda: ramet.Embedder(model, threads=1, context=64).embed([[5] * size])


@turn_case("Tokens whose KV", figure=64, far=1024)
def kv_memory(size, folder):
    return generating([5] * size, {"kv_memory": "32K"})


@turn_case("Stop strings", far=100_000)
def stops(size, folder):
    return generating(stop=[f"stop {i}" for i in range(size)])


@turn_case("Bytes in all stop", far=64 * MIB)
def stop_bytes(size, folder):
    return generating(stop=["a", "b" * (size - 1)])


@turn_case("Top log-probabilities", far=2**31 - 1)
def top_logprobs(size, folder):
    return generating(logprobs=size)


def chatting(folder, template, tools):
    use_template(tiny_copy(folder, model_type="mistral", sliding_window=32), template)  # A window makes prefill cheap.
    options = {"tools": tools, "tool_choice": "required", "max_tokens": 0}
    return lambda: ramet.Engine(folder, threads=1, context=1 << 20).session().chat([QUESTION], **options)


@turn_case("Tools", far=4000)
def tools(size, folder):
    return chatting(folder, HERMES, [tool(f"f{i}", {}) for i in range(size)])


@turn_case("Bytes in a tool's name", far=100_000)
def tool_name(size, folder):
    return chatting(folder, HERMES, [tool("f" * size, {})])


@turn_case("Bytes in a strict tool's", far=100_000)
def parameter_name(size, folder):
    return chatting(folder, TAGGED, [tool("f", {"a" * size: typed("string")}, strict=True)])


# ---- Engines ----


def starting(**options):
    model = models.tiny_llama()
    return lambda: ramet.Engine(model, **{"threads": 1} | options)


@engine_case("Threads", far=2**32 - 1, at=False)
def threads(size, folder):
    return starting(threads=size)


@engine_case("Threads", far=2**32 - 1, at=False)
def workers(size, folder):
    return starting(workers=size)


@engine_case("Tokens in a step", far=2**32 - 1, at=False)
def chunk(size, folder):
    return starting(chunk=size)


@engine_case("Tokens in a step", far=2**32 - 1, at=False)
def embedders_chunk(size, folder):
    model = encoders.tiny_encoder()
    return lambda: ramet.Embedder(model, threads=1, chunk=size)


@engine_case("Drafted tokens", far=2**32 - 1)
def drafted_tokens(size, folder):
    return starting(draft="lookup", draft_tokens=size)
