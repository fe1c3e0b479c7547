/* Eigenvalues and eigenvectors of any square matrix. The parameter says whether to find the vectors. */
#include "tensor/linalg/lapack.h"

#include <complex.h>
#include <math.h>

enum { VALUES, VECTORS };

static ramet_status eig_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(rmt_expect_square(call, a, 1));
    ramet_dtype dtype = ramet_promote(a->dtype, RAMET_C64);
    RMT_TRY(rmt_batch_result(call, dtype, RAMET_LIST(rmt_width(a))));
    return call->params[0] ? ramet_call_result(call, dtype, a->shape, a->rank) : RAMET_OK;
}

/* For a pair of conjugate values, the real routine gives the two parts of the first one's vector. */
static ramet_tensor *join_pairs(ramet_exec *exec, ramet_tensor *vectors, ramet_tensor *imaginary_parts) {
    ramet_tensor *joined = ramet_cast(exec, vectors, RAMET_C128);
    const ramet_tensor *signs = ramet_cast(exec, imaginary_parts, RAMET_F64);
    for (size_t i = 0; signs && i < signs->size; i++) {
        size_t n = (size_t)rmt_width(signs);
        double complex *first = (double complex *)joined->data + i * n, *second = first + n;
        for (size_t j = 0; ((double *)signs->data)[i] > 0 && j < n; j++)
            first[j] += I * creal(second[j]), second[j] = conj(first[j]);
    }
    return joined;
}

static ramet_status eig_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    const ramet_tensor *x = call->inputs[0];
    int n = (int)rmt_width(x);
    bool is_real = !rmt_is_complex(x), has_vectors = call->params[0];
    ramet_tensor *a = rmt_to_lapack(call, call->inputs[0]), *values = rmt_batch_empty(exec, x, x->dtype, RAMET_LIST(n));
    ramet_tensor *imaginary_parts = rmt_batch_empty(exec, x, x->dtype, RAMET_LIST(n));
    ramet_tensor *vectors =
        has_vectors ? rmt_empty(exec, x->dtype, x->shape, x->rank) : a; /* Else it is not touched. */
    void *reals = is_real ? NULL : rmt_scratch(exec, 2 * (size_t)n, sizeof(double));
    rmt_lapack job = {call, a, .name = "geev", .failure = "did not converge", .asks_for_work = true};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, "N", has_vectors ? "V" : "N", &n, rmt_matrix_of(&job, a), &n, rmt_vector_of(&job, values),
                   is_real ? rmt_vector_of(&job, imaginary_parts) : NULL, a->data, &n, rmt_matrix_of(&job, vectors), &n,
                   RMT_WORK(job.work), reals, &job.info);
    if (is_real) values = ramet_make_complex(exec, values, imaginary_parts);
    RMT_TRY(exec->status);
    rmt_convert(exec, call->results[VALUES], values);
    if (!has_vectors) return RAMET_OK;
    return rmt_from_lapack(exec, call->results[VECTORS],
                           is_real ? join_pairs(exec, vectors, imaginary_parts) : vectors);
}

/* Vectors of length 1 whose inverse does not exist, or overflows, are those of a defective matrix. */
static ramet_tensor *invert_vectors(ramet_exec *exec, ramet_tensor *v) {
    if (!v) return NULL;
    ramet_tensor *factored[3] = {v};
    rmt_factor(exec, factored);
    ramet_tensor *zeros = ramet_logical_not(exec, ramet_diagonal(exec, factored[1], 0));
    factored[1] = rmt_unless(exec, factored[1], zeros, RMT_DEFECTIVE);
    ramet_tensor *inverse =
        rmt_solve_factored(exec, factored, ramet_eye(exec, v->dtype, rmt_width(v), rmt_width(v)), false);
    return rmt_unless(exec, inverse, ramet_logical_not(exec, ramet_isfinite(exec, inverse)), RMT_DEFECTIVE);
}

/* Rounding moves a value by its condition, the length of its row of the inverse of the vectors, times as much as it
 * would in a Hermitian matrix. Two values that it cannot tell apart are repeated. If both are badly conditioned too, it
 * has split a Jordan block, and then not even the values have a derivative. */
static ramet_tensor *eig_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *a = call->inputs[index], *w = call->results[VALUES], *v = NULL;
    if (call->params[0]) v = call->results[VECTORS];
    else ramet_eig(exec, a, &w, &v);
    int64_t n = rmt_width(a);
    ramet_tensor *inverse = invert_vectors(exec, v), *pairs = rmt_used_pairs(exec, n, n);
    ramet_tensor *conditions = ramet_vector_norm(exec, ramet_detach(exec, inverse), 2, RAMET_LIST(-1), true);
    conditions = ramet_minimum(exec, conditions, ramet_matrix_transpose(exec, conditions));
    ramet_tensor *row = rmt_as_row(exec, w),
                 *gaps = ramet_conj(exec, ramet_subtract(exec, row, rmt_as_column(exec, w)));
    ramet_tensor *size = ramet_vector_norm(exec, ramet_detach(exec, a), INFINITY, RAMET_LIST(-1), true);
    ramet_tensor *noise =
        ramet_multiply(exec, conditions, ramet_maximum(exec, rmt_noise(exec, row, -1), rmt_noise(exec, size, -2)));
    ramet_tensor *repeated = ramet_logical_and(exec, pairs, ramet_less_equal(exec, ramet_abs(exec, gaps), noise));
    ramet_tensor *fragile =
        ramet_greater(exec, conditions, rmt_scalar_like(exec, conditions, pow(rmt_epsilon(a->dtype), -0.25)));
    inverse = rmt_unless(exec, inverse, ramet_logical_and(exec, repeated, fragile), RMT_DEFECTIVE);

    ramet_tensor *middle = gradients[VALUES] ? ramet_embed_diagonal(exec, gradients[VALUES], 0, n, n) : NULL;
    if (call->params[0] && gradients[VECTORS]) {
        ramet_tensor *overlaps = rmt_unless_phased(exec, rmt_adjoint_times(exec, v, gradients[VECTORS]));
        ramet_tensor *stretch = rmt_as_row(exec, ramet_real(exec, ramet_diagonal(exec, overlaps, 0)));
        overlaps = ramet_subtract(exec, overlaps, rmt_adjoint_times(exec, v, ramet_multiply(exec, v, stretch)));
        gaps = rmt_regular_reciprocal(exec, gaps, pairs, noise, RMT_REPEATED);
        middle = rmt_plus(exec, middle, ramet_multiply(exec, overlaps, gaps));
    }
    return rmt_adjoint_times(exec, inverse, rmt_times_adjoint(exec, middle, v));
}

static void observe_eig(ramet_exec *exec, ramet_tensor **results) {
    results[VECTORS] = rmt_without_phases(exec, results[VECTORS]);
}
RMT_DEFINE_OP(RMT_OP_EIG, "eig", 1, 1, .dtypes = RMT_LAPACK_TYPES, .shape = eig_shape, .kernel = eig_kernel,
              .derivative = eig_derivative, .sample = {"2x3x3", RAMET_LIST(true), .observe = observe_eig});

ramet_status ramet_eig(ramet_exec *exec, ramet_tensor *a, ramet_tensor **values, ramet_tensor **vectors) {
    rmt_entry entry;
    ramet_tensor *y[2] = {0};
    if (rmt_entry_open(&entry, exec, "eig", &a, 1))
        ramet_apply(exec, RMT_OP_EIG, &a, 1, RAMET_LIST(vectors || rmt_is_recording(exec, a)), y);
    return rmt_entry_close(&entry, y, RMT_OUTS(values, vectors));
}
