/* Gathers and scatters. The rows' one parameter is the axis, and their indices are i64 or u64. Some rows differ
 * only in name, so that an index out of bounds names the function that was called, in the run of a program too. */
#include "tensor/families/indexing.h"

#include "tensor/families/elementwise.h"

#include <stdio.h>

typedef struct {
    int64_t length;
    ptrdiff_t step;
} indexed_axis;

static inline ptrdiff_t offset_of(const indexed_axis *along, const char *index) {
    int64_t place = *(const int64_t *)index;
    return (place < 0 ? place + along->length : place) * along->step;
}

/* The operands of both loops are what is written, the indices, and what is read. */
#define INDEXED_LOOP(name, to_offset, from_offset, statement)                                                          \
    static void name(char *const *data, const ptrdiff_t *steps, size_t count, const void *along) {                     \
        for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {                                                             \
            ptrdiff_t offset = offset_of(along, data[1] + i * steps[1]);                                               \
            void *to = data[0] + i * steps[0] + (to_offset), *from = data[2] + i * steps[2] + (from_offset);           \
            statement;                                                                                                 \
        }                                                                                                              \
    }
#define MOVES(bytes)                                                                                                   \
    INDEXED_LOOP(get_each_##bytes, 0, offset, memcpy(to, from, bytes))                                                 \
    static void get_##bytes(char *const *data, const ptrdiff_t *steps, size_t count, const void *along) {              \
        if (steps[1] || steps[0] != (bytes) || steps[2] != (bytes)) get_each_##bytes(data, steps, count, along);       \
        else memcpy(data[0], data[2] + offset_of(along, data[1]), count * (bytes)); /* A whole row. */                 \
    }                                                                                                                  \
    INDEXED_LOOP(put_##bytes, offset, 0, memcpy(to, from, bytes))
#define BY_SIZE(name) ((rmt_loop *const[]){[1] = name##_1, name##_2, [4] = name##_4, [8] = name##_8, [16] = name##_16})
#define ADDITION(type) INDEXED_LOOP(add_##type, offset, 0, *(rmt_##type *)to += *(rmt_##type *)from)
MOVES(1)
MOVES(2)
MOVES(4)
MOVES(8)
MOVES(16)
ADDITION(f32)
ADDITION(f64)
ADDITION(c64)
ADDITION(c128)
ADDITION(u64)

ramet_status rmt_check_bounds(const ramet_call *call, const ramet_tensor *starts, int64_t count, int64_t length) {
    if (!starts) return rmt_failure(call->exec);
    for (size_t i = 0; i < starts->size; i++) {
        uint64_t bits = ((const uint64_t *)starts->data)[i];
        if (rmt_is_in_bounds(starts->dtype, bits, count, length)) continue;
        bool negative = starts->dtype == RAMET_I64 && bits >> 63;
        char stretch[48] = "";
        if (count != 1) (void)snprintf(stretch, sizeof stretch, "a stretch of %jd from ", (intmax_t)count);
        return rmt_call_fail(call, RAMET_ERR_RANGE, "%sthe index %s%ju is out of bounds for length %jd", stretch,
                             negative ? "-" : "", (uintmax_t)(negative ? -bits : bits), (intmax_t)length);
    }
    return RAMET_OK;
}

/* Runs `loop` with one of the operands held at the start of the axis, for the indices to move along. */
static ramet_status run_indexed(const ramet_call *call, const ramet_tensor **operands, size_t held, rmt_loop *loop) {
    ramet_tensor *first = ramet_slice(call->exec, (ramet_tensor *)operands[held], call->params[0], 0, 1, 1);
    indexed_axis along = {operands[held]->shape[call->params[0]],
                          operands[held]->strides[call->params[0]] * (ptrdiff_t)rmt_dtype_size(operands[held]->dtype)};
    if (!first) return call->exec->status;
    RMT_TRY(rmt_check_bounds(call, ramet_contiguous(call->exec, call->inputs[1]), 1, along.length));
    operands[held] = first;
    if (call->results[0]->size && call->inputs[1]->size) rmt_iterate(call->exec, operands, 3, 2, loop, &along);
    return RAMET_OK;
}

static ramet_status gather_shape(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0], *indices = call->inputs[1];
    RMT_TRY(ramet_call_result(call, x->dtype, indices->shape, indices->rank));
    bool fits = x->rank == indices->rank;
    for (size_t i = 0; fits && i < x->rank; i++) {
        if (i == (size_t)call->params[0] || x->shape[i] == 1) continue;
        fits = indices->shape[i] == 1 || indices->shape[i] == x->shape[i];
        call->results[0]->shape[i] = x->shape[i];
    }
    RMT_EXPECT(call, fits, "indices of shape %s do not fit %s", RMT_SHAPE_TEXT(indices), RMT_SHAPE_TEXT(x));
    return RAMET_OK;
}

static ramet_status gather_kernel(ramet_call *call) {
    const ramet_tensor *operands[] = {call->results[0], call->inputs[1], call->inputs[0]};
    return run_indexed(call, operands, 2, BY_SIZE(get)[rmt_dtype_size(operands[0]->dtype)]);
}

static ramet_tensor *gather_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_tensor *g = gradients[0];
    int64_t axis = call->params[0], *shape = rmt_scratch_list(call->exec, g->shape, g->rank);
    if (!shape) return NULL;
    shape[axis] = call->inputs[index]->shape[axis];
    return ramet_scatter_add(call->exec, ramet_zeros(call->exec, g->dtype, shape, g->rank), call->inputs[1], g, axis);
}

static void make_indices(ramet_exec *exec, ramet_tensor **inputs) {
    inputs[1] = ramet_from_data(exec, RAMET_I64, RAMET_LIST(2, 3), (const int64_t[]){3, 0, -1, 1, 2, 0});
}
#define GATHER_OP(id, name)                                                                                            \
    RMT_DEFINE_OP(id, name, 2, 2, .dtypes = RAMET_ANY_TYPE, .shape = gather_shape, .kernel = gather_kernel,            \
                  .derivative = gather_derivative, .sample = {"1x4 .", RAMET_LIST(1), .prepare = make_indices})
GATHER_OP(RMT_OP_TAKE_ALONG_AXIS, "take_along_axis");
GATHER_OP(RMT_OP_TAKE, "take");

static ramet_status scatter_shape(ramet_call *call) {
    return ramet_call_result(call, call->inputs[0]->dtype, call->inputs[0]->shape, call->inputs[0]->rank);
}

static ramet_status scatter_kernel(ramet_call *call) {
    static rmt_loop *const additions[RAMET_DTYPE_COUNT] = {RMT_FOR_INEXACT(add), RMT_FOR_WRAPPING(add)};
    const ramet_tensor *y = call->results[0], *operands[] = {y, call->inputs[1], call->inputs[2]};
    rmt_convert(call->exec, y, call->inputs[0]);
    return run_indexed(call, operands, 0,
                       call->op == RMT_OP_SCATTER ? BY_SIZE(put)[rmt_dtype_size(y->dtype)] : additions[y->dtype]);
}

/* Gives `x` the rank `rank`, with its elements along `axis`. */
static ramet_tensor *laid_along(ramet_exec *exec, ramet_tensor *x, int64_t axis, size_t rank) {
    int64_t *shape = x ? rmt_scratch(exec, rank, sizeof *shape) : NULL;
    for (size_t i = 0; shape && i < rank; i++) shape[i] = i == (size_t)axis ? (int64_t)x->size : 1;
    return ramet_reshape(exec, x, shape, rank);
}

/* An update that a later one overwrote gets nothing. */
static ramet_tensor *scatter_derivative(const ramet_call *call, ramet_tensor *const *gradients, size_t index) {
    ramet_exec *exec = call->exec;
    ramet_tensor *g = gradients[0], *indices = call->inputs[1], *zero = rmt_scalar_like(exec, g, 0);
    int64_t axis = call->params[0];
    if (!index) return ramet_scatter(exec, g, indices, zero, axis);
    ramet_tensor *turns = laid_along(exec, ramet_arange(exec, RAMET_I64, indices->shape[axis]), axis, g->rank);
    ramet_tensor *last = ramet_scatter(exec, ramet_zeros(exec, RAMET_I64, g->shape, g->rank), indices, turns, axis);
    return ramet_where(exec, ramet_equal(exec, ramet_take_along_axis(exec, last, indices, axis), turns),
                       ramet_take_along_axis(exec, g, indices, axis), zero);
}
RMT_DEFINE_OP(RMT_OP_SCATTER, "scatter", 3, 3, .dtypes = RAMET_ANY_TYPE, .shape = scatter_shape,
              .kernel = scatter_kernel, .derivative = scatter_derivative,
              .sample = {"2x4 . 2x3", RAMET_LIST(1), .prepare = make_indices});
RMT_DERIVATIVE(scatter_add_derivative, index ? ramet_take_along_axis(exec, g, x[1], p[0]) : g)
RMT_DEFINE_OP(RMT_OP_SCATTER_ADD, "scatter_add", 3, 3, .dtypes = RAMET_NUMBERS, .shape = scatter_shape,
              .kernel = scatter_kernel, .widens = true, .derivative = scatter_add_derivative,
              .sample = {"2x4 . 2x3", RAMET_LIST(1), .prepare = make_indices});

/* The indices of a stretch that begins at the input. Parameters: its length, and that of the axis. */
static ramet_status stretch_shape(ramet_call *call) {
    RMT_EXPECT(call, call->inputs[0]->size == 1, "a start of shape %s is not one number",
               RMT_SHAPE_TEXT(call->inputs[0]));
    if (call->params[0] < 0 || call->params[0] > call->params[1])
        return rmt_call_fail(call, RAMET_ERR_RANGE, "a stretch of %jd is out of bounds for length %jd",
                             (intmax_t)call->params[0], (intmax_t)call->params[1]);
    return ramet_call_result(call, RAMET_I64, call->params, 1);
}
static ramet_status stretch_kernel(ramet_call *call) {
    RMT_TRY(rmt_check_bounds(call, call->inputs[0], call->params[0], call->params[1]));
    int64_t start = *(const int64_t *)call->inputs[0]->data;
    for (int64_t i = 0; i < call->params[0]; i++) ((int64_t *)call->results[0]->data)[i] = start + i;
    return RAMET_OK;
}
#define STRETCH_OP(id, name)                                                                                           \
    RMT_DEFINE_OP(id, name, 1, 1, .dtypes = RAMET_INTEGERS, .shape = stretch_shape, .kernel = stretch_kernel,          \
                  .is_flat = true)
STRETCH_OP(RMT_OP_READ_STRETCH, "dynamic_slice");
STRETCH_OP(RMT_OP_WRITTEN_STRETCH, "dynamic_update");

/* Checks what every public function here takes, and gives the indices in 64 bits. */
static ramet_tensor *wide_indices(ramet_exec *exec, const char *name, ramet_tensor *x, ramet_tensor *indices,
                                  int64_t *axis) {
    if (!rmt_ready(exec, name, RMT_TENSORS(x, indices)) || !rmt_axis(exec, name, axis, x->rank)) return NULL;
    if (!rmt_dtype_in(indices->dtype, RAMET_INTEGERS))
        return rmt_refuse(exec, RAMET_ERR_DTYPE, name, "indices cannot be %s", rmt_dtype_name(indices->dtype));
    return indices->dtype == RAMET_U64 ? indices : ramet_cast(exec, indices, RAMET_I64);
}

ramet_tensor *ramet_take_along_axis(ramet_exec *exec, ramet_tensor *x, ramet_tensor *indices, int64_t axis) {
    size_t scope = ramet_scope_begin(exec);
    indices = wide_indices(exec, "take_along_axis", x, indices, &axis);
    return ramet_scope_end(exec, scope,
                           ramet_apply(exec, RMT_OP_TAKE_ALONG_AXIS, RMT_TENSORS(x, indices), &axis, 1, NULL));
}

ramet_tensor *ramet_take(ramet_exec *exec, ramet_tensor *x, ramet_tensor *indices, int64_t axis) {
    size_t scope = ramet_scope_begin(exec), rank = 0;
    indices = wide_indices(exec, "take", x, indices, &axis);
    int64_t *shape = indices ? rmt_scratch(exec, x->rank + indices->rank, sizeof *shape) : NULL;
    if (!shape) return ramet_scope_end(exec, scope, NULL);
    for (size_t i = 0; i < x->rank; i++)
        if (i != (size_t)axis) shape[rank++] = x->shape[i];
        else
            for (size_t j = 0; j < indices->rank; j++) shape[rank++] = indices->shape[j];
    indices = laid_along(exec, indices, axis, x->rank);
    ramet_tensor *taken = ramet_apply(exec, RMT_OP_TAKE, RMT_TENSORS(x, indices), &axis, 1, NULL);
    return ramet_scope_end(exec, scope, ramet_reshape(exec, taken, shape, rank));
}

static ramet_tensor *scatter(ramet_exec *exec, const char *name, rmt_op op, ramet_tensor *x, ramet_tensor *indices,
                             ramet_tensor *updates, int64_t axis) {
    size_t scope = ramet_scope_begin(exec);
    indices = wide_indices(exec, name, x, indices, &axis);
    int64_t *shape = indices && rmt_ready(exec, name, &updates, 1) ? rmt_scratch_list(exec, x->shape, x->rank) : NULL;
    if (!shape) return ramet_scope_end(exec, scope, NULL);
    bool fits = indices->rank == x->rank && updates->rank <= x->rank;
    if (fits) shape[axis] = indices->shape[axis];
    for (size_t back = 1; fits && back <= x->rank; back++) {
        int64_t want = shape[x->rank - back], own = indices->shape[x->rank - back];
        int64_t given = back <= updates->rank ? updates->shape[updates->rank - back] : 1;
        fits = (own == 1 || own == want) && (given == 1 || given == want);
    }
    if (!fits)
        rmt_exec_report(exec, RAMET_ERR_SHAPE, name, "indices of shape %s and updates of shape %s do not fit %s",
                        RMT_SHAPE_TEXT(indices), RMT_SHAPE_TEXT(updates), RMT_SHAPE_TEXT(x));
    ramet_dtype dtype = ramet_promote(x->dtype, updates->dtype);
    ramet_tensor *inputs[] = {ramet_cast(exec, x, dtype), indices, ramet_cast(exec, updates, dtype)};
    return ramet_scope_end(exec, scope, ramet_apply(exec, op, inputs, 3, &axis, 1, NULL));
}

ramet_tensor *ramet_scatter(ramet_exec *exec, ramet_tensor *x, ramet_tensor *indices, ramet_tensor *updates,
                            int64_t axis) {
    return scatter(exec, "scatter", RMT_OP_SCATTER, x, indices, updates, axis);
}
ramet_tensor *ramet_scatter_add(ramet_exec *exec, ramet_tensor *x, ramet_tensor *indices, ramet_tensor *updates,
                                int64_t axis) {
    return scatter(exec, "scatter_add", RMT_OP_SCATTER_ADD, x, indices, updates, axis);
}

/* The indices of a stretch of the axis, laid along it. */
static ramet_tensor *stretch(ramet_exec *exec, rmt_op op, ramet_tensor *x, ramet_tensor *start, int64_t length,
                             int64_t axis) {
    if (!(start = wide_indices(exec, op->name, x, start, &axis))) return NULL;
    return laid_along(exec, ramet_apply(exec, op, &start, 1, RAMET_LIST(length, x->shape[axis]), NULL), axis, x->rank);
}

ramet_tensor *ramet_dynamic_slice(ramet_exec *exec, ramet_tensor *x, ramet_tensor *start, int64_t length,
                                  int64_t axis) {
    size_t scope = ramet_scope_begin(exec);
    return ramet_scope_end(
        exec, scope, ramet_take_along_axis(exec, x, stretch(exec, RMT_OP_READ_STRETCH, x, start, length, axis), axis));
}

ramet_tensor *ramet_dynamic_update(ramet_exec *exec, ramet_tensor *x, ramet_tensor *start, ramet_tensor *update,
                                   int64_t axis) {
    const char *name = "dynamic_update";
    if (!rmt_ready(exec, name, RMT_TENSORS(x, start, update)) || !rmt_axis(exec, name, &axis, x->rank)) return NULL;
    if (update->rank != x->rank)
        return rmt_refuse(exec, RAMET_ERR_SHAPE, name, "%s is no stretch of %s", RMT_SHAPE_TEXT(update),
                          RMT_SHAPE_TEXT(x));
    size_t scope = ramet_scope_begin(exec);
    ramet_tensor *indices = stretch(exec, RMT_OP_WRITTEN_STRETCH, x, start, update->shape[axis], axis);
    return ramet_scope_end(exec, scope, scatter(exec, name, RMT_OP_SCATTER, x, indices, update, axis));
}
