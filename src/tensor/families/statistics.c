/* Reductions that are made of other ops. */
#include "tensor/families/elementwise.h"

ramet_tensor *ramet_any(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep) {
    if (!rmt_ready(exec, "any", &x, 1)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    ramet_tensor *found = (x->size ? ramet_max : ramet_sum)(exec, ramet_cast(exec, x, RAMET_BOOL), axes, count, keep);
    return ramet_scope_end(exec, scope, ramet_cast(exec, found, RAMET_BOOL));
}

ramet_tensor *ramet_all(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep) {
    if (!rmt_ready(exec, "all", &x, 1)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    return ramet_scope_end(exec, scope,
                           ramet_logical_not(exec, ramet_any(exec, ramet_logical_not(exec, x), axes, count, keep)));
}

ramet_tensor *ramet_var(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count, bool keep,
                        double correction) {
    if (!rmt_ready(exec, "var", &x, 1)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    ramet_dtype dtype = rmt_dtype_in(x->dtype, RAMET_INEXACT) ? x->dtype : RAMET_F64;
    ramet_tensor *wide = ramet_cast(exec, x, ramet_promote(dtype, RAMET_F32));
    ramet_tensor *deviation = ramet_subtract(exec, wide, ramet_mean(exec, wide, axes, count, true));
    ramet_tensor *sum = ramet_sum(exec, ramet_real(exec, rmt_chain(exec, deviation, deviation)), axes, count, keep);
    size_t terms = sum && sum->size ? x->size / sum->size : 1;
    ramet_tensor *variance = ramet_divide(exec, sum, rmt_scalar_like(exec, sum, fmax((double)terms - correction, 0)));
    return ramet_scope_end(exec, scope, ramet_cast(exec, variance, rmt_real_dtype(dtype)));
}
