"""Decoders for the ONNX Runtime backend's tests, with each kind of input and state that it must handle."""

import json
import shutil

import models
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

VOCABULARY, HIDDEN, HEADS = 384, 8, 2
F32, F16, BF16 = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16


class Toy:
    """A decoder in plain ONNX operators. It uses Atan, which no real model does and the native backend lacks."""

    def __init__(self, integers, kv, names):
        self.nodes, self.constants, self.inputs, self.outputs = [], [], [], []
        self.random = np.random.default_rng(0)
        self.kv, self.names = kv, names
        self.tokens = self.input(names.get("input_ids", "input_ids"), integers, ["batch", "tokens"])
        mask = self.input("attention_mask", integers, ["batch", "total"])
        self.positions = self.input("position_ids", integers, ["batch", "tokens"])
        ranks = self.op("CumSum", mask, self.constant(1))
        self.visible = self.op("Less", self.op("Sub", ranks, self.constant(2, integers)), self.column(self.positions))
        self.hidden = self.op("Add", self.embed(HIDDEN), self.op("Gather", self.weight(1024, HIDDEN), self.positions))

    def input(self, name, dtype, shape):
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def output(self, name, value, dtype, shape):
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, dtype, shape))

    def op(self, kind, *inputs, **attributes):
        self.nodes.append(helper.make_node(kind, inputs, [f"value{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, value, dtype=TensorProto.INT64):
        array = np.array(value, helper.tensor_dtype_to_np_dtype(dtype))
        self.constants.append(numpy_helper.from_array(array, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def weight(self, *shape):
        return self.constant(self.random.normal(0, 0.7, shape), F32)

    def column(self, value):
        return self.op("Transpose", value, perm=[1, 0])

    def embed(self, *shape):
        return self.op("Gather", self.weight(VOCABULARY, *shape), self.tokens)

    def add(self, value, width):
        self.hidden = self.op("Add", self.hidden, self.op("Atan", self.op("MatMul", value, self.weight(width, HIDDEN))))

    def cache(self, layer, kind, width, sign):
        """Keys and values come straight from a table, so they round alike in every chunking."""
        past = self.names.get(f"past_{kind}_names", f"past_key_values.%d.{kind}") % layer
        present = self.names.get(f"present_{kind}_names", f"present.%d.{kind}") % layer
        self.input(past, self.kv, ["batch", HEADS, "past", width])
        new = self.op("Mul", self.op("Transpose", self.embed(HEADS, width), perm=[0, 2, 1, 3]), sign)
        joined = self.op("Concat", past, self.op("Cast", new, to=self.kv), axis=2)
        self.output(present, joined, self.kv, ["batch", HEADS, "total", width])
        return self.op("Cast", joined, to=F32)

    def attention(self, layer, width, sign):
        keys, values = self.cache(layer, "key", width, sign), self.cache(layer, "value", width, sign)
        queries = self.op("MatMul", self.hidden, self.weight(1, HEADS, HIDDEN, width))
        scores = self.op("MatMul", queries, self.op("Transpose", keys, perm=[0, 1, 3, 2]))
        weights = self.op("Softmax", self.op("Where", self.visible, scores, self.constant(-1e9, F32)))
        self.add(self.op("ReduceSum", self.op("MatMul", weights, values), self.constant([1]), keepdims=0), width)

    def recurrence(self, layer):
        """A running sum of embeddings, from which no token can be taken out again."""
        past = self.input(f"past.{layer}.recurrent", F32, ["batch", 1, HIDDEN])
        sums = self.op("Add", past, self.op("CumSum", self.embed(HIDDEN), self.constant(1)))
        last = self.op("Gather", sums, self.constant([-1]), axis=1)
        self.output(f"present.{layer}.recurrent", last, F32, ["batch", 1, HIDDEN])
        self.add(sums, HIDDEN)

    def branch(self, comparison, bound):
        """An If on the length, of which both sides are the same."""
        one = helper.make_node("Constant", [], ["one"], value_float=1.0)
        side = helper.make_graph([one], "side", [], [helper.make_tensor_value_info("one", F32, [])])
        length = self.op("Size", "attention_mask")
        condition = self.op("Cast", self.op(comparison, length, self.constant(bound)), to=TensorProto.BOOL)
        self.hidden = self.op("Add", self.hidden, self.op("If", condition, then_branch=side, else_branch=side))

    def traced_switch(self, length):
        """A layer whose keys and values are negated in a sequence past `length`, with no If to show for it."""
        is_long = self.op("Greater", self.op("Size", "attention_mask"), self.constant(length))
        self.attention(2, 4, self.op("Where", is_long, self.constant(-1, F32), self.constant(1, F32)))

    def cache_branch(self):
        """Spoils the logits unless the flag says whether there is a past, and a step on a past has one token."""
        flag = self.input("use_cache_branch", TensorProto.BOOL, [1])
        first = self.op("Cast", self.op("ReduceMin", self.positions), to=F32)
        last = self.op("Cast", self.op("ReduceMax", self.positions), to=F32)
        wrong = self.op("Where", flag, self.op("Sub", last, first), first)
        self.hidden = self.op("Add", self.hidden, wrong)


def toy(folder, tokenizer, widths=(4, 4), integers=TensorProto.INT64, kv=F32, logits=F32, extra=None, names=None):
    """A plain folder, unless `names` asks for a genai_config.json. `extra` may add to the graph."""
    graph = Toy(integers, kv, names or {})
    for layer, width in enumerate(widths):
        graph.attention(layer, width, graph.constant(1, F32))
    if extra:
        extra(graph)
    scores = graph.op("MatMul", graph.op("Atan", graph.hidden), graph.weight(HIDDEN, VOCABULARY))
    name = graph.names.get("logits", "logits")
    graph.output(name, graph.op("Cast", scores, to=logits), logits, ["batch", "tokens", VOCABULARY])

    folder.mkdir()
    proto = helper.make_graph(graph.nodes, "toy", graph.inputs, graph.outputs, graph.constants)
    onnx.save(
        helper.make_model(proto, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), folder / "model.onnx"
    )
    shutil.copy(tokenizer / "tokenizer.json", folder)
    if names:
        decoder = {"filename": "model.onnx", "inputs": names, "outputs": names}
        (folder / "genai_config.json").write_text(json.dumps({"model": {"decoder": decoder}}))
    return folder


def make_family(folder, llama, family, config):
    import torch
    import transformers

    shutil.copytree(llama, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors", "config.json"))
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **config, pad_token_id=0, initializer_range=0.2)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)


def built(family, **config):
    """The GenAI builder's float package for a tiny random model of a transformers family."""
    return models.export(models.cached(make_family, models.tiny_llama(), family, models.TINY | config), "fp32")


def windowed(window):
    return built("gemma2", head_dim=16, sliding_window=window)


def two_rotary_tables(switch):
    factors = {"short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "rope_theta": 10000.0, "type": "longrope"}
    return built("phi3", original_max_position_embeddings=switch, rope_parameters={"rope_type": "longrope", **factors})


def convolutional():
    return built("lfm2", layer_types=["conv", "full_attention"], block_multiple_of=32)
