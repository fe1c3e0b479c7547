/* Writes an einsum down as instructions. Each operand first loses its axes of length 1, which is all that broadcasting
 * needs, then its repeated labels, then the labels that nothing else has. What is left is contracted in pairs. */
#include "tensor/einsum/einsum.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    ramet_exec *exec;
    rmt_binding binding;
    rmt_network network;
    RMT_VECTOR(int64_t) words;
    size_t newest; /* Where the last instruction starts. */
} planner;

static void put_word(planner *p, int64_t word) {
    if (!rmt_vector_push(&p->words, word)) rmt_exec_report(p->exec, RAMET_ERR_MEMORY, "einsum", "out of memory");
}

static void begin(planner *p, int64_t kind, size_t term) {
    p->newest = p->words.count;
    put_word(p, kind), put_word(p, (int64_t)term), put_word(p, 0);
}

static void put(planner *p, size_t param) {
    put_word(p, (int64_t)param);
    if (p->exec->status == RAMET_OK) ((rmt_instruction *)(p->words.items + p->newest))->count++;
}

static bool drop_unit_axes(planner *p, size_t index, const ramet_tensor *x, const size_t *labels) {
    rmt_einsum_term *term = &p->network.terms[index];
    *term = (rmt_einsum_term){0};
    for (size_t axis = 0; axis < x->rank; axis++) {
        if (x->shape[axis] == 1) continue;
        if (term->rank == RMT_TERM_RANK)
            return rmt_einsum_refuse(p->exec, RAMET_ERR_LIMIT, "operand %zu has more than %d axes not of length 1",
                                     index, RMT_TERM_RANK);
        term->labels[term->rank++] = (uint32_t)labels[axis];
    }
    if (term->rank == x->rank) return true;
    begin(p, RMT_PLAN_RESHAPE, index);
    for (size_t axis = 0; axis < term->rank; axis++) put(p, (size_t)p->binding.lengths[term->labels[axis]]);
    return true;
}

static void take_diagonals(planner *p, size_t index) {
    rmt_einsum_term *term = &p->network.terms[index];
    for (size_t second = 1; second < term->rank; second++) {
        uint32_t label = term->labels[second];
        size_t first = rmt_einsum_axis_of(term, label), kept = 0;
        if (first == second) continue;
        begin(p, RMT_PLAN_PERMUTE, index);
        for (size_t axis = 0; axis < term->rank; axis++)
            if (axis != first && axis != second) put(p, axis), term->labels[kept++] = term->labels[axis];
        put(p, first), put(p, second);
        begin(p, RMT_PLAN_DIAGONAL, index);
        term->labels[kept] = label, term->rank--, second = 0;
    }
}

static void sum_lone_labels(planner *p, size_t index) {
    rmt_einsum_term *term = &p->network.terms[index];
    size_t kept = 0;
    for (size_t axis = 0; axis < term->rank; axis++) {
        if (p->network.holders[term->labels[axis]] > 1) term->labels[kept++] = term->labels[axis];
        else {
            if (kept == axis) begin(p, RMT_PLAN_SUM, index);
            put(p, axis);
        }
    }
    term->rank = kept;
}

static bool build_network(planner *p, ramet_tensor *const *operands, size_t count) {
    const rmt_binding *b = &p->binding;
    rmt_network *network = &p->network;
    *network = (rmt_network){rmt_scratch(p->exec, 2 * count, sizeof *network->terms), count, b->label_count, b->lengths,
                             rmt_scratch(p->exec, b->label_count, sizeof *network->holders)};
    if (!network->terms || !network->holders) return false;
    memset(network->holders, 0, b->label_count * sizeof *network->holders);
    for (size_t i = 0; i < b->output_rank; i++) network->holders[b->output[i]]++;
    for (size_t i = 0, at = 0; i < count; at += operands[i++]->rank) {
        if (!drop_unit_axes(p, i, operands[i], b->axes + at)) return false;
        take_diagonals(p, i);
        for (size_t axis = 0; axis < network->terms[i].rank; axis++) network->holders[network->terms[i].labels[axis]]++;
    }
    for (size_t i = 0; i < count; i++) sum_lone_labels(p, i);
    return true;
}

/* The axes of `term` that it shares with `other`, in the order of `lead`: those that stay, or those that are summed. */
static size_t put_shared(planner *p, const rmt_einsum_term *term, const rmt_einsum_term *lead,
                         const rmt_einsum_term *other, bool staying) {
    size_t count = 0;
    for (size_t i = 0; i < lead->rank; i++) {
        uint32_t label = lead->labels[i];
        if (rmt_einsum_axis_of(other, label) < other->rank && (p->network.holders[label] > 2) == staying)
            put(p, rmt_einsum_axis_of(term, label)), count++;
    }
    return count;
}

static double contract_pair(planner *p, size_t a, size_t b) {
    const rmt_einsum_term *left = &p->network.terms[a], *right = &p->network.terms[b];
    begin(p, RMT_PLAN_CONTRACT, p->network.count);
    size_t batch = put_shared(p, left, left, right, true);
    put_shared(p, left, left, right, false);
    put_shared(p, right, left, right, true);
    put_shared(p, right, left, right, false);
    put(p, a), put(p, b), put(p, batch);
    return rmt_network_join(&p->network, a, b);
}

static bool check_term(planner *p, size_t step, int64_t term, int64_t other) {
    const char *fault = term < 0 || term >= (int64_t)p->network.count      ? "does not exist by then"
                        : term == other || p->network.terms[term].is_spent ? "it takes twice"
                                                                           : NULL;
    return !fault || rmt_einsum_refuse(p->exec, RAMET_ERR_ARGUMENT,
                                       "pair %zu of the order has term %" PRId64 ", which %s", step, term, fault);
}

static double contract_all(planner *p, const int64_t *order, size_t steps) {
    double cost = 0;
    for (size_t step = 0; step < steps && p->exec->status == RAMET_OK; step++) {
        int64_t a = order[2 * step], b = order[2 * step + 1];
        if (check_term(p, step, a, b) && check_term(p, step, b, a)) cost += contract_pair(p, (size_t)a, (size_t)b);
        if (!isfinite(cost))
            rmt_exec_report(p->exec, RAMET_ERR_LIMIT, "einsum", "the size of pair %zu of the order overflows", step);
    }
    return cost;
}

static void arrange_output(planner *p) {
    const rmt_binding *b = &p->binding;
    size_t index = p->network.count - 1, start = p->words.count;
    const rmt_einsum_term *term = &p->network.terms[index];
    bool in_order = true;
    begin(p, RMT_PLAN_PERMUTE, index);
    for (size_t i = 0, place = 0; i < b->output_rank; i++) {
        size_t axis = rmt_einsum_axis_of(term, b->output[i]);
        if (axis < term->rank) put(p, axis), in_order &= axis == place++;
    }
    if (in_order) p->words.count = start;
    if (term->rank == b->output_rank) return;
    begin(p, RMT_PLAN_RESHAPE, index);
    for (size_t i = 0; i < b->output_rank; i++) put(p, (size_t)b->lengths[b->output[i]]);
}

static const int64_t *find_order(const planner *p) {
    int64_t *order = rmt_scratch(p->exec, 2 * p->network.count, sizeof *order);
    bool is_few = p->network.count <= RMT_MOST_OPTIMAL;
    return order && (is_few ? rmt_order_optimally : rmt_order_greedily)(p->exec, &p->network, order) ? order : NULL;
}

static ramet_tensor *write_plan(planner *p, const int64_t *order, ramet_tensor *const *operands, size_t count) {
    size_t steps = count - 1;
    for (size_t i = 0; i < RMT_PLAN_ORDER + 2 * steps; i++) put_word(p, 0);
    if (!build_network(p, operands, count) || (!order && !(order = find_order(p)))) return NULL;
    double cost = contract_all(p, order, steps);
    if (p->exec->status != RAMET_OK) return NULL;
    p->words.items[RMT_PLAN_COST] = rmt_double_param(cost);
    memcpy(p->words.items + RMT_PLAN_ORDER, order, 2 * steps * sizeof *order);
    arrange_output(p);
    return rmt_host_vector(p->exec, RAMET_I64, p->words.count, p->words.items);
}

ramet_tensor *rmt_einsum_plan(ramet_exec *exec, const ramet_equation *equation, ramet_tensor *const *operands,
                              size_t count) {
    size_t scope = ramet_scope_begin(exec);
    planner p = {.exec = exec};
    ramet_tensor *plan = NULL;
    if (rmt_einsum_bind(exec, equation, operands, count, &p.binding))
        plan = write_plan(&p, equation->order, operands, count);
    rmt_free(p.words.items);
    return ramet_scope_end(exec, scope, plan);
}
