"""Trains a small EAGLE-3 head on a Llama's own answers, and sets Ramet's acceptance rate beside PyTorch's with it.

    python bench/train_eagle3.py HuggingFaceTB/SmolLM2-135M-Instruct FOLDER [--minutes 4]

A FOLDER that has a head already is only measured. Some minutes make a poor head, but one that is right often enough
to show a wrong wire.
"""

import argparse
import itertools
import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from common import RAMET
from eagle3 import Eagle3
from safetensors.torch import load_file
from torch import Tensor
from transformers import AutoModelForCausalLM

sys.path.insert(0, str(RAMET.parent / "python"))
import ramet

ASKS = ["Explain {}.", "Write a short story about {}.", "List some facts about {}.", "Why should I learn about {}?"]
TOPICS = [
    *("rivers", "volcanoes", "chess", "bread", "trains", "bees", "music", "sleep", "gardens", "computers", "history"),
    *("money", "weather", "whales", "painting", "bridges", "medicine", "football", "stars", "forests", "languages"),
    *("cooking", "islands", "electricity", "deserts", "libraries", "coffee", "clocks"),
]
HELD_OUT = ["glaciers", "bicycles"]
ANSWER, WIDTH = 96, 3


def answer(engine: ramet.Engine, topics: list[str], temperature: float) -> list[tuple[list[int], ramet.Result]]:
    """Each question's whole history, and its result."""
    sessions = [engine.session() for _ in range(len(ASKS) * len(topics))]
    for session, (ask, topic) in zip(sessions, itertools.product(ASKS, topics), strict=True):
        session.chat([{"role": "user", "content": ask.format(topic)}], max_tokens=0)
    results = engine.generate(sessions, max_tokens=ANSWER, temperature=temperature, seed=0)
    return [(list(s.tokens), r) for s, r in zip(sessions, results, strict=True) if isinstance(r, ramet.Result)]


@torch.no_grad()
def run(model: Any, head: Eagle3, history: list[int]) -> tuple[Tensor, Tensor, Tensor]:
    """The embeddings, the tapped rows and the last rows."""
    states = model.model(torch.tensor([history]), output_hidden_states=True).hidden_states
    return states[0], head.tap(states), states[-1]


def train(model: Any, head: Eagle3, histories: list[list[int]], seconds: float) -> None:
    """Distils the model's next distribution, from the model's hidden rows and then from the head's own."""
    output = model.lm_head.weight.detach()[head.tokens()]
    head.lm_head.weight.data = output.clone()
    examples = [run(model, head, history) for history in histories]
    scale = examples[0][1][:, 1:].std()
    head.fc.weight.data /= scale
    first_layer, *others = head.parameters()
    optimizer = torch.optim.AdamW([first_layer])
    optimizer.add_param_group({"params": others})
    started = time.monotonic()
    while (left := 1 - (time.monotonic() - started) / seconds) > 0:
        optimizer.param_groups[0]["lr"], optimizer.param_groups[1]["lr"] = 1e-3 * left / float(scale), 1e-3 * left
        embedded, tapped, last = examples[int(torch.randint(len(examples), ()))]
        first = head(embedded[:, 1:], head.fc(tapped[:, :-1]))
        second = head(embedded[:, 2:], first[:, :-1])
        wanted = (last[0] @ output.T).softmax(-1)
        for rows, shift in (first, 1), (second, 2):
            logits = head.lm_head(head.norm(rows[0]))
            torch.nn.functional.cross_entropy(logits, wanted[shift:]).backward(retain_graph=True)  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(head.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def simulate(model: Any, head: Eagle3, history: list[int], prompt: int) -> tuple[int, int]:
    """The tokens that greedy speculation proposes and accepts on the way to `history`."""
    _, tapped, _ = run(model, head, history)
    known, proposed, accepted = prompt + 1, 0, 0
    while known < len(history):
        tokens = history[:known]
        for _ in range(min(WIDTH, prompt + ANSWER - known - 1)):
            logits = head.guess(model.model.embed_tokens(torch.tensor([tokens])), tapped[:, : known - 1])
            if (token := int(head.tokens()[logits.argmax()])) == model.config.eos_token_id:
                break
            tokens.append(token)
        right = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(tokens, history, strict=False))))
        proposed, accepted, known = proposed + len(tokens) - known, accepted + right - known, right + 1
    return proposed, accepted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=4)
    given = parser.parse_args()
    torch.manual_seed(0)
    model: Any = AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.float32)
    depth = model.config.num_hidden_layers
    layers = [2, depth // 2, depth - 3]

    if not (given.folder / "config.json").exists():
        histories = [history for history, _ in answer(ramet.Engine(given.model, weights="q8"), TOPICS, 0.5)]
        head = Eagle3(model.config, torch.tensor(sorted({token for history in histories for token in history})), layers)
        train(model, head, histories, 60 * given.minutes)
        head.save(given.folder)
    size = json.loads((given.folder / "config.json").read_text())["draft_vocab_size"]
    head = Eagle3(model.config, torch.arange(size), layers)
    head.load_state_dict(load_file(given.folder / "model.safetensors"))

    answers = answer(ramet.Engine(given.model, draft=str(given.folder), draft_tokens=WIDTH), HELD_OUT, 0)
    counts = {
        "Ramet": [(result.proposed_tokens, result.accepted_tokens) for _, result in answers],
        "PyTorch": [simulate(model, head, history, result.prompt_tokens) for history, result in answers],
    }
    for name, pairs in counts.items():
        proposed, accepted = map(sum, zip(*pairs, strict=True))
        print(f"{name}: {accepted} of {proposed} accepted, {accepted / proposed:.3f}")


if __name__ == "__main__":
    main()
