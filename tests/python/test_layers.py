"""The tree's folders, and what their files include, are as the two tables of docs/architecture.md say."""

import posixpath
import re
from pathlib import Path, PurePosixPath

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text()
PUBLIC = "include/ramet/"
COMPILED = (".c", ".h", ".cu", ".cuh", ".cpp", ".hpp")


@pytest.fixture(scope="module")
def tree():
    """The text of each file that is compiled, and an empty one for the rest, by path."""
    files = [file for top in ("include", "src", "examples", "python") for file in (ROOT / top).rglob("*")]
    files = [file for file in files if file.is_file() and "__pycache__" not in file.parts]
    assert len(files) > 700, "the scan read suspiciously few files"
    return {str(file.relative_to(ROOT)): file.read_text() if file.suffix in COMPILED else "" for file in files}


def table_headed(heading, page):
    """For each row, the folders that each of its cells names."""
    lines = re.search(rf"(?m)^\| {heading} \|.*\n\|-.*\n((?:\|.*\n)+)", page)[1].splitlines()
    return [[re.findall(r"`([\w/]+/)`", cell) for cell in line.split("|")[1:-1]] for line in lines]


def named_folders(page):
    rows = table_headed("Layer", page) + table_headed("Part", page)
    return {folder + below for (folder,), _, subfolders, *_ in rows for below in ["", *subfolders]}


def visible_folders(page):
    layers = [folder for (folder,), *_ in table_headed("Layer", page)]
    parts = {folder: [folder, PUBLIC, *also] for (folder,), _, _, also in table_headed("Part", page)}
    return {folder: layers[: place + 1] for place, folder in enumerate(layers)} | parts


def included_files(name, tree):
    """Looks where the compiler does. What is in angle brackets and nowhere in the tree belongs to the system."""
    for opening, path in re.findall(r'(?m)^\s*#\s*include\s*(["<]?)([^">\n]*)', tree[name]):
        folders = [posixpath.dirname(name)] * (opening == '"') + ["include", "src"]
        places = [posixpath.normpath(posixpath.join(folder, path)) for folder in folders]
        found = next((place for place in places if place in tree), None)
        if found or opening != "<" or ".." in path:
            yield found or places[-1]  # Such as a header that the build makes, under its path in src/.


def faults(page, tree):
    present = {f"{folder}/" for name in tree for folder in PurePosixPath(name).parents} - {"./", "src/", "include/"}
    found = [f"{folder} is not in the page" for folder in sorted(present - named_folders(page))]
    found += [f"{folder} is not in the tree" for folder in sorted(named_folders(page) - present)]
    visible = visible_folders(page)
    for name in tree:
        allowed = next((tuple(seen) for folder, seen in visible.items() if name.startswith(folder)), ())
        found += [f"{name} includes {file}" for file in included_files(name, tree) if not file.startswith(allowed)]
    return found


def test_the_tree_is_as_the_page_says(tree):
    assert faults(PAGE, tree) == []


@pytest.mark.parametrize(
    ("name", "line", "included"),
    [
        ("src/base/new.c", '#include "engine/policy.h"', "src/engine/policy.h"),
        ("src/base/new.c", "  #  include <engine/policy.h>", "src/engine/policy.h"),
        ("src/tensor/core/new.cpp", '#include "../../engine/policy.h"', "src/engine/policy.h"),
        ("src/text/new.h", '#include "base/../engine/policy.h"', "src/engine/policy.h"),
        ("src/engine/new.c", '#include "../../tests/support/random.h"', "../tests/support/random.h"),
        ("src/engine/new.c", '#include "devices/cuda/core.h"', "src/devices/cuda/core.h"),
        ("src/devices/cuda/new.cu", '#include "engine/policy.h"', "src/engine/policy.h"),
        ("src/devices/cuda/step/kernels/new.cuh", "#include <program/program.h>", "src/program/program.h"),
        ("src/cli/new.c", '#include "base/memory.h"', "src/base/memory.h"),
        ("src/cli/new.c", '#include "server/server.h"', "src/server/server.h"),
        ("src/server/dialects/new.c", "#include HIDDEN", "src/HIDDEN"),
        ("include/ramet/new.h", '#include "base/memory.h"', "src/base/memory.h"),
        ("examples/new.c", '#include "../src/base/memory.h"', "src/base/memory.h"),
        ("examples/new.c", "#include <base/memory.h>", "src/base/memory.h"),
    ],
)
def test_each_way_to_reach_past_a_layer_is_seen(tree, name, line, included):
    assert f"{name} includes {included}" in faults(PAGE, dict.fromkeys(tree, "") | {name: line})


def test_a_new_folder_and_one_that_is_gone_are_seen(tree):
    moved = {name.replace("/backends/ort/", "/backends/other/"): "" for name in tree}
    wanted = {"src/engine/backends/other/ is not in the page", "src/engine/backends/ort/ is not in the tree"}
    assert wanted <= set(faults(PAGE, moved))


def test_the_order_is_the_pages(tree):
    swapped = re.sub(r"(?m)^(\| `src/base/`.*\n)(.*\n)", r"\2\1", PAGE)
    assert any(re.match("src/kernels/.* includes src/base/", fault) for fault in faults(swapped, tree))
