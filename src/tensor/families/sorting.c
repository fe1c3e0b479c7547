/* Positions in order. The rows work along the last axis, and their parameter says whether the largest comes first. */
#include "tensor/families/elementwise.h"

#include <stdlib.h>

static const uint64_t TOP_BIT = UINT64_C(1) << 63, NAN_KEY = UINT64_MAX;

/* An unsigned number that orders as the element does. */
static uint64_t key_of(ramet_dtype dtype, const char *element) {
    if (dtype == RAMET_BOOL) return *element != 0;
    if (dtype == RAMET_U64) return *(const uint64_t *)element;
    if (dtype == RAMET_I64) return *(const uint64_t *)element ^ TOP_BIT;
    double value = dtype == RAMET_F32 ? *(const float *)element : *(const double *)element;
    uint64_t bits = (uint64_t)rmt_double_param(value + 0.0); /* The addition makes one zero of the two. */
    return isnan(value) ? NAN_KEY : bits & TOP_BIT ? ~bits : bits | TOP_BIT;
}

typedef struct {
    ramet_dtype dtype;
    ptrdiff_t length, step;
    uint64_t reversal; /* All ones or none: keys are XORed with it. */
} lane;

static lane lane_of(const ramet_call *call) {
    const ramet_tensor *x = call->inputs[0];
    return (lane){x->dtype, x->shape[x->rank - 1], x->strides[x->rank - 1] * (ptrdiff_t)rmt_dtype_size(x->dtype),
                  call->params[0] ? UINT64_MAX : 0};
}

typedef struct {
    uint64_t key;
    int64_t position;
} entry;

static int compare_entries(const void *left, const void *right) {
    const entry *a = left, *b = right;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key)
                            : (a->position > b->position) - (a->position < b->position);
}

/* The operands are the result, the input, and room for the entries. */
static void sort_lanes(char *const *data, const ptrdiff_t *steps, size_t count, const void *context) {
    const lane *l = context;
    for (ptrdiff_t n = 0; n < (ptrdiff_t)count; n++) {
        entry *entries = (entry *)(data[2] + n * steps[2]);
        for (ptrdiff_t i = 0; i < l->length; i++)
            entries[i] = (entry){key_of(l->dtype, data[1] + n * steps[1] + i * l->step) ^ l->reversal, i};
        qsort(entries, (size_t)l->length, sizeof *entries, compare_entries);
        for (ptrdiff_t i = 0; i < l->length; i++) ((int64_t *)(data[0] + n * steps[0]))[i] = entries[i].position;
    }
}

static ramet_status argsort_shape(ramet_call *call) {
    return ramet_call_result(call, RAMET_I64, call->inputs[0]->shape, call->inputs[0]->rank);
}

static ramet_status argsort_kernel(ramet_call *call) {
    _Static_assert(sizeof(entry) == sizeof(rmt_c128), "a tensor of c128 is room for entries");
    const ramet_tensor *x = call->inputs[0], *y = call->results[0],
                       *room = rmt_empty(call->exec, RAMET_C128, x->shape, x->rank);
    lane l = lane_of(call);
    if (room && x->size)
        rmt_iterate(call->exec, (const ramet_tensor *[]){rmt_leading(y, 1), rmt_leading(x, 1), rmt_leading(room, 1)}, 3,
                    16 * (size_t)l.length, sort_lanes, &l);
    return call->exec->status;
}

static void search_lanes(char *const *data, const ptrdiff_t *steps, size_t count, const void *context) {
    const lane *l = context;
    bool has_nan = rmt_dtype_in(l->dtype, RAMET_FLOATS);
    for (ptrdiff_t n = 0; n < (ptrdiff_t)count; n++) {
        entry best = {UINT64_MAX, 0};
        for (ptrdiff_t i = 0; i < l->length; i++) {
            uint64_t key = key_of(l->dtype, data[1] + n * steps[1] + i * l->step);
            key = has_nan && key == NAN_KEY ? 0 : key ^ l->reversal;
            if (key < best.key) best = (entry){key, i};
        }
        *(int64_t *)(data[0] + n * steps[0]) = best.position;
    }
}

static ramet_status search_shape(ramet_call *call) {
    const ramet_tensor *x = call->inputs[0];
    RMT_EXPECT(call, x->shape[x->rank - 1], "the axis has length 0");
    RMT_TRY(argsort_shape(call));
    call->results[0]->shape[x->rank - 1] = 1;
    return RAMET_OK;
}

static ramet_status search_kernel(ramet_call *call) {
    lane l = lane_of(call);
    rmt_iterate(call->exec, (const ramet_tensor *[]){rmt_leading(call->results[0], 1), rmt_leading(call->inputs[0], 1)},
                2, (size_t)l.length, search_lanes, &l);
    return RAMET_OK;
}

#define ORDERING(id, name, rules)                                                                                      \
    RMT_DEFINE_OP(id, name, 1, 1, .dtypes = RAMET_ANY_TYPE & ~RAMET_COMPLEXES, .shape = rules##_shape,                 \
                  .kernel = rules##_kernel, .widens = true, .is_flat = true)
ORDERING(RMT_OP_ARGSORT, "argsort", argsort);
ORDERING(RMT_OP_ARGMAX, "argmax", search);
ORDERING(RMT_OP_ARGMIN, "argmin", search);

static ramet_tensor *order(ramet_exec *exec, rmt_op op, ramet_tensor *x, int64_t axis, bool descending, bool keep) {
    if (!rmt_ready(exec, op->name, &x, 1) || !rmt_axis(exec, op->name, &axis, x->rank)) return NULL;
    size_t scope = ramet_scope_begin(exec);
    x = ramet_swap_axes(exec, x, axis, -1);
    x = ramet_swap_axes(exec, ramet_apply(exec, op, &x, 1, RAMET_LIST(descending), NULL), axis, -1);
    return ramet_scope_end(exec, scope, keep ? x : ramet_squeeze(exec, x, axis));
}

ramet_tensor *ramet_argsort(ramet_exec *exec, ramet_tensor *x, int64_t axis, bool descending) {
    return order(exec, RMT_OP_ARGSORT, x, axis, descending, true);
}
ramet_tensor *ramet_argmax(ramet_exec *exec, ramet_tensor *x, int64_t axis, bool keep) {
    return order(exec, RMT_OP_ARGMAX, x, axis, true, keep);
}
ramet_tensor *ramet_argmin(ramet_exec *exec, ramet_tensor *x, int64_t axis, bool keep) {
    return order(exec, RMT_OP_ARGMIN, x, axis, false, keep);
}

ramet_tensor *ramet_sort(ramet_exec *exec, ramet_tensor *x, int64_t axis, bool descending) {
    size_t scope = ramet_scope_begin(exec);
    return ramet_scope_end(exec, scope, ramet_take_along_axis(exec, x, ramet_argsort(exec, x, axis, descending), axis));
}
