"""The largest inputs that users really bring are within the limits. bench/growth_inputs.py makes them."""

import importlib
import shutil
from pathlib import Path

import models
import pytest
import ramet
from tool_helpers import CHANNELS, GRANITE, HERMES, MISTRAL_NAMED, QUESTION, TAGGED, THINKER, use_template

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def inputs():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "bench")
        yield importlib.import_module("growth_inputs")


def test_a_speech_model_with_a_token_for_each_of_65536_sounds(inputs, tmp_path):
    tokenizer = ramet.Tokenizer(inputs.write_tokenizer(tmp_path, added=66_000))
    assert tokenizer.encode("<|speech_65999|>") == [models.TINY["vocab_size"] + 65_999]


def test_a_checkpoint_of_512_experts_in_each_of_60_layers_over_200_shards(inputs, tmp_path):
    model = ramet.Model(inputs.write_checkpoint(tmp_path, layers=60, experts=512, shards=200, width=2), threads=1)
    assert model.info.parameters > 60 * 512 * 3 * 2 * 2


@pytest.mark.parametrize("required", [True, False])
def test_a_schema_of_5000_properties(inputs, tiny_model, required):
    session = ramet.Engine(tiny_model, threads=1).session()
    session.append("a")
    text = session.generate(schema=inputs.schema(5000, required), max_tokens=40, seed=0, logit_bias={95: -100}).text
    assert text.split('"')[1] in inputs.words(5000)


def test_a_grammar_of_10000_rules(inputs, tiny_model):
    session = ramet.Engine(tiny_model, threads=1).session()
    session.append("a")
    assert session.generate(grammar=inputs.gbnf(10_000), max_tokens=40, seed=0).text.split("=")[0] in inputs.words(
        10_000
    )


@pytest.mark.parametrize("template", [HERMES, TAGGED])
def test_512_strict_tools(inputs, tmp_path, template):
    use_template(inputs.write_checkpoint(tmp_path, window=64), template)
    tools, session = inputs.tools(512, strict=True), ramet.Engine(tmp_path, threads=1).session()
    result = session.chat([QUESTION], tools=tools, tool_choice="required", max_tokens=60, seed=0)
    assert result.parts[0].name in inputs.words(512)


@pytest.fixture(scope="module")
def long_task(inputs):
    return {"messages": inputs.agent_messages(2000), "tools": inputs.tools(128)}


@pytest.mark.parametrize("template", [THINKER, TAGGED, GRANITE, MISTRAL_NAMED, CHANNELS, "deepseek-ai-DeepSeek-V3.2"])
def test_an_agents_2000_messages_and_128_tools(long_task, tiny_model, tmp_path, template):
    """The last two templates look through the messages again for each one."""
    use_template(shutil.copytree(tiny_model, tmp_path, dirs_exist_ok=True), template)
    assert ramet.Tokenizer(tmp_path).render(long_task).count("Go on.") == 1
