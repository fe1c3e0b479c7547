"""An EAGLE-3 head in PyTorch, made of transformers' Llama modules, with the tensor names of its usual checkpoints."""

import copy
import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers.models.llama import modeling_llama as llama


class Layer(nn.Module):
    def __init__(self, config: Any) -> None:
        super().__init__()
        width, epsilon = config.hidden_size, config.rms_norm_eps
        self.self_attn = llama.LlamaAttention(config, 0)
        for name in "q_proj", "k_proj", "v_proj":
            setattr(self.self_attn, name, nn.Linear(2 * width, getattr(self.self_attn, name).out_features, bias=False))
        self.mlp = llama.LlamaMLP(config)  # type: ignore[no-untyped-call]
        self.input_layernorm = llama.LlamaRMSNorm(width, epsilon)
        self.hidden_norm = llama.LlamaRMSNorm(width, epsilon)
        self.post_attention_layernorm = llama.LlamaRMSNorm(width, epsilon)


class Eagle3(nn.Module):
    """`tokens` are the model's ids that it can guess, in order."""

    d2t: Tensor

    def __init__(
        self, model_config: Any, tokens: Tensor, layers: list[int], norm_before_residual: bool = False
    ) -> None:
        super().__init__()
        self.config = config = copy.deepcopy(model_config)
        config._attn_implementation = "sdpa"
        self.layers, self.norm_before_residual = layers, norm_before_residual
        self.rotary = llama.LlamaRotaryEmbedding(config)
        self.fc = nn.Linear(3 * config.hidden_size, config.hidden_size, bias=False)
        self.midlayer = Layer(config)
        self.norm = llama.LlamaRMSNorm(config.hidden_size, config.rms_norm_eps)
        self.lm_head = nn.Linear(config.hidden_size, len(tokens), bias=False)
        self.register_buffer("d2t", tokens - torch.arange(len(tokens)))

    def tokens(self) -> Tensor:
        return self.d2t + torch.arange(len(self.d2t))

    def tap(self, hidden_states: tuple[Tensor, ...]) -> Tensor:
        return torch.cat([hidden_states[layer] for layer in self.layers], -1)

    def forward(self, embedded: Tensor, hidden: Tensor) -> Tensor:
        """Row i has the embedding of token i + 1, and a hidden row for token i: `fc` of the model's, or its own."""
        layer, normed = self.midlayer, self.midlayer.hidden_norm(hidden)
        angles = self.rotary(hidden, torch.arange(hidden.shape[1])[None])
        mixed = layer.self_attn(torch.cat([layer.input_layernorm(embedded), normed], -1), angles, None)[0]
        hidden = (normed if self.norm_before_residual else hidden) + mixed
        return hidden + layer.mlp(layer.post_attention_layernorm(hidden))  # type: ignore[no-any-return]

    def guess(self, embedded: Tensor, tapped: Tensor) -> Tensor:
        """The logits after the last token. The model has run as many tokens as `tapped` has rows."""
        hidden = self.fc(tapped)
        for end in range(tapped.shape[1] + 1, embedded.shape[1] + 1):
            own = self(embedded[:, 1:end], hidden)[:, -1:]
            hidden = torch.cat([hidden, own], 1)
        return self.lm_head(self.norm(own))[0, 0]  # type: ignore[no-any-return]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        save_file(self.state_dict(), folder / "model.safetensors")
        own = {"architectures": ["LlamaForCausalLMEagle3"], "num_hidden_layers": 1, "draft_vocab_size": len(self.d2t)}
        own |= {"eagle_aux_hidden_state_layer_ids": self.layers, "norm_before_residual": self.norm_before_residual}
        (folder / "config.json").write_text(json.dumps(self.config.to_dict() | own, indent=2))
