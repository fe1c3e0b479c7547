/* QR as a product of reflectors, I - scale v v^H, whose vectors are the columns of a unit lower triangle. */
#include "tensor/linalg/lapack.h"

enum { PACKED, SCALES };

void rmt_reflect(const ramet_call *call, const ramet_tensor *transposed, const ramet_tensor *scales) {
    int m = (int)rmt_height(call->inputs[0]), n = (int)rmt_width(call->inputs[0]);
    rmt_lapack job = {call, transposed, .name = "geqrf", .asks_for_work = true};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, &m, &n, rmt_matrix_of(&job, transposed), &m, rmt_vector_of(&job, scales), RMT_WORK(job.work),
                   &job.info);
}

static ramet_status householder_shape(ramet_call *call) {
    const ramet_tensor *a = call->inputs[0];
    RMT_TRY(rmt_expect_matrix(call, a, 1));
    RMT_TRY(ramet_call_result(call, a->dtype, a->shape, a->rank));
    return rmt_batch_result(call, a->dtype, RAMET_LIST(rmt_short_side(a)));
}

static ramet_status householder_kernel(ramet_call *call) {
    ramet_tensor *packed = rmt_to_lapack(call, call->inputs[0]);
    rmt_reflect(call, packed, call->results[SCALES]);
    return rmt_from_lapack(call->exec, call->results[PACKED], packed);
}

/* The reflectors are a function of q: the LU factors of I - q are their vectors, and a triangle with their scales on
 * its diagonal. A real reflector of one element is the identity, whatever the matrix, and is left out. */
static ramet_tensor *householder_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *a = call->inputs[index], *packed = call->results[PACKED], *scales = call->results[SCALES];
    int64_t m = rmt_height(a), k = rmt_short_side(a), moving = k - (k && k == m && !rmt_is_complex(a));
    ramet_tensor *eye = ramet_eye(exec, a->dtype, m, k),
                 *q = ramet_householder_multiply(exec, packed, scales, eye, false);
    ramet_tensor *l = rmt_unit_lower(exec, packed, moving),
                 *lu = rmt_column_range(exec, ramet_subtract(exec, eye, q), 0, moving);
    ramet_tensor *u = ramet_solve_triangular(exec, rmt_row_range(exec, l, 0, moving),
                                             rmt_row_range(exec, lu, 0, moving), false, true);

    ramet_tensor *g = rmt_or_zeros(exec, gradients[PACKED], packed);
    ramet_tensor *g_scales = ramet_slice(exec, rmt_or_zeros(exec, gradients[SCALES], scales), -1, 0, moving, 1);
    ramet_tensor *g_lu = ramet_add(exec, ramet_tril(exec, rmt_column_range(exec, g, 0, moving), -1),
                                   ramet_embed_diagonal(exec, g_scales, 0, m, moving));
    g_lu =
        rmt_unless(exec, g_lu, ramet_logical_not(exec, ramet_slice(exec, scales, -1, 0, moving, 1)), RMT_UNREFLECTED);
    ramet_tensor *gq = ramet_negative(exec, rmt_lu_gradient(exec, l, ramet_triu(exec, u, 0), g_lu));
    return rmt_qr_gradient(exec, q, ramet_triu(exec, rmt_row_range(exec, packed, 0, k), 0),
                           ramet_pad(exec, gq, -1, 0, k - moving), rmt_row_range(exec, g, 0, k));
}
RMT_DEFINE_OP(RMT_OP_HOUSEHOLDER, "householder", 1, 1, .dtypes = RMT_LAPACK_TYPES, .shape = householder_shape,
              .kernel = householder_kernel, .derivative = householder_derivative, .sample = {"2x3x4"});

ramet_status ramet_householder(ramet_exec *exec, ramet_tensor *a, ramet_tensor **packed, ramet_tensor **scales) {
    rmt_entry entry;
    ramet_tensor *y[2] = {0};
    rmt_entry_open(&entry, exec, "householder", &a, 1);
    ramet_apply(exec, RMT_OP_HOUSEHOLDER, &a, 1, NULL, 0, y);
    return rmt_entry_close(&entry, y, RMT_OUTS(packed, scales));
}

/* Inputs: the packed matrix, b, and the scales. The parameter asks for the adjoint. */
static ramet_status multiply_shape(ramet_call *call) {
    const ramet_tensor *packed = call->inputs[0], *scales = call->inputs[2];
    RMT_TRY(rmt_expect_matrix(call, packed, 1));
    bool fits = scales->rank == packed->rank - 1 && rmt_width(scales) == rmt_short_side(packed);
    for (size_t i = 0; fits && i + 1 < scales->rank; i++) fits = scales->shape[i] == packed->shape[i];
    RMT_EXPECT(call, fits, "scales of %s do not go with %s", RMT_SHAPE_TEXT(scales), RMT_SHAPE_TEXT(packed));
    return rmt_solutions_result(call, rmt_height(packed));
}

static ramet_status multiply_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    const ramet_tensor *y = call->results[0], *packed = rmt_to_lapack(call, call->inputs[0]);
    const ramet_tensor *scales = rmt_to_lapack(call, rmt_as_column(exec, call->inputs[2]));
    ramet_tensor *x = rmt_to_lapack(call, ramet_broadcast_to(exec, call->inputs[1], y->shape, y->rank));
    int m = (int)rmt_height(y), n = (int)rmt_width(y), k = (int)rmt_width(call->inputs[2]);
    const char *form = !call->params[0] ? "N" : rmt_is_complex(y) ? "C" : "T";
    rmt_lapack job = {call, x, .name = "ormqr", .complex_name = "unmqr", .asks_for_work = true};
    while (rmt_lapack_next(&job))
        RMT_LAPACK(&job, "L", form, &m, &n, &k, rmt_matrix_of(&job, packed), &m, rmt_matrix_of(&job, scales),
                   rmt_matrix_of(&job, x), &m, RMT_WORK(job.work), &job.info);
    return rmt_from_lapack(exec, y, x);
}

/* q b is b - v z, where z = diag(scales) (v^H b - s z) and s is the part of v^H v above its diagonal. For the adjoint,
 * b and the gradient change places. */
static ramet_tensor *multiply_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *packed = call->inputs[0], *scales = call->inputs[2];
    bool adjoint = call->params[0];
    if (index == 1) return ramet_householder_multiply(exec, packed, scales, gradients[0], !adjoint);
    ramet_tensor *b = adjoint ? gradients[0] : call->inputs[1], *g = adjoint ? call->inputs[1] : gradients[0];
    ramet_tensor *v = rmt_unit_lower(exec, packed, rmt_width(scales)), *d = rmt_as_column(exec, scales);
    ramet_tensor *s = ramet_triu(exec, rmt_adjoint_times(exec, v, v), 1);
    ramet_tensor *unscaled = ramet_solve_triangular(exec, ramet_multiply(exec, s, rmt_as_row(exec, scales)),
                                                    rmt_adjoint_times(exec, v, b), true, true);
    ramet_tensor *gz = ramet_solve_triangular(exec, ramet_adjoint(exec, ramet_multiply(exec, d, s)),
                                              ramet_negative(exec, rmt_adjoint_times(exec, v, g)), false, true);
    if (index == 2) return ramet_sum(exec, ramet_multiply(exec, gz, ramet_conj(exec, unscaled)), RAMET_LIST(-1), false);
    ramet_tensor *z = ramet_multiply(exec, d, unscaled), *g_unscaled = ramet_multiply(exec, ramet_conj(exec, d), gz);
    ramet_tensor *gs = rmt_mirror_upper(exec, ramet_triu(exec, rmt_times_adjoint(exec, g_unscaled, z), 1));
    ramet_tensor *gv = ramet_subtract(exec, rmt_times_adjoint(exec, b, g_unscaled),
                                      ramet_add(exec, rmt_times_adjoint(exec, g, z), ramet_matmul(exec, v, gs)));
    return ramet_pad(exec, ramet_tril(exec, gv, -1), -1, 0, rmt_width(packed) - rmt_width(scales));
}
RMT_DEFINE_OP(RMT_OP_HOUSEHOLDER_MULTIPLY, "householder_multiply", 3, 3, .dtypes = RMT_LAPACK_TYPES,
              .shape = multiply_shape, .kernel = multiply_kernel, .derivative = multiply_derivative,
              .sample = {"4x3 2x4x2 3", RAMET_LIST(true)});

ramet_tensor *ramet_householder_multiply(ramet_exec *exec, ramet_tensor *packed, ramet_tensor *scales, ramet_tensor *b,
                                         bool adjoint) {
    rmt_entry entry;
    ramet_tensor *x[] = {packed, b, scales};
    rmt_entry_open(&entry, exec, "householder_multiply", x, 3);
    return rmt_entry_give(&entry, ramet_apply(exec, RMT_OP_HOUSEHOLDER_MULTIPLY, x, 3, RAMET_LIST(adjoint), NULL));
}

ramet_status ramet_householder_append(ramet_exec *exec, ramet_tensor *packed, ramet_tensor *scales,
                                      ramet_tensor *columns, ramet_tensor **new_packed, ramet_tensor **new_scales) {
    rmt_entry entry;
    ramet_tensor *x[] = {packed, scales, columns}, *y[2] = {0};
    if (rmt_entry_open(&entry, exec, "householder_append", x, 3)) {
        int64_t k = rmt_short_side(packed);
        columns = ramet_householder_multiply(exec, x[PACKED], x[SCALES], x[2], true);
        ramet_householder(exec, rmt_row_range(exec, columns, k, INT64_MAX), &y[PACKED], &y[SCALES]);
        columns = ramet_concat(exec, RMT_TENSORS(rmt_row_range(exec, columns, 0, k), y[PACKED]), -2);
        y[PACKED] = ramet_concat(exec, RMT_TENSORS(x[PACKED], columns), -1);
        y[SCALES] = ramet_concat(exec, RMT_TENSORS(x[SCALES], y[SCALES]), -1);
    }
    return rmt_entry_close(&entry, y, RMT_OUTS(new_packed, new_scales));
}
