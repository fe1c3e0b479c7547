"""Runs the blocks of one page in order. docs/contributing.md tells an author how each language is treated."""

import contextlib
import doctest
import io
import itertools
import json
import re
import subprocess
from pathlib import Path

import docs_world
from docs_pages import commands
from servers import Server

# The only examples that are not run, each with the reason. test_docs.py checks their paths and flags all the same.
NOT_RUN = {
    r"^(sudo|pip|cmake) ": "It installs or builds. test_install.py and test_package.py do that in a folder.",
    r"^(scripts/|(\S*/)?pytest |ctest )": "It runs the checks themselves, or installs. See test_quickstart.py.",
    r"^python3? tests/": "It rewrites a record, or runs for minutes.",
    r"^python bench/": "It is a benchmark, which takes minutes.",
    r"^(\S*/)?ramet pull ": "It needs the network. test_hub.py runs it against a hub of its own.",
    r"^(\S*/)?ramet .*--device (cuda|webgpu)": "It needs a GPU.",
    r"^(\w+=\S+ )*haproxy |^from ray import": "It needs several servers. test_scaling.py runs them.",
}


def is_excused(text):
    return any(re.search(pattern, text, re.MULTILINE) for pattern in NOT_RUN)


def is_run(command):
    excused = {is_excused(" ".join(words) + " ") for words in command.parts}
    assert len(excused) == 1, f"only a part of this command could be run, so split it: {command.line}"
    return not excused.pop()


def is_server(command):
    program, *arguments = command.parts[0]
    return Path(program).name == "ramet" and arguments[:1] == ["serve"] and "--help" not in arguments


def expect(expected, printed):
    assert doctest.OutputChecker().check_output(expected, printed, doctest.ELLIPSIS), f"it printed:\n{printed}"


def run(command, **options):
    options = {"input": "Name a tree.\n", "text": True, "capture_output": True, "timeout": 300} | options
    done = subprocess.run(command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Runner(contextlib.ExitStack):
    """Leaving it ends the page's server, and checks that it ends well."""

    def __init__(self, build):
        super().__init__()
        self.build, self.port, self.first_program = build, None, None
        self.namespace = {"__name__": "__main__"}

    def run(self, block):
        if block.title:
            Path(block.title).parent.mkdir(parents=True, exist_ok=True)
            Path(block.title).write_text(block.code)
            return
        languages = {
            "sh": self.shell,
            "console": self.shell,
            "python": self.python,
            "pycon": self.pycon,
            "c": self.c,
            "gbnf": self.gbnf,
            "json": lambda block: json.loads(block.code),
            "text": self.text,
        }
        assert block.language in languages, f"a block needs a fence that names one of: {', '.join(languages)}"
        languages[block.language](block)

    def with_port(self, code):
        assert self.port or not re.search(r":8080\b", code), "no server has been started for this example"
        return re.sub(r":8080\b", f":{self.port}", code)

    def serve(self, command):
        assert (len(command.parts), command.output) == (1, ""), "a server needs a line to itself, and no output"
        self.close()
        server = Server(self.build, *command.parts[0][2:], "--host", "127.0.0.1", "--port", 0)
        self.port = self.enter_context(server).port

    def shell(self, block):
        for starts_servers, group in itertools.groupby(filter(is_run, commands(block)), is_server):
            group = list(group)
            if starts_servers:
                for command in group:
                    self.serve(command)
                continue
            script = 'curl() { command curl --fail "$@"; }\n' + "".join(command.line for command in group)
            printed = run(["bash", "-euo", "pipefail", "-c", self.with_port(script)])
            if block.language == "console":
                expect("".join(command.output for command in group).rstrip() + "\n", printed.rstrip() + "\n")

    def python(self, block):
        code = compile(self.with_port(block.code), "<example>", "exec")
        if is_excused(block.code):
            return
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, self.namespace)
        if expected := re.findall(r"# Prints: (.*\n)", block.code):
            expect("".join(expected), printed.getvalue())

    def pycon(self, block):
        test = doctest.DocTestParser().get_doctest(self.with_port(block.code), self.namespace, "example", None, 0)
        report = io.StringIO()
        results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test, out=report.write, clear_globs=False)
        self.namespace = test.globs
        assert results.attempted, "it has no prompt"
        assert not results.failed, report.getvalue()

    def as_program(self, code):
        """A fragment goes into the page's first program: its functions before `main`, and the rest in place of what
        that does inside its exec."""
        if "int main(" in code:
            self.first_program = self.first_program or code
            return code
        function = r"(?ms)^static .*?^}\n"
        frame = r"(?s)(.*)(int main.*if \(status == RAMET_OK\) \{\n).*(status = ramet_exec_leave.*)"
        includes, start, end = re.fullmatch(frame, self.first_program).groups()
        return "".join([includes, *re.findall(function, code), start, re.sub(function, "", code), end])

    def c(self, block):
        program = self.as_program(block.code)
        package = "ramet-tensor" if re.findall(r"<ramet/(\w+)", program) == ["tensor"] else "ramet"
        flags = run(["pkg-config", "--cflags", "--libs", package]).split()
        run(["cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-o", "example", "-xc", "-", *flags], input=program)
        expected = re.findall(r"/\* Prints: (.*?) \*/", block.code)
        expect("".join(f"{line}\n" for line in expected), run(["./example"]))

    def gbnf(self, block):
        Path("example.gbnf").write_text(block.code)
        run(["ramet", "run", docs_world.decoder(), "Go.", "--grammar", "example.gbnf", "--max-tokens", "8"])

    @staticmethod
    def text(block):
        looks_runnable = re.search(r"(?m)^(\$ |>>> |#include|import |(ramet|python|curl) [\w-])", block.code)
        assert not looks_runnable, "an example needs its own language, and `text` is for diagrams and formulas"
