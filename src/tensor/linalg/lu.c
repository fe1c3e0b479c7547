/* LU factors: as LAPACK keeps them, for solves and determinants, and as matrices with their permutations. */
#include "tensor/linalg/lapack.h"

static ramet_status factor_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(rmt_expect_matrix(call, a, 1));
    RMT_TRY(rmt_batch_result(call, a->dtype, RAMET_LIST(rmt_width(a), rmt_height(a))));
    return rmt_batch_result(call, RAMET_I32, RAMET_LIST(rmt_short_side(a)));
}

static ramet_status factor_kernel(ramet_call *call) {
    ramet_tensor *a = call->inputs[0];
    const ramet_tensor *factors = rmt_copy_finite(call, call->results[0], ramet_matrix_transpose(call->exec, a));
    int m = (int)rmt_height(a), n = (int)rmt_width(a);
    rmt_lapack job = {call, factors, .name = "getrf"};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, &m, &n, rmt_matrix_of(&job, factors), &m, rmt_vector_of(&job, call->results[1]), &job.info);
    return call->exec->status;
}
RMT_DEFINE_OP(RMT_OP_LU_FACTOR, "lu_factor", 1, 1, .dtypes = RMT_LAPACK_TYPES, .shape = factor_shape,
              .kernel = factor_kernel, .is_flat = true);

void rmt_factor(ramet_exec *exec, ramet_tensor **inputs) {
    ramet_apply(exec, RMT_OP_LU_FACTOR, inputs, 1, NULL, 0, inputs + 1);
}

/* The parameter says whether pivoting is complete. */
enum { PACKED, ROWS, COLUMNS };

static ramet_status lu_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(rmt_expect_matrix(call, a, 1));
    RMT_TRY(ramet_call_result(call, a->dtype, a->shape, a->rank));
    RMT_TRY(rmt_batch_result(call, RAMET_I64, RAMET_LIST(rmt_height(a))));
    return rmt_batch_result(call, RAMET_I64, RAMET_LIST(rmt_width(a)));
}

static ramet_status pivot_partially(ramet_call *call) {
    const ramet_tensor *y = call->results[PACKED];
    ramet_tensor *factored[3] = {call->inputs[0]};
    rmt_factor(call->exec, factored);
    RMT_TRY(rmt_from_lapack(call->exec, y, factored[1]));
    for (size_t i = 0; y->size && i < rmt_batch_size(y); i++) {
        const int32_t *pivots = rmt_batch_item(y, i, factored[2], 1);
        int64_t *rows = rmt_batch_item(y, i, call->results[ROWS], 1);
        for (int64_t k = 0; k < rmt_short_side(y); k++) {
            int64_t row = rows[k];
            rows[k] = rows[pivots[k] - 1], rows[pivots[k] - 1] = row;
        }
    }
    return RAMET_OK;
}

static ramet_status lu_kernel(ramet_call *call) {
    const ramet_tensor *rows = call->results[ROWS], *columns = call->results[COLUMNS];
    for (size_t i = 0; i < rows->size; i++) ((int64_t *)rows->data)[i] = (int64_t)i % rmt_width(rows);
    for (size_t i = 0; i < columns->size; i++) ((int64_t *)columns->data)[i] = (int64_t)i % rmt_width(columns);
    if (!call->params[0]) return pivot_partially(call);
    const ramet_tensor *y = rmt_copy_finite(call, call->results[PACKED], call->inputs[0]);
    for (size_t i = 0; y && y->size && i < rmt_batch_size(y); i++)
        rmt_pivot_completely(y->dtype, rmt_batch_item(y, i, y, 2), rmt_height(y), rmt_width(y),
                             rmt_batch_item(y, i, rows, 1), rmt_batch_item(y, i, columns, 1));
    return call->exec->status;
}

ramet_tensor *rmt_unit_lower(ramet_exec *exec, ramet_tensor *packed, int64_t columns) {
    if (!packed) return NULL;
    return ramet_add(exec, ramet_tril(exec, rmt_column_range(exec, packed, 0, columns), -1),
                     ramet_eye(exec, packed->dtype, rmt_height(packed), columns));
}

static ramet_tensor *upper_factor(ramet_exec *exec, ramet_tensor *packed) {
    return packed ? ramet_triu(exec, rmt_row_range(exec, packed, 0, rmt_short_side(packed)), 0) : NULL;
}

/* Both factors have a square head, and at most one has a tail beyond it. */
ramet_tensor *rmt_lu_gradient(ramet_exec *exec, ramet_tensor *l, ramet_tensor *u, ramet_tensor *g) {
    if (!l || !u) return NULL;
    int64_t m = rmt_height(l), k = rmt_width(l), n = rmt_width(u);
    ramet_tensor *l_head = rmt_row_range(exec, l, 0, k), *u_head = rmt_column_range(exec, u, 0, k);
    ramet_tensor *g_head = rmt_column_range(exec, rmt_row_range(exec, g, 0, k), 0, k);
    ramet_tensor *g_tail = m > k ? rmt_row_range(exec, g, k, m) : rmt_column_range(exec, g, k, n);
    ramet_tensor *lower = rmt_adjoint_times(exec, l_head, g_head), *upper = rmt_times_adjoint(exec, g_head, u_head);
    if (m > k) upper = ramet_subtract(exec, upper, rmt_adjoint_times(exec, rmt_row_range(exec, l, k, m), g_tail));
    if (n > k) lower = ramet_subtract(exec, lower, rmt_times_adjoint(exec, g_tail, rmt_column_range(exec, u, k, n)));
    ramet_tensor *places = ramet_arange(exec, RAMET_I64, k);
    ramet_tensor *ga = ramet_where(exec, ramet_less(exec, places, rmt_as_column(exec, places)), lower, upper);
    ga = rmt_solve_adjoint_lower(exec, l_head, ga);
    if (m > k) ga = ramet_concat(exec, RMT_TENSORS(ga, g_tail), -2);
    ga = rmt_over_adjoint_upper(exec, ga, rmt_unless_deficient(exec, u_head));
    return n > k ? ramet_concat(exec, RMT_TENSORS(ga, rmt_solve_adjoint_lower(exec, l_head, g_tail)), -1) : ga;
}

static ramet_tensor *lu_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *packed = call->results[PACKED],
                 *l = rmt_unit_lower(exec, packed, rmt_short_side(call->inputs[index]));
    ramet_tensor *ga = rmt_lu_gradient(exec, l, upper_factor(exec, packed), gradients[PACKED]);
    ga = rmt_unpermute(exec, ga, call->results[ROWS], -2);
    return call->params[0] ? rmt_unpermute(exec, ga, call->results[COLUMNS], -1) : ga;
}
RMT_DEFINE_OP(RMT_OP_LU, "lu", 1, 1, .dtypes = RMT_LAPACK_TYPES, .shape = lu_shape, .kernel = lu_kernel,
              .derivative = lu_derivative, .sample = {"2x3x4", RAMET_LIST(true)});

ramet_status ramet_lu(ramet_exec *exec, ramet_tensor *a, ramet_tensor **l, ramet_tensor **u, ramet_tensor **rows,
                      ramet_tensor **columns) {
    rmt_entry entry;
    ramet_tensor *y[4] = {0};
    if (rmt_entry_open(&entry, exec, "lu", &a, 1) &&
        ramet_apply(exec, RMT_OP_LU, &a, 1, RAMET_LIST(columns != NULL), y + 1)) {
        y[0] = rmt_unit_lower(exec, y[1], rmt_short_side(a));
        y[1] = upper_factor(exec, y[1]);
    }
    return rmt_entry_close(&entry, y, RMT_OUTS(l, u, rows, columns));
}
