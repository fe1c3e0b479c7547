/* The general contraction, as a batched matrix product. An operand is copied only if its strides leave no choice. */
#include "tensor/core/tensor.h"

#include <stdlib.h>

/* An operand, and its axes in three groups: the batch, the summed ones, and the rest. */
typedef struct {
    ramet_tensor *x;
    int64_t *axes;
} side;

typedef struct {
    ramet_exec *exec;
    size_t batch, summed;
    side a, b;
    int64_t *list; /* Room for the axes of both. */
} contraction;

static bool group_axes(const contraction *c, const side *s, const int64_t *given) {
    size_t paired = c->batch + c->summed, count = paired;
    int64_t *is_paired = memset(c->list, 0, s->x->rank * sizeof *is_paired);
    for (size_t i = 0; i < paired; i++) {
        int64_t axis = given[i];
        if (!rmt_axis(c->exec, "contract", &axis, s->x->rank)) return false;
        if (is_paired[axis]++)
            return rmt_refuse(c->exec, RAMET_ERR_SHAPE, "contract", "the axes %s repeat one",
                              rmt_list_to_text(given, paired).text);
        s->axes[i] = axis;
    }
    for (size_t axis = 0; axis < s->x->rank; axis++)
        if (!is_paired[axis]) s->axes[count++] = (int64_t)axis;
    return true;
}

static int64_t length_at(const side *s, size_t place) { return s->x->shape[s->axes[place]]; }
static int64_t stride_at(const side *s, size_t place) { return llabs(s->x->strides[s->axes[place]]); }

static int64_t merged_length(const side *s, size_t from, size_t to) {
    int64_t length = 1;
    while (from < to) length *= length_at(s, from++);
    return length;
}

static void swap_with_previous(int64_t *item) {
    int64_t previous = item[-1];
    item[-1] = *item, *item = previous;
}

/* Any order of the summed pairs will do, so they take the one that the larger operand has in memory. */
static void sort_summed(const contraction *c) {
    const side *larger = c->a.x->size >= c->b.x->size ? &c->a : &c->b;
    for (size_t i = c->batch + 1; i < c->batch + c->summed; i++)
        for (size_t j = i; j > c->batch && stride_at(larger, j - 1) < stride_at(larger, j); j--)
            swap_with_previous(&c->a.axes[j]), swap_with_previous(&c->b.axes[j]);
}

static ramet_tensor *reshaped(ramet_exec *exec, ramet_tensor *x, const int64_t *shape, size_t rank) {
    return x && rmt_has_shape(x, shape, rank) ? x : ramet_reshape(exec, x, shape, rank);
}

static ramet_tensor *permuted(ramet_exec *exec, ramet_tensor *x, const int64_t *axes) {
    for (size_t i = 0; i < x->rank; i++)
        if (axes[i] != (int64_t)i) return ramet_permute(exec, x, axes, x->rank);
    return x;
}

/* Gives [batch, summed, the rest], or with `summed_last` the transposes, and no batch axis if there is no batch. Of the
 * two groups, the one that is inner in memory stays so, which keeps a copy cheap. */
static ramet_tensor *as_matrices(const contraction *c, const side *s, bool summed_last) {
    size_t rank = s->x->rank, paired = c->batch + c->summed;
    bool summed_inner = c->summed && paired < rank ? stride_at(s, paired - 1) < stride_at(s, rank - 1) : summed_last;
    for (size_t i = 0; i < rank; i++)
        c->list[i] = s->axes[!summed_inner || i < c->batch ? i
                             : i + c->summed < rank        ? i + c->summed
                                                           : i + paired - rank];
    int64_t shape[3] = {merged_length(s, 0, c->batch)};
    shape[1 + summed_inner] = merged_length(s, c->batch, paired);
    shape[2 - summed_inner] = merged_length(s, paired, rank);
    ramet_tensor *x = reshaped(c->exec, permuted(c->exec, s->x, c->list), shape + !c->batch, c->batch ? 3 : 2);
    return summed_inner == summed_last ? x : ramet_matrix_transpose(c->exec, x);
}

static ramet_tensor *contract(const contraction *c) {
    size_t paired = c->batch + c->summed, rank = 0;
    for (size_t i = 0; i < paired; i++)
        if (length_at(&c->a, i) != length_at(&c->b, i))
            return rmt_refuse(c->exec, RAMET_ERR_SHAPE, "contract", "axis %zu of %s does not match axis %zu of %s",
                              (size_t)c->a.axes[i], RMT_SHAPE_TEXT(c->a.x), (size_t)c->b.axes[i],
                              RMT_SHAPE_TEXT(c->b.x));
    sort_summed(c);
    ramet_tensor *a = as_matrices(c, &c->a, true), *b = as_matrices(c, &c->b, false);
    for (size_t i = 0; i < c->a.x->rank; i++)
        if (i < c->batch || i >= paired) c->list[rank++] = length_at(&c->a, i);
    for (size_t i = paired; i < c->b.x->rank; i++) c->list[rank++] = length_at(&c->b, i);
    return reshaped(c->exec, (c->summed ? ramet_matmul : ramet_multiply)(c->exec, a, b), c->list, rank);
}

ramet_tensor *ramet_contract(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b, const int64_t *a_axes,
                             const int64_t *b_axes, size_t batch, size_t summed) {
    if (!rmt_ready(exec, "contract", RMT_TENSORS(a, b))) return NULL;
    const ramet_tensor *lower = a->rank < b->rank ? a : b;
    if (batch > lower->rank || summed > lower->rank - batch || (batch + summed && (!a_axes || !b_axes)))
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "contract", "%s has not been given %zu batch and %zu summed axes",
                          RMT_SHAPE_TEXT(lower), batch, summed);
    size_t scope = ramet_scope_begin(exec), ranks = a->rank + b->rank;
    int64_t few[32], *lists = 2 * ranks <= RMT_COUNT(few) ? few : rmt_scratch(exec, 2 * ranks, sizeof *lists);
    if (!lists) return ramet_scope_end(exec, scope, NULL);
    contraction c = {exec, batch, summed, {a, lists}, {b, lists + a->rank}, lists + ranks};
    return ramet_scope_end(exec, scope,
                           group_axes(&c, &c.a, a_axes) && group_axes(&c, &c.b, b_axes) ? contract(&c) : NULL);
}
