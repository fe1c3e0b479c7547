"""The FFT beside NumPy (values) and PyTorch (gradients)."""

from functools import partial

import numpy as np
import pytest
import ramet
import ramet.tensor as rt
from tensors import ANY_TYPE, COMPLEXES, array, assert_close, assert_gradients_match, assert_matches, shape

ONE_AXIS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
SEVERAL_AXES = ["fftn", "ifftn", "rfftn", "irfftn"]
TAKE_REALS = ["rfft", "ihfft", "rfftn"]


def random_case(rng, name, empty):
    """An input, and options that cut or pad it half of the time."""
    lengths = list(shape(rng, 1, 3, 9, empty=0))
    lengths[rng.integers(len(lengths))] = int(rng.choice([1, 2, 5, 24, 67, 70]))
    axes = [int(a - len(lengths) * rng.integers(2)) for a in rng.permutation(len(lengths))]
    count = 1 if name in ONE_AXIS else rng.integers(1, len(axes) + 1)
    if count < len(axes) and rng.random() < empty:
        lengths[axes[-1]] = 0
    axes = axes[:count]
    resized = rng.random() < 0.5 or lengths[axes[-1]] == 1
    sizes = [int(rng.integers(1, 2 * lengths[a] + 2)) for a in axes] if resized else None
    dtypes = ["float32", "float64"] + ([] if name in TAKE_REALS else 2 * COMPLEXES)
    options = (sizes and sizes[0], axes[0]) if name in ONE_AXIS else (sizes, axes)
    return array(rng, lengths, rng.choice(dtypes)), (*options, str(rng.choice(["backward", "ortho", "forward"])))


def bound(module, name, options):
    return lambda x: getattr(module.fft, name)(x, *options)


def tolerance(a):
    return 2e-4 if np.finfo(a.dtype).bits == 32 else 1e-12


@pytest.mark.parametrize("name", ONE_AXIS + SEVERAL_AXES)
def test_values_match_numpy(name):
    rng = np.random.default_rng(list(name.encode()))
    for _ in range(60):
        a, options = random_case(rng, name, empty=0.1)
        assert_matches(bound(rt, name, options), bound(np, name, options), a, tolerance=tolerance(a))


@pytest.mark.parametrize("name", ONE_AXIS + SEVERAL_AXES)
def test_gradients_match_pytorch(name):
    import torch

    rng = np.random.default_rng(list(name.encode()))
    for _ in range(20):
        a, options = random_case(rng, name, empty=0)
        assert_gradients_match(bound(rt, name, options), bound(torch, name, options), a, tolerance=tolerance(a))


@pytest.mark.parametrize("n", [6, 7])
def test_third_derivatives_match_pytorch(n):
    import torch

    def loss(xp, x):
        spectrum = xp.fft.fft(xp.fft.rfft(x, norm="ortho") ** 2, norm="ortho")
        return xp.sum(xp.sin(xp.fft.irfft(spectrum, n)))

    def third(xp, grad):
        second = grad(lambda x: xp.sum(grad(partial(loss, xp))(x) ** 2))
        return grad(lambda x: xp.sum(second(x) ** 2))

    def torch_grad(f):
        return lambda x: torch.autograd.grad(f(x), x, create_graph=True)[0]

    a = np.random.default_rng(n).uniform(-1, 1, n)
    want = third(torch, torch_grad)(torch.tensor(a, requires_grad=True))
    assert_close(third(rt, rt.grad)(rt.asarray(a)), want.detach().numpy())


@pytest.mark.parametrize(("dtype", "limit"), [("complex64", 5e-7), ("complex128", 1.5e-15)])
def test_every_length_is_accurate_to_a_few_roundings(dtype, limit):
    rng = np.random.default_rng(0)
    for n in [*range(1, 200), 59 * 61, 2 * 61**2, 3**9, 5**6, 30030, 65537, 2 * 10007, 1 << 18]:
        a = array(rng, (n,), dtype)
        exact = a.astype("complex128")
        for got, want in [
            (rt.fft.fft(rt.asarray(a)), np.fft.fft(exact)),
            (rt.fft.rfft(rt.asarray(a.real)), np.fft.rfft(exact.real)),
            (rt.fft.irfft(rt.asarray(a), n), np.fft.irfft(exact, n)),
        ]:
            assert np.linalg.norm(got.numpy() - want) <= limit * np.linalg.norm(want), n


@pytest.mark.parametrize("lengths", [(2048, 5), (2049, 6), (3, 1021, 4), (150, 260)])
def test_large_batches_match_numpy_along_every_axis(lengths):
    a = array(np.random.default_rng(0), lengths, "complex128")
    assert_matches(rt.fft.fftn, np.fft.fftn, a, tolerance=1e-10)
    assert_matches(rt.fft.rfftn, np.fft.rfftn, a.real, tolerance=1e-10)


@pytest.mark.parametrize("dtype", ANY_TYPE)
def test_types_are_promoted_as_in_numpy(dtype):
    a = array(np.random.default_rng(0), (3, 8), dtype)
    assert_matches(rt.fft.fft, lambda x: np.fft.fft(x.astype("float32") if dtype == "float16" else x), a)


def test_lengths_name_the_last_axes_and_minus_one_keeps_a_length():
    a = array(np.random.default_rng(0), (2, 3, 4))
    assert_close(rt.fft.fftn(rt.asarray(a), (-1, 6)), np.fft.fftn(a, (3, 6), (1, 2)))


def test_frequencies_and_shifts_match_numpy():
    for n in range(1, 7):
        assert_close(rt.fft.fftfreq(n, 0.25), np.fft.fftfreq(n, 0.25))
        assert_close(rt.fft.rfftfreq(n, 0.25), np.fft.rfftfreq(n, 0.25))
        a = np.arange(3 * n).reshape(3, n)
        for axes in None, -1, (0,):
            assert_close(rt.fft.fftshift(rt.asarray(a), axes), np.fft.fftshift(a, axes))
            assert_close(rt.fft.ifftshift(rt.asarray(a), axes), np.fft.ifftshift(a, axes))


def test_the_in_place_form_needs_a_tensor_of_its_own():
    a = array(np.random.default_rng(0), (3, 20), "complex128")
    x = rt.asarray(a, copy=True)
    rt.fft.fft_in_place(x, norm="ortho")
    assert_close(x, np.fft.fft(a, norm="ortho"))
    row = x[0]
    with pytest.raises(ramet.Error, match="shared"):
        rt.fft.ifft_in_place(x)
    del row
    rt.fft.ifft_in_place(x, norm="ortho")
    assert_close(x, a)
    for other, cause in [(rt.from_dlpack(a), "borrowed"), (rt.track(x) + 1, "tracked")]:
        with pytest.raises(ramet.Error, match=cause):
            rt.fft.fft_in_place(other)


def test_bad_options_name_their_values():
    x = rt.ones((2, 3))
    for call, words in [
        (lambda: rt.fft.fft(x, norm="unit"), "'unit'"),
        (lambda: rt.fft.fft(x, 0), "length 0"),
        (lambda: rt.fft.fftn(x, (2, 2), (0,)), r"\[2, 2\]"),
        (lambda: rt.fft.fftn(x, (-1,), (5,)), "axis 5"),
        (lambda: rt.fft.fftfreq(0), "length 0"),
    ]:
        with pytest.raises(ramet.Error, match=words):
            call()
