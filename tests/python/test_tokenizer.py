"""The tokenizer against the `tokenizers` package: real files, small ones of each family, and random pipelines."""

import array
import io
import json
import random
import re
import struct
import subprocess
import unicodedata
from itertools import pairwise

import gguf
import pytest
import sentencepiece
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

# ---- Random text ----

# Nothing here came after Unicode 8, where some tables of `tokenizers` end.
SCRIPTS = [
    (0x00, 0x7F), (0x80, 0x24F), (0x300, 0x36F), (0x370, 0x3FF), (0x400, 0x4FF), (0x591, 0x5EA), (0x621, 0x669),
    (0x901, 0x970), (0x9BC, 0x9D7), (0xB3C, 0xB4D), (0xE01, 0xE5B), (0xF40, 0xF84), (0x1100, 0x11FF), (0x1E00, 0x1FFF),
    (0x2000, 0x206F), (0x2100, 0x2189), (0x2460, 0x24FF), (0x3000, 0x30FF), (0x3300, 0x33FF), (0x4E00, 0x4F00),
    (0xAC00, 0xAC60), (0xFB00, 0xFB06), (0xFE00, 0xFE0F), (0xFF01, 0xFFEE), (0x1D400, 0x1D454), (0x1F600, 0x1F64F),
]  # fmt: skip
SPACES = [*" " * 12, *"\t\n\n\r\v\f\x1c\x85\xa0\u1680\u180e\u2003\u200b\u2028\u2029\u202f\u3000\ufeff▁", "\r\n"]
WORDS = [
    "the", "The", "then", "other", "THERE", "camelCase", "naïve", "nai\u0308ve", "İstanbul", "ΣΟΦΟΣ", "Straße", "ſ",
    "'s", "'S", "'t", "'re", "'VE", "'m", "'ll", "'Ll", "'d", "’s", "don't", "0", "7", "42", "1234567", "3.14",
    ".", ",", "...", "?!", "--", "_", "/", "$", "<", ">", "|", "^", "\0", "\ufffd", "<0x41>", "</w>", "##", "Ġ",
    "привет", "日本語", "한국어", "\u1112\u1161\u11ab", "가\u11a7", "a\u0323\u0307", "a\u0307\u0323", "\u0958", "ﷺ",
    "👍🏽", "👨\u200d👩\u200d👧", "🇳🇴", "❤\ufe0f", "\U0010ffff", "aaaaaaa", "٣٤", "½",
]  # fmt: skip


def random_part(rng, spellings):
    kind = rng.random()
    if kind < 0.3:
        return rng.choice(WORDS)
    if kind < 0.6:
        return rng.choice(SPACES) * rng.choice([1, 1, 1, 2, 5])
    if kind < 0.8 or not spellings:
        low, high = rng.choice(SCRIPTS)
        return "".join(chr(rng.randint(low, high)) for _ in range(rng.randint(1, 5)))
    spelling = rng.choice(spellings)
    cut = rng.randrange(len(spelling))
    return rng.choice([spelling, spelling, spelling, spelling.upper(), spelling[:cut], spelling[cut:]])


def random_texts(rng, count, spellings=()):
    return ["".join(random_part(rng, spellings) for _ in range(rng.randrange(25))) for _ in range(count)]


# ---- Comparing ----


@pytest.fixture(scope="module")
def driver(build):
    """Passes byte strings through tokenizer_driver."""

    def run(path, action, flag, records):
        request = b"".join(struct.pack("I", len(record)) + record for record in records)
        command = [build / "tests/tokenizer_driver", path, action, str(int(flag))]
        done = subprocess.run(command, input=request, capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr.decode()
        replies, at = [], 0
        while at < len(done.stdout):
            (size,) = struct.unpack_from("I", done.stdout, at)
            replies.append(done.stdout[at + 4 : at + 4 + size])
            at += 4 + size
        return replies

    return run


def check_encoding(driver, path, oracle, texts, add_special=False):
    replies = driver(path, "encode", add_special, [text.encode() for text in texts])
    for text, reply in zip(texts, replies, strict=True):
        assert list(array.array("i", reply)) == oracle.encode(text, add_special_tokens=add_special).ids, ascii(text)


def check_decoding(driver, path, oracle, lists, skip):
    replies = driver(path, "decode", skip, [array.array("i", ids).tobytes() for ids in lists])
    for ids, reply in zip(lists, replies, strict=True):
        assert reply.decode() == oracle.decode(ids, skip_special_tokens=skip), ids


def has_partly_broken_bytes(oracle, ids):
    """`tokenizers` spoils a whole run of byte tokens for one bad byte. A stream cannot: see docs/models.md."""
    run = b""
    for token in [*filter(None, map(oracle.id_to_token, ids)), ""]:
        if re.fullmatch("<0x[0-9A-F]{2}>", token):
            run += bytes.fromhex(token[3:5])
        elif run.decode(errors="ignore").encode() not in (run, b""):
            return True
        else:
            run = b""
    return False


def check_file(driver, path, seed, count, oracle=None):
    oracle = oracle or Tokenizer.from_file(str(path))
    oracle.no_padding(), oracle.no_truncation()
    added = oracle.get_added_tokens_decoder()
    rng = random.Random(seed)
    for flag in (False, True):
        texts = ["", " ", *random_texts(rng, count, [token.content for token in added.values()])]
        check_encoding(driver, path, oracle, texts, add_special=flag)

        size = oracle.get_vocab_size()
        pools = [range(size + 2), range(size + 2), range(min(size, 300)), list(added) or [0]]
        lists = [[rng.choice(rng.choice(pools)) for _ in range(rng.randrange(12))] for _ in range(count)]
        lists += [oracle.encode(text).ids for text in texts[: count // 4]]
        skipped = {i for i, token in added.items() if token.special and flag}
        lists = [ids for ids in lists if not has_partly_broken_bytes(oracle, [i for i in ids if i not in skipped])]
        assert len(lists) > count // 2
        check_decoding(driver, path, oracle, lists, skip=flag)


def download(name):
    try:
        return hf_hub_download(name, "tokenizer.json")
    except OSError as error:
        pytest.skip(f"cannot download {name}: {error}")


# ---- Real files ----


@pytest.mark.parametrize(
    "name",
    [
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "openai-community/gpt2",
        "FacebookAI/roberta-base",
        "ibm-granite/granite-3.1-1b-a400m-instruct",
        "google-t5/t5-small",
        "FacebookAI/xlm-roberta-base",
        "google-bert/bert-base-uncased",
        "sentence-transformers/all-MiniLM-L6-v2",
    ],
)
def test_a_real_file_matches_tokenizers(driver, name):
    check_file(driver, download(name), name, 1000)


@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-t5/t5-small", "google-bert/bert-base-uncased"])
def test_very_long_words_match_tokenizers(driver, name):
    path = download(name)
    letters = "".join(random.Random(1).choices("etaoin", k=200_000))
    words = [letters, "a" * 200_000, " " * 200_000 + "x", "=" * 200_001, "ж" * 100, "ж" * 101, "e" + "\u0301" * 50_000]
    check_encoding(driver, path, Tokenizer.from_file(path), words)


@pytest.mark.parametrize("seed", range(3))
def test_the_end_of_a_long_word_may_decide_its_start(driver, tmp_path, seed):
    """Each letter would rather join the next than the one before, so a run is paired off from its end."""
    rng = random.Random(seed)
    letters = [chr(0x4E00 + i) for i in range(9000)]
    merges = list(pairwise(letters))[::-1]
    merges += [(a + b, c + d) for (a, b), (c, d) in zip(merges[2:], merges, strict=False) if rng.random() < 0.5]
    vocabulary = {token: id_ for id_, token in enumerate([*letters, *(left + right for left, right in merges)])}
    oracle = Tokenizer(models.BPE(vocabulary, merges))
    oracle.save(str(tmp_path / "tokenizer.json"))
    runs = ["".join(letters[: rng.randrange(rng.choice([9, 2500, 9000]))]) for _ in range(20)]
    check_encoding(driver, tmp_path / "tokenizer.json", oracle, [*runs, "".join(runs)])


def test_ties_between_spellings_go_as_in_tokenizers(driver):
    """Runs of one character have many spellings with one sum, but for the rounding of the scores."""
    path = download("google-t5/t5-small")
    runs = [start + letter * count for letter in "0123456789aeiostz.-*" for count in range(40) for start in ("", "x")]
    check_encoding(driver, path, Tokenizer.from_file(path), runs)


# ---- Small tokenizers in the shape of each family ----

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LLAMA3 = CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER, LEAD = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]", r"[^\r\n\p{L}\p{N}]?"
GPT_OSS = (
    f"{LEAD}{UPPER}*{LOWER}+{CONTRACTIONS}?|{LEAD}{UPPER}+{LOWER}*{CONTRACTIONS}?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
DEEPSEEK = [
    r"\p{N}{1,3}",
    "[一-龥぀-ゟ゠-ヿ]+",
    r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
]
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
BOS = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
BOS_EOS = processors.TemplateProcessing(single="<s> <s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)])
FALLBACK = {"byte_fallback": True, "fuse_unk": True, "unk_token": "<unk>"}
UNMARK = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
UNMARK_AND_STRIP = decoders.Sequence([*UNMARK, decoders.Strip(" ", 1, 0)])
MARK = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])


def byte_level(*patterns, **parts):
    splits = [pre.Split(Regex(pattern), "isolated") for pattern in patterns]
    mapping = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    return {"pre_tokenizer": pre.Sequence([*splits, mapping]), "decoder": decoders.ByteLevel(), **parts}


def metaspace(scheme, split):
    return {
        "pre_tokenizer": pre.Metaspace(prepend_scheme=scheme, split=split),
        "decoder": decoders.Metaspace(prepend_scheme=scheme),
    }


FAMILIES = {
    "llama2": {"model": FALLBACK, "normalizer": MARK, "post_processor": BOS, "decoder": UNMARK_AND_STRIP},
    "mistral": {**metaspace("first", False), "model": FALLBACK, "post_processor": BOS, "decoder": UNMARK_AND_STRIP},
    "phi3": {
        "model": FALLBACK,
        "normalizer": MARK,
        "decoder": UNMARK_AND_STRIP,
        "added": [AddedToken("<|user|>", rstrip=True, special=True), AddedToken("Tool", normalized=True)],
    },
    "gemma": {
        "model": FALLBACK,
        "normalizer": normalizers.Replace(" ", "▁"),
        "pre_tokenizer": pre.Split(" ", "merged_with_previous"),
        "post_processor": BOS,
        "decoder": decoders.Sequence(UNMARK),
        "added": [AddedToken(c * n, normalized=False) for c in "\n▁" for n in range(2, 6)],
    },
    "llama3": byte_level(
        LLAMA3, model={"ignore_merges": True}, post_processor=processors.Sequence([processors.ByteLevel(), BOS])
    ),
    "qwen": byte_level(LLAMA3.replace("{1,3}", ""), normalizer=normalizers.NFC(), added=["<think>", "</think>"]),
    "gpt-oss": byte_level(GPT_OSS, model={"ignore_merges": True}),
    "deepseek": byte_level(*DEEPSEEK, normalizer=normalizers.Sequence([]), added=["<｜User｜>", "<｜tool▁sep｜>"]),
    "falcon": byte_level(
        pre_tokenizer=pre.Sequence(
            [
                pre.Punctuation("contiguous"),
                pre.ByteLevel(add_prefix_space=False),
                pre.Digits(),
                pre.Split(Regex("[0-9][0-9][0-9]"), "isolated"),
            ]
        )
    ),
    "prefix-space": byte_level(pre_tokenizer=pre.ByteLevel(), post_processor=BOS_EOS, added=["é", "  ", "   "]),
    "metaspace-always": {**metaspace("always", True), "model": {"unk_token": "<unk>", "fuse_unk": True}},
    "metaspace-never": {**metaspace("never", True), "model": {"unk_token": "<unk>"}},
    "word-suffix": {
        "model": {"end_of_word_suffix": "</w>", "unk_token": "<unk>"},
        "normalizer": normalizers.Sequence([normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase()]),
        "pre_tokenizer": pre.Whitespace(),
        "decoder": decoders.BPEDecoder(),
    },
    "subword-prefix": {
        "model": {"continuing_subword_prefix": "##", **FALLBACK},
        "pre_tokenizer": pre.WhitespaceSplit(),
    },
}


def train(model=(), added=(), **parts):
    model = dict(model)
    tokenizer = Tokenizer(models.BPE(**model))
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    trainer = trainers.BpeTrainer(
        vocab_size=900,
        limit_alphabet=300,
        special_tokens=["<unk>", "<s>", "</s>"],
        initial_alphabet=pre.ByteLevel.alphabet() if isinstance(tokenizer.decoder, decoders.ByteLevel) else [],
        show_progress=False,
        **{key: value for key, value in model.items() if key.endswith("fix")},
    )
    tokenizer.train_from_iterator(random_texts(random.Random(0), 300), trainer)

    document = json.loads(tokenizer.to_str())
    vocabulary = document["model"]["vocab"]
    if model.get("byte_fallback"):
        for byte in range(256):
            vocabulary.setdefault(f"<0x{byte:02X}>", len(vocabulary))
    if model.get("ignore_merges"):  # Leave tokens that no merge reaches.
        del document["model"]["merges"][::3]
    tokenizer = Tokenizer.from_str(json.dumps(document))
    tokenizer.add_tokens(list(added))
    return tokenizer


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_matches_tokenizers(driver, tmp_path, family):
    path = tmp_path / "tokenizer.json"
    train(**FAMILIES[family]).save(str(path))
    check_file(driver, path, family, 400)


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_unigram_with_coarse_scores_matches_tokenizers(driver, tmp_path, plain, byte_fallback):
    rng = random.Random(4)
    pieces = [(piece, rng.choice([-1, -2.0, -3.5, -1e-7, -4e20])) for piece in json.loads(plain)["model"]["vocab"]]
    tokenizer = Tokenizer(models.Unigram(pieces, 0, byte_fallback))
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    texts = random_texts(rng, 400, ["<unk>", "<s>"])
    check_encoding(driver, tmp_path / "tokenizer.json", tokenizer, texts)


def test_wordpiece_with_its_own_settings_matches_tokenizers(driver, tmp_path):
    vocabulary = train(model={"continuing_subword_prefix": "é"}, pre_tokenizer=pre.WhitespaceSplit()).get_vocab()
    settings = {"unk_token": "<unk>", "continuing_subword_prefix": "é", "max_input_chars_per_word": 9}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, **settings))
    tokenizer.pre_tokenizer = pre.WhitespaceSplit()
    tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    tokenizer.decoder = decoders.WordPiece("é", cleanup=False)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    check_file(driver, tmp_path / "tokenizer.json", 5, 400)


# ---- Every component, in random company ----

PATTERNS = [" ", "the", Regex(r"\s+"), Regex(r"\p{L}"), Regex(r"\d*"), Regex(r"\w+|\."), Regex(r"^.|(?=e)|.$")]
NORMALIZERS = [
    *(normalizers.NFC(), normalizers.NFD(), normalizers.NFKC(), normalizers.NFKD()),
    *(normalizers.Lowercase(), normalizers.StripAccents(), normalizers.Prepend("▁")),
    *(normalizers.Strip(), normalizers.Strip(left=False), normalizers.Strip(right=False)),
    *(normalizers.Replace(" ", "▁"), normalizers.Replace(Regex(" {2,}"), " "), normalizers.Replace(".", "")),
    *(normalizers.BertNormalizer(strip_accents=False), normalizers.BertNormalizer(False, False, True, False)),
]
PRE_TOKENIZERS = [
    *(pre.Whitespace(), pre.WhitespaceSplit(), pre.Digits(True), pre.Digits(False), pre.BertPreTokenizer()),
    *(pre.ByteLevel(add_prefix_space=space, use_regex=regex) for space in (False, True) for regex in (False, True)),
    *(pre.Metaspace(prepend_scheme=scheme, split=split) for scheme in ("always", "never") for split in (False, True)),
    *(pre.Punctuation(behavior) for behavior in BEHAVIORS),
]
DECODERS = [
    None,
    decoders.Sequence([]),
    decoders.Sequence([decoders.Replace(Regex("[aeiou]*"), "-"), decoders.Strip("-", 1, 0)]),
    decoders.Sequence(
        [decoders.ByteFallback(), decoders.Fuse(), decoders.Replace("▁", " "), decoders.Strip(" ", 2, 0)]
    ),
    decoders.Sequence([decoders.ByteFallback(), decoders.Metaspace()]),
    decoders.Sequence([decoders.BPEDecoder("e"), decoders.ByteLevel()]),
    decoders.WordPiece("t"),
]


@pytest.fixture(scope="module")
def plain():
    """A tokenizer that loses no character and merges across anything, so that every split shows in its ids."""
    return train(model=FALLBACK).to_str()


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_split_matches_tokenizers(driver, tmp_path, plain, behavior, invert):
    oracle = Tokenizer.from_str(plain)
    for pattern in PATTERNS:
        marker = pre.Metaspace(split=False)  # It writes each piece's start into the text.
        oracle.pre_tokenizer = pre.Sequence([pre.Split(pattern, behavior, invert), marker])
        oracle.save(str(tmp_path / "tokenizer.json"))
        check_encoding(driver, tmp_path / "tokenizer.json", oracle, random_texts(random.Random(2), 40))


@pytest.mark.parametrize("seed", range(40))
def test_a_random_pipeline_matches_tokenizers(driver, tmp_path, plain, seed):
    rng = random.Random(seed)
    tokenizer = Tokenizer.from_str(plain)
    tokenizer.normalizer = normalizers.Sequence(rng.sample(NORMALIZERS, rng.randrange(4)))
    first = [pre.Metaspace(prepend_scheme="first")] * (seed % 5 == 0)
    tokenizer.pre_tokenizer = pre.Sequence(first + rng.sample(PRE_TOKENIZERS, rng.randrange(4)))
    tokenizer.decoder = DECODERS[seed % len(DECODERS)]
    for content in ["<a>", "<a><b>", "a><", "<b>", "the", "then", "Ünï", "日本", "x y"]:
        flags = {name: rng.random() < 0.4 for name in ("lstrip", "rstrip", "single_word", "normalized")}
        tokenizer.add_tokens([AddedToken(content, special=not flags["normalized"] and rng.random() < 0.5, **flags)])
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    check_file(driver, tmp_path / "tokenizer.json", seed, 80)


@pytest.mark.parametrize("form", ["NFC", "NFKD", "Lowercase", "BertNormalizer", "Precompiled"])
def test_every_long_established_character_is_normalised_as_in_tokenizers(driver, tmp_path, plain, form):
    oracle = Tokenizer.from_str(plain)
    if form == "Precompiled":
        oracle.normalizer = Tokenizer.from_file(download("google-t5/t5-small")).normalizer
    else:
        oracle.normalizer = getattr(normalizers, form)()
    oracle.save(str(tmp_path / "tokenizer.json"))
    codes = [*range(0x3400), *range(0xAC00, 0xAF00), *range(0xF900, 0x1E000), *range(0x2F800, 0x30000)]
    text = "".join(chr(code) for code in codes if unicodedata.ucd_3_2_0.category(chr(code)) != "Cn")
    text = re.sub("[\u1734\u1885\u1886]", "", text)  # Unicode has changed its mind on which are nonspacing marks.
    lines = [text[at : at + 50] for at in range(0, len(text), 50)]
    check_encoding(
        driver, tmp_path / "tokenizer.json", oracle, lines + [unicodedata.normalize("NFD", s) for s in lines]
    )


# ---- Layouts ----


def test_the_layout_of_a_file_does_not_matter(driver, tmp_path):
    oracle = train(**FAMILIES["llama3"])
    document = json.loads(oracle.to_str())
    document["model"]["merges"] = ["#version: 0.2", *map(" ".join, document["model"]["merges"])]
    del document["model"]["type"]
    text = json.dumps(document, indent=1, sort_keys=True)  # Merges before the vocabulary, and \u escapes.
    path = tmp_path / "mon modèle.json"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    check_encoding(driver, path, oracle, random_texts(random.Random(3), 200), add_special=True)


# ---- GGUF files ----


def write_gguf(path, oracle, style=None, **changes):
    """The tokenizer as llama.cpp's converter stores it: byte-level under the name `style`, or else as SentencePiece."""
    added = oracle.get_added_tokens_decoder()
    tokens = [oracle.id_to_token(i) for i in range(oracle.get_vocab_size())]
    types = [1 if i not in added else 3 if added[i].special else 4 for i in range(len(tokens))]
    metadata = {
        "model": "gpt2" if style else "llama",
        "pre": style or "default",
        "tokens": [*(t.replace("▁", " ") if kind == 4 else t for t, kind in zip(tokens, types, strict=True)), "[PAD]"],
        "token_type": [*types, 5],
        "merges": [" ".join(pair) for pair in json.loads(oracle.to_str())["model"]["merges"]] if style else None,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    writer = gguf.GGUFWriter(path, changes.pop("architecture", "llama"))
    for key, value in (metadata | changes).items():
        if value is not None:
            name = "tokenizer.chat_template" if key == "template" else f"tokenizer.ggml.{key}"
            writer.add_key_value(name, value, gguf.GGUFValueType.get_type(value))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def check_gguf(driver, tmp_path, oracle, *style, **changes):
    oracle.save(str(tmp_path / "tokenizer.json"))
    path = write_gguf(tmp_path / "mon modèle.gguf", oracle, *style, **changes)
    check_file(driver, path, 6, 200, oracle)
    assert driver(path, "fingerprint", 0, []) == driver(tmp_path / "tokenizer.json", "fingerprint", 0, [])


QWEN35 = CONTRACTIONS + (
    r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEKKEN = GPT_OSS.replace(CONTRACTIONS + "?", "").replace("{1,3}", "")
STYLES = {
    "gpt-2": byte_level(pre_tokenizer=pre.ByteLevel(add_prefix_space=False)),
    "llama-bpe": FAMILIES["llama3"],
    "dbrx": byte_level(LLAMA3),
    "qwen2": FAMILIES["qwen"],
    "qwen35": byte_level(QWEN35, normalizer=normalizers.NFC()),
    "gpt-4o": FAMILIES["gpt-oss"],
    "tekken": byte_level(TEKKEN, model={"ignore_merges": True}, post_processor=BOS),
}


@pytest.mark.parametrize("style", STYLES)
def test_a_byte_level_gguf_matches_its_source(driver, tmp_path, style):
    parts = STYLES[style]
    oracle = train(**parts | {"pre_tokenizer": pre.ByteLevel(use_regex=False)})  # So that every split shows.
    oracle.pre_tokenizer = parts["pre_tokenizer"]
    check_gguf(driver, tmp_path, oracle, style)


@pytest.mark.parametrize(
    ("name", "style"),
    [("HuggingFaceTB/SmolLM2-135M-Instruct", "smollm"), ("ibm-granite/granite-3.1-1b-a400m-instruct", "refact")],
)
def test_a_real_tokenizer_as_gguf_matches_its_source(driver, tmp_path, name, style):
    check_gguf(driver, tmp_path, Tokenizer.from_file(download(name)), style)


@pytest.mark.parametrize("prepends", [False, True])
def test_a_sentencepiece_gguf_matches_sentencepiece(driver, tmp_path, prepends):
    rng, model = random.Random(7), io.BytesIO()
    marks = [] if prepends else ["▁▁", "▁▁▁", "\n\n"]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(random_texts(rng, 300)), model_writer=model, model_type="bpe", vocab_size=3000,
        byte_fallback=True, character_coverage=0.98, normalization_rule_name="identity", add_dummy_prefix=prepends,
        remove_extra_whitespaces=False, user_defined_symbols=marks, minloglevel=2, num_threads=1,
    )  # fmt: skip
    oracle = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = oracle.id_to_piece(list(range(3000)))
    path = write_gguf(
        tmp_path / "model.gguf",
        Tokenizer(models.BPE()),
        tokens=[piece.replace("▁", " ") if piece in marks else piece for piece in pieces],
        token_type=[2, 3, 3] + [4 if piece in marks else 6 if piece[:3] == "<0x" else 1 for piece in pieces[3:]],
        scores=oracle.get_score(list(range(3000))),
        add_space_prefix=prepends,
        add_eos_token=True,
    )
    texts = random_texts(rng, 500)
    replies = driver(path, "encode", True, [text.encode() for text in texts])
    assert [list(array.array("i", reply)) for reply in replies] == [[1, *oracle.encode(text), 2] for text in texts]
    decoded = driver(path, "decode", True, replies)
    assert [text.decode() for text in decoded] == [text.replace("▁", " ") for text in texts]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"pre": "chameleon"}, "unsupported: .*bad.gguf: the pre-tokenizer 'chameleon'"),
        ({"model": "rwkv"}, "unsupported: .* the tokenizer model 'rwkv'"),
        ({"pre": None}, "pre is missing"),
        ({"model": None}, "it has no tokenizer"),
        ({"model": "llama"}, "scores is missing"),
        ({"model": "llama", "scores": [0.0]}, "fewer types or scores"),
        ({"token_type": [1]}, "fewer types or scores"),
        ({"merges": ["ab"]}, "'ab' is not a pair"),
        ({"tokens": "a"}, "tokenizer.ggml.tokens"),
        ({"add_bos_token": True, "bos_token_id": 99}, "no token has the id 99"),
    ],
)
def test_a_gguf_tokenizer_that_cannot_work_is_refused_by_name(driver, tmp_path, changes, words):
    oracle = Tokenizer(models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
    with pytest.raises(AssertionError, match=words):
        driver(write_gguf(tmp_path / "bad.gguf", oracle, "gpt-2", **changes), "encode", False, [])


def render(build, model, messages, flags=0):
    request = {"model": str(model), "chat": json.dumps(messages), "flags": flags, "encode": True}
    done = subprocess.run([build / "tests/template_driver"], input=json.dumps(request), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("content", ["m.content", "m.content | trim"])
@pytest.mark.parametrize("last", ["It is", "It is \n", ""])
def test_a_gguf_template_renders_and_continues_as_in_transformers(build, tmp_path, content, last):
    from transformers.utils.chat_template_utils import render_jinja_template

    template = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ " + content + " }}{{ eos_token }}{% endfor %}"
    oracle = train(**FAMILIES["qwen"])
    path = write_gguf(tmp_path / "model.gguf", oracle, "qwen2", template=template)
    chat = [{"role": "user", "content": "What?"}, {"role": "assistant", "content": last}]
    for flags in (0, 16):
        options = {"chat_template": template, "continue_final_message": bool(flags)}
        (text,), _ = render_jinja_template([chat], bos_token="<s>", eos_token="</s>", **options)
        assert render(build, path, chat, flags) == {"text": text, "ids": oracle.encode(text).ids}
    assert "no text to continue" in render(build, path, [{"role": "assistant"}], 16)["error"]


@pytest.mark.parametrize("changes", [{}, {"model": "llama", "scores": [0.0] * 5, "add_space_prefix": False}])
def test_each_allocation_for_a_gguf_tokenizer_may_fail(build, tmp_path, changes):
    oracle = Tokenizer(models.BPE({"<unk>": 0, "t": 1, "It": 2}, []))
    oracle.add_tokens(["I"])
    path = write_gguf(
        tmp_path / "model.gguf", oracle, "qwen2", template="{{ messages[0].content }}", merges=["I t"], **changes
    )
    assert int(subprocess.check_output([build / "tests/text_faults", path, "chat"])) > 30
