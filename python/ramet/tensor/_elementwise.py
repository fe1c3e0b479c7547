"""Elementwise ops. Each but `where` and `clip` can write its result into `out`."""

from ._creation import operands
from ._declare import OPTIONAL_TENSOR, TENSOR, op, real_number
from ._tensor import Operand, Tensor

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "ceil",
    "clip",
    "conj",
    "cos",
    "cosh",
    "divide",
    "equal",
    "erf",
    "exp",
    "expm1",
    "floor",
    "floor_divide",
    "greater",
    "greater_equal",
    "hypot",
    "imag",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "make_complex",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "not_equal",
    "pow",
    "real",
    "reciprocal",
    "remainder",
    "round",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "subtract",
    "tan",
    "tanh",
    "trunc",
    "where",
]


class _Unary:
    def __init__(self, name: str) -> None:
        self.__name__ = name
        self._fresh, self._into = op(f"ramet_{name}", TENSOR), op(f"ramet_{name}_into", TENSOR, TENSOR)

    def __call__(self, x: Operand, /, *, out: Tensor | None = None) -> Tensor:
        return self._fresh(*operands(x)) if out is None else self._into(out, *operands(x))


class _Binary:
    """An op `of_floats` takes a Python integer as a float, so that it need not fit the other operand's type."""

    def __init__(self, name: str, of_floats: bool = False) -> None:
        self.__name__, self._of_floats = name, of_floats
        self._fresh, self._into = op(f"ramet_{name}", TENSOR, TENSOR), op(f"ramet_{name}_into", TENSOR, TENSOR, TENSOR)

    def __call__(self, a: Operand, b: Operand, /, *, out: Tensor | None = None) -> Tensor:
        pair = operands(*(real_number(x) if self._of_floats and isinstance(x, int) else x for x in (a, b)))
        return self._fresh(*pair) if out is None else self._into(out, *pair)


negative = _Unary("negative")
abs = _Unary("abs")
sign = _Unary("sign")
square = _Unary("square")
reciprocal = _Unary("reciprocal")
sqrt = _Unary("sqrt")
exp = _Unary("exp")
expm1 = _Unary("expm1")
log = _Unary("log")
log1p = _Unary("log1p")
sin = _Unary("sin")
cos = _Unary("cos")
tan = _Unary("tan")
asin = _Unary("asin")
acos = _Unary("acos")
atan = _Unary("atan")
sinh = _Unary("sinh")
cosh = _Unary("cosh")
tanh = _Unary("tanh")
asinh = _Unary("asinh")
acosh = _Unary("acosh")
atanh = _Unary("atanh")
erf = _Unary("erf")
sigmoid = _Unary("sigmoid")
floor = _Unary("floor")
ceil = _Unary("ceil")
trunc = _Unary("trunc")
round = _Unary("round")
conj = _Unary("conj")
real = _Unary("real")
imag = _Unary("imag")
isnan = _Unary("isnan")
isinf = _Unary("isinf")
isfinite = _Unary("isfinite")
logical_not = _Unary("logical_not")
log2 = _Unary("log2")
log10 = _Unary("log10")
bitwise_invert = _Unary("bitwise_invert")

add = _Binary("add")
subtract = _Binary("subtract")
multiply = _Binary("multiply")
divide = _Binary("divide", of_floats=True)
pow = _Binary("pow")
maximum = _Binary("maximum")
minimum = _Binary("minimum")
atan2 = _Binary("atan2", of_floats=True)
make_complex = _Binary("make_complex", of_floats=True)
equal = _Binary("equal")
not_equal = _Binary("not_equal")
less = _Binary("less")
less_equal = _Binary("less_equal")
greater = _Binary("greater")
greater_equal = _Binary("greater_equal")
logical_and = _Binary("logical_and")
logical_or = _Binary("logical_or")
logical_xor = _Binary("logical_xor")
hypot = _Binary("hypot", of_floats=True)
floor_divide = _Binary("floor_divide")
remainder = _Binary("remainder")
bitwise_and = _Binary("bitwise_and")
bitwise_or = _Binary("bitwise_or")
bitwise_xor = _Binary("bitwise_xor")
bitwise_left_shift = _Binary("bitwise_left_shift")
bitwise_right_shift = _Binary("bitwise_right_shift")

_clip = op("ramet_clip", TENSOR, OPTIONAL_TENSOR, OPTIONAL_TENSOR)
_where = op("ramet_where", TENSOR, TENSOR, TENSOR)


def where(condition: Operand, a: Operand, b: Operand, /) -> Tensor:
    return _where(*operands(condition), *operands(a, b))


def clip(x: Tensor, /, min: "Operand | None" = None, max: "Operand | None" = None) -> Tensor:
    return _clip(x, *(None if bound is None else operands(x, bound)[1] for bound in (min, max)))
