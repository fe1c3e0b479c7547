/* The singular value decomposition, whole and truncated. */
#include "tensor/linalg/lapack.h"

#include <inttypes.h>
#include <math.h>

enum { VALUES_ONLY, THIN, FULL };
enum { S, U, VH };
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

/* The gradient of a matrix from `g`, those of its thin factors `y`, where only the first `used` vectors have any. */
static ramet_tensor *svd_gradient(ramet_exec *exec, ramet_tensor *const *y, ramet_tensor *const *g, int64_t used) {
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
    return svd_gradient(exec, y, gradients, k);
}

static void remove_phases(ramet_exec *exec, ramet_tensor **vectors) {
    vectors[1] = ramet_multiply(exec, vectors[1], ramet_matrix_transpose(exec, rmt_row_range(exec, vectors[0], 0, 1)));
    vectors[0] = rmt_without_phases(exec, vectors[0]);
}
static void observe_svd(ramet_exec *exec, ramet_tensor **results) { remove_phases(exec, results + U); }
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

/* The first vectors of a decomposition, from the matrix and its s, u and vh. A slice would have the same values, but
 * its gradient would not say that the other vectors are unused, and so that their values may repeat or be zero. */
static ramet_status leading_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(rmt_batch_result(call, a->dtype, RAMET_LIST(rmt_height(a), call->params[0])));
    return rmt_batch_result(call, a->dtype, RAMET_LIST(call->params[0], rmt_width(a)));
}

static ramet_status leading_kernel(ramet_call *call) {
    const ramet_tensor *u = rmt_column_range(call->exec, call->inputs[1 + U], 0, call->params[0]);
    const ramet_tensor *vh = rmt_row_range(call->exec, call->inputs[1 + VH], 0, call->params[0]);
    if (u && vh) rmt_convert(call->exec, call->results[0], u), rmt_convert(call->exec, call->results[1], vh);
    return call->exec->status;
}

/* It uses its own results for the first vectors, so that at the next order each vector's whole gradient meets in one
 * op, which can then tell whether the loss sees its phase. */
static ramet_tensor *leading_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    if (index) return NULL;
    int64_t used = call->params[0], rest = rmt_short_side(call->inputs[0]) - used;
    ramet_tensor *g[] = {NULL, gradients[0] ? ramet_pad(call->exec, gradients[0], -1, 0, rest) : NULL,
                         gradients[1] ? ramet_pad(call->exec, gradients[1], -2, 0, rest) : NULL};
    ramet_tensor *const *all = call->inputs + 1;
    ramet_tensor *u[] = {call->results[0], rmt_column_range(call->exec, all[U], used, INT64_MAX)};
    ramet_tensor *vh[] = {call->results[1], rmt_row_range(call->exec, all[VH], used, INT64_MAX)};
    ramet_tensor *y[] = {all[S], ramet_concatenate(call->exec, u, 2, -1), ramet_concatenate(call->exec, vh, 2, -2)};
    return y[VH] ? svd_gradient(call->exec, y, g, used) : NULL;
}

static void decompose(ramet_exec *exec, ramet_tensor **inputs) {
    ramet_apply(exec, RMT_OP_SVD, inputs, 1, RAMET_LIST(THIN), inputs + 1);
}
RMT_DEFINE_OP(RMT_OP_SVD_LEADING, "svd_leading", 4, 4, .dtypes = RMT_LAPACK_TYPES, .shape = leading_shape,
              .kernel = leading_kernel, .derivative = leading_derivative,
              .sample = {"2x3x4 . . .", RAMET_LIST(2), .prepare = decompose, .observe = remove_phases});

static int64_t rank_above(ramet_exec *exec, ramet_tensor *s, double cutoff) {
    if (!s || !s->size) return 0;
    ramet_tensor *above = ramet_greater(exec, s, rmt_scale(exec, rmt_column_range(exec, s, 0, 1), cutoff));
    double most =
        ramet_item(exec, ramet_max(exec, ramet_sum(exec, above, RAMET_LIST(-1), false), RAMET_ALL_AXES, false));
    return isnan(most) ? 0 : (int64_t)most;
}

static void keep_largest(ramet_exec *exec, ramet_tensor *a, int64_t rank, double cutoff, ramet_tensor **y) {
    ramet_tensor *x[4] = {a};
    decompose(exec, x);
    int64_t most = cutoff < 0 ? rmt_short_side(a) : rank_above(exec, x[1 + S], cutoff);
    if (rank > most) rank = most;
    ramet_apply(exec, RMT_OP_SVD_LEADING, x, 4, &rank, 1, y + U);
    y[S] = rmt_column_range(exec, x[1 + S], 0, rank);
    y[3] =
        ramet_sum(exec, ramet_square(exec, rmt_column_range(exec, x[1 + S], rank, INT64_MAX)), RAMET_LIST(-1), false);
}

ramet_status ramet_svd_truncated(ramet_exec *exec, ramet_tensor *a, int64_t rank, double cutoff, ramet_tensor **u,
                                 ramet_tensor **s, ramet_tensor **vh, ramet_tensor **discarded) {
    rmt_entry entry;
    ramet_tensor *y[4] = {0};
    if (rmt_entry_open(&entry, exec, "svd_truncated", &a, 1)) {
        if (rank < 0 || isnan(cutoff))
            rmt_exec_report(exec, RAMET_ERR_ARGUMENT, entry.name, "the rank is %" PRId64 " and the cutoff %g", rank,
                            cutoff);
        else if (cutoff >= 0 && exec->trace)
            rmt_exec_report(exec, RAMET_ERR_UNSUPPORTED, entry.name,
                            "a cutoff makes shapes depend on values, and cannot be traced");
        else keep_largest(exec, a, rank, cutoff, y);
    }
    return rmt_entry_close(&entry, y, RMT_OUTS(s, u, vh, discarded));
}
