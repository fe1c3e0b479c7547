"""The core's ops against NumPy, and their gradients against PyTorch, on seeded random shapes, strides and types."""

import itertools
import math
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import ramet
import ramet.tensor as rt
import tensors
import torch
from tensors import (
    ANY_TYPE,
    COMPLEXES,
    FLOATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    REALS,
    array,
    assert_close,
    assert_gradients_match,
    assert_matches,
)

RANK_24 = (2, 1, 1, 3, 1, 1, 1, 2, 1, 1, 2, 1, 1, 1, 1, 2, 1, 1, 1, 1, 2, 1, 1, 2)
ORDERED = [*REALS, "bool"]
DIFFERENTIABLE = ["float32", "float64", "complex64", "complex128"]


def taking(types, names):
    return dict.fromkeys(names.split(), types)


TYPES_OF_UNARY = {
    **taking(NUMBERS, "negative abs sign square conj real imag isnan isinf isfinite round"),
    **taking(INEXACT, "reciprocal sqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan"),
    **taking(INEXACT, "sinh cosh tanh asinh acosh atanh"),
    **taking(REALS, "floor ceil trunc"),
    **taking(FLOATS, "erf sigmoid"),
    "logical_not": ANY_TYPE,
    "bitwise_invert": [*INTEGERS, "bool"],
}
TYPES_OF_BINARY = {
    **taking(NUMBERS, "add subtract multiply pow"),
    **taking(ANY_TYPE, "equal not_equal logical_and logical_or logical_xor"),
    **taking(ORDERED, "less less_equal greater greater_equal"),
    **taking(REALS, "maximum minimum floor_divide remainder"),
    **taking([*INTEGERS, "bool"], "bitwise_and bitwise_or bitwise_xor"),
    **taking(INTEGERS, "bitwise_left_shift bitwise_right_shift"),
    "divide": INEXACT,
    **taking(FLOATS, "atan2 hypot"),
    "make_complex": ["float32", "float64"],
}
ELEMENTWISE = TYPES_OF_UNARY | TYPES_OF_BINARY
FLAT = re.compile("is|bitwise|floor_divide|logical|.*equal|less|greater")


def make_complex(a, b):
    z = np.empty(np.broadcast_shapes(a.shape, b.shape), np.result_type(a, np.complex64))
    z.real, z.imag = a, b
    return z


IN_NUMPY = vars(np) | {
    "erf": lambda x: np.vectorize(math.erf, otypes=[x.dtype])(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "make_complex": make_complex,
}
IN_TORCH = vars(torch) | {
    "sign": torch.sgn,
    "make_complex": torch.complex,
    "imag": lambda x: x.imag if x.is_complex() else 0 * x,
    "round": lambda x: torch.complex(x.real.round(), x.imag.round()) if x.is_complex() else x.round(),
    "max": torch.amax,
    "min": torch.amin,
}


@pytest.fixture
def rng(request):
    return np.random.default_rng(list(request.node.name.encode()))


def shapes(rng, count, least_rank=0):
    """Random shapes, after an empty one, one of rank 24, and one of the least rank."""
    return [(2, 0, 3), RANK_24, (3,) * least_rank, *(tensors.shape(rng, least_rank) for _ in range(count))]


def operands_for(name, rng, shape, dtype, **domain):
    if name in TYPES_OF_UNARY:
        return [array(rng, shape, dtype, **domain)]
    a, b = (array(rng, tensors.broadcastable(rng, shape), dtype, **domain) for _ in range(2))
    return [a, np.asarray(abs(b)) if name == "pow" and dtype in INTEGERS else b]


def test_every_elementwise_op_of_the_header_is_compared():
    header = (Path(__file__).resolve().parents[2] / "include/ramet/tensor/elementwise.h").read_text()
    elsewhere = re.findall(r"\w+", Path(__file__).with_name("test_tensor_indexing.py").read_text())
    assert set(re.findall(r"\bX\((\w+)\)", header)) <= {*ELEMENTWISE, *elsewhere}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_values(name, rng):
    for dtype, shape in itertools.product(ELEMENTWISE[name], shapes(rng, 2)):
        assert_matches(getattr(rt, name), IN_NUMPY[name], *operands_for(name, rng, shape, dtype))


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise_values_at_the_ends_of_their_ranges(name):
    for dtype in sorted(set(ELEMENTWISE[name]) - {*COMPLEXES, "bool"}):
        if dtype in FLOATS:
            limits = np.finfo(dtype)
            edges = [0, 0.5, 1, 1.5, 2.5, limits.tiny, limits.max, np.inf, np.nan]
            x = np.array([*edges, *np.negative(edges)], dtype)
        else:
            x = np.array([0, 1, 2, np.iinfo(dtype).max, np.iinfo(dtype).min], dtype)
        second = x[:-1] if name == "pow" and dtype in INTEGERS else x
        assert_matches(getattr(rt, name), IN_NUMPY[name], *([x] if name in TYPES_OF_UNARY else [x[:, None], second]))


@pytest.mark.parametrize("name", [name for name in ELEMENTWISE if not FLAT.match(name)])
def test_elementwise_gradients(name, rng):
    for dtype in sorted(set(ELEMENTWISE[name]) & set(DIFFERENTIABLE)):
        low, high = (-2, 2)
        if dtype in FLOATS and name in ("sqrt", "log", "log1p", "log2", "log10", "pow", "acosh"):
            low, high = 1.1, 3
        if dtype in FLOATS and name in ("asin", "acos", "atanh"):
            low, high = -0.95, 0.95
        for shape in shapes(rng, 1):
            arrays = operands_for(name, rng, shape, dtype, low=low, high=high)
            tolerance = 1e-3 if dtype in ("float32", "complex64") else 1e-9  # Poles magnify a rounding.
            assert_gradients_match(getattr(rt, name), IN_TORCH[name], *arrays, tolerance=tolerance)


@pytest.mark.parametrize(
    ("name", "points"),
    [
        *((name, [[-1, -1 + 1e-15, 0, 1 - 1e-15, 1]]) for name in ("asin", "acos")),
        *((name, [[-1, 0, 1]]) for name in ("abs", "sign", "atanh", "log1p", "reciprocal")),
        *((name, [[0j, 1j]]) for name in ("abs", "sign")),
        *((name, [[-800, 800]]) for name in ("tanh", "sigmoid", "erf", "asinh", "atan")),
        *((name, [[1, 2, 3, np.nan, 1], [1, 3, 2, 1, np.nan]]) for name in ("maximum", "minimum")),
        ("acosh", [[1, 1e100]]),
        ("sqrt", [[0]]),
        ("pow", [[0, 0, 0, 0, -2, 2], [0, 0.5, 1, 2, 3, 0]]),
        ("atan2", [[0, 1, 0], [0, 0, -1]]),
    ],
)
def test_gradients_at_kinks_and_poles(name, points):
    assert_gradients_match(getattr(rt, name), IN_TORCH[name], *(np.array(x) + 0.0 for x in points))


@pytest.mark.parametrize("name", ["sqrt", "log", "asin", "acos", "acosh", "atanh", "log1p"])
def test_a_branch_cut_is_approached_from_the_side_of_its_zero(name):
    z = make_complex(np.array([[-2.0], [2.0]]), np.array([0.0, -0.0]))
    assert_matches(getattr(rt, name), IN_NUMPY[name], z)
    step = make_complex(np.zeros(1), np.copysign(1e-13, z.imag))
    beside = torch.from_numpy(z + step).requires_grad_()
    IN_TORCH[name](beside).real.sum().backward()
    assert_close(rt.grad(lambda x: rt.sum(rt.real(getattr(rt, name)(x))))(rt.asarray(z)), beside.grad.resolve_conj())


def test_whole_powers_of_complex_numbers_are_exact():
    z = np.array([1j, -2 + 0j, 0j, 1 + 1j, 3 - 4j])
    for exponent in 0, 1, 2, 3, 7:
        np.testing.assert_array_equal(rt.asarray(z) ** exponent, z**exponent)
    assert_matches(lambda x: x**-2, lambda x: x**-2, z[3:])


def test_functions_of_floats_take_integers_as_float64(rng):
    for dtype in INTEGERS:
        a = array(rng, (4, 3), dtype)
        assert_matches(rt.exp, lambda x: np.exp(x.astype(float)), a)
        assert_matches(lambda x: x / x[0] + x / 1000, lambda x: x / x[0].astype(float) + x / 1000.0, a)


def test_where(rng):
    for dtype, shape in itertools.product(ANY_TYPE, shapes(rng, 2)):
        condition, a, b = (array(rng, tensors.broadcastable(rng, shape), each) for each in ("bool", dtype, dtype))
        assert_matches(rt.where, np.where, condition, a, b)
        if dtype in DIFFERENTIABLE:
            assert_gradients_match(
                partial(rt.where, condition), partial(torch.where, torch.tensor(condition.copy())), a, b
            )


def test_bfloat16_rounds_as_in_torch(rng):
    a, b = (array(rng, (50,), "float32") for _ in range(2))
    ours, theirs = (rt.asarray(x, rt.bfloat16) for x in (a, b)), (torch.tensor(x.copy()).bfloat16() for x in (a, b))
    (a, b), (c, d) = ours, theirs
    for got, want in (a, c), (a * b + a, c * d + c), (a / b, c / d), (rt.maximum(a, b), torch.maximum(c, d)):
        assert got.dtype is rt.bfloat16
        np.testing.assert_array_equal(got, want.float())


def test_casts_between_every_pair_of_types(rng):
    for source, target in itertools.product(ANY_TYPE, ANY_TYPE):
        a = array(rng, (3, 50), source, low=0 if target in tensors.UNSIGNED else -100, high=100)
        want = (a if target in [*COMPLEXES, "bool"] else a.real).astype(target)
        np.testing.assert_array_equal(rt.astype(rt.from_dlpack(a), rt.DType[target]), want, strict=True)


def test_gradients_come_back_in_the_type_of_each_input(rng):
    for pair in itertools.permutations(DIFFERENTIABLE, 2):
        a, b = (array(rng, (2, 3), dtype) for dtype in pair)
        assert_gradients_match(rt.multiply, torch.multiply, a, b, tolerance=1e-5)


# The standard's table, as the edges of its lattice. A pair's type is the least that both lead to.
LATTICE = {
    "int8": ["int16"],
    "int16": ["int32"],
    "int32": ["int64"],
    "uint8": ["uint16", "int16"],
    "uint16": ["uint32", "int32"],
    "uint32": ["uint64", "int64"],
    "float32": ["float64", "complex64"],
    "float64": ["complex128"],
    "complex64": ["complex128"],
}


def at_or_above(dtype):
    return {dtype}.union(*map(at_or_above, LATTICE.get(dtype, [])))


def test_promotion_follows_the_array_api():
    defined = 0
    for a, b in itertools.product(sorted(set(ANY_TYPE) - {"float16"}), repeat=2):
        if common := at_or_above(a) & at_or_above(b):
            (least,) = (dtype for dtype in common if at_or_above(dtype) == common)
            x, y = (rt.ones(2, dtype=rt.DType[dtype]) for dtype in (a, b))
            assert least == np.result_type(a, b).name == rt.result_type(x, y).name == rt.where(x, x, y).dtype.name
            assert least == "bool" or {(x + y).dtype.name, (x @ y).dtype.name, rt.concat([x, y]).dtype.name} == {least}
            defined += 1
    assert defined == 73


def test_promotion_follows_torch_where_the_standard_is_silent():
    names = ["bool", "uint8", *tensors.SIGNED, "bfloat16", *INEXACT]
    for a, b in itertools.product(names, names):
        want = torch.promote_types(getattr(torch, a), getattr(torch, b))
        assert f"torch.{rt.result_type(rt.DType[a], rt.DType[b])}" == str(want)


def test_python_numbers_are_weak(rng):
    for dtype, number in itertools.product(NUMBERS, [True, 3, 2.5, 1 + 2j, np.float64(2)]):
        if not (dtype in INTEGERS and isinstance(number, np.generic)):
            a = array(rng, (3,), dtype)
            assert_matches(lambda x, n=number: (x * n, n - x), lambda x, n=number: (x * n, n - x), a)
    assert (rt.asarray([1], rt.uint64) + (2**64 - 2)).item() == 2**64 - 1
    with pytest.raises(ramet.Error, match="300"):
        rt.ones(1, dtype=rt.uint8) + 300


def some_axes(rng, rank):
    return tuple(int(axis - rank * rng.integers(2)) for axis in rng.permutation(rank)[: rng.integers(rank + 1)])


def torch_reduction(name, x, axes, keepdims):
    """PyTorch takes no axes to mean all, and its product takes only one."""
    axes = sorted(axis % x.ndim for axis in (range(x.ndim) if axes is None else axes))
    rest = [axis for axis in range(x.ndim) if axis not in axes]
    lengths = [x.shape[axis] for axis in rest]
    y = IN_TORCH[name](x.permute([*rest, *axes]).reshape(*lengths, math.prod(x.shape[axis] for axis in axes)), -1)
    return y.reshape([1 if axis in axes else n for axis, n in enumerate(x.shape)]) if keepdims else y


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("name", ["sum", "prod", "mean", "max", "min"])
def test_reductions(name, rng):
    picks = name in ("max", "min")
    for dtype, shape in itertools.product(ORDERED if picks else ANY_TYPE, shapes(rng, 6)):
        a, keepdims = array(rng, shape, dtype), bool(rng.integers(2))
        axes = some_axes(rng, a.ndim) if rng.integers(4) else None
        ours = partial(getattr(rt, name), axis=axes, keepdims=keepdims)
        if picks and 0 in (shape if axes is None else [shape[axis] for axis in axes]):
            with pytest.raises(ramet.Error, match=name):
                ours(rt.from_dlpack(a))
            continue
        tolerance = 3e-2 if dtype == "float16" else None  # NumPy may add halves in their own precision.
        assert_matches(ours, partial(IN_NUMPY[name], axis=axes, keepdims=keepdims), a, tolerance=tolerance)
        if dtype in ("float64", "complex128"):
            assert_gradients_match(ours, partial(torch_reduction, name, axes=axes, keepdims=keepdims), a)


@pytest.mark.filterwarnings("ignore:Degrees of freedom")
def test_reductions_that_python_builds(rng):
    for dtype, shape in itertools.product(ANY_TYPE, shapes(rng, 2)):
        a, options = array(rng, shape, dtype), {"axis": some_axes(rng, len(shape)), "keepdims": bool(rng.integers(2))}
        for name, more in ("all", {}), ("any", {}), ("var", {}), ("std", {"correction": 1}):
            assert_matches(*(partial(getattr(module, name), **options, **more) for module in (rt, np)), a)
    assert_gradients_match(rt.std, partial(torch.std, correction=0), array(rng, (3, 4), "complex128"))


def test_gradients_of_reductions_with_zeros_and_ties():
    a = np.array([[0.0, 2, 3, 3], [0, 0, 5, 1], [1, 2, 3, 4]])
    for name in "prod", "max", "min":
        assert_gradients_match(partial(getattr(rt, name), axis=1), partial(IN_TORCH[name], dim=1), a)


def test_a_long_sum_keeps_its_precision():
    for dtype, count in ("float32", 1 << 22), ("float16", 1 << 14):
        assert_matches(rt.sum, lambda x: x.sum(dtype=float).astype(x.dtype), np.full(count, 0.1, dtype))


def random_key(rng, shape):
    def bound(length):
        return int(rng.integers(-length - 2, length + 3)) if rng.integers(2) else None

    key = [
        int(rng.integers(-n, n)) if n and rng.random() < 0.3 else slice(bound(n), bound(n), rng.choice([1, 2, -1, -3]))
        for n in shape
    ]
    first, last = sorted(rng.integers(len(key) + 1, size=2))
    key[first:last] = [...]
    key.insert(rng.integers(len(key) + 1), None)
    return tuple(key)


def rearrangements(rng, shape):
    """Pairs of functions, ours and NumPy's, that take a tensor of this shape."""

    def both(name, *arguments, **options):
        return tuple(lambda x, module=module: getattr(module, name)(x, *arguments, **options) for module in (rt, np))

    def embedded(x):
        side = x.shape[-1] + abs(k)
        y = np.zeros((*x.shape[:-1], side, side), x.dtype)
        y[..., np.arange(x.shape[-1]) + max(0, -k), np.arange(x.shape[-1]) + max(0, k)] = x
        return y

    rank, key, k = len(shape), random_key(rng, shape), int(rng.integers(-3, 4))
    yield (lambda x: x[key],) * 2
    yield (lambda x: x.T,) * 2
    yield both("copy")
    yield both("reshape", rng.permutation(shape).astype(int).tolist())
    yield both("reshape", -1)
    yield both("broadcast_to", (2, *(2 if n == 1 and axis < 4 else n for axis, n in enumerate(shape))))
    yield both("permute_dims", [int(axis - rank * rng.integers(2)) for axis in rng.permutation(rank)])
    yield both("expand_dims", int(rng.integers(-rank - 1, rank + 1)))
    yield both("squeeze", tuple(axis for axis in some_axes(rng, rank) if shape[axis] == 1))
    yield lambda x: rt.concat([x, x], None), lambda x: np.concat([x, x], None)
    if rank:
        a, b = rng.integers(-rank, rank, 2).tolist()
        part, widths = (slice(None),) * (a % rank) + (slice(1, None),), np.eye(rank, dtype=int)[a, :, None] * [1, 2]
        yield lambda x: rt.swap_axes(x, a, b), lambda x: np.swapaxes(x, a, b)
        yield lambda x: rt.concat([x, x[part], x], a), lambda x: np.concat([x, x[part], x], a)
        yield lambda x: rt.pad(x, 1, 2, axis=a), lambda x: np.pad(x, widths)
        yield lambda x: rt.embed_diagonal(x, k), embedded
    if rank > 1:
        yield both("matrix_transpose")
        yield both("tril", k)
        yield both("triu", k)
        yield lambda x: rt.diagonal(x, k), lambda x: np.linalg.diagonal(x, offset=k)


@pytest.mark.parametrize("dtype", ANY_TYPE)
def test_rearrangements(dtype, rng):
    for shape in shapes(rng, 5):
        for ours, numpys in rearrangements(rng, shape):
            assert_matches(ours, numpys, array(rng, shape, dtype))


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_gradients_of_rearrangements(dtype, rng):
    """PyTorch has no negative steps, so it gathers the elements from where NumPy takes them."""
    for shape in shapes(rng, 6):
        for ours, numpys in rearrangements(rng, shape):
            places = torch.tensor(np.array(numpys(np.arange(1, math.prod(shape) + 1).reshape(shape)), order="C"))

            def gather(x, places=places):
                return torch.cat([x.new_zeros(1), x.flatten()])[places]

            assert_gradients_match(ours, gather, array(rng, shape, dtype))
    assert_gradients_match(rt.adjoint, torch.adjoint, array(rng, (2, 3, 4), dtype))


def test_assignment_to_a_view(rng):
    for shape in shapes(rng, 30):
        a, key = array(rng, shape, "int32"), random_key(rng, shape)
        value = array(rng, tensors.broadcastable(rng, a[key].shape), "int8")
        x = rt.from_dlpack(tensors.strided(rng, a))
        x[key], a[key] = value, value
        assert_close(x, a)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_matmul(dtype, rng):
    for batch, longest in itertools.product(shapes(rng, 2), (4, 20)):
        rows, depth, columns = rng.integers(0, longest + 1, 3).tolist()
        left = (*tensors.broadcastable(rng, batch), rows, depth) if rng.integers(5) else (depth,)
        right = (*tensors.broadcastable(rng, batch), depth, columns) if rng.integers(5) else (depth,)
        a, b = array(rng, left, dtype), array(rng, right, dtype)
        assert_matches(rt.matmul, np.matmul, a, b)
        if dtype in ("float64", "complex128"):
            assert_gradients_match(rt.matmul, torch.matmul, a, b)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64", "complex128"])
def test_tensordot(dtype, rng):
    for _ in range(20):
        batch, summed, left, right = (list(letters[: rng.integers(3)]) for letters in ("ab", "cd", "ef", "gh"))
        lengths = dict(zip("abcdefgh", rng.choice([0, 1, 2, 3], 8, p=[0.04, 0.16, 0.4, 0.4]), strict=True))
        sides = ["".join(rng.permutation(batch + summed + own)) for own in (left, right)]
        free = [label for side in sides for label in side if label in left + right]
        formula = f"{sides[0]},{sides[1]}->{''.join(batch + free)}"
        kept, axes = ([[side.index(label) for label in labels] for side in sides] for labels in (batch, summed))
        ours = partial(rt.tensordot, axes=axes, batch=kept)
        a, b = (array(rng, [lengths[label] for label in side], dtype) for side in sides)
        assert_matches(ours, partial(np.einsum, formula), a, b)
        if dtype != "int32":
            assert_gradients_match(ours, partial(torch.einsum, formula), a, b)
    assert_matches(rt.tensordot, np.tensordot, array(rng, (2, 3, 4), dtype), array(rng, (3, 4, 5), dtype))


def test_ops_large_enough_for_threads(rng):
    a, b = array(rng, (300, 7, 310)), array(rng, (7, 310))
    with rt.Runtime(threads=3).exec():
        for f in lambda m, x, y: m.tanh(x) * y, lambda m, x, y: (m.sum(x, axis=0), m.max(x, axis=2), x @ y.T):
            assert_matches(partial(f, rt), partial(f, np), a, b)


@pytest.mark.parametrize("dtype", ANY_TYPE)
def test_creation(dtype):
    calls = [("zeros", (2, 0, 3)), ("ones", RANK_24), ("full", (2, 3), 7), ("eye", 3), ("eye", 2, 4), ("eye", 0)]
    if dtype != "bool":
        calls += [("arange", 5), ("arange", 9, 2, -3), ("arange", 3, 1), ("linspace", 0, 8, 5), ("linspace", 1, 2, 1)]
    for name, *arguments in calls:
        assert_close(getattr(rt, name)(*arguments, dtype=rt.DType[dtype]), getattr(np, name)(*arguments, dtype=dtype))


def test_creation_chooses_numpys_types():
    calls = [("full", 2, value) for value in (True, 2**62 + 1, 0.1, 2j)]
    calls += [("asarray", value) for value in (3, [], [[1, 2.5]], [True], 1j, np.arange(3, dtype=">i2"))]
    for name, *arguments in [*calls, ("arange", 3), ("arange", 0.5, 2, 0.25), ("linspace", 0, 1j, 3), ("ones", ())]:
        want = getattr(np, name)(*arguments)
        assert_close(getattr(rt, name)(*arguments), want.astype(want.dtype.newbyteorder("=")))


def test_jvp_gives_zeros_for_outputs_that_are_integers_or_bools():
    x = rt.asarray([1.0, 2.0, 3.0])
    values, tangents = rt.jvp(lambda x: (rt.argmax(x), x * 2, x > 1), [x], [x])
    assert [t.tolist() for t in tangents] == [0, [2, 4, 6], [False] * 3]
    assert [t.dtype for t in tangents] == [y.dtype for y in values]
