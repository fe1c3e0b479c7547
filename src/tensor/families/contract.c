/* The general contraction, as a batched matrix product. An operand is copied only if its strides leave no choice. */
#include "tensor/core/tensor.h"

#include <stdlib.h>

enum { LEAST_STACK_WIDTH = 32 }; /* Narrower matrices are too many calls of BLAS, and a copy is cheaper. */

/* An operand, and its axes in three groups: the batch, the summed ones, and the rest. */
typedef struct {
    ramet_tensor *x;
    int64_t *axes;
} side;

typedef struct {
    const side *side;
    size_t from, to;
} run;

typedef struct {
    ramet_exec *exec;
    size_t batch, paired; /* Where the first two groups end. */
    side a, b;
    int64_t *list; /* Room for the axes of both, twice. */
} contraction;

static bool group_axes(const contraction *c, const side *s, const int64_t *given) {
    size_t paired = c->paired, count = paired;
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

/* Puts a group of axes in the order that they have in memory, so that they merge. `partner` may be NULL, or follows. */
static void sort_by_stride(const side *s, const side *partner, size_t from, size_t to) {
    for (size_t i = from + 1; i < to; i++)
        for (size_t j = i; j > from && stride_at(s, j - 1) < stride_at(s, j); j--) {
            swap_with_previous(&s->axes[j]);
            if (partner) swap_with_previous(&partner->axes[j]);
        }
}

static ramet_tensor *reshaped(ramet_exec *exec, ramet_tensor *x, const int64_t *shape, size_t rank) {
    return x && rmt_has_shape(x, shape, rank) ? x : ramet_reshape(exec, x, shape, rank);
}

static ramet_tensor *permuted(ramet_exec *exec, ramet_tensor *x, const int64_t *axes) {
    for (size_t i = 0; x && i < x->rank; i++)
        if (axes[i] != (int64_t)i) return ramet_permute_dims(exec, x, axes, x->rank);
    return x;
}

/* The operand with its summed axes moved behind the rest's first `outer`, and merged into `shape`. */
static ramet_tensor *regrouped(const contraction *c, const side *s, size_t outer, const int64_t *shape, size_t rank) {
    for (size_t i = 0; i < s->x->rank; i++) {
        bool stays = i < c->batch || i >= c->paired + outer;
        c->list[i] = s->axes[stays ? i : i < c->batch + outer ? i + c->paired - c->batch : i - outer];
    }
    return reshaped(c->exec, permuted(c->exec, s->x, c->list), shape, rank);
}

/* How many of the rest lie outside the innermost summed axis in memory. */
static size_t count_outer(const contraction *c, const side *s) {
    size_t end = c->paired;
    while (end < s->x->rank && stride_at(s, end) > stride_at(s, c->paired - 1)) end++;
    return end - c->paired;
}

/* Gives [batch, summed, the rest], or with `summed_last` the transposes, and no batch axis if there is no batch. Of the
 * two groups, the one that is inner in memory stays so, which keeps a copy cheap. */
static ramet_tensor *as_matrices(const contraction *c, const side *s, bool summed_last) {
    size_t rest = s->x->rank - c->paired;
    bool summed_inner = c->paired > c->batch && rest ? count_outer(c, s) == rest : summed_last;
    int64_t shape[3] = {merged_length(s, 0, c->batch)};
    shape[1 + summed_inner] = merged_length(s, c->batch, c->paired);
    shape[2 - summed_inner] = merged_length(s, c->paired, s->x->rank);
    ramet_tensor *x = regrouped(c, s, summed_inner ? rest : 0, shape + !c->batch, c->batch ? 3 : 2);
    return summed_inner == summed_last ? x : ramet_matrix_transpose(c->exec, x);
}

/* Where the axis at `place` goes in the result. */
static size_t result_axis(const contraction *c, const side *s, size_t place) {
    if (place < c->batch) return place;
    size_t axis = c->batch + (s == &c->b ? c->a.x->rank - c->paired : 0);
    for (size_t i = c->paired; i < s->x->rank; i++) axis += s->axes[i] < s->axes[place];
    return axis;
}

/* Splits a product into the axes of three runs, and puts those in the result's order. */
static ramet_tensor *as_result(const contraction *c, ramet_tensor *product, const run runs[3]) {
    int64_t *shape = c->list, *order = c->list + c->a.x->rank + c->b.x->rank;
    size_t rank = 0;
    for (const run *r = runs; r < runs + 3; r++)
        for (size_t place = r->from; place < r->to; place++, rank++)
            shape[rank] = length_at(r->side, place), order[result_axis(c, r->side, place)] = (int64_t)rank;
    return permuted(c->exec, reshaped(c->exec, product, shape, rank), order);
}

static ramet_tensor *multiply_whole(const contraction *c) {
    ramet_tensor *a = as_matrices(c, &c->a, true), *b = as_matrices(c, &c->b, false);
    const run runs[] = {{&c->a, 0, c->batch}, {&c->a, c->paired, c->a.x->rank}, {&c->b, c->paired, c->b.x->rank}};
    return as_result(c, (c->paired > c->batch ? ramet_matmul : ramet_multiply)(c->exec, a, b), runs);
}

/* With summed axes in its middle, the larger operand is a stack of matrices as it lies, and the smaller multiplies
 * each.
 */
static ramet_tensor *multiply_stack(const contraction *c, const side *large, const side *small, size_t outer) {
    size_t inner = c->paired + outer, rank = large->x->rank;
    const int64_t shape[] = {merged_length(large, c->paired, inner), merged_length(large, 0, c->paired),
                             merged_length(large, inner, rank)};
    ramet_tensor *stack = regrouped(c, large, outer, shape, 3);
    const run runs[] = {{large, c->paired, inner}, {small, c->paired, small->x->rank}, {large, inner, rank}};
    return as_result(c, ramet_matmul(c->exec, as_matrices(c, small, true), stack), runs);
}

static bool summed_axes_merge(const contraction *c, const side *s) {
    for (size_t i = c->batch + 1; i < c->paired; i++)
        if (stride_at(s, i - 1) != stride_at(s, i) * length_at(s, i)) return false;
    return true;
}

/* How many of the rest would count the matrices of a stack. If the operand must be copied anyway and its inner axis is
 * short, a long one becomes inner, which makes this copy and those of later contractions run in long rows. */
static size_t arrange_stack(const contraction *c, const side *s) {
    size_t outer = count_outer(c, s), rank = s->x->rank, longest = rank - 1;
    int64_t row = c->paired + outer < rank ? merged_length(s, c->paired + outer, rank) : length_at(s, c->paired - 1);
    if (!outer || row >= LEAST_STACK_WIDTH || summed_axes_merge(c, s)) return outer;
    for (size_t i = rank; i-- > c->paired;)
        if (length_at(s, i) > length_at(s, longest)) longest = i;
    if (length_at(s, longest) < LEAST_STACK_WIDTH) return outer;
    while (++longest < rank) swap_with_previous(&s->axes[longest]);
    return rank - c->paired - 1;
}

static ramet_tensor *contract(const contraction *c) {
    for (size_t i = 0; i < c->paired; i++)
        if (length_at(&c->a, i) != length_at(&c->b, i))
            return rmt_refuse(c->exec, RAMET_ERR_SHAPE, "contract", "axis %zu of %s does not match axis %zu of %s",
                              (size_t)c->a.axes[i], RMT_SHAPE_TEXT(c->a.x), (size_t)c->b.axes[i],
                              RMT_SHAPE_TEXT(c->b.x));
    const side *large = c->a.x->size >= c->b.x->size ? &c->a : &c->b, *small = large == &c->a ? &c->b : &c->a;
    sort_by_stride(large, small, c->batch, c->paired);
    sort_by_stride(large, NULL, c->paired, large->x->rank);
    sort_by_stride(small, NULL, c->paired, small->x->rank);
    size_t outer = c->paired && !c->batch ? arrange_stack(c, large) : 0;
    int64_t width = merged_length(large, c->paired + outer, large->x->rank);
    return outer && width >= LEAST_STACK_WIDTH && width >= merged_length(small, c->paired, small->x->rank)
               ? multiply_stack(c, large, small, outer)
               : multiply_whole(c);
}

ramet_tensor *ramet_contract(ramet_exec *exec, ramet_tensor *a, ramet_tensor *b, const int64_t *a_axes,
                             const int64_t *b_axes, size_t batch, size_t summed) {
    if (!rmt_ready(exec, "contract", RMT_TENSORS(a, b))) return NULL;
    const ramet_tensor *lower = a->rank < b->rank ? a : b;
    if (batch > lower->rank || summed > lower->rank - batch || (batch + summed && (!a_axes || !b_axes)))
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "contract", "%s has not been given %zu batch and %zu summed axes",
                          RMT_SHAPE_TEXT(lower), batch, summed);
    size_t scope = ramet_scope_begin(exec), ranks = a->rank + b->rank;
    int64_t few[48], *lists = 3 * ranks <= RMT_COUNT(few) ? few : rmt_scratch(exec, 3 * ranks, sizeof *lists);
    if (!lists) return ramet_scope_end(exec, scope, NULL);
    contraction c = {exec, batch, batch + summed, {a, lists}, {b, lists + a->rank}, lists + ranks};
    return ramet_scope_end(exec, scope,
                           group_axes(&c, &c.a, a_axes) && group_axes(&c, &c.b, b_axes) ? contract(&c) : NULL);
}
