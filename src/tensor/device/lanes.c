/* The rows that work along an axis: reductions, recurrences and orderings. */
#include "tensor/device/rows.h"

#include <stdlib.h>

enum {
    MOST_TERMS = 4096, /* In one lane of a reduction. Short lanes keep a sum accurate, and the whole device busy. */
    LEAST_TERMS = 16,  /* If fewer are in reach, a copy is cheaper than so many passes. */
};

static int64_t lane_length(const ramet_tensor *x) { return x->shape[x->rank - 1]; }
static int64_t lane_reach(const ramet_exec *exec, const ramet_tensor *x) {
    return rmt_lane_reach(exec->device, x->dtype, x->strides[x->rank - 1]);
}
static bool is_in_reach(const ramet_exec *exec, const ramet_tensor *x) { return lane_length(x) <= lane_reach(exec, x); }

/* `x`, or a copy if its strides put fewer than `wanted` elements of a lane in reach. */
static ramet_tensor *packed(ramet_exec *exec, ramet_tensor *x, int64_t wanted) {
    if (!x || is_in_reach(exec, x) || lane_reach(exec, x) >= wanted || llabs(x->strides[x->rank - 1]) <= 1) return x;
    return ramet_copy(exec, x);
}

static ramet_tensor *part(ramet_exec *exec, ramet_tensor *x, int64_t start, int64_t stop) {
    return ramet_slice(exec, x, -1, start, stop, 1);
}

/* The shape of `x`, with the lengths `tail` in place of its axes from `kept` on. */
static int64_t *with_tail(ramet_exec *exec, const ramet_tensor *x, size_t kept, const int64_t *tail, size_t count) {
    int64_t *shape = rmt_scratch(exec, kept + count, sizeof *shape);
    for (size_t i = 0; shape && i < kept + count; i++) shape[i] = i < kept ? x->shape[i] : tail[i - kept];
    return shape;
}
static ramet_tensor *reshaped(ramet_exec *exec, ramet_tensor *x, size_t kept, const int64_t *tail, size_t count) {
    return x ? ramet_reshape(exec, x, with_tail(exec, x, kept, tail, count), kept + count) : NULL;
}
static ramet_tensor *empty_lanes(ramet_exec *exec, const ramet_tensor *x, ramet_dtype dtype, int64_t length) {
    return rmt_empty(exec, dtype, with_tail(exec, x, x->rank - 1, &length, 1), x->rank);
}

static ramet_status launch(const ramet_call *call, const ramet_tensor *const *operands, size_t count) {
    rmt_launch launch = {.primitive = rmt_primitive_of(call->op),
                         .descending = call->op == RMT_OP_ARGSORT && call->params[0]};
    return rmt_launch_lanes(call->exec, call->op->name, launch, operands, count);
}

/* ---- Reductions ---- */

/* The lanes of `y` have length 1. */
static ramet_status fold(const ramet_call *call, ramet_tensor *y, ramet_tensor *x) {
    ramet_exec *exec = call->exec;
    if (!y || !(x = packed(exec, x, LEAST_TERMS))) return rmt_failure(exec);
    int64_t length = lane_length(x), terms = lane_reach(exec, x) < MOST_TERMS ? lane_reach(exec, x) : MOST_TERMS;
    if (length <= terms) return launch(call, RMT_OPERANDS(y, x));
    int64_t whole = length / terms, rest = length % terms;
    ramet_tensor *partial = empty_lanes(exec, x, x->dtype, whole + (rest > 0));
    RMT_TRY(fold(call, ramet_expand_dims(exec, part(exec, partial, 0, whole), -1),
                 reshaped(exec, part(exec, x, 0, length - rest), x->rank - 1, RAMET_LIST(whole, terms))));
    if (rest) RMT_TRY(fold(call, part(exec, partial, whole, whole + 1), part(exec, x, length - rest, length)));
    return fold(call, y, partial);
}

/* The kept axes, and after them the reduced ones in the order that they have in memory, so that they merge. */
static ramet_tensor *reduced_axes_last(const ramet_call *call, size_t *kept) {
    ramet_tensor *x = call->inputs[0];
    int64_t *order = rmt_scratch(call->exec, x->rank, sizeof *order);
    size_t count = 0;
    for (size_t i = 0; order && i < x->rank; i++)
        if (call->params[i] == x->shape[i]) order[count++] = (int64_t)i;
    *kept = count;
    for (size_t i = 0; order && i < x->rank; i++) {
        if (call->params[i] == x->shape[i]) continue;
        size_t place = count++;
        for (; place > *kept && llabs(x->strides[order[place - 1]]) < llabs(x->strides[i]); place--)
            order[place] = order[place - 1];
        order[place] = (int64_t)i;
    }
    return ramet_permute_dims(call->exec, x, order, x->rank);
}

/* The innermost axes that merge are folded first. What that leaves is row-major, so all the rest then merge. */
static ramet_status reduce_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    ramet_tensor *x = call->inputs[0], *y = call->results[0];
    if (!x->size) return rmt_fill(exec, y, call->op == RMT_OP_PROD), exec->status;
    if (x->size == y->size) return rmt_convert(exec, y, x), exec->status;
    size_t kept, inner = x->rank - 1;
    if (!(x = reduced_axes_last(call, &kept))) return exec->status;
    while (inner > kept && x->strides[inner - 1] == x->strides[inner] * x->shape[inner]) inner--;
    y = ramet_reshape(exec, y, with_tail(exec, x, kept, RAMET_LIST(1)), kept + 1);
    if ((x = reshaped(exec, x, inner, RAMET_LIST(-1))) && inner > kept) {
        ramet_tensor *partial = empty_lanes(exec, x, x->dtype, 1);
        RMT_TRY(fold(call, partial, x));
        x = reshaped(exec, partial, kept, RAMET_LIST(-1));
    }
    return fold(call, y, x);
}

/* ---- Recurrences ---- */

/* Where lanes are out of reach, the end of one piece is carried into the first term of the next. */
static ramet_status recurrence_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    ramet_tensor *y = call->results[0];
    if (!y->size) return RAMET_OK;
    int64_t length = lane_length(y), most = lane_reach(exec, y);
    for (int64_t start = 0; start < length && exec->status == RAMET_OK; start += most) {
        size_t scope = ramet_scope_begin(exec);
        int64_t stop = length - start > most ? start + most : length;
        ramet_tensor *a = packed(exec, part(exec, call->inputs[0], start, stop), most);
        ramet_tensor *b = packed(exec, part(exec, call->inputs[1], start, stop), most);
        if (start) {
            ramet_tensor *carried = ramet_multiply(exec, part(exec, a, 0, 1), part(exec, y, start - 1, start));
            ramet_tensor *first = ramet_add(exec, carried, part(exec, b, 0, 1));
            b = ramet_concat(exec, RMT_TENSORS(first, part(exec, b, 1, INT64_MAX)), -1);
        }
        launch(call, RMT_OPERANDS(part(exec, y, start, stop), a, b));
        ramet_scope_end(exec, scope, NULL);
    }
    return exec->status;
}

/* ---- Orderings ---- */

static ramet_tensor *search(const ramet_call *call, ramet_tensor *x) {
    return ramet_apply(call->exec, call->op, &x, 1, call->params, call->param_count, NULL);
}

/* Where lanes are out of reach, the winners of their halves meet. */
static ramet_status search_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    ramet_tensor *x = packed(exec, call->inputs[0], INT64_MAX), *y = call->results[0];
    if (!x || !x->size) return exec->status;
    if (is_in_reach(exec, x)) return launch(call, RMT_OPERANDS(y, x));
    int64_t half = lane_length(x) / 2;
    ramet_tensor *left = search(call, part(exec, x, 0, half)), *right = search(call, part(exec, x, half, INT64_MAX));
    right = ramet_add(exec, right, ramet_scalar(exec, RAMET_I64, (double)half));
    ramet_tensor *winners = ramet_concat(exec, RMT_TENSORS(left, right), -1);
    ramet_copy_into(
        exec, y, ramet_take_along_axis(exec, winners, search(call, ramet_take_along_axis(exec, x, winners, -1)), -1));
    return exec->status;
}

static ramet_status argsort_kernel(ramet_call *call) {
    ramet_exec *exec = call->exec;
    const ramet_tensor *y = call->results[0];
    if (!y->size) return RAMET_OK;
    if (!is_in_reach(exec, y))
        return rmt_call_fail(call, RAMET_ERR_LIMIT, "the device %s sorts at most %jd elements of %s at once, not %jd",
                             rmt_device_kind_name(exec->device->kind), (intmax_t)lane_reach(exec, y),
                             rmt_dtype_name(call->inputs[0]->dtype), (intmax_t)lane_length(y));
    return launch(call, RMT_OPERANDS(y, packed(exec, call->inputs[0], INT64_MAX)));
}

const rmt_device_row rmt_device_lane_rows[] = {
    {RMT_OP_SUM, reduce_kernel, rmt_types_but_halves, RMT_PRIMITIVE_SUM},
    {RMT_OP_PROD, reduce_kernel, rmt_types_but_halves, RMT_PRIMITIVE_PROD},
    {RMT_OP_MAX, reduce_kernel, NULL, RMT_PRIMITIVE_MAX},
    {RMT_OP_MIN, reduce_kernel, NULL, RMT_PRIMITIVE_MIN},
    {RMT_OP_RECURRENCE, recurrence_kernel, rmt_types_but_halves, RMT_PRIMITIVE_RECURRENCE},
    {RMT_OP_ARGMAX, search_kernel, NULL, RMT_PRIMITIVE_ARGMAX},
    {RMT_OP_ARGMIN, search_kernel, NULL, RMT_PRIMITIVE_ARGMIN},
    {RMT_OP_ARGSORT, argsort_kernel, NULL, RMT_PRIMITIVE_ARGSORT},
    {0},
};
