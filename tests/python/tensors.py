"""Seeded random arrays, and comparisons of ramet.tensor with NumPy (values) and PyTorch (gradients).

rng = np.random.default_rng(seed)
a = array(rng, shape(rng), "complex64")
assert_matches(rt.exp, np.exp, a)
assert_gradients_match(rt.exp, torch.exp, a)
"""

import numpy as np
import ramet.tensor as rt

SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
INTEGERS = SIGNED + UNSIGNED
FLOATS = ["float16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
INEXACT = FLOATS + COMPLEXES
REALS = INTEGERS + FLOATS
NUMBERS = REALS + COMPLEXES
ANY_TYPE = [*NUMBERS, "bool"]


def shape(rng, least_rank=0, most_rank=4, longest=5, empty=0.1):
    """A random shape, which has an empty axis with the probability `empty`."""
    lengths = rng.integers(1, longest + 1, rng.integers(least_rank, most_rank + 1))
    if lengths.size and rng.random() < empty:
        lengths[rng.integers(lengths.size)] = 0
    return tuple(lengths.tolist())


def broadcastable(rng, lengths):
    """A shape that broadcasts to `lengths`."""
    return tuple(1 if rng.random() < 0.3 else n for n in lengths[rng.integers(len(lengths) + 1) // 2 :])


def strided(rng, values):
    """The same values, mostly in memory whose axes are permuted, reversed or have gaps."""
    values = np.asarray(values)
    if not values.ndim or rng.random() < 0.25:
        return values.copy()
    order = rng.permutation(values.ndim)
    steps = [int(rng.choice([1, 1, -1, 2, -2] if n > 1 else [1])) for n in values.transpose(order).shape]
    memory = np.zeros([values.shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)], values.dtype)
    view = memory[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
    view[...] = values
    return view


def array(rng, lengths, dtype="float64", low=-2, high=2):
    """Random values with random strides. Floats, and each part of a complex number, lie between `low` and `high`."""
    kind = np.dtype(dtype).kind
    if kind in "fc":
        values = rng.uniform(low, high, lengths) + (1j * rng.uniform(low, high, lengths) if kind == "c" else 0)
    else:
        values = rng.integers(*{"b": (0, 2), "u": (0, 10), "i": (-9, 10)}[kind], lengths)
    return strided(rng, np.asarray(values).astype(dtype))


def assert_close(got, want, tolerance=None):
    """Shapes and types are the same, and so are the values but for rounding. Takes tuples of results too."""
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            assert_close(*pair, tolerance)
        return
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    if want.dtype.kind in "fc":
        tolerance = tolerance or {16: 4e-3, 32: 2e-5, 64: 1e-11}[np.finfo(want.dtype).bits]
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, want)


def assert_matches(ours, numpys, *arrays, tolerance=None):
    """`ours`, on tensors with the arrays' own strides, gives what `numpys` does, and leaves them as they were."""
    before = [a.copy() for a in arrays]
    with np.errstate(all="ignore"):
        assert_close(ours(*map(rt.from_dlpack, arrays)), numpys(*arrays), tolerance)
    for a, kept in zip(arrays, before, strict=True):
        np.testing.assert_array_equal(a, kept)


def assert_gradients_match(ours, torchs, *arrays, tolerance=None):
    """The two functions give the same tensor or tensors, and pull random cotangents back to the same gradients."""
    import torch

    def several(result):
        return list(result) if isinstance(result, tuple | list) else [result]

    def to_numpy(tensors):
        return [x.numpy(force=True) for x in tensors]

    inputs = [torch.from_numpy(a.copy()).requires_grad_() for a in arrays]
    wanted = several(torchs(*inputs))
    results, pull_back = rt.vjp(ours, *map(rt.from_dlpack, arrays))
    assert_close(several(results), to_numpy(wanted), tolerance)

    rng = np.random.default_rng(0)
    cotangents = [array(rng, y.shape, y.dtype) for y in to_numpy(wanted)]
    loss = sum((y * torch.from_numpy(c.copy()).conj()).real.sum() for y, c in zip(wanted, cotangents, strict=True))
    gradients = torch.autograd.grad(loss, inputs, materialize_grads=True)
    assert_close(pull_back([rt.from_dlpack(c) for c in cotangents]), to_numpy(gradients), tolerance)
