"""What the Python package declares to ctypes, against what the C compiler makes of the public headers."""

import ctypes
import re
import subprocess
from dataclasses import fields
from pathlib import Path

import ramet
from ramet import _abi

INCLUDE = Path(__file__).resolve().parents[2] / "include"
HEADERS = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in INCLUDE.glob("ramet/*.h")), flags=re.S)
STRUCTS = {name: kind for name, kind in vars(_abi).items() if type(kind) is type(ctypes.Structure) and "ramet" in name}
SCALARS = {
    None: "void",
    ctypes.c_bool: "bool",
    ctypes.c_int32: "int32_t",
    ctypes.c_uint32: "uint32_t",
    ctypes.c_int64: "int64_t",
    ctypes.c_uint64: "uint64_t",
    ctypes.c_float: "float",
    ctypes.c_double: "double",
}


def assert_in_c(claims):
    source = "#include <ramet/ramet.h>\n" + "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    done = subprocess.run(["cc", "-fsyntax-only", "-xc", f"-I{INCLUDE}", "-"], input=source, text=True)
    assert done.returncode == 0


def agrees(c_type, kind):
    """The claim that a C type is passed and stored as ctypes would `kind`."""
    if c_type.strip() == "ramet_status" or c_type.endswith("->status)"):
        return f"sizeof({c_type}) == {ctypes.sizeof(kind)}"
    if kind in SCALARS or kind in STRUCTS.values():
        return f"__builtin_types_compatible_p({c_type}, {SCALARS.get(kind) or kind.__name__})"
    return f"__builtin_classify_type(*(__typeof__({c_type}) *)0) == __builtin_classify_type((void *)0)"


def test_structs_have_the_layout_of_the_headers():
    assert set(STRUCTS) == set(re.findall(r"typedef struct \{[^}]*\} (\w+);", HEADERS))
    claims = [f"sizeof({name}) == {ctypes.sizeof(struct)}" for name, struct in STRUCTS.items()]
    for name, struct in STRUCTS.items():
        for field, kind in struct._fields_:
            claims.append(f"offsetof({name}, {field}) == {getattr(struct, field).offset}")
            claims.append(agrees(f"__typeof__((({name} *)0)->{field})", kind))
    assert_in_c(claims)


def test_functions_and_callbacks_have_the_prototypes_of_the_headers():
    found = re.findall(r"RAMET_API ([\w *]+?)(\w+)\(([^)]*)\);", HEADERS)
    found += re.findall(r"typedef (\w+) \(\*(\w+)\)\(([^)]*)\);", HEADERS)
    declared = {name: [result, *re.findall(r"([^,]*[ *])\w+(?:,|$)", rest)] for result, name, rest in found}
    ours = {name: getattr(_abi.lib, name) for name in _abi.PLAIN | _abi.FALLIBLE}
    ours = {name: [function.restype, *function.argtypes] for name, function in ours.items()}
    for name in "ramet_progress_fn", "ramet_token_fn":
        ours[name] = [getattr(_abi, name)._restype_, *getattr(_abi, name)._argtypes_]
    assert {name for name in declared if re.match("ramet_(session|batch|engine|tokenizer)_", name)} <= set(ours)
    assert_in_c(
        agrees(" ".join(a.split()), b) for name in ours for a, b in zip(declared[name], ours[name], strict=True)
    )


def test_constants_have_the_values_of_the_headers():
    constants = {name: value for name, value in vars(_abi).items() if name.startswith("RAMET_")}
    assert set(re.findall(r"(RAMET_\w+) = 1 <<", HEADERS)) < set(constants)
    assert_in_c(f"{name} == {value}{'u' * (value > 0)}" for name, value in constants.items())


def test_every_status_has_its_name():
    numbers = re.findall(r"RAMET_ERR_\w+ = (\d+)", HEADERS)
    assert [_abi.lib.ramet_status_name(int(number)).decode() for number in numbers] == list(ramet.Status)


def test_records_leave_no_field_out():
    lengths = {"struct_size", "text_size", "token_count", "top_logprob_count", "end_token_count"}
    for record, struct in [
        (ramet.Result, _abi.ramet_result),
        (ramet.Event, _abi.ramet_token_event),
        (ramet.ModelInfo, _abi.ramet_model_info),
        (ramet.EngineStats, _abi.ramet_engine_stats),
    ]:
        assert {field.name for field in fields(record)} == {name for name, _ in struct._fields_} - lengths
