/* The pseudoinverse and least squares. Their parameter is the cutoff. Their derivatives are those among matrices of the
 * same rank, and need no singular vectors, so repeated values do no harm. */
#include "tensor/linalg/lapack.h"

#include <math.h>

enum { ROOM = 8 };                   /* As for the singular value decomposition. */
enum { MOST_RIGHT_SIDES = 1 << 24 }; /* For each, gelsd may want 75 numbers of workspace. */

static double default_cutoff(const ramet_tensor *a) {
    return rmt_epsilon(a->dtype) * fmax((double)rmt_height(a), (double)rmt_width(a));
}

static double cutoff_of(const ramet_call *call) {
    double cutoff = rmt_param_double(call->params[0]);
    return cutoff < 0 ? default_cutoff(call->inputs[0]) : cutoff;
}

static ramet_status check_arguments(const ramet_call *call) {
    double cutoff = rmt_param_double(call->params[0]);
    if (cutoff < 1) return rmt_expect_matrix(call, call->inputs[0], ROOM);
    return rmt_call_fail(call, RAMET_ERR_ARGUMENT, "the cutoff %g is not below 1", cutoff);
}

/* The second result marks the singular values that were dropped though they are more than rounding. */
static ramet_status pinv_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(check_arguments(call));
    RMT_TRY(rmt_batch_result(call, a->dtype, RAMET_LIST(rmt_width(a), rmt_height(a))));
    return rmt_batch_result(call, RAMET_BOOL, RAMET_LIST(rmt_short_side(a)));
}

static ramet_status pinv_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    ramet_tensor *u, *s, *vh;
    RMT_TRY(ramet_svd(exec, call->inputs[0], false, &u, &s, &vh));
    ramet_tensor *largest = rmt_column_range(exec, s, 0, 1);
    ramet_tensor *kept = ramet_greater(exec, s, rmt_scale(exec, largest, cutoff_of(call)));
    ramet_tensor *noise =
        ramet_maximum(exec, rmt_noise(exec, s, -1), rmt_scale(exec, largest, default_cutoff(call->inputs[0])));
    ramet_tensor *inverse = ramet_where(exec, kept, ramet_reciprocal(exec, s), rmt_scalar_like(exec, s, 0));
    const ramet_tensor *y =
        rmt_adjoint_times(exec, vh, ramet_adjoint(exec, ramet_multiply(exec, u, rmt_as_row(exec, inverse))));
    const ramet_tensor *lost = ramet_logical_and(exec, ramet_logical_not(exec, kept), ramet_greater(exec, s, noise));
    if (lost) rmt_convert(exec, call->results[0], y), rmt_convert(exec, call->results[1], lost);
    return exec->status;
}

/* With p the pseudoinverse and h = p^H g: (I - a p) g^H p p^H - h p^H + p^H p g^H (I - p a). */
static ramet_tensor *pinv_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *a = call->inputs[index], *g = gradients[0];
    ramet_tensor *p = rmt_unless(exec, call->results[0], call->results[1], RMT_TRUNCATED);
    bool is_tall = rmt_height(a) > rmt_width(a); /* It is transposed, so that every square product is a small one. */
    if (is_tall) a = ramet_adjoint(exec, a), g = ramet_adjoint(exec, g), p = ramet_adjoint(exec, p);
    ramet_tensor *h = rmt_adjoint_times(exec, p, g), *range = ramet_matmul(exec, a, p);
    ramet_tensor *left = ramet_adjoint(exec, h), *right = rmt_times_adjoint(exec, rmt_adjoint_times(exec, p, p), g);
    left = ramet_subtract(exec, ramet_subtract(exec, left, ramet_matmul(exec, range, left)), h);
    right = ramet_subtract(exec, right, ramet_matmul(exec, ramet_matmul(exec, right, p), a));
    ramet_tensor *ga = ramet_add(exec, rmt_times_adjoint(exec, left, p), right);
    return is_tall ? ramet_adjoint(exec, ga) : ga;
}
RMT_DEFINE_OP(RMT_OP_PINV, "pinv", 1, 1, .dtypes = RMT_LAPACK_TYPES, .shape = pinv_shape, .kernel = pinv_kernel,
              .derivative = pinv_derivative, .sample = {"2x4x2", RAMET_LIST(0)});

ramet_tensor *ramet_pinv(ramet_exec *exec, ramet_tensor *a, double cutoff) {
    rmt_entry entry;
    rmt_entry_open(&entry, exec, "pinv", &a, 1);
    return rmt_entry_give(&entry, ramet_apply(exec, RMT_OP_PINV, &a, 1, RAMET_LIST(rmt_double_param(cutoff)), NULL));
}

static ramet_status lstsq_shape(ramet_call *call) {
    RMT_TRY(check_arguments(call));
    RMT_TRY(rmt_expect_matrix(call, call->inputs[1], ROOM));
    if (rmt_width(call->inputs[1]) > MOST_RIGHT_SIDES)
        return rmt_call_fail(call, RAMET_ERR_LIMIT, "%s has more than %d right sides", RMT_SHAPE_TEXT(call->inputs[1]),
                             MOST_RIGHT_SIDES);
    RMT_TRY(rmt_solutions_result(call, rmt_width(call->inputs[0])));
    return ramet_call_result(call, RAMET_I64, call->results[0]->shape, call->results[0]->rank - 2);
}

/* The routine solves in place, in as many rows as the longer side has, and needs a right side to find the rank. */
static ramet_status lstsq_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    ramet_tensor *b = call->inputs[1];
    const ramet_tensor *y = call->results[0], *rank = call->results[1];
    int m = (int)rmt_height(b), n = (int)rmt_height(y), rows = m > n ? m : n,
        width = rmt_width(y) ? (int)rmt_width(y) : 1;
    b = ramet_pad(exec, ramet_pad(exec, b, -2, 0, rows - m), -1, 0, width - rmt_width(y));
    const ramet_tensor *a = rmt_copy_finite(call, rmt_batch_empty(exec, y, y->dtype, RAMET_LIST(n, m)),
                                            ramet_matrix_transpose(exec, call->inputs[0]));
    ramet_tensor *x = rmt_copy_finite(call, rmt_batch_empty(exec, y, y->dtype, RAMET_LIST(width, rows)),
                                      ramet_matrix_transpose(exec, b));
    /* It takes a cutoff of 0 or 1 for epsilon. */
    const ramet_tensor *cutoff =
        ramet_scalar(exec, rmt_real_dtype(y->dtype), fmin(fmax(cutoff_of(call), FLT_MIN), 1 - FLT_EPSILON));
    const ramet_tensor *ranks = ramet_zeros(exec, RAMET_I32, rank->shape, rank->rank);
    void *values = rmt_scratch(exec, (size_t)rmt_short_side(call->inputs[0]), sizeof(double));
    rmt_lapack job = {call, a, .name = "gelsd", .failure = "did not converge", .asks_for_work = true};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, &m, &n, &width, rmt_matrix_of(&job, a), &m, rmt_matrix_of(&job, x), &rows, values,
                   cutoff->data, (int *)ranks->data + job.index, RMT_WORK(job.work),
                   rmt_is_complex(y) ? job.reals.data : NULL, job.integers.data, &job.info);
    if (ranks) rmt_convert(exec, rank, ranks);
    return rmt_from_lapack(exec, y, rmt_column_range(exec, rmt_row_range(exec, x, 0, rmt_width(y)), 0, n));
}

static ramet_tensor *lstsq_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *a = call->inputs[0], *x = call->results[0], *g = gradients[0], *pinv[2] = {0};
    ramet_apply(exec, RMT_OP_PINV, &a, 1, call->params, 1, pinv);
    if (index) return rmt_adjoint_times(exec, pinv[0], g);
    ramet_tensor *p = rmt_unless(exec, pinv[0], pinv[1], RMT_TRUNCATED), *gb = rmt_adjoint_times(exec, p, g);
    ramet_tensor *residual = ramet_subtract(exec, call->inputs[1], ramet_matmul(exec, a, x));
    ramet_tensor *unseen = ramet_subtract(exec, g, rmt_adjoint_times(exec, a, gb));
    ramet_tensor *ga = ramet_add(exec, rmt_times_adjoint(exec, residual, ramet_matmul(exec, p, gb)),
                                 rmt_times_adjoint(exec, rmt_adjoint_times(exec, p, x), unseen));
    return ramet_subtract(exec, ga, rmt_times_adjoint(exec, gb, x));
}
RMT_DEFINE_OP(RMT_OP_LSTSQ, "lstsq", 2, 2, .dtypes = RMT_LAPACK_TYPES, .shape = lstsq_shape, .kernel = lstsq_kernel,
              .derivative = lstsq_derivative, .sample = {"2x4x2 4x3", RAMET_LIST(0)});

ramet_status ramet_lstsq(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b, double cutoff, ramet_tensor **solution,
                         ramet_tensor **rank) {
    rmt_entry entry;
    ramet_tensor *x[] = {a, b}, *y[2] = {0};
    bool is_vector = rmt_entry_open(&entry, exec, "lstsq", x, 2) && b->rank == 1;
    if (is_vector) x[1] = rmt_as_column(exec, x[1]);
    ramet_apply(exec, RMT_OP_LSTSQ, x, 2, RAMET_LIST(rmt_double_param(cutoff)), y);
    if (is_vector) y[0] = ramet_squeeze(exec, y[0], -1);
    return rmt_entry_close(&entry, y, RMT_OUTS(solution, rank));
}
