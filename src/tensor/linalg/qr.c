/* QR with both factors as matrices. */
#include "tensor/linalg/lapack.h"

enum { FULL, PIVOTED };
enum { Q, R, COLUMNS };

static ramet_status qr_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(rmt_expect_matrix(call, a, 1));
    int64_t m = rmt_height(a), k = call->params[FULL] ? m : rmt_short_side(a);
    RMT_TRY(rmt_expect_size(call, m, k, 1));
    RMT_TRY(rmt_batch_result(call, a->dtype, RAMET_LIST(m, k)));
    RMT_TRY(rmt_batch_result(call, a->dtype, RAMET_LIST(k, rmt_width(a))));
    return call->params[PIVOTED] ? rmt_batch_result(call, RAMET_I64, RAMET_LIST(rmt_width(a))) : RAMET_OK;
}

static void reflect_pivoting(ramet_call *call, const ramet_tensor *packed, const ramet_tensor *scales) {
    ramet_exec *exec = call->exec;
    const ramet_tensor *order = call->results[COLUMNS],
                       *pivots = ramet_zeros(exec, RAMET_I32, order->shape, order->rank);
    int m = (int)rmt_height(call->inputs[0]), n = (int)rmt_width(order);
    void *reals = rmt_is_complex(call->inputs[0]) ? rmt_scratch(exec, 2 * (size_t)n, sizeof(double)) : NULL;
    rmt_lapack job = {call, packed, .name = "geqp3", .asks_for_work = true};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, &m, &n, rmt_matrix_of(&job, packed), &m, rmt_vector_of(&job, pivots),
                   rmt_vector_of(&job, scales), RMT_WORK(job.work), reals, &job.info);
    for (size_t i = 0; pivots && i < order->size; i++)
        ((int64_t *)order->data)[i] = m ? ((int32_t *)pivots->data)[i] - 1 : (int64_t)i % n;
}

static ramet_status qr_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    ramet_tensor *a = call->inputs[0], *packed = rmt_to_lapack(call, a);
    const ramet_tensor *r = call->results[R],
                       *scales = rmt_batch_empty(exec, a, a->dtype, RAMET_LIST(rmt_short_side(a)));
    int m = (int)rmt_height(a), n = (int)rmt_width(a), k = (int)rmt_height(r), reflectors = (int)rmt_short_side(a);
    if (call->params[PIVOTED]) reflect_pivoting(call, packed, scales);
    else rmt_reflect(call, packed, scales);
    RMT_TRY(rmt_from_lapack(exec, r, rmt_column_range(exec, packed, 0, k)));
    size_t size = rmt_dtype_size(r->dtype);
    for (size_t row = 0; row * (size_t)n < r->size; row++)
        memset(r->data + row * (size_t)n * size, 0, rmt_min(row % (size_t)k, (size_t)n) * size);

    ramet_tensor *q = k > n ? ramet_pad(exec, packed, -2, 0, k - n) : rmt_row_range(exec, packed, 0, k);
    rmt_lapack job = {call, q, .name = "orgqr", .complex_name = "ungqr", .asks_for_work = true};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, &m, &k, &reflectors, rmt_matrix_of(&job, q), &m, rmt_vector_of(&job, scales),
                   RMT_WORK(job.work), &job.info);
    return rmt_from_lapack(exec, call->results[Q], q);
}

/* A wide matrix is a square one, which decides q, and a tail. */
ramet_tensor *rmt_qr_gradient(ramet_exec *exec, ramet_tensor *q, ramet_tensor *r, ramet_tensor *gq, ramet_tensor *gr) {
    if (!q || !r) return NULL;
    int64_t k = rmt_width(q), n = rmt_width(r);
    ramet_tensor *head = rmt_column_range(exec, r, 0, k);
    ramet_tensor *g_tail = gr && n > k ? ramet_matmul(exec, q, rmt_column_range(exec, gr, k, n)) : NULL;
    if (g_tail)
        gq = rmt_plus(exec, gq,
                      ramet_matmul(exec, ramet_matmul(exec, q, rmt_column_range(exec, r, k, n)),
                                   ramet_adjoint(exec, rmt_column_range(exec, gr, k, n))));
    ramet_tensor *middle = rmt_plus(exec, gr ? rmt_times_adjoint(exec, rmt_column_range(exec, gr, 0, k), head) : NULL,
                                    gq ? ramet_negative(exec, rmt_adjoint_times(exec, q, gq)) : NULL);
    ramet_tensor *ga = rmt_plus(exec, gq, ramet_matmul(exec, q, rmt_mirror_upper(exec, middle)));
    ga = rmt_over_adjoint_upper(exec, ga, rmt_unless_deficient(exec, head));
    if (g_tail) return ramet_concat(exec, RMT_TENSORS(ga, g_tail), -1);
    return n > k ? ramet_pad(exec, ga, -1, 0, n - k) : ga;
}

static ramet_tensor *qr_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *a = call->inputs[index];
    if (rmt_width(call->results[Q]) > rmt_short_side(a))
        return rmt_refuse(exec, RAMET_ERR_NO_DERIVATIVE, "qr", "the full factors of %s are not unique",
                          RMT_SHAPE_TEXT(a));
    ramet_tensor *ga = rmt_qr_gradient(exec, call->results[Q], call->results[R], gradients[Q], gradients[R]);
    return call->params[PIVOTED] ? rmt_unpermute(exec, ga, call->results[COLUMNS], -1) : ga;
}
RMT_DEFINE_OP(RMT_OP_QR, "qr", 1, 1, .dtypes = RMT_LAPACK_TYPES, .shape = qr_shape, .kernel = qr_kernel,
              .derivative = qr_derivative, .sample = {"2x3x4", RAMET_LIST(false, true)});

ramet_status ramet_qr(ramet_exec *exec, ramet_tensor *a, bool full, ramet_tensor **q, ramet_tensor **r,
                      ramet_tensor **columns) {
    rmt_entry entry;
    ramet_tensor *y[3] = {0};
    rmt_entry_open(&entry, exec, "qr", &a, 1);
    ramet_apply(exec, RMT_OP_QR, &a, 1, RAMET_LIST(full, columns != NULL), y);
    return rmt_entry_close(&entry, y, RMT_OUTS(q, r, columns));
}
