"""ramet_op_supported, against a real call of every op of the headers with every type."""

import contextlib
import re
from ctypes import c_bool, c_double, c_int, c_int64, c_size_t, c_void_p, sizeof
from pathlib import Path

import ramet
import ramet.tensor as rt
from ramet._abi import lib
from ramet.tensor._declare import int_array, tensor_array
from ramet.tensor._exec import current_exec
from ramet.tensor._library import ramet_equation, ramet_random_key

HEADERS = Path(__file__).parents[2] / "include/ramet/tensor"
# These take an exec too, but manage it, move data, or work on other ops.
NOT_OPS = [
    *("exec_free", "exec_enter", "exec_leave", "exec_collect", "scope_begin", "scope_end"),
    *(
        "read",
        "item",
        "transfer",
        "borrow",
        "from_dlpack",
        "to_dlpack",
        "trace_begin",
        "trace_end",
        "program_run",
        "apply",
    ),
    *("no_grad_begin", "no_grad_end", "backward", "gradient", "grad", "vjp", "jvp", "has_other_leaves", "einsum_order"),
]


def public_ops():
    """The parameters of each after the exec, as pairs of a type and a name."""
    text = "".join(path.read_text() for path in sorted(HEADERS.glob("*.h")))
    found = dict(re.findall(r"RAMET_API [\w *]*?ramet_(\w+)\(ramet_exec \*exec,? ?([^)]*)\)", text))
    for kind, inputs in ("UNARY", "ramet_tensor *x"), ("BINARY", "ramet_tensor *a, ramet_tensor *b"):
        for name in re.findall(r"X\((\w+)\)", re.search(rf"#define RAMET_{kind}_OPS(.*\\\n)*.*", text)[0]):
            found |= {name: inputs, f"{name}_into": f"ramet_tensor *out, {inputs}"}
    return {name: re.findall(r"\s*([^,]*?) ?(\w+)(?:,|$)", each) for name, each in found.items() if name not in NOT_OPS}


def call(op, parameters, dtype, out=None):
    """Whether it works on matrices of one element, and if so the type of the tensor that it returns."""
    held = []

    def ones(shape=(1, 1), dtype=dtype):
        held.append(rt.ones(shape, dtype=dtype))
        return held[-1]

    def argument(kind, name):
        if kind == "ramet_tensor *":
            if name in ("indices", "start"):
                held.append(rt.zeros((1, 1), dtype=rt.int64))
            else:
                ones((1,) if name == "scales" else () if name == "value" else (1, 1), out if name == "out" else dtype)
            return c_void_p(held[-1]._pointer)
        if kind == "const int64_t *":
            return int_array({"shape": [1, 1], "lengths": [2, 2]}.get(name, [0, 1]))
        if kind == "int64_t":
            return c_int64(name in ("step", "stop", "length", "high", "rows", "columns", "count", "rank"))
        return {
            "ramet_tensor **": lambda: None if name == "columns" else (c_void_p * 1)(),  # No GPU pivots those.
            "ramet_tensor *const *": lambda: tensor_array([ones(), ones()]),
            "size_t": lambda: c_size_t(1 if name in ("batch", "summed") else 2),
            "double": lambda: c_double(0.5),
            "bool": lambda: c_bool(False),
            "ramet_dtype": lambda: c_int(dtype.value),
            "ramet_norm": lambda: c_int(0),
            "ramet_fft_norm": lambda: c_int(0),
            "ramet_random_key": lambda: ramet_random_key(1, 2),
            "const void *": lambda: bytes(16),
            "const char *": lambda: b"ij,jk",
            "const ramet_equation *": lambda: (ramet_equation * 1)((sizeof(ramet_equation), b"ij,jk")),
        }[kind]()

    exec, function = current_exec(), lib[f"ramet_{op}"]
    function.restype = c_void_p
    arguments = [argument(*each) for each in parameters]
    scope = c_size_t(lib["ramet_scope_begin"](exec))
    result = function(exec, *arguments)
    works = lib["ramet_exec_collect"](exec, None) == 0
    given = rt.DType(lib["ramet_tensor_dtype"](c_void_p(result))) if works and result else None
    lib["ramet_scope_end"](exec, scope, None)
    return works, given


def supported(name, dtype):
    function = lib["ramet_op_supported"]
    function.restype = c_bool
    return function(current_exec().runtime._handle, name.encode(), dtype.value)


def is_held(dtype):
    with contextlib.suppress(ramet.Error):
        return rt.zeros(0, dtype=dtype).size == 0
    return False


def check_support(dtypes=tuple(rt.DType)):
    """On the current exec's device."""
    ops, wrong, held = public_ops(), {}, list(filter(is_held, dtypes))
    assert {"take_along_axis", "softmax", "solve", "fft", "log2_into", "bitwise_xor", "einsum", "zeros"} <= ops.keys()
    for name, parameters in ops.items():
        plain, working = name.removesuffix("_into"), set()
        for dtype in held:
            out = call(plain, ops[plain], dtype)[1] if name != plain else None
            works, given = call(name, parameters, dtype, out or dtype)
            if works and (name != "random_integers" or given == dtype):
                working.add(dtype)
        assert working or current_exec().runtime.device != "cpu", name
        if working != {dtype for dtype in dtypes if supported(name, dtype)}:
            wrong[name] = sorted(dtype.name for dtype in set(dtypes) - working)
    assert not wrong, f"these are the types that calls refuse: {wrong}"


def test_an_op_is_supported_where_a_call_works():
    check_support()


def test_only_public_names_are_supported():
    for name in (
        "",
        "soft",
        "softmax_into",
        "where_into",
        "_into",
        "sum prod",
        "linear",
        "recurrence",
        "gather_rows",
        *NOT_OPS,
    ):
        assert not supported(name, rt.float32), name
