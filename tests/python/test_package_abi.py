"""What the Python package declares to ctypes, against what the C compiler makes of the public headers."""

import ctypes
import importlib
import pkgutil
import re
import subprocess
from dataclasses import fields
from pathlib import Path

import ramet
import ramet.tensor as rt
from ramet import _abi
from ramet.tensor import _library


def structs_of(module):
    return {
        name: kind for name, kind in vars(module).items() if type(kind) is type(ctypes.Structure) and "ramet" in name
    }


INCLUDE = Path(__file__).resolve().parents[2] / "include"
HEADERS = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in INCLUDE.glob("ramet/*.h")), flags=re.S)
STRUCTS = structs_of(_abi)
TENSOR_HEADERS = subprocess.check_output(["cc", "-E", "-P", f"-I{INCLUDE}", INCLUDE / "ramet/ramet.h"], text=True)
ENUMS = re.findall(r"typedef enum \{[^}]*\} (\w+);", TENSOR_HEADERS)
TENSOR_MODULES = [importlib.import_module(each.name) for each in pkgutil.iter_modules(rt.__path__, "ramet.tensor.")]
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
    if c_type.strip() in ENUMS or c_type.endswith(("->status)", "->kind)")):
        return f"sizeof({c_type}) == {ctypes.sizeof(kind)}"
    if kind in SCALARS or issubclass(kind, ctypes.Structure):
        return f"__builtin_types_compatible_p({c_type}, {SCALARS.get(kind) or kind.__name__})"
    return f"__builtin_classify_type(*(__typeof__({c_type}) *)0) == __builtin_classify_type((void *)0)"


def parameter_types(parameters):
    pointers = re.sub(r"\w[\w *]*\(\*\w+\)\([^)]*\)", "void *function", " ".join(parameters.split()))
    return re.findall(r"([^,]*[ *])\w+(?:,|$)", re.sub(r"(\w+)\[\w*\]", r"*\1", pointers))


def test_structs_have_the_layout_of_the_headers():
    assert {*STRUCTS, "ramet_onnx_options"} == set(re.findall(r"typedef struct \{[^}]*\} (\w+);", HEADERS))
    structs = STRUCTS | {name: kind for module in TENSOR_MODULES for name, kind in structs_of(module).items()}
    claims = [f"sizeof({name}) == {ctypes.sizeof(struct)}" for name, struct in structs.items()]
    for name, struct in structs.items():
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
    for name in "ramet_progress_fn", "ramet_token_fn", "ramet_prompt_fn":
        ours[name] = [getattr(_abi, name)._restype_, *getattr(_abi, name)._argtypes_]
    assert {name for name in declared if re.match("ramet_(session|batch|engine|tokenizer)_", name)} <= set(ours)
    assert_in_c(
        agrees(" ".join(a.split()), b) for name in ours for a, b in zip(declared[name], ours[name], strict=True)
    )


def test_the_tensor_functions_have_the_prototypes_of_the_headers():
    found = re.findall(r'visibility\("default"\)\)\)\s+([\w *]+?)(\w+)\(([^;]*)\);', TENSOR_HEADERS)
    claims = []
    declared = {name: [result, *parameter_types(parameters)] for result, name, parameters in found}
    for name, kinds in _library.PROTOTYPES:
        assert len(kinds) == len(declared[name]), name
        claims += [f"{agrees(c_type, kind)} /* {name} */" for c_type, kind in zip(declared[name], kinds, strict=True)]
    assert len(_library.PROTOTYPES) > 150
    assert_in_c(claims)


def test_the_element_types_have_the_numbers_of_the_header():
    def in_c(name):
        return "RAMET_" + re.sub("loat|omplex|(?<=u)int|nt", "", name).upper()

    assert_in_c([f"RAMET_DTYPE_COUNT == {len(rt.DType)}", *(f"{in_c(each.name)} == {each.value}" for each in rt.DType)])


def test_constants_have_the_values_of_the_headers():
    constants = {name: value for name, value in vars(_abi).items() if name.startswith("RAMET_")}
    assert set(re.findall(r"(RAMET_\w+) = 1 <<", HEADERS)) < set(constants)
    assert_in_c(f"{name} == {value}{'u' * (value > 0)}" for name, value in constants.items())


def test_every_status_has_its_name():
    numbers = re.findall(r"RAMET_ERR_\w+ = (\d+)", HEADERS)
    assert [_abi.lib.ramet_status_name(int(number)).decode() for number in numbers] == list(ramet.Status)


def test_records_leave_no_field_out():
    lengths = {"struct_size", "text_size", "token_count", "top_logprob_count", "end_token_count", "part_count"}
    for record, struct in [
        (ramet.Result, _abi.ramet_result),
        (ramet.Event, _abi.ramet_token_event),
        (ramet.Part, _abi.ramet_part),
        (ramet.ModelInfo, _abi.ramet_model_info),
        (ramet.EngineStats, _abi.ramet_engine_stats),
        (ramet.ProfileEntry, _abi.ramet_profile_entry),
        (ramet.Ceiling, _abi.ramet_ceiling),
    ]:
        names = {"flags" if field.name == "whole" else field.name for field in fields(record)}
        assert names == {name for name, _ in struct._fields_} - lengths
