/* Norms of vectors and matrices, made of other ops. Where a norm is zero, so is its gradient. */
#include "tensor/linalg/linalg.h"

#include <math.h>

/* Zeros stay away from the power, whose slope there may be infinite. A square is smooth, and needs no such care. */
static ramet_tensor *powers_of(ramet_exec *exec, ramet_tensor *x, double order) {
    if (order == 2) return ramet_real(exec, ramet_multiply(exec, x, ramet_conj(exec, x)));
    ramet_tensor *sizes = ramet_abs(exec, x), *bases = ramet_where(exec, sizes, sizes, rmt_scalar_like(exec, sizes, 1));
    return ramet_where(exec, sizes, ramet_pow(exec, bases, rmt_scalar_like(exec, sizes, order)),
                       rmt_scalar_like(exec, sizes, 0));
}

/* Elements are divided by the one that matters most, so that their powers neither overflow nor all vanish. If that one
 * is zero or not finite, it is the norm. */
static ramet_tensor *power_norm(ramet_exec *exec, ramet_tensor *x, double order, const int64_t *axes, size_t count) {
    ramet_tensor *extreme =
        (order > 0 ? ramet_max : ramet_min)(exec, ramet_abs(exec, ramet_detach(exec, x)), axes, count, true);
    ramet_tensor *usable = ramet_logical_and(exec, extreme, ramet_isfinite(exec, extreme));
    ramet_tensor *one = rmt_scalar_like(exec, extreme, 1), *unit = ramet_where(exec, usable, extreme, one);
    ramet_tensor *sum = ramet_sum(exec, powers_of(exec, ramet_divide(exec, x, unit), order), axes, count, true);
    sum = ramet_where(exec, usable, sum, one);
    ramet_tensor *root =
        order == 2 ? ramet_sqrt(exec, sum) : ramet_pow(exec, sum, rmt_scalar_like(exec, sum, 1 / order));
    return ramet_where(exec, usable, ramet_multiply(exec, root, unit), extreme);
}

static ramet_tensor *vector_norm(ramet_exec *exec, ramet_tensor *x, double order, const int64_t *axes, size_t count,
                                 bool keep) {
    if (!x) return NULL;
    if (order == 0)
        return ramet_cast(exec, ramet_sum(exec, ramet_cast(exec, x, RAMET_BOOL), axes, count, keep),
                          rmt_real_dtype(x->dtype));
    if (order == 1 || (order > 0 && !x->size)) return ramet_sum(exec, ramet_abs(exec, x), axes, count, keep);
    if (isinf(order)) return (order > 0 ? ramet_max : ramet_min)(exec, ramet_abs(exec, x), axes, count, keep);
    ramet_tensor *norm = power_norm(exec, x, order, axes, count);
    return keep ? norm : ramet_sum(exec, norm, axes, count, false);
}

ramet_tensor *ramet_vector_norm(ramet_exec *exec, ramet_tensor *x, double order, const int64_t *axes, size_t count,
                                bool keep) {
    rmt_entry entry = {exec, "vector_norm", ramet_scope_begin(exec), rmt_ready(exec, "vector_norm", &x, 1)};
    if (!entry.is_open) return NULL;
    if (isnan(order)) return rmt_refuse(exec, RAMET_ERR_ARGUMENT, entry.name, "the order is NaN");
    return rmt_entry_give(&entry,
                          vector_norm(exec, ramet_cast(exec, x, rmt_lapack_type(x->dtype)), order, axes, count, keep));
}

static ramet_tensor *matrix_norm(ramet_exec *exec, ramet_tensor *a, ramet_norm norm) {
    ramet_tensor *terms = NULL;
    if (norm == RAMET_NORM_FROBENIUS) return vector_norm(exec, a, 2, RAMET_LIST(-2, -1), false);
    if ((unsigned)norm <= RAMET_NORM_MIN_SINGULAR_VALUE) ramet_svd(exec, a, false, NULL, &terms, NULL);
    else terms = vector_norm(exec, a, 1, RAMET_LIST(norm <= RAMET_NORM_MIN_COLUMN_SUM ? -2 : -1), false);
    switch (norm) {
    case RAMET_NORM_NUCLEAR: return vector_norm(exec, terms, 1, RAMET_LIST(-1), false);
    case RAMET_NORM_MAX_SINGULAR_VALUE:
    case RAMET_NORM_MAX_COLUMN_SUM:
    case RAMET_NORM_MAX_ROW_SUM: return vector_norm(exec, terms, INFINITY, RAMET_LIST(-1), false);
    case RAMET_NORM_MIN_SINGULAR_VALUE:
    case RAMET_NORM_MIN_COLUMN_SUM:
    case RAMET_NORM_MIN_ROW_SUM: return vector_norm(exec, terms, -INFINITY, RAMET_LIST(-1), false);
    default: return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "matrix_norm", "%d is not a norm", (int)norm);
    }
}

ramet_tensor *ramet_matrix_norm(ramet_exec *exec, ramet_tensor *a, ramet_norm norm) {
    rmt_entry entry;
    return rmt_entry_give(&entry,
                          rmt_entry_open(&entry, exec, "matrix_norm", &a, 1) ? matrix_norm(exec, a, norm) : NULL);
}
