"""Tiny random BERT-type models, their ONNX exports, and what transformers makes of some texts. See models.py."""

import json

import models

TEXTS = [*models.TEXT.splitlines(), "", "Naïve 日本語!", " ".join(models.TEXT.split()[:95])]
SIZES = {"hidden_size": 48, "intermediate_size": 80, "num_hidden_layers": 2, "num_attention_heads": 4}


def make_encoder(folder, kind, texts, sizes):
    """Beside the model go its hidden rows for each text, and exports in the ways that attention is written."""
    import numpy as np
    import torch
    import transformers
    from tokenizers import BertWordPieceTokenizer

    tokenizer = BertWordPieceTokenizer()
    tokenizer.train_from_iterator(texts[:3], vocab_size=120, show_progress=False)
    tokenizer = BertWordPieceTokenizer(tokenizer.get_vocab())
    tokenizer.save(str(folder / "tokenizer.json"))
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=120, max_position_embeddings=300, pad_token_id=0, layer_norm_eps=1e-3, **sizes
    )
    model = transformers.AutoModel.from_config(config).eval()
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        parameter.data.normal_(1 if name.endswith("Norm.weight") else 0, 0.2, generator=generator)
    model.save_pretrained(folder)
    with torch.no_grad():
        np.savez(folder / "hidden.npz", *(model(torch.tensor([tokenizer.encode(t).ids]))[0][0].numpy() for t in texts))

    class Exported(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, *inputs):
            return self.model(**dict(zip(names, inputs, strict=True)))[0]

    names = ["input_ids", "attention_mask", "token_type_ids"][: 3 if kind == "bert" else 2]
    example = (torch.full((2, 5), 7), torch.tril(torch.ones(2, 5, dtype=torch.long), 3), torch.zeros(2, 5).long())
    (folder / "onnx").mkdir()
    for attention in ("eager", "sdpa", "sdpa-unscaled"):
        model.set_attn_implementation(attention.removesuffix("-unscaled"))
        for layer in model.encoder.layer if attention.endswith("-unscaled") else []:
            layer.attention.self.scaling = None  # As before version 5, when the graph worked out the scale.
        torch.onnx.export(
            Exported().eval(), example[: len(names)], folder / f"onnx/{attention}.onnx", input_names=names,
            output_names=["last_hidden_state"], dynamic_axes={name: [0, 1] for name in names}, opset_version=14,
            dynamo=False,
        )  # fmt: skip


def tiny_encoder(kind="bert"):
    return models.cached(make_encoder, kind, TEXTS, SIZES)


def describe(folder, mode="mean_tokens", modules=("Pooling", "Normalize"), length=300, prompts=None, **pooling):
    """Writes what sentence-transformers saves beside a model."""
    listed = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    listed += [{"path": f"{i}_{m}", "type": f"sentence_transformers.models.{m}"} for i, m in enumerate(modules, 1)]
    files = {
        "modules.json": listed,
        "1_Pooling/config.json": {"pooling_mode_mean_tokens": False, f"pooling_mode_{mode}": True, **pooling},
        "sentence_bert_config.json": {"max_seq_length": length, "do_lower_case": False},
        "config_sentence_transformers.json": prompts or {},
    }
    (folder / "1_Pooling").mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1), encoding="utf-8-sig", newline="\r\n")
    return folder
