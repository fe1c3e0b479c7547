/* The small steps of matrix algebra that derivative rules are written with. */
#include "tensor/linalg/linalg.h"

ramet_tensor *rmt_plus(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b) {
    return a && b ? ramet_add(exec, a, b) : a ? a : b;
}

ramet_tensor *rmt_or_zeros(ramet_exec *exec, ramet_tensor *gradient, const ramet_tensor *like) {
    return gradient ? gradient : ramet_zeros(exec, like->dtype, like->shape, like->rank);
}

ramet_tensor *rmt_adjoint_times(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b) {
    return ramet_matmul(exec, ramet_adjoint(exec, a), b);
}

ramet_tensor *rmt_times_adjoint(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b) {
    return ramet_matmul(exec, a, ramet_adjoint(exec, b));
}

ramet_tensor *rmt_hermitian_part(ramet_exec *exec, ramet_tensor *x) {
    return rmt_scale(exec, ramet_add(exec, x, ramet_adjoint(exec, x)), 0.5);
}

ramet_tensor *rmt_skew_part(ramet_exec *exec, ramet_tensor *x) {
    return rmt_scale(exec, ramet_subtract(exec, x, ramet_adjoint(exec, x)), 0.5);
}

ramet_tensor *rmt_mirror_upper(ramet_exec *exec, ramet_tensor *x) {
    if (!x) return NULL;
    ramet_tensor *places = ramet_arange(exec, RAMET_I64, rmt_width(x));
    ramet_tensor *is_upper = ramet_less(exec, rmt_as_column(exec, places), places);
    ramet_tensor *mirrored = ramet_where(exec, is_upper, x, ramet_adjoint(exec, x));
    return rmt_is_complex(x) ? rmt_hermitian_part(exec, mirrored) : mirrored;
}

ramet_tensor *rmt_larger_parts(ramet_exec *exec, ramet_tensor *x) {
    if (!x || !rmt_is_complex(x)) return ramet_abs(exec, x);
    return ramet_maximum(exec, ramet_abs(exec, ramet_real(exec, x)), ramet_abs(exec, ramet_imag(exec, x)));
}

ramet_tensor *rmt_row_range(ramet_exec *exec, ramet_tensor *x, int64_t start, int64_t stop) {
    return ramet_slice(exec, x, -2, start, stop, 1);
}

ramet_tensor *rmt_column_range(ramet_exec *exec, ramet_tensor *x, int64_t start, int64_t stop) {
    return x && !start && stop >= rmt_width(x) ? x : ramet_slice(exec, x, -1, start, stop, 1);
}

ramet_tensor *rmt_as_row(ramet_exec *exec, ramet_tensor *vectors) { return ramet_expand_dims(exec, vectors, -2); }
ramet_tensor *rmt_as_column(ramet_exec *exec, ramet_tensor *vectors) { return ramet_expand_dims(exec, vectors, -1); }

ramet_tensor *rmt_unpermute(ramet_exec *exec, ramet_tensor *x, ramet_tensor *order, int64_t axis) {
    ramet_tensor *sources = ramet_argsort(exec, order, -1, false);
    return ramet_take_along_axis(exec, x, axis == -1 ? rmt_as_row(exec, sources) : rmt_as_column(exec, sources), axis);
}
