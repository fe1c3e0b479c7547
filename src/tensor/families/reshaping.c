/* Ops that give the same elements another shape. */
#include "tensor/core/tensor.h"

#define PARAMS_TEXT(call) (rmt_list_to_text((call)->params, (call)->param_count).text)

/* Each axis of `y` must lie within a run of the axes of `x` that step through memory evenly. Neither is empty. */
static bool find_view_strides(ramet_tensor *y, const ramet_tensor *x) {
    int64_t left = 1, stride = 1; /* What remains of the run. */
    for (size_t i = y->rank, from = x->rank; i--;) {
        while (left % y->shape[i]) {
            if (x->shape[--from] == 1) continue;
            if (left == 1) stride = x->strides[from];
            else if (x->strides[from] != stride * left) return false;
            left *= x->shape[from];
        }
        y->strides[i] = stride;
        stride *= y->shape[i], left /= y->shape[i];
    }
    return true;
}

static ramet_status reshape_shape(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0];
    RMT_TRY(ramet_call_result(call, x->dtype, call->params, call->param_count));
    ramet_tensor *y = call->results[0];
    int64_t *unknown = NULL;
    for (size_t i = 0; i < y->rank && !unknown; i++)
        if (y->shape[i] == -1) *(unknown = &y->shape[i]) = 1;
    if (!rmt_measure(call->exec, "reshape", y)) return call->exec->status;
    RMT_EXPECT(call, unknown ? y->size && x->size % y->size == 0 : y->size == x->size, "%s cannot become %s",
               RMT_SHAPE_TEXT(x), PARAMS_TEXT(call));
    if (unknown) *unknown = (int64_t)(x->size / y->size);
    rmt_set_row_major(y);
    if (!rmt_is_contiguous(x) && !find_view_strides(y, x)) return RAMET_OK;
    rmt_view_of(y, x);
    return RAMET_OK;
}

static ramet_status reshape_kernel(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0];
    ramet_tensor *out = rmt_shaped(call->exec, "reshape", x->dtype, x->shape, x->rank);
    if (!out) return call->exec->status;
    rmt_view_of(out, call->results[0]);
    rmt_set_row_major(out);
    rmt_convert(call->exec, out, x);
    return call->exec->status;
}

RMT_DERIVATIVE(reshape_derivative, ramet_reshape(exec, g, x[0]->shape, x[0]->rank))
RMT_DEFINE_OP(RMT_OP_RESHAPE, "reshape", 1, 1, .dtypes = RAMET_ANY_TYPE, .shape = reshape_shape,
              .kernel = reshape_kernel, .derivative = reshape_derivative, .sample = {"2x3", RAMET_LIST(3, -1)});

ramet_tensor *ramet_reshape(ramet_exec *exec, ramet_tensor *x, const int64_t *shape, size_t rank) {
    return ramet_apply(exec, RMT_OP_RESHAPE, &x, 1, shape, rank, NULL);
}

ramet_tensor *ramet_expand_dims(ramet_exec *exec, ramet_tensor *x, int64_t axis) {
    if (!rmt_ready(exec, "expand_dims", &x, 1) || !rmt_axis(exec, "expand_dims", &axis, x->rank + 1)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    int64_t *shape = rmt_scratch(exec, x->rank + 1, sizeof *shape);
    for (int64_t i = 0; shape && i <= (int64_t)x->rank; i++) shape[i] = i == axis ? 1 : x->shape[i - (i > axis)];
    return ramet_scope_end(exec, scope, ramet_reshape(exec, x, shape, x->rank + 1));
}

ramet_tensor *ramet_squeeze(ramet_exec *exec, ramet_tensor *x, int64_t axis) {
    if (!rmt_ready(exec, "squeeze", &x, 1) || !rmt_axis(exec, "squeeze", &axis, x->rank)) return NULL;
    if (x->shape[axis] != 1)
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "squeeze", "axis %zu of %s is not of length 1", (size_t)axis,
                          RMT_SHAPE_TEXT(x));
    size_t scope = ramet_scope_begin(exec);
    int64_t *shape = rmt_scratch(exec, x->rank - 1, sizeof *shape);
    for (int64_t i = 0; shape && i + 1 < (int64_t)x->rank; i++) shape[i] = x->shape[i + (i >= axis)];
    return ramet_scope_end(exec, scope, ramet_reshape(exec, x, shape, x->rank - 1));
}

static ramet_status broadcast_shape(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0];
    RMT_TRY(ramet_call_result(call, x->dtype, call->params, call->param_count));
    ramet_tensor *y = call->results[0];
    bool fits = x->rank <= y->rank;
    for (size_t back = 1; fits && back <= y->rank; back++) {
        bool moves = back <= x->rank && x->shape[x->rank - back] != 1;
        fits = !moves || x->shape[x->rank - back] == y->shape[y->rank - back];
        y->strides[y->rank - back] = moves ? x->strides[x->rank - back] : 0;
    }
    RMT_EXPECT(call, fits, "%s does not broadcast to %s", RMT_SHAPE_TEXT(x), PARAMS_TEXT(call));
    rmt_view_of(y, x);
    return RAMET_OK;
}

RMT_DERIVATIVE(broadcast_derivative, g)
RMT_DEFINE_OP(RMT_OP_BROADCAST, "broadcast_to", 1, 1, .dtypes = RAMET_ANY_TYPE, .shape = broadcast_shape,
              .derivative = broadcast_derivative, .sample = {"2x1", RAMET_LIST(2, 2, 3)});

ramet_tensor *ramet_broadcast_to(ramet_exec *exec, ramet_tensor *x, const int64_t *shape, size_t rank) {
    return ramet_apply(exec, RMT_OP_BROADCAST, &x, 1, shape, rank, NULL);
}

static size_t from_start(int64_t axis, size_t rank) { return (size_t)axis + (axis < 0 ? rank : 0); }

static ramet_status permute_shape(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0];
    ramet_tensor *y = rmt_result(call, x->dtype, x->rank);
    if (!y) return call->exec->status;
    int64_t *taken = memset(y->strides, 0, x->rank * sizeof *taken);
    bool fits = call->param_count == x->rank;
    for (size_t i = 0; fits && i < x->rank; i++) {
        size_t axis = from_start(call->params[i], x->rank);
        fits = axis < x->rank && !taken[axis]++;
    }
    RMT_EXPECT(call, fits, "%s is no order of the axes of %s", PARAMS_TEXT(call), RMT_SHAPE_TEXT(x));
    for (size_t i = 0; i < x->rank; i++) {
        size_t axis = from_start(call->params[i], x->rank);
        y->shape[i] = x->shape[axis], y->strides[i] = x->strides[axis];
    }
    rmt_view_of(y, x);
    return RAMET_OK;
}

static ramet_tensor *permute_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    size_t rank = call->inputs[index]->rank;
    int64_t *inverse = rmt_scratch(call->exec, rank, sizeof *inverse);
    for (size_t i = 0; inverse && i < rank; i++) inverse[from_start(call->params[i], rank)] = (int64_t)i;
    return ramet_permute_dims(call->exec, gradients[0], inverse, rank);
}
RMT_DEFINE_OP(RMT_OP_PERMUTE, "permute_dims", 1, 1, .dtypes = RAMET_ANY_TYPE, .shape = permute_shape,
              .derivative = permute_derivative, .sample = {"2x3x2", RAMET_LIST(1, -1, 0)});

ramet_tensor *ramet_permute_dims(ramet_exec *exec, ramet_tensor *x, const int64_t *axes, size_t count) {
    return ramet_apply(exec, RMT_OP_PERMUTE, &x, 1, axes, count, NULL);
}

ramet_tensor *ramet_swap_axes(ramet_exec *exec, ramet_tensor *x, int64_t a, int64_t b) {
    if (!rmt_ready(exec, "swap_axes", &x, 1) || !rmt_axis(exec, "swap_axes", &a, x->rank) ||
        !rmt_axis(exec, "swap_axes", &b, x->rank))
        return NULL;
    size_t scope = ramet_scope_begin(exec);
    int64_t few[8], *axes = x->rank <= RMT_COUNT(few) ? few : rmt_scratch(exec, x->rank, sizeof *axes);
    for (int64_t i = 0; axes && i < (int64_t)x->rank; i++) axes[i] = i == a ? b : i == b ? a : i;
    return ramet_scope_end(exec, scope, ramet_permute_dims(exec, x, axes, x->rank));
}

ramet_tensor *ramet_matrix_transpose(ramet_exec *exec, ramet_tensor *x) {
    if (!rmt_ready(exec, "matrix_transpose", &x, 1)) return NULL;
    if (x->rank < 2)
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "matrix_transpose", "%s is not a matrix", RMT_SHAPE_TEXT(x));
    return ramet_swap_axes(exec, x, -2, -1);
}

ramet_tensor *ramet_adjoint(ramet_exec *exec, ramet_tensor *x) {
    size_t scope = ramet_scope_begin(exec);
    return ramet_scope_end(exec, scope, ramet_matrix_transpose(exec, ramet_conj(exec, x)));
}
