"""The README and the pages of docs/, read into their blocks of code, inline code, links and anchors."""

import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Block:
    language: str  # Empty for a block that is indented, or whose fence names none.
    title: str | None  # The file that it is to be saved as.
    code: str
    line: int


@dataclass
class Command:
    line: str
    output: str = ""

    @property
    def parts(self):
        """The words of each simple command in it."""
        lexer = shlex.shlex(self.line.replace("\\\n", "").partition("<<")[0], posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        parts = [[]]
        for word in lexer:
            parts[-1].append(word) if word.strip(";&|") else parts.append([])
        return [words for words in parts if words]


def is_whole(command):
    checked = subprocess.run(["bash", "-n"], input=command, text=True, capture_output=True)
    return not (command.endswith("\\\n") or checked.returncode or checked.stderr)


def commands(block):
    """Those of an `sh` block, or of a `console` block with the output that follows each."""
    found, whole = [], True
    prompt = "$ " if block.language == "console" else ""
    for line in block.code.splitlines(keepends=True):
        if whole and not line.startswith(prompt):
            found[-1].output += line
            continue
        if whole:
            found.append(Command(line.removeprefix(prompt)))
        else:
            found[-1].line += line
        whole = is_whole(found[-1].line)
    assert whole, f"a command does not end: {found[-1].line}"
    return [command for command in found if command.parts]


class Page:
    def __init__(self, path):
        self.path, self.text = path, path.read_text()
        self.blocks, self.spans, self.links, self.anchors = [], [], [], []
        tokens = MarkdownIt().enable("table").parse(self.text)
        for before, token in zip([None, *tokens], tokens, strict=False):
            if token.type in ("fence", "code_block"):
                language, title = re.fullmatch(r'(.*?)(?: title="(.+)")?', token.info).groups()
                self.blocks.append(Block(language, title, token.content, token.map[0] + 1))
            inline = token.children or []
            self.spans += [each.content for each in inline if each.type == "code_inline"]
            self.links += [each.attrs[key] for each in inline for key in ("href", "src") if key in each.attrs]
            if before and before.type == "heading_open":
                self.add_anchor("".join(each.content for each in inline))

    def add_anchor(self, heading):
        """As GitHub makes it. A heading that comes twice has one, since a link would reach only the first."""
        self.anchors.append(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))

    @property
    def shell_commands(self):
        blocks = [block for block in self.blocks if block.language in ("sh", "console")]
        return [command for block in blocks for command in commands(block)]


PAGES = {path.stem: Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
