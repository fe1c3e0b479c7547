"""The cases of the language that Jinja itself renders, and a small template that knows tools."""

import json
import warnings

from jinja2.sandbox import ImmutableSandboxedEnvironment
from template_cases import LANGUAGE, VARIABLES, conversations

TOOLS = """{{ strftime_now('%d %b') }}{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}
{%- for message in messages %}<|{{ message.role }}|>{{ (message.content or '') | trim }}
{%- for call in message.tool_calls %}<tool_call>
{{ {'name': call.function.name, 'arguments': call.function.arguments} | tojson }}</tool_call>{% endfor %}
{%- endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"""
LISTS = (
    """{{ tools | tojson(indent=1) }}[TOOL_CALLS][{"name": "probe"{{ messages | map(attribute='content') | join }}"""
)


def renders(source, variables):
    jinja = ImmutableSandboxedEnvironment(extensions=["jinja2.ext.loopcontrols"])
    jinja.filters["tojson"] = lambda value, *arguments, **options: json.dumps(value, **options)
    try:
        with warnings.catch_warnings(action="ignore"):
            jinja.from_string(source).render(variables)
    except Exception:
        return False
    return True


def prepare(folder):
    chat = conversations("☃")["call"] | VARIABLES
    (folder / "chat.json").write_text(json.dumps(chat))
    cases = [source for source in LANGUAGE if renders(source, {"tools": None} | VARIABLES)]
    return [source.encode() for source in [TOOLS, LISTS, *cases]]
