/* Batches of matrices: their shapes, their limits, and finding one among them. */
#include "tensor/linalg/linalg.h"

#include <inttypes.h>

/* Blocked routines work in some dozens of rows or columns. */
enum { LONGEST_SIDE = 1 << 25 };

size_t rmt_batch_size(const ramet_tensor *matrices) {
    size_t size = 1;
    for (size_t i = 0; i + 2 < matrices->rank; i++) size *= (size_t)matrices->shape[i];
    return size;
}

void *rmt_batch_item(const ramet_tensor *matrices, size_t index, const ramet_tensor *x, size_t inner) {
    int64_t offset = 0;
    for (size_t back = 1; index && back + inner <= x->rank; back++) {
        size_t length = (size_t)matrices->shape[matrices->rank - 2 - back], axis = x->rank - inner - back;
        if (x->shape[axis] != 1) offset += (int64_t)(index % length) * x->strides[axis];
        index /= length;
    }
    return x->data + offset * (int64_t)rmt_dtype_size(x->dtype);
}

static ramet_tensor *shaped(ramet_tensor *y, const ramet_tensor *matrices, const int64_t *inner) {
    size_t leading = matrices->rank - 2;
    for (size_t i = 0; y && i < y->rank; i++) y->shape[i] = i < leading ? matrices->shape[i] : inner[i - leading];
    return y;
}

ramet_tensor *rmt_batch_empty(ramet_exec *exec, const ramet_tensor *matrices, ramet_dtype dtype, const int64_t *inner,
                              size_t count) {
    ramet_tensor *y = shaped(rmt_header(exec, dtype, matrices->rank - 2 + count), matrices, inner);
    return y && rmt_measure(exec, "tensor", y) && rmt_allocate(exec, y) ? y : NULL;
}

ramet_status rmt_batch_result(ramet_call *call, ramet_dtype dtype, const int64_t *inner, size_t count) {
    shaped(rmt_result(call, dtype, call->inputs[0]->rank - 2 + count), call->inputs[0], inner);
    return call->exec->status;
}

ramet_status rmt_expect_size(const ramet_call *call, int64_t rows, int64_t columns, int64_t room) {
    if (rows <= LONGEST_SIDE && columns <= LONGEST_SIDE && rows * columns * room <= INT32_MAX) return RAMET_OK;
    return rmt_call_fail(call, RAMET_ERR_LIMIT,
                         "a matrix of %s is past LAPACK's integers, which allow %d on a side and %" PRId64 " in all",
                         rmt_list_to_text(RAMET_LIST(rows, columns)).text, LONGEST_SIDE, INT32_MAX / room);
}

ramet_status rmt_expect_matrix(const ramet_call *call, const ramet_tensor *x, int64_t room) {
    RMT_EXPECT(call, x->rank >= 2, "%s is not a matrix", RMT_SHAPE_TEXT(x));
    return rmt_expect_size(call, rmt_height(x), rmt_width(x), room);
}

ramet_status rmt_expect_square(const ramet_call *call, const ramet_tensor *x, int64_t room) {
    RMT_EXPECT(call, x->rank >= 2 && rmt_height(x) == rmt_width(x), "%s is not square", RMT_SHAPE_TEXT(x));
    return rmt_expect_matrix(call, x, room);
}

ramet_status rmt_solutions_result(ramet_call *call, int64_t rows) {
    const ramet_tensor *a = call->inputs[0], *b = call->inputs[1];
    RMT_TRY(rmt_expect_matrix(call, b, 1));
    RMT_EXPECT(call, rmt_height(a) == rmt_height(b), "%s and %s differ in their number of rows", RMT_SHAPE_TEXT(a),
               RMT_SHAPE_TEXT(b));
    RMT_TRY(rmt_expect_size(call, rows, rmt_width(b), 1));
    size_t count = call->input_count;
    call->input_count = 2; /* Any others go with the first. */
    ramet_tensor *x = rmt_broadcast_result(call, a->dtype, 2, 2);
    call->input_count = count;
    if (x) x->shape[x->rank - 2] = rows, x->shape[x->rank - 1] = rmt_width(b);
    return call->exec->status;
}
