"""Tiny random draft heads in each layout that we read, and what PyTorch says that they should guess."""

import functools
import json
import runpy
import shutil
from pathlib import Path

import families
import models
import numpy as np

POSITIONS = 150  # Of the heads in ONNX. The session suite goes on past them.
LAYERS = 7  # The usual taps are then layers 2, 3 and 4.


def randomize(module, gains_around):
    import torch

    generator = torch.Generator().manual_seed(1)
    for name, parameter in module.named_parameters():
        parameter.data.normal_(gains_around * ("norm" in name), 0.2, generator=generator)
    return module.eval()


@functools.cache
def torch_model(folder):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager").eval()


def llama():
    return models.tiny_llama(num_hidden_layers=LAYERS)


# ---- EAGLE-3 ----


@functools.cache
def torch_eagle(layout):
    import torch

    config = torch_model(llama()).config
    tokens = torch.tensor([token for token in range(config.vocab_size) if token % 7 != 4])
    kind = runpy.run_path(str(Path(__file__).parents[2] / "bench/eagle3.py"))["Eagle3"]
    is_speculators = layout == "speculators"
    return randomize(kind(config, tokens, [5, 1, 3] if is_speculators else [2, 3, 4], is_speculators), 1)


def make_eagle(folder, layout, _model):
    from safetensors.torch import load_file, save_file

    head = torch_eagle(layout)
    head.save(folder)
    config = json.loads((folder / "config.json").read_text())
    if layout == "speculators":
        own = {
            key: config.pop(key)
            for key in ("draft_vocab_size", "norm_before_residual", "eagle_aux_hidden_state_layer_ids")
        }
        config = own | {"speculators_model_type": "eagle3", "transformer_layer_config": config}
        tensors = {k.replace("midlayer", "layers.0"): v for k, v in load_file(folder / "model.safetensors").items()}
        tensors["embed_tokens.weight"] = -torch_model(llama()).model.embed_tokens.weight.detach()
        save_file(tensors, folder / "model.safetensors")
    else:
        del config["eagle_aux_hidden_state_layer_ids"]
    (folder / "config.json").write_text(json.dumps(config))
    if layout == "onnx":
        (folder / "model.safetensors").unlink()
        (folder / "draft_to_target.json").write_text(json.dumps(head.tokens().tolist()))
        write_eagle_graph(head, folder / "model.onnx")


def eagle(layout):
    return models.cached(make_eagle, layout, llama().name)


def eagle_logits(layout, tokens, certain):
    import torch

    model, head = torch_model(llama()), torch_eagle(layout)
    with torch.no_grad():
        tapped = head.tap(model.model(torch.tensor([tokens[: certain - 1]]), output_hidden_states=True).hidden_states)
        embedded = model.model.embed_tokens(torch.tensor([tokens])) * (-1 if layout == "speculators" else 1)
        logits = torch.full([model.config.vocab_size], torch.nan)
        logits[head.tokens()] = head.guess(embedded, tapped)
    return logits.numpy()


class HeadGraph:
    """The parts of a Llama layer in ONNX, with the weights of PyTorch modules."""

    def __init__(self, config, **inputs):
        from onnx import TensorProto, helper
        from onnx_graphs import Graph

        self.g, self.config = Graph(), config
        self.g.inputs = self.g.inputs[1:]
        for name, width in (inputs | {"past.key": 0, "past.value": 0}).items():
            shape = [1, "tokens", width] if width else [1, config.num_key_value_heads, "past", config.head_dim]
            self.g.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def linear(self, module, x):
        return self.g.MatMul(x, module.weight.detach().numpy().T.copy())

    def norm(self, module, x):
        return self.g.SimplifiedLayerNormalization(x, module.weight.detach().numpy(), epsilon=self.config.rms_norm_eps)

    def layer(self, layer, residual, x):
        g, config, attention = self.g, self.config, layer.self_attn
        rates = config.rope_parameters["rope_theta"] ** -(np.arange(0, config.head_dim, 2) / config.head_dim)
        angles = np.outer(np.arange(POSITIONS), rates)
        length = g.Cast(g.ReduceSum("attention_mask", keepdims=0), to=6)
        mixed, _, _ = g.GroupQueryAttention(
            *(self.linear(module, x) for module in (attention.q_proj, attention.k_proj, attention.v_proj)),
            *("past.key", "past.value", g.Sub(length, np.ones(1, np.int32)), length),
            *(np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)),
            outputs=3, do_rotary=1, num_heads=config.num_attention_heads, kv_num_heads=config.num_key_value_heads,
        )  # fmt: skip
        residual = g.Add(residual, self.linear(attention.o_proj, mixed))
        x = self.norm(layer.post_attention_layernorm, residual)
        gate = self.linear(layer.mlp.gate_proj, x)
        gated = g.Mul(g.Mul(gate, g.Sigmoid(gate)), self.linear(layer.mlp.up_proj, x))
        return g.Add(residual, self.linear(layer.mlp.down_proj, gated))

    def save(self, file, **outputs):
        import onnx
        from onnx import TensorProto, helper

        nodes = self.g.nodes + [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()]
        ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(nodes, "head", self.g.inputs, ports, self.g.initializers)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), file)


def write_eagle_graph(head, file):
    width, layer = head.config.hidden_size, head.midlayer
    h = HeadGraph(head.config, inputs_embeds=width, fused_hidden=3 * width, recycled_hidden=width)
    x = h.g.Add(h.linear(head.fc, "fused_hidden"), "recycled_hidden")
    both = h.g.Concat(h.norm(layer.input_layernorm, "inputs_embeds"), h.norm(layer.hidden_norm, x), axis=-1)
    x = h.layer(layer, x, both)
    h.save(file, draft_logits=h.linear(head.lm_head, h.norm(head.norm, x)), next_hidden=x)


# ---- MTP ----


def qwen():
    return families.table()["qwen3.5"].checkpoint()


@functools.cache
def torch_mtp(folder):
    """One of the model's own attending layers, between the norms and the product that Qwen3.5 has round it."""
    from torch import nn

    model = torch_model(folder).model
    width, norm = model.config.hidden_size, type(model.norm)
    parts = {
        name: norm(width, model.config.rms_norm_eps) for name in ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")
    }
    parts |= {
        "fc": nn.Linear(2 * width, width, bias=False),
        "layers": nn.ModuleList([type(model.layers[1])(model.config, 1)]),
    }
    return randomize(nn.ModuleDict(parts), folder == llama())


def make_qwen_with_mtp(folder, _model):
    from safetensors.torch import load_file, save_file

    shutil.copytree(qwen(), folder, dirs_exist_ok=True)
    head = {f"mtp.{name}": tensor for name, tensor in torch_mtp(qwen()).state_dict().items()}
    save_file(load_file(qwen() / "model.safetensors") | head, folder / "model.safetensors")


def qwen_with_mtp():
    return models.cached(make_qwen_with_mtp, qwen().name)


def make_onnx_mtp(folder, _model, _positions):
    head, config = torch_mtp(llama()), torch_model(llama()).config
    h = HeadGraph(config, inputs_embeds=config.hidden_size, hidden_states=config.hidden_size)
    both = h.norm(head.pre_fc_norm_embedding, "inputs_embeds"), h.norm(head.pre_fc_norm_hidden, "hidden_states")
    x = h.linear(head.fc, h.g.Concat(*both, axis=-1))
    x = h.layer(head.layers[0], x, h.norm(head.layers[0].input_layernorm, x))
    (folder / "config.json").write_text(json.dumps({"model_type": "llama_mtp"}))
    h.save(folder / "model.onnx", mtp_hidden=h.norm(head.norm, x))


def onnx_mtp():
    return models.cached(make_onnx_mtp, llama().name, POSITIONS)


def make_with_onnx_mtp(folder, package, head):
    shutil.copytree(models.CACHE / package, folder, dirs_exist_ok=True)
    shutil.copy(models.CACHE / head / "model.onnx", folder / "mtp.onnx")


def with_onnx_mtp(package):
    return models.cached(make_with_onnx_mtp, package.name, onnx_mtp().name)


def mtp_logits(folder, tokens, certain):
    import torch

    model, head = torch_model(folder), torch_mtp(folder)
    with torch.no_grad():
        hidden = model.model(torch.tensor([tokens[: certain - 1]]), use_cache=False).last_hidden_state
        for end in range(certain, len(tokens) + 1):
            embedded = model.model.embed_tokens(torch.tensor([tokens[1:end]]))
            x = head.fc(torch.cat([head.pre_fc_norm_embedding(embedded), head.pre_fc_norm_hidden(hidden)], -1))
            positions = torch.arange(end - 1)[None]
            angles = model.model.rotary_emb(x, positions if folder == llama() else positions.expand(3, 1, -1))
            future = torch.full([1, 1, end - 1, end - 1], -torch.inf).triu(1)
            own = head.norm(head.layers[0](x, position_embeddings=angles, attention_mask=future))[:, -1:]
            hidden = torch.cat([hidden, own], 1)
        return model.lm_head(own)[0, 0].numpy()
