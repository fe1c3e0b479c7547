"""Makes the folder that a fuzz target runs in: python tests/python/fuzz_seeds.py NAME FOLDER"""

import runpy
import sys
from pathlib import Path

TARGETS = Path(__file__).resolve().parents[1] / "fuzz/targets"


def write(name, folder):
    """Gives the paths of the seeds."""
    (folder / "seeds").mkdir(parents=True)
    for number, seed in enumerate(runpy.run_path(str(TARGETS / f"{name}.py"))["prepare"](folder)):
        (folder / f"seeds/{number:04}").write_bytes(seed)
    return sorted((folder / "seeds").iterdir())


if __name__ == "__main__":
    write(sys.argv[1], Path(sys.argv[2]).resolve())
