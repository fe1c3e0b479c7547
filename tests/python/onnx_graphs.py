"""Small ONNX decoders, built node by node, for the forms of an operator that the GenAI builder does not write."""

import shutil

import models
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

VOCABULARY = 389  # More than the tiny tokenizer has, and no multiple of a kernel's width.
POSITIONS = 512
CONTRIB = {"GatherBlockQuantized", "GroupQueryAttention", "MatMulNBits", "SkipSimplifiedLayerNormalization"}


def pack(values, bits):
    """Packs the last axis into bytes, low bits first, padded with zeros."""
    each = 8 // bits
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % each)])
    groups = (padded & (1 << bits) - 1).reshape(*values.shape[:-1], -1, each)
    return (groups << np.arange(each) * bits).sum(-1).astype(np.uint8)


class Graph:
    """`graph.Add(x, array)` adds a node and gives the name of its output. Arrays become initializers."""

    def __init__(self, dtype=np.float32, raw=True):
        self.dtype, self.raw = np.dtype(dtype), raw
        self.random = np.random.default_rng(0)
        self.nodes, self.initializers = [], []
        self.inputs = [
            helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
            for name in ("input_ids", "attention_mask", "position_ids")
        ]

    def constant(self, value):
        name = f"constant{len(self.initializers)}"
        if isinstance(value, np.ndarray):
            element = helper.np_dtype_to_tensor_dtype(value.dtype)
            value = numpy_helper.from_array(value) if self.raw else helper.make_tensor("", element, value.shape, value)
        value.name = name
        self.initializers.append(value)
        return name

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, domain="com.microsoft" if operator in CONTRIB else "", **attributes):
            inputs = [value if isinstance(value, str) else self.constant(value) for value in inputs]
            name = f"node{len(self.nodes)}"
            names = [f"{name}.{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(operator, inputs, names, name, domain=domain, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def contrib(self, operator, *inputs, **attributes):
        return getattr(self, operator)(*inputs, domain="com.microsoft", **attributes)

    def past(self, *shape):
        """A new input, of floats."""
        name = f"past{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(self.dtype), shape))
        return name

    def normal(self, *shape, scale=1.0):
        return self.random.normal(0, scale, shape).astype(self.dtype)

    def embed(self, width):
        return self.Gather(self.normal(VOCABULARY, width), "input_ids")

    def project(self, x, depth, width=VOCABULARY):
        return self.MatMul(x, self.normal(depth, width, scale=depth**-0.5))

    def rotary_tables(self, pairs):
        """Random angles, which no formula would give back."""
        angles = self.normal(POSITIONS, pairs, scale=3)
        return np.cos(angles), np.sin(angles)

    def attention(self, q, k, v, *more, head_size, kv_num_heads=2, **attributes):
        """GroupQueryAttention of 4 heads, with the arithmetic on the mask that exporters write."""
        past = [self.past(1, kv_num_heads, "past", head_size) for _ in range(2)]
        total = self.Cast(self.ReduceSum("attention_mask", np.array([1]), keepdims=0), to=TensorProto.INT32)
        lengths = self.Sub(total, np.array([1], np.int32)), total
        attributes |= {"num_heads": 4, "kv_num_heads": kv_num_heads, "outputs": 3}
        return self.GroupQueryAttention(q, k, v, *past, *lengths, *more, **attributes)[0]

    def model(self, result, name="logits"):
        nodes = [*self.nodes, helper.make_node("Identity", [result], [name])]
        output = helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(self.dtype), None)
        graph = helper.make_graph(nodes, "decoder", self.inputs, [output], self.initializers)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def save(self, logits, folder, **options):
        """As a plain folder, with the tiny model's tokenizer and no configs."""
        if not any(node.op_type == "GroupQueryAttention" for node in self.nodes):  # A decoder has one; this adds 0.
            x = self.embed(32)
            x = self.attention(x, x, x, head_size=8, kv_num_heads=4)
            logits = self.Add(logits, self.MatMul(x, np.zeros((32, VOCABULARY), self.dtype)))
        folder.mkdir()
        onnx.save(self.model(logits), folder / "model.onnx", **options)
        shutil.copy(models.tiny_llama() / "tokenizer.json", folder)
        return folder
