"""Logits from transformers and from ONNX Runtime, and how far two sets of them are apart. Row i follows token i."""

import json

import models
import numpy as np


def make_logits(folder, checkpoint, ids):
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    with torch.no_grad():
        np.save(folder / "logits.npy", model(torch.tensor([ids])).logits[0].numpy())


def transformers_logits(checkpoint, ids):
    """In f32. They are cached by the checkpoint's path, so it must be one that `models` gave."""
    return np.load(models.cached(make_logits, checkpoint, ids) / "logits.npy")


def ort_logits(folder, ids, accuracy_level=0):
    """At level 0 quantised products are computed in floats; at 4 their activations are rounded to 8 bits."""
    import onnx
    import onnxruntime

    model = onnx.load(folder / "model.onnx")
    for node in model.graph.node:
        if node.op_type == "MatMulNBits":
            kept = [attribute for attribute in node.attribute if attribute.name != "accuracy_level"]
            del node.attribute[:]
            node.attribute.extend([*kept, onnx.helper.make_attribute("accuracy_level", accuracy_level)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])

    rows = {"input_ids": ids, "attention_mask": [1] * len(ids), "position_ids": range(len(ids))}
    feed = {}
    for value in session.get_inputs():
        if value.name in rows:
            feed[value.name] = np.array([rows[value.name]], np.int64)
        elif all(isinstance(length, int) for length in value.shape):
            feed[value.name] = np.zeros(value.shape, np.float32)
        else:
            _, heads, _, head_size = value.shape
            head_size = head_size if isinstance(head_size, int) else genai_head_size(folder)
            feed[value.name] = np.zeros((1, heads, 0, head_size), np.float16 if "16" in value.type else np.float32)
    return session.run(["logits"], feed)[0][0].astype(np.float32)


def genai_head_size(folder):
    return json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]["head_size"]


def log_softmax(logits):
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def mean_kl(want, got):
    want, got = log_softmax(want), log_softmax(got)
    return (np.exp(want) * (want - got)).sum(-1).mean()


def worst_error(want, got):
    """The largest difference, as a share of the largest logit."""
    assert got.shape == want.shape
    return np.abs(got - want).max() / np.abs(want).max()
