"""Regular expressions against Python's, GBNF against a recogniser by brute force, and choices."""

import itertools
import random
import re

import grammars
import pytest
import regex
from grammars import Refusal


@pytest.fixture(scope="module")
def driver(build):
    with grammars.Driver(build, grammars.byte_level()) as started:
        yield started


def all_texts(alphabet, longest):
    return ["".join(letters) for size in range(longest + 1) for letters in itertools.product(alphabet, repeat=size)]


# ---- Regular expressions ----


def random_pattern(rng, depth, asserts):
    way = rng.randrange(7 if depth else 1)
    if way == 0:
        return rng.choice(["a", "b", "é", ".", "[ab]", "[^a]", r"\w", r"\W", r"[\D]", "", r"\u00e9", "[a-é]"])
    if way == 1:
        return f"(?:{random_pattern(rng, depth - 1, False)}){rng.choice(['*', '+', '?', '{2}', '{1,3}', '{2,}', '*?'])}"
    if way == 2 and asserts:
        return rng.choice(["^", "$", "(?={})", "(?!{})", "({})?"]).format(random_pattern(rng, depth - 1, True))
    parts = [random_pattern(rng, depth - 1, asserts) for _ in range(2)]
    return f"({'|'.join(parts)})" if way == 3 else "".join(parts)


def test_patterns_match_as_pythons_do_whole_and_anywhere(driver):
    rng, texts = random.Random(0), all_texts("abé", 4)
    for _ in range(400):
        pattern = random_pattern(rng, 4, True)
        judge = re.compile(pattern, re.ASCII)
        whole = driver.accepted_or_none("regex", pattern, texts)
        assert whole == list(filter(judge.fullmatch, texts)), pattern
        found = driver.accepted_or_none("schema", {"pattern": pattern}, [f'"{text}"' for text in texts])
        assert found == [f'"{text}"' for text in texts if judge.search(text)], pattern
        for answer in driver.walks("regex", pattern, range(2)) if whole else []:
            assert re.fullmatch(pattern.replace("$", r"\Z"), answer, re.ASCII), (pattern, answer)


@pytest.mark.parametrize(
    "pattern",
    [
        r"\p{L}",
        r"\P{Lu}",
        r"[^\p{N}a]",
        r"[\d-]",
        r"[+--]",
        r"\s",
        r"[\f\v\0]",
        r"[\]\\]",
        r"\x41|\U0001F600",
        "a|{|}",
        r"(?P<n>\.)",
    ],
)
def test_a_class_has_the_characters_that_it_should(driver, pattern):
    texts = list("aAzÉé日7٣-+,]\\.{} \t\n\f\v\u00a0\u2003😀\0")
    judge = regex.compile(pattern.replace(r"\d", "0-9"))
    assert driver.accepted("regex", pattern, texts) == list(filter(judge.fullmatch, texts)) != []


def test_escapes_that_python_lacks(driver):
    assert driver.accepted("regex", r"\u{1F600}", ["😀", "u"]) == ["😀"]
    assert driver.accepted("gbnf", r'root ::= "\n\r\t\U0001F600"', ["\n\r\t😀", "nrt😀"]) == ["\n\r\t😀"]


def test_counts_are_not_unrolled(driver):
    assert driver.accepted("regex", "(a{1000}){3,1000000}", ["a" * 3000, "a" * 2999, "a" * 3001]) == ["a" * 3000]


# ---- GBNF ----


def language(rules, longest):
    """Every text of each rule up to a length, as a least fixed point."""
    known = {name: set() for name in rules}
    while True:
        before = sum(map(len, known.values()))
        for name, options in rules.items():
            for option in options:
                texts = {""}
                for item in option:
                    ends = known.get(item, {item})
                    texts = {text + end for text in texts for end in ends if len(text + end) <= longest}
                known[name] |= texts
        if sum(map(len, known.values())) == before:
            return known


def test_any_context_free_grammar_has_its_language(driver):
    """These are left-recursive, ambiguous, cyclic, nullable and unproductive in every mixture."""
    rng, texts, names = random.Random(0), all_texts("ab", 6), ["root", "x", "y"]
    sizes = []
    for _ in range(400):
        rules = {
            name: [rng.choices([*names, "a", "b"], k=rng.randrange(4)) for _ in range(rng.randint(1, 3))]
            for name in names
        }
        source = "\n".join(
            f"{name} ::= " + " | ".join(" ".join(i if i in names else f'"{i}"' for i in option) for option in options)
            for name, options in rules.items()
        )
        wanted = language(rules, 6)["root"]
        assert set(driver.accepted_or_none("gbnf", source, texts)) == wanted, source
        sizes.append(len(wanted))
    assert sum(size > 10 for size in sizes) > 50


ARITHMETIC = r"""# A sum, and a note.
root   ::= sum (" " note)?
sum    ::= sum [+-] product |
           product   # Left recursion.
product::= product "*" atom | atom
atom   ::= [0-9]{1, 3} | "(" sum ")" | "\u03C0"
note   ::= "\"" [^"\\\x00-\x1F]* "\"" .?
"""


@pytest.mark.parametrize("source", [ARITHMETIC, "\ufeff" + ARITHMETIC.replace("\n", "\r\n"), ARITHMETIC.rstrip()])
def test_gbnf_is_read_however_it_was_saved(driver, source):
    good = ["1", "12+π*(3-456)", '7 "é"\n', "(" * 5000 + "1" + ")" * 5000, "+".join("1" * 3000)]
    assert driver.accepted("gbnf", source, [*good, "", "1234", "1+", "(1", '7 "\n"', '7 ""ab']) == good


def test_a_rule_that_never_ends_is_not_entered(driver):
    source = 'root ::= "a" loop | "b" root | "c"  loop ::= "a" loop | loop root'
    assert driver.ask("gbnf", source, masks=[[]])["masks"] == driver.ask("regex", "b*c", masks=[[]])["masks"]


def test_a_long_ambiguous_text_is_no_trouble(driver):
    text = "+".join("1" * 2000)
    assert driver.accepted("gbnf", 'root ::= root "+" root | "1"', [text]) == [text]


def test_ambiguity_past_the_limits_is_an_error(driver):
    with pytest.raises(Refusal, match=r"^limit: "):
        driver.accepted("gbnf", 'root ::= "a" root "b" | "a" root "c" | ""', ["a" * 5000 + "b"])


def test_choices_are_literal(driver):
    options = ["yes", "yes, but", "a.c", "né\n", ""]
    assert driver.accepted("choices", options, [*options, "abc", "ye", " yes"]) == options
    assert set(driver.walks("choices", options, range(100))) == set(options)


@pytest.mark.parametrize(
    ("kind", "source", "message"),
    [
        ("regex", "a(b", r"format: the pattern, line 1, after 'a\(b': a \) is missing"),
        ("regex", "a)", "format: .*closes nothing"),
        ("regex", "[a", "format: .*ends too soon"),
        ("regex", "a\\", "format: .*ends too soon"),
        ("regex", "[b-a]", "format: .*out of order"),
        ("regex", "a{2,1}", "format: .*out of order"),
        ("regex", "a*+", "format: .*nothing to repeat"),
        ("regex", "a^b", "format: no text can satisfy"),
        ("regex", r"(a)\1", "unsupported: .*backreferences"),
        ("regex", r"\bword", "unsupported: .*word boundaries"),
        ("regex", "(?<=a)b", "unsupported: .*lookbehind"),
        ("regex", "(?i)a", "unsupported: .*flags"),
        ("regex", r"\p{Greek}", "unsupported: .*general categories"),
        ("regex", "((?!a).)*", "unsupported: .*repeat an anchor or a lookahead"),
        ("regex", "(" * 129, "limit: .*nests"),
        ("regex", "a{99999999999}", "limit: .*number"),
        ("regex", "a" * (2**20 + 1), "limit: .*source"),
        ("regex", "(?=[ab]*a[ab]{40}$)[ab]*b[ab]{40}", "limit: .*too complex"),
        ("gbnf", "", 'format: .*define the rule "root"'),
        ("gbnf", "root ::= item", 'format: .*define the rule "item"'),
        ("gbnf", 'root ::= "a"\r\nroot ::= "b"', "format: .*line 2.*twice"),
        ("gbnf", 'root = "a"', "format: .*must start with"),
        ("gbnf", 'root ::= "a" ; "b"', "format: .*cannot start an item"),
        ("gbnf", r'root ::= "\q"', "format: .*no such escape"),
        ("gbnf", 'root ::= "a', "format: .*ends too soon"),
        ("gbnf", "root ::= <gone>", "format: .*no such token"),
        ("gbnf", "root ::= <[100000]>", "range: .*no token 100000"),
        ("gbnf", 'root ::= root "a"', "format: no text can satisfy"),
        ("gbnf", "root ::= " + "(" * 129, "limit: .*nests"),
        ("gbnf", "".join(f"r{i} ::= r{i + 1}\n" for i in range(600)) + 'r600 ::= "a" root ::= r0', "limit: .*open"),
        ("choices", [], "format: the choices"),
        ("choices", ["a", 1], "format: the choices"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_refusal_names_its_cause(driver, kind, source, message):
    with pytest.raises(Refusal, match=f"^{message}"):
        driver.ask(kind, source)
