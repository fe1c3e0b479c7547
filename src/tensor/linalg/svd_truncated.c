/* The largest singular values and their vectors. */
#include "tensor/linalg/svd.h"

#include <inttypes.h>
#include <math.h>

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
    ramet_tensor *y[] = {all[S], ramet_concat(call->exec, u, 2, -1), ramet_concat(call->exec, vh, 2, -2)};
    return y[VH] ? rmt_svd_gradient(call->exec, y, g, used) : NULL;
}

static void decompose(ramet_exec *exec, ramet_tensor **inputs) {
    ramet_apply(exec, RMT_OP_SVD, inputs, 1, RAMET_LIST(THIN), inputs + 1);
}
RMT_DEFINE_OP(RMT_OP_SVD_LEADING, "svd_leading", 4, 4, .dtypes = RMT_LAPACK_TYPES, .shape = leading_shape,
              .kernel = leading_kernel, .derivative = leading_derivative,
              .sample = {"2x3x4 . . .", RAMET_LIST(2), .prepare = decompose, .observe = rmt_remove_svd_phases});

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
