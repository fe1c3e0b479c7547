/* Square systems and inverses. A large matrix is factored once, and its factors go with it into the ops that need
 * them. Those take its derivative as if they had not been given the factors, and so reuse them to any order. */
#include "tensor/linalg/lapack.h"

enum { MOST_PLAIN_ORDER = 8 };

ramet_status rmt_fail_singular(const ramet_call *call, size_t place) {
    size_t order = (size_t)rmt_width(call->inputs[0]);
    return rmt_call_fail(call, RAMET_ERR_NUMERIC, "matrix %zu of %s is singular: pivot %zu is zero", place / order,
                         RMT_SHAPE_TEXT(call->inputs[0]), place % order);
}

static ramet_status solve_shape(ramet_call *call) {
    RMT_TRY(rmt_expect_square(call, call->inputs[0], 1));
    return rmt_solutions_result(call, rmt_width(call->inputs[0]));
}

static ramet_status solve_kernel(ramet_call *call) {
    ramet_tensor *x = rmt_copy_finite(call, call->results[0], call->inputs[1]);
    if (!x || !x->size) return call->exec->status;
    int64_t order = rmt_height(x);
    const ramet_tensor *a =
        rmt_copy_finite(call, rmt_batch_empty(call->exec, x, x->dtype, RAMET_LIST(order, order)), call->inputs[0]);
    for (size_t i = 0, count = rmt_batch_size(x); a && i < count; i++) {
        int64_t done =
            rmt_eliminate(x->dtype, rmt_batch_item(x, i, a, 2), rmt_batch_item(x, i, x, 2), order, rmt_width(x));
        if (done < order) return rmt_fail_singular(call, i * (size_t)order + (size_t)done);
    }
    return call->exec->status;
}

static ramet_tensor *solve_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *gb = ramet_solve(exec, ramet_adjoint(exec, call->inputs[0]), gradients[0]);
    return index ? gb : rmt_times_adjoint(exec, ramet_negative(exec, gb), call->results[0]);
}
RMT_DEFINE_OP(RMT_OP_SOLVE, "solve", 2, 2, .dtypes = RMT_LAPACK_TYPES, .shape = solve_shape, .kernel = solve_kernel,
              .derivative = solve_derivative, .sample = {"2x3x3 3x2"});

/* Inputs: a, b, and the factors and pivots of a. The parameter says whether to solve with its adjoint. */
static ramet_status factored_kernel(ramet_call *call) {
    const ramet_tensor *factors = ramet_contiguous(call->exec, call->inputs[2]),
                       *pivots = ramet_contiguous(call->exec, call->inputs[3]), *y = call->results[0];
    if (!pivots || !y->size) return call->exec->status;
    size_t zero = rmt_first_zero_pivot(factors);
    if (zero != SIZE_MAX) return rmt_fail_singular(call, zero);
    ramet_tensor *x = rmt_to_lapack(call, ramet_broadcast_to(call->exec, call->inputs[1], y->shape, y->rank));
    int n = (int)rmt_height(y), width = (int)rmt_width(y);
    const char *form = !call->params[0] ? "N" : rmt_is_complex(y) ? "C" : "T";
    rmt_lapack job = {call, x, .name = "getrs"};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, form, &n, &width, rmt_matrix_of(&job, factors), &n, rmt_vector_of(&job, pivots),
                   rmt_matrix_of(&job, x), &n, &job.info);
    return rmt_from_lapack(call->exec, y, x);
}

ramet_tensor *rmt_solve_factored(ramet_exec *exec, ramet_tensor *const *factored, ramet_tensor *b, bool adjoint) {
    return ramet_apply(exec, RMT_OP_LU_SOLVE, RMT_TENSORS(factored[0], b, factored[1], factored[2]),
                       RAMET_LIST(adjoint), NULL);
}

static ramet_tensor *factored_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *const *x = call->inputs, *y = call->results[0];
    bool adjoint = call->params[0];
    ramet_tensor *gb = rmt_solve_factored(exec, (ramet_tensor *[]){x[0], x[2], x[3]}, gradients[0], !adjoint);
    if (index) return gb;
    gb = ramet_negative(exec, gb);
    return adjoint ? rmt_times_adjoint(exec, y, gb) : rmt_times_adjoint(exec, gb, y);
}

static void factor_first(ramet_exec *exec, ramet_tensor **inputs) {
    ramet_tensor *factored[3] = {inputs[0]};
    rmt_factor(exec, factored);
    inputs[2] = factored[1], inputs[3] = factored[2];
}
RMT_DEFINE_OP(RMT_OP_LU_SOLVE, "lu_solve", 4, 4, .dtypes = RMT_LAPACK_TYPES, .shape = solve_shape,
              .kernel = factored_kernel, .derivative = factored_derivative,
              .sample = {"3x3 2x3x2 . .", RAMET_LIST(false), .prepare = factor_first});

static ramet_tensor *solve(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b) {
    if (rmt_width(a) <= MOST_PLAIN_ORDER || rmt_width(a) != rmt_height(a))
        return rmt_apply_into(exec, RMT_OP_SOLVE, NULL, RMT_TENSORS(a, b));
    ramet_tensor *factored[3] = {a};
    rmt_factor(exec, factored);
    return rmt_solve_factored(exec, factored, b, false);
}

ramet_tensor *ramet_solve(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b) {
    rmt_entry entry;
    ramet_tensor *x[] = {a, b};
    if (!rmt_entry_open(&entry, exec, "solve", x, 2)) return rmt_entry_give(&entry, NULL);
    return rmt_entry_give(&entry, b->rank == 1 ? ramet_squeeze(exec, solve(exec, x[0], rmt_as_column(exec, x[1])), -1)
                                               : solve(exec, x[0], x[1]));
}

static ramet_status inverse_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(rmt_expect_square(call, a, 1));
    return ramet_call_result(call, a->dtype, a->shape, a->rank);
}

static ramet_status inverse_kernel(ramet_call *call) {
    ramet_tensor *a = call->inputs[0];
    const ramet_tensor *y = solve(call->exec, a, ramet_eye(call->exec, a->dtype, rmt_width(a), rmt_width(a)));
    if (y) rmt_convert(call->exec, call->results[0], y);
    return call->exec->status;
}

RMT_DERIVATIVE(inverse_derivative, ramet_negative(exec, rmt_adjoint_times(exec, y, rmt_times_adjoint(exec, g, y))))
RMT_DEFINE_OP(RMT_OP_INV, "inv", 1, 1, .dtypes = RMT_LAPACK_TYPES, .shape = inverse_shape, .kernel = inverse_kernel,
              .derivative = inverse_derivative, .sample = {"2x3x3"});

ramet_tensor *ramet_inv(ramet_exec *exec, ramet_tensor *a) {
    rmt_entry entry;
    rmt_entry_open(&entry, exec, "inv", &a, 1);
    return rmt_entry_give(&entry, rmt_apply_into(exec, RMT_OP_INV, NULL, &a, 1));
}
