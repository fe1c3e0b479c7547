"""The config of each family, made smaller, with the names of its tensors."""

import json
import re
import struct

import encoders
import families
from families_experts import MXFP4

SMALL = {"vocab_size": 4, "hidden_size": 8, "n_embd": 8, "num_attention_heads": 2, "num_key_value_heads": 1}
SMALL |= {"num_experts": 3, "num_local_experts": 3, "num_experts_per_tok": 2, "n_positions": 8, "block_multiple_of": 4}
SMALL |= dict.fromkeys(["intermediate_size", "moe_intermediate_size", "shared_expert_intermediate_size"], 6)
SMALL |= dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim"], 4)
TOKENIZER = {"model": {"type": "BPE", "vocab": {"a": 0, "b": 1}, "merges": []}}


def shrunk(config):
    if "text_config" in config:
        return {"model_type": config["model_type"], "text_config": shrunk(config["text_config"])}
    head = {"head_dim": config["hidden_size"] // config["num_attention_heads"]} if "hidden_size" in config else {}
    return head | {key: SMALL.get(key, value) for key, value in config.items() if value is not None}


def seed(number, folder, header=None, **changes):
    with (folder / "model.safetensors").open("rb") as file:
        names = json.loads(file.read(*struct.unpack("<Q", file.read(8))))
    probed = re.compile(
        r"embed|wte|lm_head|qkv_proj|gate_up|put_linear|experts\.0|mlp\.(down_proj|gate\.)|moe\.|router"
    )
    header = {name: {} for name in names if probed.search(name) and not re.search(r"experts\.[1-9]", name)} | (
        header or {}
    )
    parts = shrunk(json.loads((folder / "config.json").read_text())) | changes, header
    return b"%d%s\0%s" % (number % 3, *(json.dumps(part, separators=",:").encode() for part in parts))


def mxfp4_entries():
    for name, rows in (("gate_up", 64), ("down", 32)):
        for ending, shape, size in (("blocks", [3, rows, 1, 16], 48 * rows), ("scales", [3, rows, 1], 3 * rows)):
            entry = {"dtype": "U8", "shape": shape, "data_offsets": [0, size]}
            yield f"model.layers.0.mlp.experts.{name}_proj_{ending}", entry


def prepare(folder):
    (folder / "model").mkdir()
    (folder / "model/tokenizer.json").write_text(json.dumps(TOKENIZER))
    (folder / "model/model.safetensors").touch()
    for number, row in enumerate(families.table().values()):
        yield seed(number, row.checkpoint())
    for kind in ("bert", "xlm-roberta"):
        yield seed(0, encoders.tiny_encoder(kind))
    yield seed(0, MXFP4.checkpoint(), dict(mxfp4_entries()), hidden_size=32, intermediate_size=32, num_hidden_layers=1)
