"""Linear algebra where it is hard: repeated and zero values, singular matrices, and input that has no answer."""

import numpy as np
import pytest
import ramet
import ramet.tensor as rt
from ramet.tensor import linalg as la
from tensors import array, assert_close


def with_spectrum(values, dtype, rows=None):
    """A Hermitian matrix with these eigenvalues, or one of more `rows` with these singular values."""
    rng = np.random.default_rng(3)
    u, _, vh = np.linalg.svd(array(rng, (rows or len(values), len(values)), dtype), full_matrices=False)
    a = (u * np.array(values, u.real.dtype)) @ (vh if rows else u.conj().T)
    return a if rows else (a + a.conj().T) / 2  # Some processors' rounding leaves the diagonal a little off real.


def weighed(x):
    return rt.real(rt.sum(x * rt.from_dlpack(array(np.random.default_rng(4), x.shape, x.numpy().dtype))))


def hermitian(a):
    return (a + rt.adjoint(a)) / 2


def rebuilt(u, s, vh, *_):
    return (u * s) @ vh


def from_pairs(w, v):
    return (v * rt.exp(w)) @ rt.adjoint(v)


SMOOTH = {
    "eigenvalues": ([1, 1, 0, 0, 2], None, lambda a: rt.sum(rt.exp(la.eigvalsh(hermitian(a))))),
    "lowest pair": ([-1, 0, 0, 2, 2], None, lambda a: weighed(from_pairs(*la.eigh(hermitian(a), count=1)))),
    "general eigenvalues": ([1, 1, 0, 0, 2], None, lambda a: rt.sum(rt.real(rt.exp(la.eigvals(a))))),
    "singular values": ([2, 2, 0, 0], 6, lambda a: rt.sum(rt.cos(la.svdvals(a)))),
    "truncation": ([3, 2, 1, 1, 0, 0], 7, lambda a: weighed(rebuilt(*la.svd_truncated(a, rank=2)))),
    "wide truncation": ([3, 2, 0, 0], 6, lambda a: weighed(rebuilt(*la.svd_truncated(a.T, rtol=0.1)))),
    "discarded weight": ([3, 3, 1, 1, 0], 5, lambda a: la.svd_truncated(a, rank=2)[3]),
    "pinv": ([2, 2, 2], 5, lambda a: weighed(la.pinv(a))),
    "det of rank n - 1": ([2, 2, 0], 3, lambda a: weighed(la.det(a))),
    "det of rank n - 2": ([2, 0, 0], 3, lambda a: weighed(la.det(a))),
    "det of zeros": ([0, 0], 2, lambda a: weighed(la.det(a))),
}


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("name", SMOOTH)
def test_gradients_at_repeated_and_zero_values_match_finite_differences(name, exact, dtype):
    values, rows, loss = SMOOTH[name]
    a = with_spectrum(values, dtype, rows)
    if exact:
        a = np.eye(*a.shape, dtype=dtype)[::-1].copy() * values if rows else np.diag(values).astype(dtype)
    step = 1e-6 * array(np.random.default_rng(5), a.shape, dtype)
    want = (float(loss(rt.asarray(a + step))) - float(loss(rt.asarray(a - step)))) / 2
    assert np.vdot(rt.grad(loss)(rt.asarray(a)).numpy(), step).real == pytest.approx(want, rel=1e-6, abs=1e-13)


NO_DERIVATIVE = [
    ("eigh.*repeated", [1, 1, 2], None, lambda a: from_pairs(*la.eigh(a))),
    ("eigh.*repeated", [0, 0], None, lambda a: rebuilt((p := la.eigh(a))[1], p[0], rt.adjoint(p[1]))[0, 1]),
    ("eigh.*repeated", [1, 2, 2], None, lambda a: from_pairs(*la.eigh(a, count=2))),
    ("eig.*repeated", [1, 1, 2], None, lambda a: from_pairs(*la.eig(a))),
    ("svd.*repeated", [2, 2, 1], 3, lambda a: rebuilt(*la.svd(a))),
    ("svd.*repeated", [3, 2, 2], 4, lambda a: rebuilt(*la.svd_truncated(a, rank=2))),
    ("svd.*full rank", [2, 1, 0], 4, lambda a: rebuilt(*la.svd(a, full_matrices=False))),
    (r"svd.*\[3, 2\] are not unique", [2, 1], 3, lambda a: abs(la.svd(a).U)),
    (r"qr.*\[3, 2\] are not unique", [2, 1], 3, lambda a: la.qr(a, mode="complete").Q),
    ("qr.*full rank", [2, 0, 0], 4, lambda a: la.qr(a).Q),
    ("lu.*full rank", [2, 0, 0], 4, lambda a: la.lu_complete(a)[0]),
    ("slogdet.*singular", [2, 0, 0], 3, lambda a: la.slogdet(rt.triu(a, 1)).logabsdet),
    ("pinv.*cutoff", [2, 0.1], 3, lambda a: la.pinv(a, rtol=0.5)),
    ("lstsq.*cutoff", [2, 0.1], 3, lambda a: la.lstsq(a, a, rtol=0.5)[0]),
    ("householder.*reflector", [1, 2], None, lambda a: la.householder(rt.triu(a)).packed),
    ("eig.*defective", [1, 2], None, lambda a: la.eigvals(a * 0 + rt.asarray([[1.0, 1], [0, 1]]))),
    ("eig.*defective", [1, 2], None, lambda a: la.eigvals(a * 0 + rt.asarray([[5.0, 1], [-9, -1]]))),
    ("eigh.*phase", [1, 2], None, lambda a: la.eigh(a + 0j).eigenvectors),
    ("svd.*phase", [1, 2], 2, lambda a: la.svd(a + 0j).U),
]


def refusal(status, words, f, *arguments):
    with pytest.raises(ramet.Error, match=words) as caught:
        f(*arguments)
    assert caught.value.status == status


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize(("words", "values", "rows", "f"), NO_DERIVATIVE)
def test_a_point_without_a_derivative_gives_a_status(words, values, rows, f, dtype):
    a = rt.asarray(with_spectrum(values, dtype, rows))
    refusal("no_derivative", words, rt.grad(lambda a: weighed(f(a))), a)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_jordan_blocks_of_any_size_give_a_status(dtype):
    for n in range(2, 30):
        for value in 0, 1:
            a = (value * np.eye(n) + np.eye(n, k=1)).astype(dtype)
            refusal("no_derivative", "eig.*defective", rt.grad(lambda a: weighed(la.eigvals(a))), rt.asarray(a))


def test_a_phase_is_seen_among_many_vectors():
    a = rt.asarray(with_spectrum(range(150), "complex64"))
    refusal("no_derivative", "phase", rt.grad(lambda a: weighed(la.eigh(a).eigenvectors)), a)


def test_rows_of_very_different_sizes_are_not_singular():
    gradient = rt.grad(lambda a: la.slogdet(a).logabsdet)(rt.asarray([[1, 1], [1e-20, 2e-20]]))
    assert_close(gradient, np.array([[2, -1], [-1e20, 1e20]]))


def test_a_third_derivative():
    """That of log det(a + t) is 2 trace(a^-3)."""
    a = with_spectrum(range(1, 11), "float64")
    for log_det in (
        lambda x: la.slogdet(x).logabsdet,
        lambda x: rt.log(la.det(x)),
        lambda x: 2 * rt.sum(rt.log(rt.diagonal(la.cholesky(x)))),
        lambda x: rt.sum(rt.log(abs(rt.diagonal(la.qr(x).R)))),
        lambda x: rt.sum(rt.log(la.svdvals(x))),
        lambda x: -rt.sum(rt.log(la.eigvalsh(la.inv(x)))),
    ):
        third = rt.grad(rt.grad(rt.grad(lambda t, f=log_det: f(rt.asarray(a) + t * rt.eye(10)))))
        assert_close(third(rt.asarray(0.0)), 2 * (np.arange(1, 11) ** -3.0).sum(), 1e-8)


def with_ones(f):
    return lambda a: f(a, rt.ones((a.shape[0] if a.ndim < 2 else a.shape[-2], 1), dtype=a.dtype))


OF_SQUARES = {
    "solve": with_ones(la.solve),
    "solve_triangular": with_ones(lambda a, b: la.solve_triangular(a, b, upper=True)),
    **{name: getattr(la, name) for name in ["inv", "det", "slogdet", "cholesky", "eigh", "eig"]},
}
OF_MATRICES = OF_SQUARES | {
    "lstsq": with_ones(la.lstsq),
    **{name: getattr(la, name) for name in ["pinv", "lu", "qr", "householder", "svd", "svd_truncated"]},
}


@pytest.mark.parametrize("name", OF_MATRICES)
def test_bad_input_gives_a_status_and_prints_nothing(name, capfd):
    f = OF_MATRICES[name]
    for n in 2, 10:
        for bad in np.nan, np.inf, complex(0, np.nan), complex(1.5e308, 1.5e308), np.float32("-inf"):
            a = np.stack([np.eye(n, dtype=np.asarray(bad).dtype)] * 3)
            a[1, 1, 1] = bad
            refusal("numeric", rf"^{name}: .*matrix 1 of \[3, {n}, {n}\].*NaN or infinite", f, rt.asarray(a))
    refusal("shape", rf"^{name}: \[3\] is not a matrix", f, rt.ones(3))
    refusal("limit", rf"^{name}: .*\[50000, 50000\]", f, rt.broadcast_to(rt.asarray(1.0), (50000, 50000)))
    if name in OF_SQUARES:
        refusal("shape", rf"^{name}: .*\[2, 3\] is not square", f, rt.ones((2, 3)))
    else:
        refusal("limit", rf"^{name}: .*\[1, 1073741824\]", f, rt.broadcast_to(rt.asarray(1.0), (1, 2**30)))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", OF_MATRICES)
def test_the_ends_of_the_range_print_nothing(name, capfd):
    rng, statuses = np.random.default_rng(6), set()
    for dtype in "float32", "float64", "complex64", "complex128":
        info = np.finfo(dtype)
        for sizes in [info.max / 2], [info.smallest_subnormal], [0, 1, info.tiny, info.max / 2]:
            for n in 3, 30:
                a = array(rng, (n, n), dtype, -1, 1) * rng.choice(np.array(sizes, info.dtype), (n, n))
                try:
                    OF_MATRICES[name](rt.asarray(a))
                except ramet.Error as error:
                    statuses.add(error.status)
    assert statuses <= {"numeric"}
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("n", [2, 10])
def test_a_singular_matrix_is_named(n):
    a = np.stack([np.eye(n), np.diag([1.0] * (n - 1) + [0])])
    for name in "solve", "solve_triangular", "inv":
        refusal(
            "numeric",
            rf"^{name}: .*matrix 1 of \[2, {n}, {n}\] is singular: pivot {n - 1}",
            OF_SQUARES[name],
            rt.asarray(a),
        )
    refusal("numeric", rf"^cholesky: matrix 1 of \[2, {n}, {n}\] is not positive", la.cholesky, rt.asarray(a))


def test_bad_arguments_are_named():
    a = rt.eye(3)
    refusal("shape", r"solve: \[3, 3\] and \[2, 1\] differ", la.solve, a, rt.ones(2))
    refusal("shape", "solve: .*broadcast", la.solve, rt.ones((2, 3, 3)), rt.ones((4, 3, 1)))
    refusal("numeric", "solve: .*NaN", la.solve, a, rt.asarray([1, np.nan, 1]))
    refusal("shape", r"scales of \[2\] do not go with \[3, 3\]", la.Householder(a, rt.ones(2)).append, a)
    refusal("argument", "pinv: the cutoff nan", lambda: la.pinv(a, rtol=np.nan))
    refusal("argument", "svd_truncated: the rank is -1", lambda: la.svd_truncated(a, rank=-1))
    refusal("argument", "eigh: the count is -1", lambda: la.eigh(a, count=-1))
    refusal("limit", "lstsq: .*33554432", la.lstsq, a[:1, :1], rt.broadcast_to(rt.asarray(1j), (1, 2**25)))
    refusal("argument", "order is NaN", lambda: la.vector_norm(a, ord=np.nan))
    refusal("limit", r"qr: .*\[50000, 50000\]", lambda: la.qr(rt.ones((50000, 1)), mode="complete"))
