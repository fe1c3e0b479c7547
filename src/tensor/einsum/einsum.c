/* Finds an einsum's plan in the cache, and runs it. It runs as ordinary ops, so gradients, no_grad and traces need
 * nothing from here. */
#include "tensor/einsum/einsum.h"

#include "base/error.h"

enum { MOST_OPERANDS = 4096, FEW_OPERANDS = 4 };

/* A key that outgrows its room is only measured. */
typedef struct {
    char *bytes;
    size_t size, room;
} key;

static void add_part(key *k, const void *part, size_t size) {
    if (size && k->size + size <= k->room) memcpy(k->bytes + k->size, part, size);
    k->size += size;
}

static void add_list(key *k, const void *items, size_t count, size_t size) {
    add_part(k, &count, sizeof count);
    add_part(k, items, count * size);
}

static key key_for(char *bytes, size_t room, const ramet_equation *e, ramet_tensor *const *operands, size_t count) {
    key k = {bytes, 0, room};
    add_part(&k, e->subscripts ? "einsum a" : "einsum 0", 8);
    if (e->subscripts) add_list(&k, e->subscripts, strlen(e->subscripts), 1);
    else add_list(&k, e->labels, e->label_count, sizeof *e->labels);
    add_list(&k, e->order, e->order_length, sizeof *e->order);
    for (size_t i = 0; i < count; i++) add_list(&k, operands[i]->shape, operands[i]->rank, sizeof(int64_t));
    return k;
}

static bool check_arguments(ramet_exec *exec, const ramet_equation *e, ramet_tensor *const *operands, size_t count) {
    if (!count || count > MOST_OPERANDS)
        return rmt_einsum_refuse(exec, count ? RAMET_ERR_LIMIT : RAMET_ERR_ARGUMENT,
                                 "it takes from 1 to %d operands, not %zu", MOST_OPERANDS, count);
    if (!e->subscripts == !e->labels)
        return rmt_einsum_refuse(exec, RAMET_ERR_ARGUMENT, "it needs either subscripts or labels");
    if (e->label_count > INT32_MAX)
        return rmt_einsum_refuse(exec, RAMET_ERR_LIMIT, "%zu labels are too many", e->label_count);
    if (!e->order && e->order_length) return rmt_einsum_refuse(exec, RAMET_ERR_ARGUMENT, "the order is NULL");
    if (e->order && e->order_length != 2 * (count - 1))
        return rmt_einsum_refuse(exec, RAMET_ERR_ARGUMENT, "an order for %zu operands has %zu numbers, not %zu", count,
                                 2 * (count - 1), e->order_length);
    return rmt_ready(exec, "einsum", operands, count);
}

static const ramet_tensor *plan_for(ramet_exec *exec, const ramet_equation *e, ramet_tensor *const *operands,
                                    size_t count) {
    if (!check_arguments(exec, e, operands, count)) return NULL;
    char few[256];
    key k = key_for(few, sizeof few, e, operands, count);
    if (k.size > k.room) {
        char *bytes = rmt_scratch(exec, k.size, 1);
        if (!bytes) return NULL;
        k = key_for(bytes, k.size, e, operands, count);
    }
    ramet_tensor *plan = rmt_cache_find(exec, k.bytes, k.size);
    if (!plan) rmt_cache_store(exec, k.bytes, k.size, plan = rmt_einsum_plan(exec, e, operands, count));
    return exec->status == RAMET_OK ? plan : NULL;
}

static void hold(ramet_tensor **term, ramet_tensor *x) {
    ramet_retain(x);
    ramet_release(*term);
    *term = x;
}

/* The two terms are let go at once, so memory does not grow with the number of operands. */
static ramet_tensor *contract(ramet_exec *exec, const rmt_instruction *step, ramet_tensor **terms) {
    size_t paired = (size_t)(step->count - 3) / 2, batch = (size_t)step->params[2 * paired + 2];
    ramet_tensor **a = &terms[step->params[2 * paired]], **b = &terms[step->params[2 * paired + 1]];
    ramet_tensor *y = ramet_contract(exec, *a, *b, step->params, step->params + paired, batch, paired - batch);
    hold(a, NULL);
    hold(b, NULL);
    return y;
}

static ramet_tensor *follow(ramet_exec *exec, const rmt_instruction *step, ramet_tensor **terms) {
    ramet_tensor *x = terms[step->term];
    switch (step->kind) {
    case RMT_PLAN_RESHAPE: return ramet_reshape(exec, x, step->params, (size_t)step->count);
    case RMT_PLAN_PERMUTE: return ramet_permute_dims(exec, x, step->params, (size_t)step->count);
    case RMT_PLAN_DIAGONAL: return ramet_diagonal(exec, x, 0);
    case RMT_PLAN_SUM: return ramet_sum(exec, x, step->params, (size_t)step->count, false);
    default: return contract(exec, step, terms);
    }
}

/* Halves are rounded once, at the end. For bools, a sum of products is true where it is not 0. */
static ramet_dtype working_type(const ramet_exec *exec, ramet_dtype dtype) {
    return dtype == RAMET_F16 || dtype == RAMET_BF16 ? RAMET_F32
           : dtype == RAMET_BOOL                     ? rmt_widest_float(exec->device)
                                                     : dtype;
}

static ramet_tensor *run(ramet_exec *exec, const ramet_tensor *plan, ramet_tensor *const *operands, size_t count) {
    size_t term_count = 2 * count - 1;
    ramet_tensor *few[2 * FEW_OPERANDS] = {0};
    ramet_tensor **terms = count <= FEW_OPERANDS ? few : rmt_scratch(exec, term_count, sizeof *terms);
    if (!terms) return NULL;
    ramet_dtype dtype = operands[0]->dtype;
    for (size_t i = 1; i < count; i++) dtype = ramet_promote(dtype, operands[i]->dtype);
    size_t scope = ramet_scope_begin(exec);
    for (size_t i = 0; i < term_count; i++)
        terms[i] = i < count ? ramet_retain(ramet_cast(exec, operands[i], working_type(exec, dtype))) : NULL;
    const int64_t *words = (const int64_t *)plan->data, *end = words + plan->size;
    for (words += RMT_PLAN_ORDER + 2 * (count - 1); words < end && exec->status == RAMET_OK;) {
        const rmt_instruction *step = (const rmt_instruction *)words;
        ramet_scope_end(exec, scope, NULL);
        hold(&terms[step->term], follow(exec, step, terms));
        words = step->params + step->count;
    }
    ramet_tensor *result = rmt_own(exec, terms[term_count - 1]);
    for (size_t i = 0; i + 1 < term_count; i++) ramet_release(terms[i]);
    return ramet_cast(exec, result, dtype);
}

static ramet_tensor *einsum(ramet_exec *exec, const ramet_equation *e, ramet_tensor *const *operands, size_t count) {
    size_t scope = ramet_scope_begin(exec);
    const ramet_tensor *plan = plan_for(exec, e, operands, count);
    return ramet_scope_end(exec, scope, plan ? run(exec, plan, operands, count) : NULL);
}

static bool read_equation(ramet_exec *exec, const ramet_equation *given, ramet_equation *out) {
    ramet_error cause;
    *out = (ramet_equation){.struct_size = sizeof *out};
    ramet_status status = rmt_options_copy(out, sizeof *out, given, &cause);
    return status == RAMET_OK || rmt_einsum_refuse(exec, status, "%s", cause.message);
}

ramet_tensor *ramet_einsum(ramet_exec *exec, const char *subscripts, ramet_tensor *const *operands, size_t count) {
    return einsum(exec, &(ramet_equation){sizeof(ramet_equation), .subscripts = subscripts}, operands, count);
}

ramet_tensor *ramet_einsum_equation(ramet_exec *exec, const ramet_equation *equation, ramet_tensor *const *operands,
                                    size_t count) {
    ramet_equation e;
    return read_equation(exec, equation, &e) ? einsum(exec, &e, operands, count) : NULL;
}

ramet_status ramet_einsum_order(ramet_exec *exec, const ramet_equation *equation, ramet_tensor *const *operands,
                                size_t count, int64_t *order, double *cost) {
    size_t scope = ramet_scope_begin(exec);
    ramet_equation e;
    const ramet_tensor *plan = read_equation(exec, equation, &e) ? plan_for(exec, &e, operands, count) : NULL;
    const int64_t *words = plan ? (const int64_t *)plan->data : NULL;
    if (words && order) memcpy(order, words + RMT_PLAN_ORDER, 2 * (count - 1) * sizeof *order);
    if (words && cost) *cost = rmt_param_double(words[RMT_PLAN_COST]);
    return rmt_scope_end_keeping(exec, scope, NULL, 0);
}
