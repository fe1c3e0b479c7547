"""Random LoRA adapters for the rows of families.py, made by PEFT and cached with the logits that it gives."""

import families
import models
import numpy as np


def make_adapter(folder, checkpoint, settings, dtype, seed):
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    base = AutoModelForCausalLM.from_pretrained(checkpoint, attn_implementation="eager")
    model = get_peft_model(base, LoraConfig(**settings)).eval()
    generator = torch.Generator().manual_seed(seed)
    factors = [parameter for name, parameter in model.named_parameters() if "lora_" in name]
    for factor in factors:
        factor.data = factor.data.normal_(0, 0.1, generator=generator).to(getattr(torch, dtype))
    model.save_pretrained(folder, save_embedding_layers=False)
    ids = torch.tensor(np.load(checkpoint / "expected.npz")["ids"])
    with torch.no_grad():
        np.save(folder / "logits.npy", model.float()(ids[None], use_cache=False).logits[0].numpy())


def adapter(family, dtype="float32", seed=0, **settings):
    """`settings` are LoraConfig's."""
    settings = {"target_modules": "all-linear"} | settings
    return models.cached(make_adapter, families.table()[family].checkpoint(), settings, dtype, seed)


def peft_logits(folder):
    return np.load(folder / "logits.npy")
