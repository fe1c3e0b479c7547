/* The singular value decomposition. */
#include "tensor/linalg/svd.h"

#include "tensor/linalg/lapack.h"

enum { ROOM = 8 }; /* Copies of the matrix that gesdd may want as one workspace. */

static ramet_status svd_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(rmt_expect_matrix(call, a, ROOM));
    int64_t m = rmt_height(a), n = rmt_width(a), k = rmt_short_side(a), form = call->params[0];
    if (form == FULL) RMT_TRY(rmt_expect_size(call, m + n - k, m + n - k, ROOM));
    RMT_TRY(rmt_batch_result(call, rmt_real_dtype(a->dtype), RAMET_LIST(k)));
    if (form == VALUES_ONLY) return RAMET_OK;
    RMT_TRY(rmt_batch_result(call, a->dtype, RAMET_LIST(m, form == FULL ? m : k)));
    return rmt_batch_result(call, a->dtype, RAMET_LIST(form == FULL ? n : k, n));
}

static void fill_identity(ramet_exec *exec, const ramet_tensor *y) {
    const ramet_tensor *eye = ramet_eye(exec, y->dtype, rmt_height(y), rmt_width(y));
    if (eye) rmt_convert(exec, y, eye);
}

/* LAPACK is much faster on a tall matrix than on a wide one. So a wide one goes as it lies, which LAPACK takes for its
 * transpose, and then the factors come back row-major in each other's places. */
static ramet_status svd_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    ramet_tensor *a = call->inputs[0], *const *y = call->results;
    bool is_tall = rmt_height(a) > rmt_width(a), has_vectors = call->params[0] != VALUES_ONLY;
    const ramet_tensor *copy = rmt_to_lapack(call, is_tall ? a : ramet_matrix_transpose(exec, a));
    if (!copy) return exec->status;
    int m = (int)rmt_width(copy), n = (int)rmt_height(copy);
    ramet_tensor *left = has_vectors ? y[VH] : a, *right = has_vectors ? y[U] : a; /* Else neither is touched. */
    if (has_vectors && is_tall) {
        left = rmt_batch_empty(exec, a, a->dtype, RAMET_LIST(rmt_width(y[U]), m));
        right = rmt_batch_empty(exec, a, a->dtype, RAMET_LIST(n, n));
    }
    size_t real_count = (size_t)n * (has_vectors ? rmt_max(5 * (size_t)n + 7, 2 * (size_t)(m + n) + 1) : 7);
    void *reals = rmt_is_complex(a) ? rmt_scratch(exec, real_count, sizeof(double)) : NULL;
    void *integers = rmt_scratch(exec, 8 * (size_t)n, sizeof(int));
    rmt_lapack job = {call, copy, .name = "gesdd", .failure = "did not converge", .asks_for_work = true};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, &"NSA"[call->params[0]], &m, &n, rmt_matrix_of(&job, copy), &m, rmt_vector_of(&job, y[S]),
                   rmt_matrix_of(&job, left), &m, rmt_matrix_of(&job, right), &n, RMT_WORK(job.work), reals, integers,
                   &job.info);
    if (has_vectors && !n) fill_identity(exec, y[U]), fill_identity(exec, y[VH]);
    else if (has_vectors && is_tall) rmt_from_lapack(exec, y[U], left), rmt_from_lapack(exec, y[VH], right);
    return exec->status;
}

/* What the gradients of the first `used` vectors give between u and vh. `left` is u^H gu, and `right` is vh gvh^H. */
static ramet_tensor *rotations(ramet_exec *exec, ramet_tensor *s, ramet_tensor *left, ramet_tensor *right,
                               int64_t used) {
    if (!left || !right) return NULL;
    int64_t k = rmt_width(s);
    ramet_tensor *row = rmt_as_row(exec, s), *column = rmt_as_column(exec, s), *noise = rmt_noise(exec, row, -1);
    ramet_tensor *pairs = rmt_used_pairs(exec, k, used);
    ramet_tensor *gaps = rmt_regular_reciprocal(exec, ramet_subtract(exec, row, column), pairs, noise, RMT_REPEATED);
    if (rmt_is_complex(left)) pairs = ramet_logical_or(exec, pairs, rmt_used(exec, k, used));
    ramet_tensor *sums = rmt_regular_reciprocal(exec, ramet_add(exec, row, column), pairs, noise, RMT_DEFICIENT);
    ramet_tensor *together = rmt_skew_part(exec, rmt_unless_phased(exec, ramet_add(exec, left, right)));
    ramet_tensor *opposed = rmt_skew_part(exec, ramet_subtract(exec, left, right));
    return ramet_add(exec, ramet_multiply(exec, together, gaps), ramet_multiply(exec, opposed, sums));
}

ramet_tensor *rmt_svd_gradient(ramet_exec *exec, ramet_tensor *const *y, ramet_tensor *const *g, int64_t used) {
    int64_t m = rmt_height(y[U]), n = rmt_width(y[VH]), k = rmt_width(y[S]);
    ramet_tensor *zero = ramet_zeros(exec, y[U]->dtype, RAMET_LIST(k, k));
    ramet_tensor *left = g[U] ? rmt_adjoint_times(exec, y[U], g[U]) : zero;
    ramet_tensor *right = g[VH] ? rmt_times_adjoint(exec, y[VH], g[VH]) : zero;
    ramet_tensor *middle = rmt_plus(exec, rotations(exec, y[S], left, right, used),
                                    g[S] ? ramet_embed_diagonal(exec, g[S], 0, k, k) : NULL);
    if (!(m > k && g[U]) && !(n > k && g[VH]))
        return m < n ? ramet_matmul(exec, ramet_matmul(exec, y[U], middle), y[VH])
                     : ramet_matmul(exec, y[U], ramet_matmul(exec, middle, y[VH]));

    /* The longer vectors can also leave the space that they span. */
    ramet_tensor *inverse =
        rmt_regular_reciprocal(exec, y[S], rmt_used(exec, k, used), rmt_noise(exec, y[S], -1), RMT_DEFICIENT);
    inverse = m > k ? rmt_as_row(exec, inverse) : rmt_as_column(exec, inverse);
    middle = ramet_subtract(exec, middle, ramet_multiply(exec, m > k ? left : ramet_adjoint(exec, right), inverse));
    ramet_tensor *side = ramet_add(exec, ramet_multiply(exec, g[m > k ? U : VH], inverse),
                                   m > k ? ramet_matmul(exec, y[U], middle) : ramet_matmul(exec, middle, y[VH]));
    return m > k ? ramet_matmul(exec, side, y[VH]) : ramet_matmul(exec, y[U], side);
}

static ramet_tensor *svd_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *a = call->inputs[index], *y[3] = {call->results[S]};
    int64_t k = rmt_short_side(a);
    if (call->params[0] == VALUES_ONLY) ramet_apply(exec, RMT_OP_SVD, &a, 1, RAMET_LIST(THIN), y);
    else y[U] = rmt_column_range(exec, call->results[U], 0, k), y[VH] = rmt_row_range(exec, call->results[VH], 0, k);
    if (exec->status != RAMET_OK) return NULL;
    if (call->params[0] == VALUES_ONLY || (!gradients[U] && !gradients[VH]))
        return ramet_matmul(exec, ramet_multiply(exec, y[U], rmt_as_row(exec, gradients[S])), y[VH]);
    if ((gradients[U] && rmt_width(gradients[U]) > k) || (gradients[VH] && rmt_height(gradients[VH]) > k))
        return rmt_refuse(exec, RAMET_ERR_NO_DERIVATIVE, "svd", "the full factors of %s are not unique",
                          RMT_SHAPE_TEXT(a));
    return rmt_svd_gradient(exec, y, gradients, k);
}

void rmt_remove_svd_phases(ramet_exec *exec, ramet_tensor **vectors) {
    vectors[1] = ramet_multiply(exec, vectors[1], ramet_matrix_transpose(exec, rmt_row_range(exec, vectors[0], 0, 1)));
    vectors[0] = rmt_without_phases(exec, vectors[0]);
}
static void observe_svd(ramet_exec *exec, ramet_tensor **results) { rmt_remove_svd_phases(exec, results + U); }
RMT_DEFINE_OP(RMT_OP_SVD, "svd", 1, 1, .dtypes = RMT_LAPACK_TYPES, .shape = svd_shape, .kernel = svd_kernel,
              .derivative = svd_derivative, .sample = {"2x4x3", RAMET_LIST(THIN), .observe = observe_svd});

ramet_status ramet_svd(ramet_exec *exec, ramet_tensor *a, bool full, ramet_tensor **u, ramet_tensor **s,
                       ramet_tensor **vh) {
    rmt_entry entry;
    ramet_tensor *y[3] = {0};
    if (rmt_entry_open(&entry, exec, "svd", &a, 1)) {
        int64_t form = u || vh ? THIN + full : rmt_is_recording(exec, a) ? THIN : VALUES_ONLY;
        ramet_apply(exec, RMT_OP_SVD, &a, 1, &form, 1, y);
    }
    return rmt_entry_close(&entry, y, RMT_OUTS(s, u, vh));
}
