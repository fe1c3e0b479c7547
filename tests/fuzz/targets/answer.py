"""An answer with a call for each style, in the order of rmt_call_styles."""

import json

from tool_helpers import GET, QUESTION, TAGS, TOOLS, function, parameter, tool

ARGUMENTS = '{"city": "Zürich \\"\\u00e9", "days": [1, {}]}'
VALUES = [parameter("city", "é\n"), parameter("days", '[1, "]"]'), parameter("exact", "True")]
ANSWERS = [
    f"<think>Hm.</think>\n\nSo {TAGS} and stop here",
    function("get_weather", *VALUES) + function("set", parameter("a", '"b"')),
    '{"type": "function", "parameters": "{\\"key\\": 1}", "name": "get"}',
    f'[TOOL_CALLS][{GET}, {{"arguments": null, "name": "get", "id": "a"}}]',
    f"[TOOL_CALLS]get_weather[CALL_ID]abc[ARGS]{ARGUMENTS}",
    f"<|tool_call|>[{GET}]",
    "<|channel|>analysis<|message|>H<|end|><|start|>assistant to=functions.get<|channel|>commentary json<|message|>{}",
]


def prepare(folder):
    tools = [*TOOLS, tool("set", {"a": {"type": "string", "minLength": 1}}, strict=True)]
    (folder / "chat.json").write_text(json.dumps({"messages": [QUESTION], "tools": tools}))
    for style, answer in enumerate(ANSWERS):
        yield bytes([style + 2 * len(ANSWERS) * ("<|channel|>" in answer)]) + answer.encode()
