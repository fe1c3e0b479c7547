"""Indexing, sorting, scans, integer ops, random numbers and neural ops, against NumPy and PyTorch."""

from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import ramet
import ramet.tensor as rt
from tensors import (
    ANY_TYPE,
    INTEGERS,
    NUMBERS,
    REALS,
    array,
    assert_close,
    assert_gradients_match,
    assert_matches,
    shape,
    strided,
)


def cases(dtypes, count=60, empty=0.1):
    for seed in range(count):
        rng = np.random.default_rng(seed)
        x = array(rng, shape(rng, 1, empty=empty), dtypes[seed % len(dtypes)])
        yield rng, x, int(rng.integers(-x.ndim, x.ndim))


def indices_into(rng, x, axis):
    lengths, length = list(x.shape), x.shape[axis]
    lengths[axis] = rng.integers(7) if length else 0
    return strided(rng, rng.integers(-length, length or 1, lengths).astype(rng.choice(["int8", "int32", "int64"])))


def scattered(x, indices, updates, axis, adds):
    y = x.copy()
    for place in np.ndindex(indices.shape):
        target = list(place)
        target[axis] = indices[place]
        y[tuple(target)] = updates[place] + y[tuple(target)] if adds else updates[place]
    return y


def test_gathers_and_scatters():
    for rng, x, axis in cases(ANY_TYPE):
        indices = indices_into(rng, x, axis)
        updates = array(rng, indices.shape, x.dtype)
        assert_matches(partial(rt.take_along_axis, axis=axis), partial(np.take_along_axis, axis=axis), x, indices)
        assert_matches(partial(rt.take, axis=axis), partial(np.take, axis=axis), x, indices)
        for ours in [rt.scatter] if x.dtype == bool else [rt.scatter, rt.scatter_add]:
            theirs = partial(scattered, axis=axis, adds=ours is rt.scatter_add)
            assert_matches(partial(ours, axis=axis), theirs, x, indices, updates)


def test_dynamic_slices():
    x = np.arange(10.0).reshape(2, 5)
    assert_close(rt.dynamic_slice(rt.asarray(x), -3, 2, axis=1), x[:, 2:4])
    assert_close(rt.dynamic_update(rt.asarray(x), 3, rt.zeros((2, 2)), axis=1), x * [1, 1, 1, 0, 0])


@pytest.mark.parametrize(
    ("call", "status", "words"),
    [
        (lambda x: rt.take(x, [0, 5]), "RANGE", "index 5 is out of bounds for length 5"),
        (lambda x: rt.take(x, [-6]), "RANGE", "index -6 "),
        (lambda x: rt.take(x, np.uint64(2**64 - 1)), "RANGE", "index 18446744073709551615 "),
        (lambda x: rt.scatter(x, [7], 1.0), "RANGE", "scatter: the index 7 "),
        (lambda x: rt.dynamic_slice(x, 4, 2), "RANGE", "stretch of 2 from the index 4 "),
        (lambda x: rt.dynamic_update(x, -1, x[:2]), "RANGE", "stretch of 2 from the index -1 "),
        (lambda x: rt.take(x, x), "DTYPE", "indices cannot be f64"),
        (lambda x: rt.scatter(x, [1, 2], x), "SHAPE", r"\[2\].*\[5\]"),
        (lambda x: rt.argmax(x[:0]), "SHAPE", "argmax: the axis has length 0"),
        (lambda x: rt.stack([x, x[1:]]), "SHAPE", r"stack.*\[5\] and \[4\]"),
        (lambda x: rt.flip(x, (0, -1)), "SHAPE", "repeat"),
        (lambda x: rt.softmax(x, 1), "SHAPE", "softmax"),
        (lambda x: x & x, "DTYPE", "bitwise_and"),
    ],
)
def test_refusals(call, status, words):
    with pytest.raises(ramet.Error, match=words) as caught:
        call(rt.zeros(5))
    assert caught.value.status.name == status


def test_orders():
    for rng, x, axis in cases([*REALS, "bool"], empty=0):
        if x.dtype.kind == "f":
            x[...] = np.where(rng.random(x.shape) < 0.4, rng.choice([np.nan, -np.inf, np.inf, 0.0, -0.0], x.shape), x)
        for name in ("sort", "argsort"):
            assert_matches(partial(getattr(rt, name), axis=axis), partial(getattr(np, name), axis=axis, stable=True), x)
        backwards = x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, stable=True), axis)
        assert_close(rt.argsort(rt.from_dlpack(x), axis, descending=True), backwards)
        for name in ("argmax", "argmin"):
            options = {"axis": rng.choice([axis, None]), "keepdims": rng.random() < 0.5}
            assert_matches(partial(getattr(rt, name), **options), partial(getattr(np, name), **options), x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["cumulative_sum", "cumulative_prod", "any", "all", "var", "std", "flip"])
def test_along_an_axis(name):
    for _, x, axis in cases(ANY_TYPE):
        assert_matches(partial(getattr(rt, name), axis=axis), partial(getattr(np, name), axis=axis), x)


def test_stack_pad_and_clip():
    for _, x, axis in cases(REALS):
        widths = [(1, 2) if a == axis % x.ndim else (0, 0) for a in range(x.ndim)]
        assert_matches(
            partial(rt.pad, before=1, after=2, axis=axis, value=7),
            partial(np.pad, pad_width=widths, constant_values=7),
            x,
        )
        assert_close(rt.stack([rt.asarray(x), rt.asarray(x + 1)], axis), np.stack([x, x + 1], axis))
        for bounds in ({"min": 1, "max": 5}, {"min": 1}, {"max": 1}, {"min": 3, "max": 1}):
            assert_matches(partial(rt.clip, **bounds), partial(np.clip, **bounds), x)


@pytest.mark.parametrize(
    ("names", "dtypes"),
    [
        ("floor_divide remainder", REALS),
        ("bitwise_left_shift bitwise_right_shift", INTEGERS),
    ],
)
def test_division_and_shifts_by_awkward_numbers(names, dtypes):
    for dtype in dtypes:
        if dtype in INTEGERS:
            edges = np.array([0, 1, -1, 3, -7, 8, 64, np.iinfo(dtype).min], "int64").astype(dtype)
        else:
            edges = np.array([0, 1, -1, 0.1, -7.5, 6, np.inf, -np.inf, np.nan], dtype)
        for name in names.split():
            assert_matches(getattr(rt, name), getattr(np, name), edges[:, None], edges)


def test_large_permutations():
    rng = np.random.default_rng(0)
    for lengths in [(257, 131), (3, 9000), (37, 41, 29), (2,) * 15, (5, 70, 3, 33), (3,) * 10]:
        for dtype in NUMBERS:
            assert_matches(
                rt.copy, np.copy, array(rng, lengths, dtype).transpose(rng.permutation(len(lengths))), tolerance=1e-300
            )


def test_random_numbers():
    key = {"seed": 2**64 - 3, "stream": 5}
    theirs = np.random.Generator(np.random.Philox(key=np.array(list(key.values()), "uint64")))
    np.testing.assert_array_equal(rt.random.uniform((7, 5001), **key), theirs.random((7, 5001)))
    for dtype in (rt.float32, rt.float16, rt.bfloat16):
        values = rt.random.uniform(20000, dtype=dtype, **key).numpy()
        assert 0 <= values.min() < 0.01
        assert 0.99 < values.max() < 1
    quantiles = np.quantile(rt.random.normal(100000, **key).numpy(), [0.02275, 0.15866, 0.5, 0.84134, 0.97725])
    np.testing.assert_allclose(quantiles, [-2, -1, 0, 1, 2], atol=0.03)
    values, counts = np.unique(rt.random.integers(-2, 3, 50000, **key).numpy(), return_counts=True)
    assert values.tolist() == [-2, -1, 0, 1, 2]
    assert abs(counts - 10000).max() < 400


def test_gradients():
    import torch
    import torch.nn.functional as nn

    pairs = [(getattr(rt, name), getattr(nn, name)) for name in ["relu", "leaky_relu", "elu", "gelu", "silu"]]
    pairs += [
        (rt.softplus, partial(nn.softplus, threshold=100)),
        (rt.gelu_tanh, partial(nn.gelu, approximate="tanh")),
        (rt.layer_norm, lambda x: nn.layer_norm(x, x.shape[-1:])),
        (rt.rms_norm, lambda x: nn.rms_norm(x, x.shape[-1:], eps=1e-5)),
        (lambda x: rt.clip(x, 0, 1), lambda x: x.clamp(0, 1)),
        (lambda x: rt.sort(x), lambda x: x.sort(stable=True).values),
        (lambda x: rt.var(x, 0), lambda x: x.var(0, correction=0)),
        (lambda x: rt.take(x, [0, -1, 0], 0), lambda x: x[[0, -1, 0]]),
    ]
    along = {
        rt.softmax: torch.softmax,
        rt.log_softmax: torch.log_softmax,
        rt.cumulative_sum: torch.cumsum,
        rt.cumulative_prod: torch.cumprod,
    }
    for rng, x, axis in cases(["float64"], 8, empty=0):
        x[...] = np.where(rng.random(x.shape) < 0.3, rng.choice([0, 0, 800, -800], x.shape), x)
        for ours, theirs in [*pairs, *((partial(f, axis=axis), partial(g, dim=axis)) for f, g in along.items())]:
            assert_gradients_match(ours, theirs, x, tolerance=1e-8)


@pytest.mark.parametrize(
    ("f", "status", "words"),
    [
        (lambda x, i: rt.take(x, i), "RANGE", "take: the index 3 is out of bounds for length 3"),
        (lambda x, i: rt.take_along_axis(x, i), "RANGE", "take_along_axis: the index 3 is out of bounds for length 3"),
        (lambda x, i: rt.dynamic_slice(x, i, 2), "RANGE", "dynamic_slice: a stretch of 2 from the index 3 "),
        (lambda x, i: rt.dynamic_update(x, i, x[:2]), "RANGE", "dynamic_update: a stretch of 2 from the index 3 "),
        (lambda x, i: rt.dynamic_slice(x, i, 2**40), "RANGE", f"dynamic_slice: a stretch of {2**40} .* length 3"),
        (lambda x, i: rt.dynamic_slice(x, i, -1), "RANGE", "dynamic_slice: a stretch of -1 .* length 3"),
        (lambda x, i: rt.dynamic_update(x, i, rt.broadcast_to(x[0], 2**40)), "RANGE", "dynamic_update: .* length 3"),
        (lambda x, i: rt.dynamic_update(x[None], i, x[None, :2]), "SHAPE", "dynamic_update: "),
    ],
)
def test_a_failure_names_the_function_and_the_bound(f, status, words):
    x, compiled = rt.ones(3), rt.compile(f)
    with suppress(ramet.Error):
        compiled(x, rt.asarray([0]))
    for each in f, compiled:
        with pytest.raises(ramet.Error, match=words) as raised:
            each(x, rt.asarray([0 if status == "SHAPE" else 3]))
        assert raised.value.status.name == status
