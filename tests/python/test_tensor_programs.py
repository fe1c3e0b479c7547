"""ramet.tensor.compile, against NumPy and PyTorch. tests/c/test_programs.c looks at the passes."""

import numpy as np
import pytest
import ramet
import ramet.tensor as rt
import tensors
import torch
from tensors import array, assert_close, assert_gradients_match, assert_matches


def layer(m, x, b):
    y = m.tanh(x * b + 0.5) * m.exp(-x * x) + m.sin(x * b + 0.5)
    return m.where(m.real(y) > 0, y, y * b) / (1 + m.abs(m.sum(y))), y - x


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_a_program_agrees_with_numpy_and_torch_on_inputs_that_it_was_not_traced_with(dtype):
    rng = np.random.default_rng(1)
    compiled = rt.compile(lambda x, b: layer(rt, x, b))
    for _ in range(12):
        shape = tensors.shape(rng, longest=9)
        shapes = shape, tensors.broadcastable(rng, shape)
        compiled(*(rt.zeros(each, dtype=rt.DType[dtype]) for each in shapes))
        arrays = [array(rng, each, dtype, -1, 1) for each in shapes]
        assert_matches(compiled, lambda x, b: layer(np, x, b), *arrays)
        assert_gradients_match(compiled, lambda x, b: layer(torch, x, b), *arrays)


def test_a_gradient_can_be_compiled():
    rng = np.random.default_rng(2)
    ours = rt.compile(rt.grad(lambda x, b: rt.sum(layer(rt, x @ x, b)[0])))
    theirs = torch.func.grad(lambda x, b: torch.sum(layer(torch, x @ x, b)[0]))
    for _ in range(3):
        x, b = rng.uniform(-1, 1, (4, 4)), rng.uniform(-1, 1, 4)
        assert_close(ours(x, b), theirs(torch.tensor(x), torch.tensor(b)).numpy())


OTHER_FAMILIES = {
    "einsum": lambda x: rt.einsum("ij,jk,ki->i", x, x, x),
    "solve": lambda x: rt.linalg.solve(x, x[:, :2] + rt.eye(4, 2)),
    "svd": lambda x: rt.linalg.svd(x)[1] + rt.linalg.svd(rt.eye(4) * 2)[1],
    "qr": lambda x: rt.linalg.qr(x)[1] * rt.linalg.qr(x)[0],
    "pinv": lambda x: rt.linalg.pinv(x) * rt.linalg.det(x),
    "fft": lambda x: rt.abs(rt.fft.rfft(x, axis=0)),
}


@pytest.mark.parametrize("name", OTHER_FAMILIES)
def test_other_families_and_their_gradients_keep_their_bits(name):
    rng = np.random.default_rng(3)

    def both(x):
        return OTHER_FAMILIES[name](x), rt.grad(lambda x: rt.sum(OTHER_FAMILIES[name](x) ** 2))(x)

    compiled = rt.compile(both)
    for _ in range(3):
        x = rt.asarray(rng.uniform(-1, 1, (4, 4)))
        assert [y.tolist() for y in compiled(x)] == [y.tolist() for y in both(x)]


def test_a_function_is_traced_once_for_each_signature():
    traced = []

    @rt.compile
    def scaled(x, factor=2, *, plus):
        traced.append(x.shape)
        return x * factor + plus

    one, two = rt.ones(1), rt.ones(2)
    results = [scaled(one, plus=one), scaled(one * 3, plus=one * 2), scaled(one, 5, plus=one), scaled(two, plus=one)]
    assert [y.tolist() for y in results] == [[3], [8], [6], [3, 3]]
    assert traced == [(1,), (1,), (2,)]


def test_a_weight_that_is_closed_over_can_be_trained():
    w = rt.track(rt.asarray([1.0, 2.0]))
    loss = rt.compile(lambda x: rt.sum(w * w * x))
    for expected in 5, 1.25:
        value = loss(rt.ones(2))
        assert value.item() == expected
        value.backward()
        with rt.no_grad():
            w -= 0.25 * w.gradient
        w.clear_gradient()


def test_no_grad_inside_holds_even_if_the_first_call_was_under_no_grad():
    f = rt.compile(lambda x: x * rt.no_grad()(rt.square)(x))
    with rt.no_grad():
        f(rt.asarray(1.0))
    assert rt.grad(f)(rt.asarray(3.0)).item() == 9


@pytest.mark.parametrize(
    ("f", "error", "words"),
    [
        (lambda x: x if x > 0 else -x, ramet.Error, "cannot read"),
        (lambda x: rt.exp(x, out=x), ramet.Error, "cannot be traced"),
        (lambda x: {"y": x}, TypeError, "not dict"),
        (lambda x: 1 / 0, ZeroDivisionError, "zero"),
    ],
)
def test_a_function_that_cannot_be_traced_says_why_and_leaves_no_trace_open(f, error, words):
    x = rt.ones(())
    with pytest.raises(error, match=words):
        rt.compile(f)(x)
    x += 1
    assert x.item() == 2


TRANSFORMS = {
    "grad": lambda m, x: m.grad(lambda x: (x * x * x) @ x)(x),
    "jvp": lambda m, x: m.jvp(lambda x: x**3, (x,), (x,))[1],
    "jvp's value": lambda m, x: m.jvp(lambda x: x**3, (x,), (x,))[0],
    "vjp": lambda m, x: m.vjp(lambda x: x**3, x)[1](x)[0],
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_derivative_that_was_compiled_on_an_untracked_input_can_be_differentiated(name):
    x, f = np.array([1.0, 2.0, 3.0]), rt.compile(lambda x: TRANSFORMS[name](rt, x))
    f(x)
    expected = torch.func.grad(lambda x: TRANSFORMS[name](torch.func, x).sum())(torch.tensor(x))
    assert_close(rt.grad(lambda x: rt.sum(f(x)))(rt.asarray(x)), expected.numpy())


@pytest.mark.parametrize("view", [lambda c: c, lambda c: c[::-1], lambda c: rt.reshape(c, (2, 1)), rt.detach])
@pytest.mark.parametrize("wrap", [lambda f: f, rt.compile])
def test_a_write_into_an_output_does_not_reach_later_runs(view, wrap):
    f, x = wrap(rt.compile(lambda x: (x + 1, view(rt.asarray([5.0, 5.0]))))), rt.ones(2)
    output = f(x)[1]
    output += 1
    assert f(x)[1].numpy().ravel().tolist() == [5, 5]


def test_a_captured_output_follows_writes_and_passes_gradients():
    w = rt.track(rt.asarray([1.0, 2.0]))
    f = rt.compile(lambda: w)
    rt.sum(f() * f()).backward()
    with rt.no_grad():
        w += w.gradient
    assert f().tolist() == [3, 6]
