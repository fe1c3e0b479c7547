"""The table of docs/limits.md, the cases that test its rows, and the caps under which they run.

A case makes an input of a given size in an empty folder, and returns a function that tries it. That function runs in a
child process. It returns if the input is taken, and otherwise raises `ramet.Error` or `Refusal`.
"""

import json
import os
import re
import resource
import signal
import subprocess
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import ramet

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
MEMORY, SECONDS = 256 * MIB, 10  # The caps. Seconds are the processor's, so a busy machine does not use them up.
PAGE = Path(__file__).parents[2] / "docs/limits.md"
BUILD = Path(ramet.__file__).parent  # It has the program too.


@dataclass(frozen=True)
class Row:
    figure: int | None
    status: str  # As Python spells the library's; or an exit status, an HTTP status, or "Closed".


def read_figure(text):
    if match := re.match(r"2\^(\d+)( - 1)?", text):
        return 2 ** int(match[1]) - bool(match[2])
    if match := re.match(r"([\d,]+)(?: ([KMG])iB)?", text):
        return int(match[1].replace(",", "")) * {None: 1, "K": KIB, "M": MIB, "G": GIB}[match[2]]
    return None


def read_table():
    lines = re.search(r"^\| Area .*\n.*\n((?:\|.*\n)+)", PAGE.read_text(), re.MULTILINE)[1].splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    return {
        (area, what): Row(read_figure(limit), re.match(r"`?([\w ]*)", past)[1] or "limit")
        for area, what, limit, past in cells
    }


@dataclass(frozen=True)
class Case:
    area: str
    what: str  # The start of the row's second cell.
    make: Callable
    far: int | None = None  # A size far past the limit, if that is cheap to make.
    at: bool = True  # Whether to try the limit itself. Not if that is costly, or the size cannot be met exactly.
    figure: int | None = None  # For a row that has none, as it is the user's to choose.
    says: str = "{}"  # Words of the message, with {} for the figure. Empty if there is no message of ours.
    per_file_byte: int = 0  # How much each byte of its ONNX files adds to the figure.
    memory: int = MEMORY  # More, if that much may be used below the limit.


CASES = []


def cases_of(area):
    """Gives the decorator that adds a case to the area."""
    return lambda what, **options: lambda make: CASES.append(Case(area, what, make, **options)) or make


class Refusal(Exception):
    """From the program or the server."""

    def __init__(self, status, message=""):
        self.status, self.message = status, message


def set_caps(memory, seconds=SECONDS):
    """Files that are mapped to be read do not count as data, so a huge sparse one costs nothing until it is copied."""
    for kind, cap in (resource.RLIMIT_DATA, memory), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0):
        resource.setrlimit(kind, (cap, resource.getrlimit(kind)[1]))


def data_in_use():
    return int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * KIB


def outcome_here(attempt, memory):
    try:
        signal.alarm(600)  # Ends a child that hangs, and so uses no time of the processor.
        set_caps(data_in_use() + memory)
        attempt()
    except (ramet.Error, Refusal) as error:
        return str(error.status), error.message
    except BaseException:
        return "crashed", traceback.format_exc()
    return "taken", ""


def outcome(attempt, memory=MEMORY):
    """The status and the message of an attempt, in a child process that may take `memory` more than this one has."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, json.dumps(outcome_here(attempt, memory)).encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        report = pipe.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return tuple(json.loads(report)) if report else ("crashed", signal.strsignal(-code))


def program(*arguments, **options):
    """An attempt that runs the program."""

    def attempt():
        command = [BUILD / "ramet", *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "encoding": "utf-8"}
        done = subprocess.run(command, preexec_fn=lambda: set_caps(MEMORY), **pipes, **options)
        if done.returncode:
            raise Refusal(f"Exit status {done.returncode}", done.stderr)

    return attempt


def write_sparse(file, size, start=b""):
    """Zeros follow `start`, and take no room on the disk."""
    file.write_bytes(start)
    os.truncate(file, size)
    return file


def nested(levels):
    return "[" * levels + "]" * levels
