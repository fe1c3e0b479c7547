"""What programs rely on outside C: Python's names and parameters, the commands with their flags, and the routes.

    python tests/python/public_names.py BUILD      adds what is new to the record

A line of the record stays true in every later release.
"""

import dataclasses
import enum
import importlib
import inspect
import json
import re
import subprocess
import sys
import typing
from pathlib import Path

RECORD = Path(__file__).with_name("public_names.txt")
OPENAPI = Path(__file__).resolve().parents[2] / "src/server/openapi.json"
MODULES = "ramet", "ramet.tensor", "ramet.serve"
MADE_BY_THE_LIBRARY = {"BatchError", "Checkpoint", "Error", "Session", "Stream", "Tensor", "ToolCall"}


def parameters(name, function):
    """One line for the call that must go on working, and one for each parameter that may be left out."""
    required = []
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) or each.name == "self":
            continue
        if each.default is each.empty:
            required.append("_" if each.kind == each.POSITIONAL_ONLY else each.name)
        else:
            yield f"{name}({each.name}=)" + ("" if each.kind == each.KEYWORD_ONLY else f" at {position}")
    yield f"{name}({', '.join(required)})"


def members(name, kind):
    if typing.is_typeddict(kind):
        names = kind.__annotations__
    elif issubclass(kind, enum.Enum):
        names = kind.__members__
    else:
        ours = [base for base in kind.__mro__ if base.__module__.startswith("ramet")]
        names = {key for base in ours for key in vars(base) if not key.startswith("_")}
        if inspect.isfunction(kind.__init__) and not dataclasses.is_dataclass(kind):
            names |= set(re.findall(r"self\.([a-z]\w*)(?=[^(=\n]* = )", inspect.getsource(kind.__init__)))
        if dataclasses.is_dataclass(kind):  # As results are, which the library makes too.
            names |= {field.name for field in dataclasses.fields(kind)}
        elif kind.__name__ not in MADE_BY_THE_LIBRARY:
            yield from parameters(name, kind.__init__)
    for key in names:
        yield from describe(f"{name}.{key}", getattr(kind, key, None))


def describe(name, value):
    if inspect.isfunction(value) or inspect.ismethod(value):
        yield from parameters(name, value)
        return
    yield name
    if inspect.isclass(value) and value.__module__.startswith("ramet"):
        yield from members(name, value)
    elif inspect.ismodule(value):
        for key in getattr(value, "__all__", None) or [key for key in vars(value) if not key.startswith("_")]:
            yield from describe(f"{name}.{key}", getattr(value, key))


def flags(program):
    def printed(*words):
        return subprocess.check_output([program, *words, "--help"], text=True)

    for command in re.findall(r"(?m)^  ([a-z]+)  ", printed()):
        for flag in re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", printed(command)):
            yield f"ramet {command} {flag}"


def current(build):
    paths = json.loads(OPENAPI.read_text())["paths"]
    methods = "get", "post", "put", "delete"
    routes = {f"{method.upper()} {path}" for path in paths for method in methods if method in paths[path]}
    python = {line for name in MODULES for line in describe(name, importlib.import_module(name))}
    return python | routes | set(flags(build / "ramet"))


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    sys.path.insert(0, f"{sys.argv[1]}/python")
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | current(Path(sys.argv[1])))))
