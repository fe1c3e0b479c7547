"""A decoder with a short context and more logits than tokens, an encoder, and requests with every field."""

import json
import shutil

import encoders
import models

# Short, so that tools and their results fit in the context.
TEMPLATE = """
{%- for tool in tools or [] %}{{ tool.function.name }} {{ tool.function.description }} {% endfor %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}{{ message.content }}
    {%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% if enable_thinking or reasoning_effort %}<think>{% endif %}{% endif %}"""

CHAT, COMPLETE, RESPOND, MESSAGE, COUNT_INPUT, COUNT_MESSAGE, EMBED = "abcdefg"
TOKENIZE, DETOKENIZE, CREATE, CHECKPOINT, REWIND, RESET, FORK = "hijklmn"

HELLO = [{"role": "user", "content": "Hi"}]
SCHEMA = {"type": "object", "properties": {"a": {"enum": [1, "é"]}}, "required": ["a"], "additionalProperties": False}
TOOL = {"name": "f", "description": "d", "parameters": SCHEMA, "strict": True}
CALL = {"name": "f", "arguments": '{"a":1.5}'}
CALLING = {"logit_bias": {"86": 30, "81": 30, "4": 50}}  # So "<t" goes on as "<tool_call>", and strings end.
SAMPLING = {"temperature": 0.5, "top_k": 9, "top_p": 0.9, "min_p": 0.1, "typical_p": 0.9, "repetition_penalty": 1.1}
PENALTIES = {"frequency_penalty": 1, "presence_penalty": 1, "logit_bias": {"96": 9}, "ignore_eos": True, "priority": 1}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def chats():
    yield SAMPLING | {"model": "decoder", "n": 2, "stop": ["e", "ab"], "logprobs": True, "top_logprobs": 2}
    yield PENALTIES | {"stream_options": {"include_usage": True}, "reasoning_effort": "low", "user": "u"}
    yield {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}, "modalities": ["text"]}
    yield {"response_format": {"type": "json_object"}, "chat_template_kwargs": {"enable_thinking": False, "a": [1]}}
    yield {"messages": [*HELLO, {"role": "assistant", "content": [text("I")]}], "continue_final_message": True}
    tools = {
        "tools": [{"type": "function", "function": TOOL}],
        "parallel_tool_calls": False,
        "max_tokens": 70,
    } | CALLING
    yield tools | {"tool_choice": {"type": "function", "function": {"name": "f"}}}
    called = {"role": "assistant", "reasoning_content": "r", "tool_calls": [{"id": "c", "function": CALL}]}
    yield {"messages": [called, {"role": "tool", "tool_call_id": "c", "name": "f", "content": "1"}]}
    yield {"messages": [{"role": "assistant", "refusal": "No"}, *HELLO]}


def completions():
    yield {"prompt": ["a", "é"], "echo": True, "logprobs": 2, "n": 2, "best_of": 2, "suffix": ""}
    yield {"prompt": [[5, 6], [7]], "echo": True, "stop": "e"}
    yield from ({"regex": "[a-c]{2}é"}, {"choices": ["a", "b"]}, {"grammar": 'root ::= "a"+'}, {"schema": SCHEMA})


def responses():
    yield {"instructions": "i", "metadata": {"a": "b"}, "reasoning": {"effort": "low"}, "store": False, "stop": "e"}
    yield {"text": {"format": {"type": "json_schema", "schema": SCHEMA}}, "include": ["a"], "truncation": "disabled"}
    space = {"type": "namespace", "name": "n", "tools": [{"type": "function"} | TOOL]}
    yield {"tools": [space, {"type": "web_search"}], "tool_choice": "required", "max_output_tokens": 70} | CALLING
    custom = {"type": "custom", "name": "g"}
    yield {"tools": [custom], "tool_choice": custom, "max_output_tokens": 70} | CALLING
    thought = {"type": "reasoning", "content": [text("r", "reasoning_text")]}
    result = {"type": "function_call_output", "call_id": "c", "output": [text("1", "input_text")]}
    yield {"input": [thought, {"type": "function_call", "call_id": "c", "namespace": "n"} | CALL, result]}
    yield {"input": [{"type": "custom_tool_call", "call_id": "c", "name": "g", "input": "x"}, *HELLO]}


def messages():
    yield {"system": [text("s")], "thinking": {"type": "enabled"}, "stop_sequences": ["e"], "mcp_servers": []}
    yield {"system": "s", "output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}}}
    yield {"messages": [*HELLO, {"role": "assistant", "content": "I"}]}
    yield {"messages": [*HELLO, {"role": "system", "content": "s", "clear_at": "next_user_message"}, *HELLO]}
    choice = {"type": "tool", "name": "f", "disable_parallel_tool_use": True}
    tool = {"name": "f", "input_schema": SCHEMA, "input_examples": [{"a": 1}], "allowed_callers": ["direct"]}
    yield {"tools": [tool], "tool_choice": choice, "max_tokens": 70} | CALLING
    called = [{"type": "thinking", "thinking": "t"}, {"type": "tool_use", "id": "c", "name": "f", "input": {"a": 1}}]
    result = [{"type": "tool_result", "tool_use_id": "c", "content": "1", "is_error": True}]
    yield {"messages": [{"role": "assistant", "content": called}, {"role": "user", "content": result}]}


def exchanges():
    turn, response = {"messages": HELLO, "max_tokens": 3, "seed": 1}, {"input": "Hi", "max_output_tokens": 3, "seed": 1}
    completion = {"prompt": "Hi", "max_tokens": 3, "seed": 1}
    dialects = (CHAT, turn, chats), (COMPLETE, completion, completions), (RESPOND, response, responses)
    for route, base, variants in *dialects, (MESSAGE, turn, messages):
        for fields in variants():
            yield [(route, base | fields | {"stream": True})]
            yield [(route if "n" in fields or "prompt" in fields else route.upper(), base | fields)]
        yield [(route.upper(), base), (route.upper(), base | {"append": True})]
    yield [(RESPOND, response), (RESPOND, response | {"previous_response_id": "$ID", "instructions": "i"})]
    yield [(COUNT_INPUT, {"input": HELLO}), (COUNT_MESSAGE, {"messages": HELLO})]
    yield [(EMBED, {"input": ["a", [5, 6]], "dimensions": 4, "normalize": True, "truncate": True, "model": "encoder"})]
    yield [(EMBED, {"input": [5], "encoding_format": "base64"})]
    yield [(TOKENIZE, {"text": "é", "model": "encoder"}), (TOKENIZE, {"messages": HELLO})]
    yield [(DETOKENIZE, {"token_ids": [1, 200]}), (CREATE, {"model": "decoder"})]
    yield [(CHAT.upper(), turn), (CHECKPOINT, {}), (REWIND, {"checkpoint": "$ID"}), (REWIND, {"by": 1})]
    yield [(CHAT.upper(), turn), (FORK, {"at": 2}), (REWIND, {"to": 1}), (RESET, {})]


def prepare(folder):
    sizes = {"vocab_size": 400, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    shutil.copytree(models.tiny_llama(**sizes, **heads, max_position_embeddings=128), folder / "decoder")
    (folder / "decoder/chat_template.jinja").write_text(TEMPLATE)
    (folder / "encoder").symlink_to(encoders.tiny_encoder())
    for requests in exchanges():
        yield "\n".join(route + json.dumps(body, separators=",:") for route, body in requests).encode()
