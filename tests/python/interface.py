"""The C interface as a compiler sees it, and the record of it that a later version must keep to.

    python3 tests/python/interface.py      rewrites the record from the headers

Do that after an addition, so that it is held from then on. It refuses to record a break.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
RECORD = Path(__file__).with_name("interface.txt")
MAY_CHANGE = re.compile(r"RAMET_(VERSION.*|DTYPE_COUNT|API|(\w+_)?H)")
GROWS_WITHOUT_A_SIZE = {"ramet_call"}


def clang(include, *flags, source=""):
    command = ["clang", "-std=c11", f"-I{include}", *flags, "-xc", "-"]
    return subprocess.check_output(command, input=f"#include <ramet/ramet.h>\n{source}", text=True)


def children(node, kind):
    return [child for child in node.get("inner", []) if child.get("kind") == kind]


def declarations(include):
    """Each name's description, in which a C expression between braces stands for its value."""
    nodes = json.loads(clang(include, "-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]
    for before, node in zip([{}, *nodes], nodes, strict=False):
        name, kind = node.get("name", ""), node["kind"]
        for constant in children(node, "EnumConstantDecl"):
            if constant["name"].startswith("RAMET_"):
                yield f"constant {constant['name']}", f"{{{constant['name']}}}"
        if not name.startswith("ramet_"):
            continue
        if kind == "FunctionDecl":
            yield f"function {name}", node["type"]["qualType"]
        elif kind == "TypedefDecl" and (fields := children(before, "FieldDecl")):
            yield f"struct {name}", f"{{sizeof({name})}}"
            for field in fields:
                start, size = f"offsetof({name}, {field['name']})", f"sizeof((({name} *)0)->{field['name']})"
                yield (
                    f"field {name}.{field['name']}",
                    f"{{{start}}} to {{{start} + {size}}}, {field['type']['qualType']}",
                )
        elif kind == "TypedefDecl":
            yield f"type {name}", node["type"]["qualType"]
    for name, body in re.findall(r"(?m)^#define (RAMET_\w+)(.*)", clang(include, "-E", "-dM")):
        yield f"macro {name}", "an initializer" if name.endswith("_INIT") else body.strip()


def describe(include=INCLUDE):
    found = {key: text for key, text in declarations(include) if not MAY_CHANGE.fullmatch(key.split()[1])}
    numeric = {key: text for key, text in found.items() if key.startswith(("constant", "struct", "field"))}
    expressions = [each for text in numeric.values() for each in re.findall(r"\{(.*?)\}", text)]
    prints = "".join(f'printf("%lld ", (long long)({each}));' for each in expressions)
    with tempfile.TemporaryDirectory() as folder:
        clang(include, "-o", f"{folder}/values", source=f"#include <stdio.h>\nint main(void) {{ {prints} }}")
        values = iter(subprocess.check_output([f"{folder}/values"], text=True).split())
    return found | {key: re.sub(r"\{.*?\}", lambda _: next(values), text) for key, text in numeric.items()}


def recorded():
    return dict(line.split(": ", 1) for line in RECORD.read_text().splitlines())


def extents(interface, struct):
    """Where each field starts and ends."""
    prefix = f"field {struct}."
    return {
        key: [int(number) for number in re.match(r"(\d+) to (\d+)", text).groups()]
        for key, text in interface.items()
        if key.startswith(prefix)
    }


def breaks(old, new):
    """What a program that was built against `old` could trip over."""
    for key, was in old.items():
        kind, name = key.split()
        may_grow = kind == "struct" and (f"field {name}.struct_size" in old or name in GROWS_WITHOUT_A_SIZE)
        if key not in new:
            yield f"{key} is gone"
        elif new[key] != was and not (may_grow and int(new[key]) > int(was)):
            yield f"{key} was {was}, and is {new[key]}"
        if kind == "struct":
            for field, (start, _) in extents(new, name).items():
                if field not in old and start < int(was):
                    yield f"{field} lies in what an older program takes for padding"


def padded_at_the_end(interface):
    """Of the structs that callers make. A later field would fall there, and `struct_size` could not tell of it."""
    for key, size in interface.items():
        kind, name = key.split()
        is_callers = kind == "struct" and f"macro {name.upper()}_INIT" in interface
        if is_callers and max(end for _, end in extents(interface, name).values()) != int(size):
            yield name


if __name__ == "__main__":
    current = describe()
    if broken := list(breaks(recorded(), current)):
        raise SystemExit("\n".join(broken))
    RECORD.write_text("".join(f"{key}: {text}\n" for key, text in current.items()))
