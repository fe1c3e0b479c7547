/* Ops that take a part of a tensor as a view, and their adjoints, which put such a part among zeros. */
#include "tensor/core/tensor.h"

static ramet_status embed(ramet_call *call, ramet_tensor *part_of_result) {
    if (!part_of_result) return call->exec->status;
    RMT_EXPECT(call, rmt_has_shape(part_of_result, call->inputs[0]->shape, call->inputs[0]->rank),
               "%s does not fill a place of %s", RMT_SHAPE_TEXT(call->inputs[0]), RMT_SHAPE_TEXT(part_of_result));
    rmt_fill(call->exec, call->results[0], 0);
    rmt_convert(call->exec, part_of_result, call->inputs[0]);
    return RAMET_OK;
}

/* The parameters of range and embed_range, which have been checked. LENGTH is that of the result's axis. */
enum { AXIS, START, STEP, LENGTH };

static ramet_tensor *range(ramet_exec *exec, rmt_op op, ramet_tensor *x, int64_t axis, int64_t start, int64_t step,
                           int64_t length) {
    return ramet_apply(exec, op, &x, 1, RAMET_LIST(axis, start, step, length), NULL);
}

static ramet_status resized_shape(ramet_call *call) {
    RMT_TRY(ramet_call_result(call, call->inputs[0]->dtype, call->inputs[0]->shape, call->inputs[0]->rank));
    call->results[0]->shape[call->params[AXIS]] = call->params[LENGTH];
    return RAMET_OK;
}

static ramet_status range_shape(ramet_call *call) {
    RMT_TRY(resized_shape(call));
    const ramet_tensor *x = call->inputs[0];
    const int64_t *p = call->params;
    ramet_tensor *y = call->results[0];
    rmt_view_of(y, x);
    memcpy(y->strides, x->strides, x->rank * sizeof *x->strides);
    if (p[LENGTH] > 1) y->strides[p[AXIS]] *= p[STEP];
    if (p[LENGTH] && x->size) y->data += p[START] * x->strides[p[AXIS]] * (int64_t)rmt_dtype_size(x->dtype);
    return RAMET_OK;
}

static ramet_status embed_range_kernel(ramet_call *call) {
    const int64_t *p = call->params;
    return embed(call, range(call->exec, RMT_OP_RANGE, call->results[0], p[AXIS], p[START], p[STEP],
                             call->inputs[0]->shape[p[AXIS]]));
}

RMT_DERIVATIVE(range_derivative, range(exec, call->op == RMT_OP_RANGE ? RMT_OP_EMBED_RANGE : RMT_OP_RANGE, g, p[AXIS],
                                       p[START], p[STEP], x[0]->shape[p[AXIS]]))
RMT_DEFINE_OP(RMT_OP_RANGE, "range", 1, 1, .dtypes = RAMET_ANY_TYPE, .shape = range_shape,
              .derivative = range_derivative, .sample = {"2x5", RAMET_LIST(1, 3, -2, 2)});
RMT_DEFINE_OP(RMT_OP_EMBED_RANGE, "embed_range", 1, 1, .dtypes = RAMET_ANY_TYPE, .shape = resized_shape,
              .kernel = embed_range_kernel, .derivative = range_derivative, .sample = {"2x2", RAMET_LIST(0, 1, 2, 5)});

static int64_t clamp(int64_t value, int64_t low, int64_t high) {
    return value < low ? low : value > high ? high : value;
}

ramet_tensor *ramet_slice(ramet_exec *exec, ramet_tensor *x, int64_t axis, int64_t start, int64_t stop, int64_t step) {
    if (!rmt_ready(exec, "slice", &x, 1) || !rmt_axis(exec, "slice", &axis, x->rank)) return NULL;
    if (!step) return rmt_refuse(exec, RAMET_ERR_SHAPE, "slice", "the step is 0");
    int64_t length = x->shape[axis], low = step < 0 ? -1 : 0;
    start = clamp(start < 0 ? start + length : start, low, length + low);
    stop = clamp(stop < 0 ? stop + length : stop, low, length + low);
    int64_t count = (step < 0 ? start > stop : start < stop) ? (stop - start + (step < 0 ? 1 : -1)) / step + 1 : 0;
    return range(exec, RMT_OP_RANGE, x, axis, start, step, count);
}

ramet_tensor *ramet_pad(ramet_exec *exec, ramet_tensor *x, int64_t axis, int64_t before, int64_t after) {
    if (!rmt_ready(exec, "pad", &x, 1) || !rmt_axis(exec, "pad", &axis, x->rank)) return NULL;
    if (before < 0 || after < 0 || before > INT64_MAX / 4 || after > INT64_MAX / 4)
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "pad", "the widths %s are negative or too large",
                          rmt_list_to_text(RAMET_LIST(before, after)).text);
    return range(exec, RMT_OP_EMBED_RANGE, x, axis, before, 1, before + x->shape[axis] + after);
}

/* Parameters: the offset, and for embed_diagonal the rows and columns. */
static ramet_status diagonal_shape(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0];
    RMT_EXPECT(call, x->rank >= 2, "%s is not a matrix", RMT_SHAPE_TEXT(x));
    RMT_TRY(ramet_call_result(call, x->dtype, x->shape, x->rank - 1));
    ramet_tensor *y = call->results[0];
    size_t last = y->rank - 1;
    int64_t rows = x->shape[last], columns = x->shape[last + 1], offset = clamp(call->params[0], -rows, columns);
    y->shape[last] = offset < 0 ? clamp(rows + offset, 0, columns) : clamp(columns - offset, 0, rows);
    memcpy(y->strides, x->strides, y->rank * sizeof *x->strides);
    y->strides[last] += x->strides[last + 1];
    rmt_view_of(y, x);
    if (x->size && y->shape[last])
        y->data += (offset < 0 ? -offset * x->strides[last] : offset * x->strides[last + 1]) *
                   (int64_t)rmt_dtype_size(x->dtype);
    return RAMET_OK;
}

static ramet_status embed_diagonal_shape(ramet_call *call) {
    RMT_EXPECT(call, call->inputs[0]->rank, "a scalar is not a diagonal");
    ramet_tensor *y = rmt_broadcast_result(call, call->inputs[0]->dtype, 1, 2);
    if (y) memcpy(y->shape + y->rank - 2, call->params + 1, 2 * sizeof *y->shape);
    return call->exec->status;
}

static ramet_status embed_diagonal_kernel(ramet_call *call) {
    return embed(call, ramet_diagonal(call->exec, call->results[0], call->params[0]));
}

RMT_DERIVATIVE(diagonal_derivative,
               ramet_embed_diagonal(exec, g, p[0], x[0]->shape[x[0]->rank - 2], x[0]->shape[x[0]->rank - 1]))
RMT_DEFINE_OP(RMT_OP_DIAGONAL, "diagonal", 1, 1, .dtypes = RAMET_ANY_TYPE, .shape = diagonal_shape,
              .derivative = diagonal_derivative, .sample = {"2x3x2", RAMET_LIST(-1)});
RMT_DERIVATIVE(embed_diagonal_derivative, ramet_diagonal(exec, g, p[0]))
RMT_DEFINE_OP(RMT_OP_EMBED_DIAGONAL, "embed_diagonal", 1, 1, .dtypes = RAMET_ANY_TYPE, .shape = embed_diagonal_shape,
              .kernel = embed_diagonal_kernel, .derivative = embed_diagonal_derivative,
              .sample = {"2x2", RAMET_LIST(1, 2, 3)});

ramet_tensor *ramet_diagonal(ramet_exec *exec, ramet_tensor *x, int64_t offset) {
    return ramet_apply(exec, RMT_OP_DIAGONAL, &x, 1, &offset, 1, NULL);
}

ramet_tensor *ramet_embed_diagonal(ramet_exec *exec, ramet_tensor *x, int64_t offset, int64_t rows, int64_t columns) {
    return ramet_apply(exec, RMT_OP_EMBED_DIAGONAL, &x, 1, RAMET_LIST(offset, rows, columns), NULL);
}

static ramet_tensor *triangle(ramet_exec *exec, const char *name, ramet_tensor *x, int64_t offset, rmt_op keeps) {
    if (!rmt_ready(exec, name, &x, 1)) return NULL;
    if (x->rank < 2) return rmt_refuse(exec, RAMET_ERR_SHAPE, name, "%s is not a matrix", RMT_SHAPE_TEXT(x));
    size_t scope = ramet_scope_begin(exec);
    int64_t rows = x->shape[x->rank - 2], columns = x->shape[x->rank - 1];
    ramet_tensor *edges = ramet_add(exec, ramet_arange(exec, RAMET_I64, rows),
                                    ramet_scalar(exec, RAMET_I64, (double)clamp(offset, -rows, columns)));
    ramet_tensor *sides[] = {ramet_arange(exec, RAMET_I64, columns), ramet_expand_dims(exec, edges, 1)};
    ramet_tensor *kept = rmt_apply_into(exec, keeps, NULL, sides, 2);
    return ramet_scope_end(exec, scope, ramet_where(exec, kept, x, rmt_scalar_like(exec, x, 0)));
}

ramet_tensor *ramet_tril(ramet_exec *exec, ramet_tensor *x, int64_t offset) {
    return triangle(exec, "tril", x, offset, RMT_OP_LESS_EQUAL);
}
ramet_tensor *ramet_triu(ramet_exec *exec, ramet_tensor *x, int64_t offset) {
    return triangle(exec, "triu", x, offset, RMT_OP_GREATER_EQUAL);
}

static ramet_status concatenate_shape(ramet_call *call) {
    const ramet_tensor *first = call->inputs[0];
    RMT_TRY(ramet_call_result(call, first->dtype, first->shape, first->rank));
    ramet_tensor *y = call->results[0];
    size_t axis = (size_t)call->params[AXIS];
    for (size_t i = 1; i < call->input_count; i++) {
        const ramet_tensor *x = call->inputs[i];
        bool fits = x->rank == y->rank && !__builtin_add_overflow(y->shape[axis], x->shape[axis], &y->shape[axis]);
        for (size_t a = 0; fits && a < y->rank; a++) fits = a == axis || x->shape[a] == y->shape[a];
        RMT_EXPECT(call, fits, "%s and %s do not join along axis %zu", RMT_SHAPE_TEXT(first), RMT_SHAPE_TEXT(x), axis);
        y->dtype = ramet_promote(y->dtype, x->dtype);
    }
    return RAMET_OK;
}

static ramet_status concatenate_kernel(ramet_call *call) {
    const ramet_tensor *y = call->results[0];
    ramet_tensor place = {.data = y->data, .dtype = y->dtype, .rank = y->rank, .strides = y->strides};
    for (size_t i = 0; y->size && i < call->input_count; i++) {
        place.shape = call->inputs[i]->shape;
        rmt_convert(call->exec, &place, call->inputs[i]);
        place.data +=
            place.shape[call->params[AXIS]] * y->strides[call->params[AXIS]] * (int64_t)rmt_dtype_size(y->dtype);
    }
    return RAMET_OK;
}

static ramet_tensor *concatenate_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    int64_t axis = call->params[AXIS], start = 0;
    for (size_t i = 0; i < index; i++) start += call->inputs[i]->shape[axis];
    return range(call->exec, RMT_OP_RANGE, gradients[0], axis, start, 1, call->inputs[index]->shape[axis]);
}
RMT_DEFINE_OP(RMT_OP_CONCATENATE, "concat", 1, SIZE_MAX, .dtypes = RAMET_ANY_TYPE, .shape = concatenate_shape,
              .kernel = concatenate_kernel, .derivative = concatenate_derivative,
              .sample = {"2x1 2x2 2x0 2x1 2x1 2x1", RAMET_LIST(1)});

ramet_tensor *ramet_concat(ramet_exec *exec, ramet_tensor *const *parts, size_t count, int64_t axis) {
    if (!rmt_ready(exec, "concat", parts, count) || (count && !rmt_axis(exec, "concat", &axis, parts[0]->rank)))
        return NULL;
    return ramet_apply(exec, RMT_OP_CONCATENATE, parts, count, &axis, 1, NULL);
}
