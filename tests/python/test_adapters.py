"""LoRA adapters: against PEFT, exact among other sessions, kept apart in the cache, and refused by name."""

import codecs
import json
import shutil
import subprocess

import families
import models
import numpy as np
import pytest
import ramet
from adapters import adapter, peft_logits
from cli_helpers import one_line
from gguf_files import convert
from oracles import mean_kl, worst_error
from safetensors.numpy import load_file, save_file
from servers import COMPLETIONS, Server

TABLE = families.table()
ATTENTION = ["q_proj", "k_proj", "v_proj", "o_proj"]
CASES = {
    "every product": ("llama3", {"r": 12, "lora_alpha": 20}),
    "some parts of fused products": ("qwen2", {"target_modules": ["q_proj", "v_proj", "up_proj"], "dtype": "bfloat16"}),
    "patterns": (
        "qwen3",
        {
            "use_rslora": True,
            "rank_pattern": {"k_proj": 40, r"layers\.1\.mlp\.(gate|down)_proj": 1, "proj": 2, "down_proj": 3},
            "alpha_pattern": {"^model.layers.0.self_attn.q_proj": 1.5, "^layers.1.mlp.up_proj": 99, "v_proj": 30},
        },
    ),
    "one layer and the head": ("llama3", {"target_modules": r".*(1\.mlp\.down_proj|lm_head)"}),
    "modules that are stored fused": ("phi3", {}),
    "transposed modules": ("gpt2", {"fan_in_fan_out": True}),
    "beside experts": ("granite-moe", {"target_modules": ATTENTION}),
    "a shared expert and its gate": ("qwen3.5-moe", {"target_modules": r".*shared_expert(_gate|\..*_proj)"}),
}


def made(case):
    family, settings = CASES[case]
    return TABLE[family], adapter(family, **settings)


@pytest.mark.parametrize("case", CASES)
def test_logits_match_peft(score, case):
    row, folder = made(case)
    assert mean_kl(peft_logits(folder), row.expected()[1]) > 1e-3, "the adapter is too weak to be noticed"
    assert worst_error(peft_logits(folder), score(row.checkpoint(), "--adapter", folder)[1]) < 1e-4


def test_a_gguf_base_takes_the_adapter_of_its_checkpoint(score, tmp_path):
    row, folder = made("every product")
    model = convert(row.checkpoint()).write(tmp_path / "model.gguf")
    assert worst_error(peft_logits(folder), score(model, "--adapter", folder)[1]) < 1e-4


@pytest.mark.parametrize("case", ["every product", "modules that are stored fused"])
def test_a_quantised_base_is_about_as_close_with_an_adapter_as_without(score, case):
    row, folder = made(case)
    without = mean_kl(row.expected()[1], score(row.checkpoint(), "--weights", "q8")[1])
    assert (
        mean_kl(peft_logits(folder), score(row.checkpoint(), "--weights", "q8", "--adapter", folder)[1]) < 2 * without
    )


@pytest.fixture
def llama():
    return TABLE["llama3"]


@pytest.fixture
def two():
    return made("every product")[1], made("one layer and the head")[1]


def session_with(engine, chosen, ids):
    session = engine.session(adapter=chosen)
    session.append(ids)
    return session


def alone(model, chosen, ids):
    with ramet.Engine(model, threads=1, chunk=1) as engine:
        return session_with(engine, chosen, ids).logits()


@pytest.mark.parametrize("weights", ["stored", "q4"])
@pytest.mark.parametrize(("chunk", "threads"), [(512, 1), (37, 3)])
def test_sessions_with_different_adapters_share_steps_and_keep_their_bits(llama, two, weights, chunk, threads):
    ids, random = llama.expected()[0], np.random.default_rng(chunk)
    with ramet.Model(llama.checkpoint(), weights=weights) as model:
        choices = [None, *(ramet.Adapter(model, folder) for folder in two)]
        plans = [(choices[i], ids[n : n + random.integers(1, 45)]) for n, i in enumerate([1, 1, 0, 2, 1, 0, 0, 2, 2])]
        with ramet.Engine(model, threads=threads, chunk=chunk) as engine:
            together = engine.logits([session_with(engine, *plan) for plan in plans])
            assert chunk < 512 or engine.stats.steps == 1
        assert together.tobytes() == np.stack([alone(model, *plan) for plan in plans]).tobytes()


def test_a_prefix_is_shared_by_equal_adapters_only(llama, two, tmp_path):
    ids = llama.expected()[0][:100]
    rescaled = shutil.copytree(two[0], tmp_path / "rescaled")
    models.edit_json(rescaled / "adapter_config.json", lora_alpha=21)
    with ramet.Engine(llama.checkpoint(), threads=1) as engine:

        def computed(folder):
            before = engine.stats.computed_tokens
            session_with(engine, folder and ramet.Adapter(engine.model, folder), ids).logits()
            return engine.stats.computed_tokens - before

        same = shutil.copytree(two[0], tmp_path / "same")
        assert [computed(each) for each in (None, *two, rescaled, same, None)] == [100, 100, 100, 100, 1, 1]


def test_a_fork_inherits_the_adapter_and_keeps_it_alive(llama, two):
    ids = llama.expected()[0]
    with (
        ramet.Engine(llama.checkpoint(), threads=1, kv="f32") as engine,
        ramet.Adapter(engine.model, two[0]) as chosen,
        session_with(engine, chosen, ids[:50]) as parent,
    ):
        child = parent.fork(20)
    child.append(ids[20:70])
    assert worst_error(peft_logits(two[0])[69], child.logits()) < 1e-4


def test_the_kv_of_a_file_serves_its_own_adapter_only(llama, two, tmp_path):
    ids, path = llama.expected()[0][:100], tmp_path / "saved"
    with ramet.Model(llama.checkpoint()) as model:
        own, other = (ramet.Adapter(model, folder) for folder in two)
        with ramet.Engine(model, threads=1) as engine, session_with(engine, own, ids) as session:
            session.logits()
            session.save(path)
        for chosen, computed in (own, 1), (other, 100), (None, 100):
            with ramet.Engine(model, threads=1) as engine:
                assert (engine.load_session(path, adapter=chosen).logits() == alone(model, chosen, ids)).all()
                assert engine.stats.computed_tokens == computed


def test_files_as_people_save_them(score, llama, two, tmp_path):
    folder = shutil.copytree(two[0], tmp_path / "mon réglage")
    config = folder / "adapter_config.json"
    config.write_bytes(codecs.BOM_UTF8 + config.read_bytes().replace(b"\n", b"\r\n"))
    paths = two[0], folder, folder / "adapter_model.safetensors"
    assert len({score(llama.checkpoint(), "--adapter", path)[1].tobytes() for path in paths}) == 1


@pytest.mark.parametrize("case", ["patterns", "beside experts"])
def test_each_allocation_may_fail(build, case):
    row, folder = made(case)
    command = [build / "tests/adapter_faults", row.checkpoint(), folder]
    assert int(subprocess.check_output(command, env={})) > 50  # Without this process's options, so that leaks count.


def refusal(model, folder):
    with ramet.Model(model) as opened, pytest.raises(ramet.Error) as caught:
        ramet.Adapter(opened, folder)
    assert str(folder) in str(caught.value)
    return str(caught.value)


BAD_CONFIGS = {
    '"use_dora" is not supported': {"use_dora": True},
    '"modules_to_save" is not supported': {"modules_to_save": ["lm_head"]},
    '"alora_invocation_tokens" is not supported': {"alora_invocation_tokens": [0]},
    "peft_type 'IA3'": {"peft_type": "IA3"},
    "bias 'all'": {"bias": "all"},
    "init_lora_weights 'pissa'": {"init_lora_weights": "pissa"},
    "its shape is [12, 128], but this model": {"r": 8},
    '"r"': {"r": 513},
    '"r" is 0': {"r": 0},
    '"lora_alpha"': {"lora_alpha": "16"},
    "pattern '(q'": {"rank_pattern": {"(q": 4}},
    '"alpha_pattern" is not an object': {"alpha_pattern": [4]},
}


@pytest.mark.parametrize("message", BAD_CONFIGS)
def test_a_setting_that_would_not_be_applied_is_refused(llama, two, tmp_path, message):
    folder = shutil.copytree(two[0], tmp_path / "bad")
    models.edit_json(folder / "adapter_config.json", **BAD_CONFIGS[message])
    assert message in refusal(llama.checkpoint(), folder)


QUERY = "base_model.model.model.layers.0.self_attn.q_proj"
BAD_TENSORS = {
    "q_proj.lora_magnitude_vector' is not supported": f"{QUERY}.lora_magnitude_vector",
    "lora_embedding_A' is not supported": "base_model.model.model.embed_tokens.lora_embedding_A",
    "no module 'model.layers.7.self_attn.q_proj'": f"{QUERY.replace('0', '7')}.lora_A.weight",
    "no module 'vision_tower.layers.0.self_attn.q_proj'": f"{QUERY.replace('model.l', 'vision_tower.l')}.lora_A.weight",
    "lm_head.lora_B.weight' is missing": "base_model.model.lm_head.lora_A.weight",
}


@pytest.mark.parametrize("message", BAD_TENSORS)
def test_a_tensor_that_would_not_be_applied_is_refused(llama, two, tmp_path, message):
    path = shutil.copytree(two[0], tmp_path / "bad") / "adapter_model.safetensors"
    tensors = load_file(path)
    save_file(tensors | {BAD_TENSORS[message]: tensors[f"{QUERY}.lora_A.weight"]}, path)
    assert message in refusal(llama.checkpoint(), path.parent)


def test_other_models_and_missing_files_are_refused(ramet_cli, llama, two, tiny_onnx, tmp_path):
    assert "no such adapter" in refusal(llama.checkpoint(), tmp_path / "absent")
    assert "adapter_config.json" in refusal(llama.checkpoint(), tmp_path)
    (tmp_path / "adapter_config.json").write_text(json.dumps({"r": 8}))
    assert "adapter_model.safetensors" in refusal(llama.checkpoint(), tmp_path)
    assert "no module" in refusal(TABLE["gpt2"].checkpoint(), two[0])
    assert "an ONNX model takes no adapters" in refusal(tiny_onnx, two[0])
    done = ramet_cli("run", tiny_onnx, "Hello", "--backend", "ort", "--adapter", two[0], status=1)
    assert "the backend ort on cpu takes no adapters" in one_line(done)
    foreign = ramet.Adapter(ramet.Model(llama.checkpoint()), two[0])
    with ramet.Engine(llama.checkpoint()) as engine, pytest.raises(ramet.Error, match="another model"):
        engine.session(adapter=foreign)


def completion(server, model, **options):
    body = {"model": model, "prompt": "A ramet is", "max_tokens": 12, "temperature": 0}
    return server.post(COMPLETIONS, body, **options).json["choices"][0]["text"]


def test_a_request_chooses_an_adapter_by_its_model_name(build, ramet_cli, llama, two):
    def run(*flags):
        words = "run", llama.checkpoint(), "A ramet is", "--raw", "--max-tokens", 12, "--json", *flags
        return json.loads(ramet_cli(*words).stdout)["text"]

    wanted = {"base": run(), "one": run("--adapter", two[0]), "two": run("--adapter", two[1])}
    assert len(set(wanted.values())) == 3
    flags = "--alias", "base", "--adapter", f"one={two[0]}", "--adapter", f"two={two[1]}"
    with Server(build, llama.checkpoint(), *flags) as server:
        assert [model.id for model in server.openai().models.list()] == list(wanted)
        assert {name: completion(server, name) for name in wanted} == wanted
        assert server.metric("ramet_generated_tokens_total", model_name="base") == 36
        server.post(COMPLETIONS, {"model": "three", "prompt": "A"}, status=404)


def test_a_stored_session_remembers_its_adapter(build, llama, two, tmp_path):
    plain = build, llama.checkpoint(), "--session-dir", tmp_path
    with Server(*plain, "--adapter", f"one={two[0]}") as server:
        wanted, name = completion(server, "one"), server.new_session(body={"model": "one"})
    with Server(*plain) as server:
        assert "not served" in server.get(f"/v1/sessions/{name}", status=409).error["message"]
    with Server(*plain, "--adapter", f"other={two[1]}", "--adapter", f"one={two[0]}") as server:
        assert server.session(name)["model"] == "one"
        assert completion(server, None, session=name) == wanted


@pytest.mark.parametrize(("word", "message"), [("folder", "NAME=PATH"), ("=a", "NAME=PATH"), ("base=a", "is taken")])
def test_the_server_refuses_a_bad_adapter_flag(ramet_cli, llama, word, message):
    done = ramet_cli("serve", llama.checkpoint(), "--port", 0, "--alias", "base", "--adapter", word, status=2)
    assert message in done.stderr
