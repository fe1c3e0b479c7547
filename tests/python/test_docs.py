"""Runs the examples of the README and the manual, and checks that what their pages name exists."""

import functools
import re
import signal
import subprocess
from urllib.parse import urlsplit

import docs_world
import pytest
from docs_pages import PAGES, ROOT, Block
from docs_runner import Runner, is_excused

pytestmark = pytest.mark.slow
each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)

FLAG = r"(?<![\w-])--[a-z][a-z0-9-]*"
PATH = r"(?<![\w/.-])(?:bench|deploy|docs|examples|include|packaging|python|scripts|src|tests)/[\w./*{},-]*"


def read_tree(*folders):
    files = [file for folder in folders for file in [ROOT / folder, *(ROOT / folder).rglob("*")] if file.is_file()]
    return "\n".join(file.read_text(errors="replace") for file in files if file.suffix != ".pyc")


@pytest.fixture(scope="module")
def program_flags(ramet_cli):
    """By command, and under None those that go with no command."""
    names = re.findall(r"(?m)^  ([a-z]+)  ", ramet_cli("--help").stdout)
    flags = {name: set(re.findall(rf"(?m)^  ({FLAG})", ramet_cli(name, "--help").stdout)) for name in names}
    return flags | {None: set(re.findall(FLAG, read_tree("src/cli/main.c")))}


@functools.cache
def tool_flags():
    """Those of the scripts, the benchmarks and the tests, with those that they give to other programs."""
    tests = [f"tests/python/{name}.py" for name in ("conftest", "soak", "test_install")]
    return set(re.findall(FLAG, read_tree("scripts", "bench", *tests)))


@functools.cache
def source_words():
    sources = read_tree("include", "src", "python", "packaging", "deploy", "scripts", "CMakeLists.txt")
    return set(re.findall(r"\w+", sources + read_tree("tests/python/interface.txt")))


def mentions(page):
    """The words of each simple command of the page, and of each piece of its inline code."""
    commands = [words for command in page.shell_commands for words in command.parts]
    unrun = [re.findall(FLAG, each.code) for each in page.blocks if each.language == "python" and is_excused(each.code)]
    return commands + unrun + [span.split() for span in page.spans]


@pytest.fixture
def bounded():
    """A Python example runs in this process, and a small model's answer may go on for many minutes."""
    signal.signal(signal.SIGPROF, lambda *_: pytest.fail("an example does not end, so give it max_tokens"))
    signal.setitimer(signal.ITIMER_PROF, 120)
    yield
    signal.setitimer(signal.ITIMER_PROF, 0)


@each_page
@pytest.mark.usefixtures("bounded")
def test_the_examples_run_and_print_what_the_page_says(page, build, tmp_path, monkeypatch):
    docs_world.enter(page, build, tmp_path, monkeypatch)
    with Runner(build) as runner:
        for block in page.blocks:
            print(f"{page.path}:{block.line}")  # The last of these lines is the block that failed.
            runner.run(block)


@pytest.mark.parametrize(
    ("language", "code", "complaint"),
    [
        ("", "ramet list\n", "needs a fence"),
        ("text", "ramet list\n", "needs its own language"),
        ("sh", "false | true\ntrue\n", None),
        ("sh", "pip --version && false\n", "split it"),
        ("console", "$ echo 1\n2\n", "it printed"),
        ("python", "print(1)  # Prints: 2\n", "it printed"),
        ("pycon", ">>> 1\n2\n", "Expected"),
    ],
)
def test_a_wrong_example_fails_and_none_is_passed_over(build, language, code, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Runner(build).run(Block(language, None, code, 1))


@each_page
def test_links_reach_their_files_and_headings(page):
    anchors = {each.path: each.anchors for each in PAGES.values()}

    def is_broken(link):
        target = (page.path.parent / link.path).resolve() if link.path else page.path
        return not target.exists() or (link.fragment and anchors.get(target, []).count(link.fragment) != 1)

    assert [link.geturl() for link in map(urlsplit, page.links) if not link.scheme and is_broken(link)] == []


@each_page
def test_paths_are_in_the_tree(page):
    paths = {path for words in mentions(page) for path in re.findall(PATH, " ".join(words))}
    listed = subprocess.run(["bash", "-c", f"ls -d {' '.join(paths)}"], cwd=ROOT, capture_output=True, text=True)
    assert listed.stderr == ""


@each_page
def test_commands_take_their_flags(page, program_flags):
    def known_flags(program, command=None, *_):
        if program == "ramet" or program.endswith("/ramet"):
            is_command = re.fullmatch("[a-z]+", command or "")
            assert not is_command or command in program_flags, f"ramet has no command {command}"
            return program_flags[command] if is_command else program_flags[None]
        if program.startswith("--") or (re.search(PATH, f"{program} {command}") and program != "cc"):
            return tool_flags().union(*program_flags.values())
        return None  # Another project's program.

    for words in filter(None, mentions(page)):
        if known := known_flags(*words):
            assert set(re.findall(FLAG, " ".join(words))) - known == set(), words


@each_page
def test_names_of_the_c_interface_and_the_environment_are_in_the_source(page):
    def exists(name):
        """One that ends in an underscore stands for a family."""
        return name in source_words() or (name.endswith("_") and any(word.startswith(name) for word in source_words()))

    names = re.findall(r"\b(?:ramet|rmt|RAMET|RMT)_\w*", " ".join(word for words in mentions(page) for word in words))
    assert [name for name in names if not exists(name)] == []


def test_the_readme_links_to_every_page():
    assert {f"docs/{name}.md" for name in PAGES if name != "README"} - set(PAGES["README"].links) == set()


def test_the_manual_has_every_command_and_flag_of_the_program(program_flags):
    for command, flags in program_flags.items():
        pages = ["cli", "server", "limits"] if command == "serve" else ["cli"]
        spans = [span for name in pages for span in PAGES[name].spans]
        assert command is None or command in [span.split()[0] for span in spans]
        assert flags - set(re.findall(FLAG, " ".join(spans))) == set(), command
