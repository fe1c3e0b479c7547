"""Explores several continuations of one prompt, which is computed once and shared: python branches.py MODEL [PROMPT]"""

import sys

import ramet


def main(model: str, prompt: str = "The best thing about a forest is") -> None:
    with ramet.Engine(model) as engine, engine.session() as trunk:
        trunk.append(prompt)
        trunk.logits()

        branches = [trunk.fork() for _ in range(4)]
        for result in engine.generate(branches, max_tokens=24, temperature=0.9, seed=1):
            likelihood = sum(trunk.score(result.token_ids).logprobs)
            print(f"{likelihood:8.2f}  {prompt + result.text!r}")


if __name__ == "__main__":
    main(*sys.argv[1:])
