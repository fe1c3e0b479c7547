"""Tiny tokenizers, as `tokenizers` saves them: each kind of model, and each component."""

import json
from itertools import cycle

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors
from tokenizers import pre_tokenizers as pre

TEXT = " Ab ab<s> e\u0323\u0307ﬁ 12, 日가€\r\n<e> tool aab"
PIECES = ["<unk>", "<s>", "a", "b", "ab", "▁", "▁ab", "Ġ", "â", "##b", "b</w>", "<0xE2>", "<0x82>", "<0xAC>"]
IDS = {piece: number for number, piece in enumerate(PIECES)}
MERGES = [("a", "b"), ("▁", "ab")]
MODELS = [
    models.BPE(IDS, MERGES, unk_token="<unk>", fuse_unk=True, byte_fallback=True),
    models.BPE(IDS, [("a", "##b")], continuing_subword_prefix="##", end_of_word_suffix="</w>", ignore_merges=True),
    models.Unigram([(piece, -1.5 - number) for piece, number in IDS.items()], 0, True),
    models.WordPiece(IDS, unk_token="<unk>"),
]
PARTS = {
    "normalizer": [
        normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase(), normalizers.Strip()]),
        normalizers.Sequence([normalizers.NFD(), normalizers.StripAccents(), normalizers.Prepend("▁")]),
        normalizers.Replace(Regex(r" {2,}|(?<=a)\d*"), "▁"),
        normalizers.BertNormalizer(),
    ],
    "pre_tokenizer": [
        pre.Sequence([pre.Digits(), pre.ByteLevel()]),
        pre.Sequence([pre.Punctuation(), pre.Metaspace(prepend_scheme="first")]),
        pre.Split(Regex(r"(?i:'s|'t)|[^\r\n\p{L}]?\p{L}+|\p{N}{1,3}|\s+(?!\S)"), "merged_with_next"),
        pre.Sequence([pre.WhitespaceSplit(), pre.Split("a", "removed", True)]),
        pre.Sequence([pre.Whitespace(), pre.BertPreTokenizer()]),
    ],
    "post_processor": [
        processors.TemplateProcessing(single="<s> $A", pair="$A $B", special_tokens=[("<s>", 1)]),
        processors.Sequence([processors.ByteLevel(), processors.BertProcessing(("<s>", 1), ("<s>", 1))]),
    ],
    "decoder": [
        decoders.Sequence(
            [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 1)]
        ),
        decoders.Sequence([decoders.BPEDecoder(), decoders.ByteLevel()]),
        decoders.Sequence([decoders.Replace(Regex("a*"), "-"), decoders.Metaspace()]),
        decoders.WordPiece(),
    ],
}


def character_map(folder):
    (folder / "rules.tsv").write_text("41\t61\nFB01\t66 69\n65 323\t1EB9\nD\t\n")
    rules = sentencepiece.SentencePieceNormalizer(rule_tsv=str(folder / "rules.tsv"))
    spec = ModelProto().normalizer_spec.FromString(rules.serialized_normalizer_spec())
    return normalizers.Precompiled(spec.precompiled_charsmap)


def seed(model, text=TEXT, added=(), **parts):
    tokenizer = Tokenizer(model)
    tokenizer.add_tokens(list(added))
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    document = {key: value for key, value in json.loads(tokenizer.to_str()).items() if value}
    return f"{json.dumps(document, ensure_ascii=False, separators=(',', ':'))}\0{text}".encode()


def prepare(folder):
    parts = [(name, part) for name, choices in PARTS.items() for part in choices]
    for model, (name, part) in zip(cycle(MODELS), [*parts, ("normalizer", character_map(folder))]):
        yield seed(model, **{name: part})
    added = [AddedToken("<s>", special=True, rstrip=True), AddedToken("Tool", single_word=True, lstrip=True)]
    yield seed(MODELS[0], added=added, **{name: choices[0] for name, choices in PARTS.items()})
    yield seed(MODELS[0], "a" * 70, normalizer=normalizers.Replace("a", "▁ab" * 12))  # One word of several windows.
