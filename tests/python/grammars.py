"""Talks to tests/drivers/grammar_driver.c, and makes the vocabularies that it is run with."""

import json
import subprocess

import models
from tokenizers import Tokenizer

KINDS = {"json": 0, "schema": 1, "regex": 2, "choices": 3, "gbnf": 4}


class Refusal(Exception):
    """Its text is the name of the status, a colon, and the message."""


class Driver:
    def __init__(self, build, folder):
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self.process = subprocess.Popen([build / "tests/grammar_driver", folder], **pipes)

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.communicate()
        assert self.process.returncode == 0

    def ask(self, kind, source="", **questions):
        source = source if isinstance(source, str) else json.dumps(source)
        print(json.dumps({"kind": KINDS[kind], "source": source, **questions}), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        if "status" in reply:
            raise Refusal(f"{reply['status']}: {reply['message']}")
        return reply

    def accepted(self, kind, source, texts):
        verdicts = self.ask(kind, source, texts=texts)["texts"]
        return [text for text, taken in zip(texts, verdicts, strict=True) if taken]

    def accepted_or_none(self, kind, source, texts):
        """For a source that nothing may satisfy."""
        try:
            return self.accepted(kind, source, texts)
        except Refusal as refusal:
            if "no text can satisfy" not in str(refusal):
                raise
            return []

    def walks(self, kind, source, seeds, **options):
        """The texts of the random answers that ended."""
        walks = self.ask(kind, source, walks=list(seeds), **options)["walks"]
        return [self.tokenizer.decode(tokens, skip_special_tokens=False) for tokens in walks if tokens is not None]

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids


# Merges that cross the tokens of JSON, and the characters of UTF-8.
CORPUS = models.TEXT + 3 * (
    json.dumps(
        {"name": "naïve café", "tags": ["日本語", "日曜", "😀😁", ""], "n": [1, -20, 3.5e-9], "ok": True}, indent=2
    )
    + json.dumps({"a": {"b": [{"c": None}, {"d": 'x"\\\n'}], "é": "ü"}, "id": 1234}, separators=(",", ":"))
    + " 日本語 日曜日 本 木 😀😁😂 café naïve"
)


def make_byte_level(folder, corpus):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=["<s>", "</s>"], initial_alphabet=alphabet)
    tokenizer.train_from_iterator([corpus], trainer)
    tokenizer.save(str(folder / "tokenizer.json"))


def make_byte_fallback(folder, corpus):
    """As Llama 2's: spaces are ▁, one is put before the text and dropped again, and other bytes are <0x..>."""
    from tokenizers import Tokenizer, decoders, models, normalizers, trainers

    tokenizer = Tokenizer(models.BPE(byte_fallback=True))
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    names = ["<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    tokenizer.train_from_iterator([corpus], trainers.BpeTrainer(vocab_size=700, special_tokens=names))
    saved = json.loads(tokenizer.to_str())
    saved["added_tokens"] = saved["added_tokens"][:2]
    (folder / "tokenizer.json").write_text(json.dumps(saved))


def byte_level():
    return models.cached(make_byte_level, CORPUS)


def byte_fallback():
    return models.cached(make_byte_fallback, CORPUS)
