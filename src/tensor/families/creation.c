/* Ops that make tensors from nothing, and copies. */
#include "tensor/core/tensor.h"

/* Parameters: the type, the value, and the shape. */
static ramet_status full_shape(ramet_call *call) {
    return ramet_call_result(call, (ramet_dtype)call->params[0], call->params + 2, call->param_count - 2);
}
static ramet_status full_kernel(ramet_call *call) {
    rmt_fill(call->exec, call->results[0], rmt_param_double(call->params[1]));
    return RAMET_OK;
}
RMT_DEFINE_OP(RMT_OP_FULL, "full", 0, 0, .dtypes = RAMET_ANY_TYPE, .shape = full_shape, .kernel = full_kernel,
              .is_flat = true);

ramet_tensor *ramet_full(ramet_exec *exec, ramet_dtype dtype, const int64_t *shape, size_t rank, double value) {
    if (rank && !shape) return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "full", "the shape is NULL");
    size_t scope = ramet_scope_begin(exec);
    int64_t few[8],
        *params = rank <= RMT_COUNT(few) - 2 ? few : rmt_scratch(exec, rmt_max(rank, rank + 2), sizeof *params);
    if (!params) return NULL;
    params[0] = dtype, params[1] = rmt_double_param(value);
    for (size_t i = 0; i < rank; i++) params[2 + i] = shape[i];
    return ramet_scope_end(exec, scope, ramet_apply(exec, RMT_OP_FULL, NULL, 0, params, rank + 2, NULL));
}

ramet_tensor *ramet_zeros(ramet_exec *exec, ramet_dtype dtype, const int64_t *shape, size_t rank) {
    return ramet_full(exec, dtype, shape, rank, 0);
}
ramet_tensor *ramet_scalar(ramet_exec *exec, ramet_dtype dtype, double value) {
    return ramet_full(exec, dtype, NULL, 0, value);
}

static ramet_status arange_shape(ramet_call *call) { return ramet_call_result(call, RAMET_I64, call->params, 1); }
static ramet_status arange_kernel(ramet_call *call) {
    for (int64_t i = 0; i < call->params[0]; i++) ((int64_t *)call->results[0]->data)[i] = i;
    return RAMET_OK;
}
RMT_DEFINE_OP(RMT_OP_ARANGE, "arange", 0, 0, .dtypes = RAMET_ANY_TYPE, .shape = arange_shape, .kernel = arange_kernel,
              .is_flat = true);

ramet_tensor *ramet_arange(ramet_exec *exec, ramet_dtype dtype, int64_t count) {
    size_t scope = ramet_scope_begin(exec);
    return ramet_scope_end(exec, scope,
                           ramet_cast(exec, ramet_apply(exec, RMT_OP_ARANGE, NULL, 0, &count, 1, NULL), dtype));
}

ramet_tensor *ramet_eye(ramet_exec *exec, ramet_dtype dtype, int64_t rows, int64_t columns) {
    size_t scope = ramet_scope_begin(exec);
    ramet_tensor *ones = ramet_full(exec, dtype, RAMET_LIST(rows < columns ? rows : columns), 1);
    return ramet_scope_end(exec, scope, ramet_embed_diagonal(exec, ones, 0, rows, columns));
}

/* The parameter is the new type. A cast to the same type is a copy. */
static ramet_status cast_shape(ramet_call *call) {
    return ramet_call_result(call, (ramet_dtype)call->params[0], call->inputs[0]->shape, call->inputs[0]->rank);
}
static ramet_status cast_kernel(ramet_call *call) {
    rmt_convert(call->exec, call->results[0], call->inputs[0]);
    return RAMET_OK;
}
RMT_DERIVATIVE(cast_derivative, g)
RMT_DEFINE_OP(RMT_OP_CAST, "cast", 1, 1, .dtypes = RAMET_ANY_TYPE, .shape = cast_shape, .kernel = cast_kernel,
              .derivative = cast_derivative, .sample = {"3", RAMET_LIST(RAMET_C128)});

ramet_tensor *ramet_cast(ramet_exec *exec, ramet_tensor *x, ramet_dtype dtype) {
    if (!rmt_ready(exec, "cast", &x, 1)) return NULL;
    return x->dtype == dtype ? x : ramet_apply(exec, RMT_OP_CAST, &x, 1, RAMET_LIST(dtype), NULL);
}

ramet_tensor *ramet_copy(ramet_exec *exec, ramet_tensor *x) {
    return rmt_ready(exec, "copy", &x, 1) ? ramet_apply(exec, RMT_OP_CAST, &x, 1, RAMET_LIST(x->dtype), NULL) : NULL;
}

ramet_tensor *ramet_contiguous(ramet_exec *exec, ramet_tensor *x) {
    if (!rmt_ready(exec, "contiguous", &x, 1)) return NULL;
    return rmt_is_contiguous(x) && !exec->trace ? x : ramet_copy(exec, x); /* A program may meet other strides. */
}

ramet_tensor *ramet_copy_into(ramet_exec *exec, ramet_tensor *out, ramet_tensor *x) {
    if (!rmt_ready(exec, "copy", &out, 1)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    x = ramet_broadcast_to(exec, x, out->shape, out->rank);
    ramet_call call = {exec, RMT_OP_CAST, NULL, &x, 1, RAMET_LIST(out->dtype), .result_count = 0};
    return rmt_scope_end_into(exec, scope, rmt_dispatch(&call, out), out);
}

static ramet_status detach_shape(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0];
    RMT_TRY(ramet_call_result(call, x->dtype, x->shape, x->rank));
    memcpy(call->results[0]->strides, x->strides, x->rank * sizeof *x->strides);
    rmt_view_of(call->results[0], x);
    return RAMET_OK;
}
RMT_DEFINE_OP(RMT_OP_DETACH, "detach", 1, 1, .dtypes = RAMET_ANY_TYPE, .shape = detach_shape, .is_flat = true);

ramet_tensor *ramet_detach(ramet_exec *exec, ramet_tensor *x) {
    return rmt_apply_into(exec, RMT_OP_DETACH, NULL, &x, 1);
}
