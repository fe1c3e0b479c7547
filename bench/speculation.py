"""Greedy decode with each draft against without, on editing tasks and on open chat. It checks that no token changes.

python bench/speculation.py HuggingFaceTB/SmolLM2-1.7B-Instruct HuggingFaceTB/SmolLM2-135M-Instruct --weights q4
"""

import argparse
import sys
from functools import partial

from common import RAMET, Figures, alternate, compare

sys.path.insert(0, str(RAMET.parent / "python"))
import ramet

FUNCTION = '''def merge_intervals(intervals):
    """Merges the intervals that overlap, and returns them in order."""
    merged = []
    for start, end in sorted(intervals):
        if merged and start <= merged[-1][1]:
            previous_start, previous_end = merged.pop()
            merged.append((previous_start, max(previous_end, end)))
        else:
            merged.append((start, end))
    return merged'''

PARAGRAPH = """An aspen grove may look like a forest of separate trees, but under the ground they are all joined, and \
the oldest of them have been growing for thousands of years. When one trunk falls, the root sends up another in its \
place. Strawberries do the same thing with runners, and bamboo with stems that creep just below the soil. A gardener \
who pulls up one shoot in the spring will often find three more by the end of the summer."""

TASKS = {
    "editing": [
        f"Rename the variable `merged` to `result` in this function. Give only the code.\n\n```python\n{FUNCTION}\n```",
        f'Copy this paragraph exactly, but write "autumn" in place of "spring".\n\n{PARAGRAPH}',
    ],
    "chat": ["What should I think about before I adopt a dog?", "Tell me a story about a lighthouse keeper."],
}
TOKENS = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("draft", help="a draft model or head; lookup is always measured")
    parser.add_argument("--weights", default="stored")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    drafts = {"plain": None, "lookup": "lookup", "draft": given.draft}
    engines = {
        name: ramet.Engine(given.model, weights=given.weights, threads=given.threads, draft=draft)
        for name, draft in drafts.items()
    }
    answers: dict[str, str] = {}

    def decode(engine: ramet.Engine, prompts: list[str]) -> Figures:
        results = [
            engine.session().chat([{"role": "user", "content": p}], max_tokens=TOKENS, temperature=0) for p in prompts
        ]
        for prompt, result in zip(prompts, results, strict=True):
            if answers.setdefault(prompt, result.text) != result.text:
                raise SystemExit("a draft changed the answer")
        return {
            "tokens_per_second": sum(len(r.token_ids) - 1 for r in results) / sum(r.decode_seconds for r in results),
            "proposed": sum(r.proposed_tokens for r in results),
            "accepted": sum(r.accepted_tokens for r in results),
        }

    for task, prompts in TASKS.items():
        runs = alternate({name: partial(decode, engine, prompts) for name, engine in engines.items()}, given.rounds)
        for name in "lookup", "draft":
            accepted, proposed = (sum(run[key] for run in runs[name]) for key in ("accepted", "proposed"))
            print(f"{task}, {accepted} of {proposed} accepted, ", end="")
            compare(runs, name, "plain", "tokens_per_second")


if __name__ == "__main__":
    main()
