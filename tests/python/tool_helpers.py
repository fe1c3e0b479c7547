"""What the tests of tools share: real templates on a tiny vocabulary, some tools, and tests/drivers/answer_driver.c."""

import json
import shutil
import subprocess

import models
import pytest
from test_templates import TEMPLATES

# Which markers are control tokens is as in the models' own vocabularies.
CONTROLS = ["<|python_tag|>", "<|tool_call|>", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]"]
CONTROLS += ["<|channel|>", "<|message|>", "<|start|>", "<|end|>", "<|constrain|>", "<|call|>", "<|return|>"]
ADDED = ["<tool_call>", "</tool_call>"]

HERMES, THINKER, TAGGED = "Qwen-Qwen2.5-7B-Instruct", "Qwen-Qwen3-0.6B", "Qwen3-Coder"
OPENED, LLAMA, GRANITE = "Qwen3.5-4B", "meta-llama-Llama-3.1-8B-Instruct", "ibm-granite-granite-3.3-2B-Instruct"
MISTRAL_LIST, MISTRAL_NAMED = "mistralai-Mistral-Nemo-Instruct-2407", "mistralai-Ministral-3-14B-Reasoning-2512"
MISTRAL_IDS, CHANNELS, IGNORANT = "Mistral-Small-3.2-24B-Instruct-2506", "openai-gpt-oss-120b", "chatml"


def tool(name, properties, required=(), **fields):
    parameters = {"type": "object", "properties": properties, "required": list(required)}
    return {
        "type": "function",
        "function": {"name": name, "description": "Does it.", "parameters": parameters} | fields,
    }


def call(name, arguments, id="abcdefghi"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def typed(kind, **more):
    return {"type": kind, "description": "A value", **more}


PROPERTIES = {"city": typed("string"), "days": typed("array", items={"type": "integer"}), "area": typed("object")}
PROPERTIES |= {"exact": typed("boolean"), "count": typed("number")}
TOOLS = [tool("get", {"key": typed("string")}), tool("get_weather", PROPERTIES, ["city"])]
QUESTION = {"role": "user", "content": "How warm is it?"}
GET = '{"name": "get", "arguments": {"key": "a"}}'
TAGS = f"<tool_call>\n{GET}\n</tool_call>"
GOT = ("get", '{"key": "a"}')


def brief(reply):
    return [(part["name"] or part["kind"], part["text"]) for part in reply["parts"]]


def parameter(key, value):
    return f"<parameter={key}>\n{value}\n</parameter>\n"


def function(name, *parameters):
    return f"<tool_call>\n<function={name}>\n{''.join(parameters)}</function>\n</tool_call>"


def add_markers(folder):
    """Gives a copy of the tiny tokenizer the markers of every style, in place of its last merges."""
    from tokenizers import AddedToken, Tokenizer

    spec, room = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8")), 20
    model = spec["model"]
    model["vocab"] = {text: id for text, id in model["vocab"].items() if id < len(model["vocab"]) - room}
    del model["merges"][-room:]
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    thinks = ["<think>", "</think>"] * ("<think>" in source_of(folder))
    tokenizer.add_special_tokens([each for each in CONTROLS if "THINK" not in each or "[THINK]" in source_of(folder)])
    tokenizer.add_tokens([AddedToken(each, normalized=False) for each in ADDED + thinks])
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def source_of(folder):
    return (folder / "chat_template.jinja").read_text(encoding="utf-8")


def use_template(folder, name):
    if name == IGNORANT:
        return
    if not (TEMPLATES / f"{name}.jinja").exists():
        pytest.skip("no real templates: run scripts/fetch-templates")
    shutil.copy(TEMPLATES / f"{name}.jinja", folder / "chat_template.jinja")


def token_for_a_call(folder, arguments):
    """No grammar would let a model write a malformed call. So its last merged token becomes one, of the tool "get"."""
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    token = vocabulary[f'<tool_call>{{"name":"get","arguments":{arguments}}}'] = vocabulary.pop("".join(merges.pop()))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return token


class Reader:
    """Has the driver read answers, for a model with any of the templates."""

    def __init__(self, build, scratch):
        self.process = subprocess.Popen([build / "tests/answer_driver"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.scratch, self.tokenizers = scratch, {}

    def folder(self, template):
        folder = self.scratch / template
        if template not in self.tokenizers:
            plain = models.cached(models.make_tokenizer, models.TEXT, models.TINY["vocab_size"], models.CHATML)
            shutil.copytree(plain, folder, dirs_exist_ok=True)
            use_template(folder, template)
            self.tokenizers[template] = add_markers(folder)
        return folder

    def encode(self, template, text):
        self.folder(template)
        return self.tokenizers[template].encode(text).ids

    def __call__(self, template, answer="", messages=(QUESTION,), tools=TOOLS, variables=None, **options):
        """`answer` is text or ids. Checks that the pieces join to the parts."""
        chat = {"messages": messages} | ({"tools": tools} if tools else {}) | (variables or {})
        ids = self.encode(template, answer) if isinstance(answer, str) else answer
        request = {"model": str(self.folder(template)), "chat": json.dumps(chat), "ids": ids} | options
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        self.process.stdin.flush()
        reply = json.loads(self.process.stdout.readline())
        if not reply["error"]:
            assert join([piece for pieces in reply["pieces"] for piece in pieces]) == reply["parts"]
            assert reply["text"] == "".join(part["text"] for part in reply["parts"] if part["kind"] == "text")
        return reply


def join(pieces):
    parts = []
    for piece in pieces:
        if piece["index"] == len(parts):
            parts.append(dict(piece))
        else:
            assert piece | {"text": ""} == parts[-1] | {"text": ""}
            parts[-1]["text"] += piece["text"]
    return parts


@pytest.fixture(scope="module")
def read(build, tmp_path_factory):
    reader = Reader(build, tmp_path_factory.mktemp("templates"))
    with reader.process:
        yield reader
    assert reader.process.returncode == 0
