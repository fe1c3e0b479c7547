"""Values and gradients where a plain formula rounds, overflows or divides by zero."""

import itertools
import math
import operator
from functools import partial

import numpy as np
import pytest
import ramet
import ramet.tensor as rt
import torch
from tensors import assert_close, assert_gradients_match

VIEWS = {
    "transposed": lambda a: a.reshape(2, -1).T,
    "sliced": lambda a: a.reshape(-1, 3)[:, :2],
    "reversed": lambda a: a.reshape(-1, 2)[::-1, ::-1].reshape(-1, 3, 2)[:, ::-1],
    "broadcast": lambda a: np.lib.stride_tricks.as_strided(a, (a.size, 2), (0, a.itemsize)),
    "many_short_axes": lambda a: a[: 3**11].reshape([3] * 11).T,
}


def assert_relatively_close(got, want, tolerance):
    np.testing.assert_allclose(np.asarray(got), want, rtol=tolerance, equal_nan=False)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["float32", "complex64", "float64"])
def test_long_sums_keep_their_precision_in_any_layout(view, dtype):
    a = VIEWS[view](np.full(600_000, 0.1, dtype))
    for axes in None, (0,), tuple(range(a.ndim - 1)):
        want = np.ones(a.shape, int).sum(axes) * a.flat[0].item()
        assert_relatively_close(rt.sum(rt.from_dlpack(a), axis=axes), want, 40 * np.finfo(dtype).eps)


@pytest.mark.parametrize("view", VIEWS)
def test_long_sums_take_each_term_once(view):
    a = VIEWS[view](np.random.default_rng(0).integers(-99, 99, 180_006).astype(float))
    for axes in None, (0,), (0, a.ndim - 1), tuple(range(a.ndim - 1)):
        assert_close(rt.sum(rt.from_dlpack(a), axis=axes), a.sum(axes))


def test_what_is_made_of_sums_keeps_its_precision():
    x = rt.from_dlpack(np.tile(np.float32([0.1, -0.1]), (2, 500_000)).T)
    assert_relatively_close(rt.mean(rt.abs(x), axis=0), [0.1, 0.1], 1e-5)
    assert_relatively_close(rt.var(x, axis=0), [0.01, 0.01], 1e-5)
    gradient = rt.grad(lambda bias: rt.sum((x + bias) * 0.1))(rt.zeros(2, dtype=rt.float32))
    assert_relatively_close(gradient, [1e5, 1e5], 1e-5)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("factors", [[1e-30, 1e-30, 1e10], [1e30, 1e-30, 1e-30, 1e30], [1e20, 1e20]])
def test_the_gradient_of_a_product_needs_no_product_in_range(factors, dtype):
    want = np.array([math.prod(factors[:i] + factors[i + 1 :]) for i in range(len(factors))], dtype)
    assert_relatively_close(rt.grad(lambda x: rt.real(rt.prod(x)))(rt.asarray(np.array(factors, dtype))), want, 1e-6)


def test_the_third_derivative_of_a_product_at_zeros():
    def partial_derivative(f, i):
        return lambda x: rt.grad(f)(x)[i]

    third = rt.grad(partial_derivative(partial_derivative(rt.prod, 0), 1))
    assert_close(third(rt.asarray([0.0, 0, 0, 5])), np.array([0.0, 0, 5, 0]))


@pytest.mark.parametrize("extreme", [rt.max, rt.min])
def test_more_ties_than_a_half_can_count_share_the_gradient(extreme):
    assert_relatively_close(rt.grad(extreme)(rt.zeros(70_000, dtype=rt.float16)), np.float16(1 / 70_000), 0)


@pytest.mark.parametrize(
    ("dtype", "diagonal"),
    [
        *itertools.product(["float32", "complex64"], [(1e20, 1e20), (1e-40, 1), (1e-22, 1e-22)]),
        ("float32", (1e30, 1e30, 1e-30)),
        *itertools.product(["float64"], [(1e200, 1e200), (1e-310, 1), (1e-161, 1e-161)]),
    ],
)
def test_the_gradient_of_a_determinant_out_of_range(dtype, diagonal):
    a = np.diag(diagonal).astype(dtype)
    pivots = a.diagonal().real.tolist()
    with np.errstate(over="ignore"):
        want = np.diag([math.prod(pivots[:i] + pivots[i + 1 :]) for i in range(len(a))]).astype(dtype)
    assert_relatively_close(rt.grad(lambda x: rt.real(rt.linalg.det(x)))(rt.asarray(a)), want, 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_a_row_without_spread_passes_no_gradient_through_its_deviation(dtype):
    rows = np.array([[2, 2, 2], [0, 0, 0], [0.1, 0.1, 0.1], [1, 2, 4]], dtype)
    assert_gradients_match(partial(rt.std, axis=1), partial(torch.std, dim=1, correction=0), rows)


def test_the_deviation_of_what_is_not_a_number_is_none():
    assert np.isnan(rt.std(rt.asarray([1, math.nan])).numpy())


def test_derivatives_of_a_power_at_the_exponent_zero():
    def slope(x, p):
        return rt.grad(lambda x: rt.sum(x**p))(x)

    a = np.array([2, 0.25, 1e-12])
    assert_close(rt.grad(lambda p: rt.sum(slope(rt.asarray(a), p)))(rt.zeros(3, dtype=rt.float64)), 1 / a)
    assert_close(slope(rt.asarray([0, 1e-320, -3, math.inf, math.nan]), 0.0), np.zeros(5))


@pytest.mark.parametrize("compare", [operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne])
def test_unsigned_and_signed_integers_compare_exactly(compare):
    unsigned = np.array([0, 1, 2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 1], "uint64")[:, None]
    for signed in np.array([-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1]), np.int8([-128, -1, 0, 1]):
        for a, b in (unsigned, signed), (signed, unsigned):
            assert_close(compare(rt.asarray(a), rt.asarray(b)), compare(a.astype(object), b.astype(object)))


def test_a_comparison_of_mixed_signs_is_named_when_shapes_differ():
    with pytest.raises(ramet.Error, match="less"):
        rt.less(rt.zeros(2, dtype=rt.uint64), rt.zeros(3, dtype=rt.int64))


@pytest.mark.parametrize(("dtype", "size"), [("float32", 1e30), ("float32", 1e-30), ("float16", 300)])
def test_the_gradient_of_an_angle_needs_no_square_in_range(dtype, size):
    gradient = rt.grad(lambda x: rt.atan2(x[0], x[1]))(rt.asarray(np.full(2, size, dtype)))
    assert_relatively_close(gradient, [0.5 / size, -0.5 / size], 4 * np.finfo(dtype).eps)


def test_the_magnitude_of_a_complex_number_neither_overflows_nor_underflows():
    z = np.array([3e-200 + 4e-200j, 3e200 - 4e200j, 3 + 4j, 0, complex(np.inf, np.nan)])
    np.testing.assert_allclose(rt.abs(rt.asarray(z)).numpy(), np.abs(z), rtol=1e-15)
