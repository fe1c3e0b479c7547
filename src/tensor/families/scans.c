/* Cumulative sums and products. Both are the recurrence y[0] = b[0], y[i] = a[i] y[i - 1] + b[i] along the last axis,
 * whose derivative is another such recurrence and divides by nothing, so zeros need no care. */
#include "tensor/families/elementwise.h"

#define RECURRENCE_LOOP(type)                                                                                          \
    static void recur_##type(char *const *data, const ptrdiff_t *steps, size_t count, const void *context) {           \
        ramet_tensor *const *x = context;                                                                              \
        size_t last = x[0]->rank - 1;                                                                                  \
        for (ptrdiff_t n = 0; n < (ptrdiff_t)count; n++) {                                                             \
            rmt_##type *y = (rmt_##type *)(data[0] + n * steps[0]), *a = (rmt_##type *)(data[1] + n * steps[1]),       \
                       *b = (rmt_##type *)(data[2] + n * steps[2]);                                                    \
            y[0] = b[0];                                                                                               \
            for (ptrdiff_t i = 1; i < x[0]->shape[last]; i++) {                                                        \
                rmt_##type factor = a[i * x[0]->strides[last]]; /* A complex 1 would spread an infinity. */            \
                y[i] = (factor == 1 ? y[i - 1] : factor * y[i - 1]) + b[i * x[1]->strides[last]];                      \
            }                                                                                                          \
        }                                                                                                              \
    }
RECURRENCE_LOOP(f32)
RECURRENCE_LOOP(f64)
RECURRENCE_LOOP(c64)
RECURRENCE_LOOP(c128)
RECURRENCE_LOOP(u64)

static ramet_status recurrence_kernel(ramet_call *call) {
    static rmt_loop *const loops[RAMET_DTYPE_COUNT] = {RMT_FOR_INEXACT(recur), RMT_FOR_WRAPPING(recur)};
    const ramet_tensor *y = call->results[0], *a = call->inputs[0], *b = call->inputs[1];
    if (y->size)
        rmt_iterate(call->exec, (const ramet_tensor *[]){rmt_leading(y, 1), rmt_leading(a, 1), rmt_leading(b, 1)}, 3,
                    (size_t)y->shape[y->rank - 1], loops[y->dtype], call->inputs);
    return RAMET_OK;
}

static ramet_tensor *recur(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b) {
    return rmt_apply_into(exec, RMT_OP_RECURRENCE, NULL, RMT_TENSORS(a, b));
}
static ramet_tensor *reversed(ramet_exec *exec, ramet_tensor *x) { return ramet_flip(exec, x, RAMET_LIST(-1)); }
static ramet_tensor *delayed(ramet_exec *exec, ramet_tensor *x) {
    return ramet_slice(exec, ramet_pad(exec, x, -1, 1, 0), -1, 0, -1, 1);
}

static ramet_tensor *recurrence_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *factors = delayed(exec, reversed(exec, ramet_conj(exec, call->inputs[0])));
    ramet_tensor *carried = reversed(exec, recur(exec, factors, reversed(exec, gradients[0])));
    return index ? carried : rmt_chain(exec, carried, delayed(exec, call->results[0]));
}
RMT_DEFINE_OP(RMT_OP_RECURRENCE, "recurrence", 2, 2, .dtypes = RAMET_NUMBERS, .shape = rmt_shape_same,
              .kernel = recurrence_kernel, .widens = true, .derivative = recurrence_derivative, .sample = {"2x4 2x4"});

static ramet_tensor *accumulate(ramet_exec *exec, const char *name, ramet_tensor *x, int64_t axis, bool multiplies) {
    if (!rmt_ready(exec, name, &x, 1) || !rmt_axis(exec, name, &axis, x->rank)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    int64_t length = x->shape[axis];
    if (!rmt_dtype_in(x->dtype, RAMET_INEXACT))
        x = ramet_cast(exec, x, rmt_dtype_in(x->dtype, RAMET_UNSIGNED) ? RAMET_U64 : RAMET_I64);
    if (!(x = ramet_swap_axes(exec, x, axis, -1))) return ramet_scope_end(exec, scope, NULL);
    x = multiplies && length ? recur(exec, x, ramet_pad(exec, ramet_slice(exec, x, -1, 0, 1, 1), -1, 0, length - 1))
                             : recur(exec, ramet_broadcast_to(exec, rmt_scalar_like(exec, x, 1), x->shape, x->rank), x);
    return ramet_scope_end(exec, scope, ramet_swap_axes(exec, x, axis, -1));
}

ramet_tensor *ramet_cumulative_sum(ramet_exec *exec, ramet_tensor *x, int64_t axis) {
    return accumulate(exec, "cumulative_sum", x, axis, false);
}
ramet_tensor *ramet_cumulative_prod(ramet_exec *exec, ramet_tensor *x, int64_t axis) {
    return accumulate(exec, "cumulative_prod", x, axis, true);
}
