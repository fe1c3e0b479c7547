"""Linear algebra beside NumPy (values) and PyTorch (gradients), on random batches, strides and types."""

import math
from functools import partial

import numpy as np
import pytest
import ramet.tensor as rt
import torch
from ramet.tensor import linalg as la
from tensors import array, assert_close, assert_gradients_match, assert_matches, broadcastable, shape, strided

TYPES = ["float32", "float64", "complex64", "complex128"]


def cases(name, count=24, empty=0.15):
    """A generator, a batch shape, two sides and a type. Sides lie on both sides of the plain solver's limit."""
    rng = np.random.default_rng(list(name.encode()))
    for i in range(count):
        sides = [0 if rng.random() < empty / 2 else int(rng.choice([1, 2, 3, 5, 9, 12])) for _ in range(2)]
        yield rng, shape(rng, 0, 2, 3, empty), *sides, TYPES[i % 4]


def adjoint(x):
    return rt.adjoint(x) if isinstance(x, rt.Tensor) else x.conj().swapaxes(-1, -2)


def tame(rng, lengths, dtype, hermitian=False):
    """Singular values are between 1 and 3, and well apart."""
    u, s, vh = np.linalg.svd(array(rng, lengths, np.result_type(dtype, float)), full_matrices=False)
    return strided(rng, (u * np.linspace(3, 1, s.shape[-1]) @ (adjoint(u) if hermitian else vh)).astype(dtype))


def tolerance(dtype):
    return 2e-3 if np.finfo(dtype).bits == 32 else 1e-9


def call(f, *arrays, **options):
    return [np.asarray(y) for y in f(*map(rt.from_dlpack, arrays), **options)]


def without_phases(values, vectors):
    return values, vectors * adjoint(vectors[..., :1, :]).mT


def triplets(u, s, vh):
    return *without_phases(s, u), vh * u[..., :1, :].mT if u.shape[-2] else vh


def square(rng, batch, n, _, dtype):
    return [tame(rng, (*batch, n, n), dtype)]


def positive(rng, batch, n, _, dtype):
    return [tame(rng, (*batch, n, n), dtype, hermitian=True)]


def oblong(rng, batch, m, n, dtype):
    return [tame(rng, (*batch, m, n), dtype)]


def system(rng, batch, n, width, dtype):
    sides = (n,) if width == 3 else (*broadcastable(rng, batch), n, width)
    return [tame(rng, (*broadcastable(rng, batch), n, n), dtype), array(rng, sides, dtype)]


# PyTorch's gradient of a complex Cholesky factor is not Hermitian, so the tests make the input so.
AGREE = {
    "solve": (system, lambda lib, a, b: lib.solve(a, b)),
    "inv": (square, lambda lib, a: lib.inv(a)),
    "det": (square, lambda lib, a: lib.det(a / 2)),
    "slogdet": (square, lambda lib, a: lib.slogdet(a)),
    "cholesky": (positive, lambda lib, a: lib.cholesky(a + adjoint(a))),
    "upper cholesky": (positive, lambda lib, a: lib.cholesky(a + adjoint(a), upper=True)),
    "qr": (oblong, lambda lib, a: lib.qr(a)),
    "q alone": (oblong, lambda lib, a: lib.qr(a)[0]),
    "r alone": (oblong, lambda lib, a: lib.qr(a)[1]),
    "svd": (oblong, lambda lib, a: triplets(*lib.svd(a, full_matrices=False))),
    "u alone": (oblong, lambda lib, a: abs(lib.svd(a, full_matrices=False)[0]) ** 2),
    "vh alone": (oblong, lambda lib, a: abs(lib.svd(a, full_matrices=False)[2]) ** 2),
    "svdvals": (oblong, lambda lib, a: lib.svdvals(a)),
    "eigh": (positive, lambda lib, a: without_phases(*lib.eigh(a))),
    "eigvalsh": (positive, lambda lib, a: lib.eigvalsh(a)),
    "pinv": (oblong, lambda lib, a: lib.pinv(a)),
}


@pytest.mark.parametrize("name", AGREE)
def test_values_match_numpy(name):
    make, f = AGREE[name]
    for case in cases(name):
        assert_matches(partial(f, la), partial(f, np.linalg), *make(*case), tolerance=tolerance(case[-1]))


@pytest.mark.parametrize("name", AGREE)
def test_gradients_match_pytorch(name):
    make, f = AGREE[name]
    for case in cases(name, empty=0):
        arrays = make(*case)
        if name == "solve" and arrays[1].ndim > 1:  # Or PyTorch may take it for a batch of vectors.
            arrays[1] = arrays[1][None, None]
        assert_gradients_match(partial(f, la), partial(f, torch.linalg), *arrays, tolerance=tolerance(case[-1]))


def agree_with_pytorch(ours, theirs, *arrays):
    assert_gradients_match(ours, theirs, *arrays, tolerance=tolerance(arrays[0].dtype))


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_triangular_solves(upper, unit):
    for rng, batch, n, width, dtype in cases("triangular"):
        agree_with_pytorch(
            partial(la.solve_triangular, upper=upper, unit_diagonal=unit),
            partial(torch.linalg.solve_triangular, upper=upper, unitriangular=unit),
            strided(rng, array(rng, (*broadcastable(rng, batch), n, n), dtype) / 4 + 2 * np.eye(n, dtype=dtype)),
            array(rng, (*broadcastable(rng, batch), n, width), dtype),
        )


def test_least_squares_of_any_rank():
    for rng, batch, m, n, dtype in cases("lstsq", 40):
        rank = rng.integers(min(m, n) + 1)
        a = tame(rng, (*batch, m, rank), dtype) @ tame(rng, (rank, n), dtype)
        b = array(rng, (m, rng.integers(4)), dtype)
        cutoff = 4e-6 if np.finfo(dtype).bits == 32 else 7e-15
        solutions, ranks = call(la.lstsq, a, b, rtol=cutoff)
        for place in np.ndindex(batch):
            want = np.linalg.lstsq(a[place], b, cutoff)
            assert_close(solutions[place], want[0], tolerance(dtype))
            assert ranks[place] == rank
        pinv = partial(torch.linalg.pinv, rtol=cutoff)
        agree_with_pytorch(partial(la.pinv, rtol=cutoff), pinv, a)
        agree_with_pytorch(lambda a, b, c=cutoff: la.lstsq(a, b, rtol=c)[0], lambda a, b, f=pinv: f(a) @ b, a, b)


def permuted(a, rows=None, columns=None):
    if rows is not None:
        a = torch.take_along_dim(a, torch.tensor(rows)[..., None], -2)
    return a if columns is None else torch.take_along_dim(a, torch.tensor(columns)[..., None, :], -1)


def unpivoted_lu(a):
    columns, rows = [], []
    for k in range(min(a.shape[-2:])):
        rows.append(a[..., k : k + 1, :])
        columns.append(a[..., k : k + 1] / a[..., k : k + 1, k : k + 1])
        a = a - columns[-1] * rows[-1]
    return torch.cat(columns, -1), torch.cat(rows, -2)


def test_lu_with_both_kinds_of_pivoting():
    for case in cases("lu", 40):
        (a,) = oblong(*case)
        agree_with_pytorch(lambda a: la.lu(a)[:2], lambda a: torch.linalg.lu(a)[1:], a)
        lower, upper, rows = call(la.lu, a)
        assert_close(lower @ upper, np.take_along_axis(a, rows[..., None], -2), tolerance(a.dtype))
        lower, upper, *order = call(la.lu_complete, a)
        assert (abs(lower) <= 1).all()
        assert (abs(upper) <= abs(upper.diagonal(0, -2, -1))[..., None]).all()
        if a.size:
            agree_with_pytorch(lambda a: la.lu_complete(a)[:2], lambda a, o=order: unpivoted_lu(permuted(a, *o)), a)


def test_complete_pivoting_reveals_rank():
    lower, upper, rows, columns = call(la.lu_complete, np.outer([1.0, -4, 2], [0.0, 1, 2, 8]))
    assert (rows[0], columns[0], upper[0, 0]) == (1, 3, -32)
    assert not upper[1:].any()
    assert np.isfinite(lower).all()


def test_full_and_pivoted_factors():
    for case in cases("full", 40):
        (a,) = oblong(*case)
        close = tolerance(a.dtype)
        assert_matches(partial(la.qr, mode="complete"), partial(np.linalg.qr, mode="complete"), a, tolerance=close)
        u, s, vh = call(la.svd, a)
        assert_close(u[..., : s.shape[-1]] * s[..., None, :] @ vh[..., : s.shape[-1], :], a, close)
        for q, side in (u, a.shape[-2]), (vh, a.shape[-1]):
            assert_close(q @ adjoint(q), np.broadcast_to(np.eye(side, dtype=a.dtype), q.shape), close)
        _, r, columns = call(la.qr_pivoted, a)
        assert (np.diff(abs(r.diagonal(0, -2, -1))) <= close).all()
        assert (np.sort(columns) == np.arange(a.shape[-1])).all()
        if a.size:
            agree_with_pytorch(
                lambda a: la.qr_pivoted(a)[:2], lambda a, c=columns: torch.linalg.qr(permuted(a, None, c)), a
            )


def test_householder_form_grows_by_columns():
    for rng, batch, m, n, dtype in cases("householder", 40):
        a, b, cut = tame(rng, (*batch, m, n), dtype), array(rng, (m, 2), dtype), rng.integers(n + 1)

        def grown(a, cut=cut):
            return la.householder(a[..., :cut]).append(a[..., cut:])

        def through_form(a, b):
            form, k = grown(a), min(a.shape[-2:])
            return (
                rt.triu(form.packed[..., :k, :]),
                form.multiply(b, adjoint=True)[..., :k, :],
                form.multiply(rt.pad(b[:k], 0, len(b) - k, axis=0)),
            )

        def through_factors(a, b):
            q, r = torch.linalg.qr(a)
            return r, q.mH @ b, q @ b[: q.shape[-1]]

        packed, scales = np.linalg.qr(a, mode="raw")
        assert_close(call(grown, a), (packed.mT, scales), tolerance(dtype))
        agree_with_pytorch(through_form, through_factors, a, b)


def test_truncations():
    for rng, batch, m, n, dtype in cases("truncated", empty=0):
        a, rank = tame(rng, (*batch, m, n), dtype), int(rng.integers(min(m, n) + 2))

        def ours(a, rank=rank):
            *factors, discarded = la.svd_truncated(a, rank=rank)
            return *triplets(*factors), discarded

        def theirs(a, rank=rank):
            u, s, vh = torch.linalg.svd(a, full_matrices=False)
            return *triplets(u[..., :rank], s[..., :rank], vh[..., :rank, :]), (s[..., rank:] ** 2).sum(-1)

        agree_with_pytorch(ours, theirs, a)
        agree_with_pytorch(
            lambda a, k=rank: without_phases(*la.eigh(a, count=k)),
            lambda a, k=rank: without_phases(*(y[..., :k] for y in torch.linalg.eigh(a))),
            tame(rng, (*batch, n, n), dtype, hermitian=True),
        )


def test_a_cutoff_keeps_what_any_matrix_of_the_batch_needs():
    a = np.array([np.diag([8.0, 1, 0.5, 0]), np.diag([4.0, 3, 1, 0.5])])
    assert_close(call(la.svd_truncated, a, rtol=0.25)[1::2], (np.array([[8.0, 1], [4, 3]]), np.array([0.25, 1.25])))
    assert_close(call(la.svd_truncated, a, rank=1, rtol=0.25)[1::2], (np.array([[8.0], [4]]), np.array([1.25, 10.25])))
    assert [y.shape for y in call(la.svd_truncated, np.zeros((2, 3)), rtol=0)] == [(2, 0), (0,), (0, 3), ()]


def test_eig():
    """Results come in no order, so they are compared through sums over them."""

    def summed(lib, a):
        w, v = lib.eig(a)
        return (v * (w * w)[..., None, :]) @ adjoint(v), (w[..., None, :] ** 2) @ w[..., None]

    for case in cases("eig"):
        (a,) = square(*case)
        w, v = call(la.eig, a)
        assert_close(a @ v, v * w[..., None, :], tolerance(a.dtype))
        distances = abs(np.asarray(la.eigvals(rt.from_dlpack(a)))[..., None] - np.linalg.eigvals(a)[..., None, :])
        assert (distances.min(-2, initial=1) < tolerance(a.dtype)).all()
        if a.size and np.finfo(a.dtype).bits == 64:
            agree_with_pytorch(partial(summed, la), partial(summed, torch.linalg), a)


@pytest.mark.parametrize("order", [2, 1, 0, 3, 0.5, -1, -2, math.inf, -math.inf])
def test_vector_norms(order):
    for rng, batch, m, n, dtype in cases("norm", 12, empty=0):
        a, axis, keep = array(rng, (*batch, m, n), dtype), [None, -1, (0, -1)][rng.integers(3)], bool(rng.integers(2))
        ours = partial(la.vector_norm, ord=order, axis=axis, keepdims=keep)
        if order:
            agree_with_pytorch(ours, partial(torch.linalg.vector_norm, ord=order, dim=axis, keepdim=keep), a)
        a[..., 0] = 0
        assert_matches(ours, partial(np.linalg.vector_norm, ord=order, axis=axis, keepdims=keep), a)
        if order:
            assert np.isfinite(rt.grad(lambda x, f=ours: rt.sum(f(x)))(rt.from_dlpack(a)).numpy()).all()


@pytest.mark.parametrize("order", ["fro", "nuc", 2, -2, 1, -1, math.inf, -math.inf])
def test_matrix_norms(order):
    for case in cases("norm", 8, empty=0):
        options = {"ord": order, "keepdim": case[2] > 3}
        agree_with_pytorch(
            partial(la.matrix_norm, ord=order, keepdims=case[2] > 3),
            partial(torch.linalg.matrix_norm, **options),
            *oblong(*case),
        )


def test_extreme_magnitudes():
    for scale in 1e-300, 1e300:
        assert float(la.vector_norm(rt.asarray([3 * scale, 4 * scale]))) == pytest.approx(5 * scale, rel=1e-14, abs=0)
    assert float(la.det(rt.asarray(np.diag([1e200, 1e200, -1e-300])))) == pytest.approx(-1e100)
    assert_matches(la.slogdet, np.linalg.slogdet, np.diag([1e300, -1e300, 1e300]))
    assert_matches(la.slogdet, np.linalg.slogdet, np.ones((2, 2)))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", ["solve", "qr", "svd", "eigh", "pinv", "cholesky", "slogdet"])
def test_sizes_at_which_lapack_works_in_blocks(name, dtype):
    make, f = AGREE[name]
    for sides in (140, 40), (40, 140):
        arrays = make(np.random.default_rng(1), (), *sides, dtype)
        assert_gradients_match(partial(f, la), partial(f, torch.linalg), *arrays, tolerance=1e-7)


def test_other_types_are_promoted():
    a = np.array([[2, 1], [1, 3]])
    assert_matches(la.solve, np.linalg.solve, a, a[0].astype("complex128"))
    assert_matches(la.inv, np.linalg.inv, a)
    assert_matches(la.inv, lambda a: np.linalg.inv(a.astype("float32")), a.astype("float16"))
