/* The general contraction, as a batched matrix product. */
#include "tensor/core/tensor.h"

typedef struct {
    size_t batch, summed;
    int64_t *shape; /* Of the result, so far. */
    size_t rank;
} contraction;

static int64_t length_of(const ramet_tensor *x, const int64_t *axes, size_t count) {
    int64_t length = 1;
    for (size_t i = 0; i < count; i++) length *= x->shape[axes[i]];
    return length;
}

/* Gives `x` as [batch, summed, the rest], and appends the rest's lengths to the result's shape. */
static ramet_tensor *as_matrices(ramet_exec *exec, contraction *c, ramet_tensor *x, const int64_t *axes) {
    size_t paired = c->batch + c->summed, count = 0;
    int64_t *order = rmt_scratch(exec, x->rank + paired, sizeof *order);
    if (!order) return NULL;
    for (; count < paired; count++) order[count] = axes[count] + (axes[count] < 0 ? (int64_t)x->rank : 0);
    for (int64_t axis = 0; axis < (int64_t)x->rank; axis++) {
        bool is_paired = false;
        for (size_t i = 0; i < paired; i++) is_paired |= order[i] == axis;
        if (!is_paired) order[count++] = axis, c->shape[c->rank++] = x->shape[axis];
    }
    if (count != x->rank)
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "contract", "the axes %s repeat one",
                          rmt_list_to_text(axes, paired).text);
    int64_t shape[] = {length_of(x, order, c->batch), length_of(x, order + c->batch, c->summed),
                       length_of(x, order + paired, count - paired)};
    return ramet_reshape(exec, ramet_permute(exec, x, order, count), shape, 3);
}

static ramet_tensor *contract(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b, const int64_t *a_axes,
                              const int64_t *b_axes, contraction *c) {
    if (!(c->shape = rmt_scratch(exec, c->batch + a->rank + b->rank, sizeof *c->shape))) return NULL;
    for (size_t i = 0; i < c->batch + c->summed; i++) {
        int64_t left = a_axes[i], right = b_axes[i];
        if (!rmt_axis(exec, "contract", &left, a->rank) || !rmt_axis(exec, "contract", &right, b->rank)) return NULL;
        if (a->shape[left] != b->shape[right])
            return rmt_refuse(exec, RAMET_ERR_SHAPE, "contract", "axis %zu of %s does not match axis %zu of %s",
                              (size_t)left, RMT_SHAPE_TEXT(a), (size_t)right, RMT_SHAPE_TEXT(b));
        if (i < c->batch) c->shape[c->rank++] = a->shape[left];
    }
    a = ramet_matrix_transpose(exec, as_matrices(exec, c, a, a_axes));
    b = as_matrices(exec, c, b, b_axes);
    return ramet_reshape(exec, ramet_matmul(exec, a, b), c->shape, c->rank);
}

ramet_tensor *ramet_contract(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b, const int64_t *a_axes,
                             const int64_t *b_axes, size_t batch, size_t summed) {
    if (!rmt_ready(exec, "contract", RMT_TENSORS(a, b))) return NULL;
    if (batch > a->rank || summed > a->rank - batch || (batch + summed && (!a_axes || !b_axes)))
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "contract", "%s has not been given %zu batch and %zu summed axes",
                          RMT_SHAPE_TEXT(a), batch, summed);
    size_t scope = ramet_scope_begin(exec);
    return ramet_scope_end(exec, scope,
                           contract(exec, a, b, a_axes, b_axes, &(contraction){.batch = batch, .summed = summed}));
}
