/* The memory plan. A value takes a slot that no live value has, and gives it back after its last use, so a step's
 * memory does not grow with the number of layers. The slot freed last is reused first, because it is still in the
 * cache. */
#include "program/program.h"

/* A slice lives in the value that it is a slice of. */
static const rmt_node *owner_of(const rmt_node *node) {
    while (node->op == RMT_OP_SLICE) node = node->inputs[0];
    return node;
}

static bool has_slot(const rmt_node *node) { return node->op == RMT_OP_INPUT || node->op->ragged.run; }

typedef struct {
    size_t *last_use;  /* By node index. */
    rmt_place *vacant; /* A stack. */
    size_t vacant_count;
} planner;

static rmt_place take_slot(rmt_program *program, planner *plan, const rmt_node *node) {
    size_t stride = node->type.width * rmt_dtype_size(node->type.dtype);
    /* Inputs are written before the step starts, and so can have no slot that something else uses first. */
    for (size_t i = node->op == RMT_OP_INPUT ? 0 : plan->vacant_count; i--;) {
        rmt_place place = plan->vacant[i];
        if (place.stride != stride) continue;
        memmove(&plan->vacant[i], &plan->vacant[i + 1], (--plan->vacant_count - i) * sizeof place);
        return place;
    }
    rmt_place place = {.slot = program->row_bytes, .stride = stride};
    program->row_bytes += rmt_round_up(stride, 64);
    return place;
}

static void assign_places(rmt_program *program, planner *plan) {
    const rmt_graph *graph = &program->graph;
    for (size_t n = 0; n < graph->order.count; n++)
        for (size_t i = 0; i < RMT_MAX_INPUTS; i++) {
            const rmt_node *input = graph->order.items[n]->inputs[i];
            if (input) plan->last_use[owner_of(input)->index] = n;
        }
    for (size_t n = 0; n < graph->order.count; n++) {
        const rmt_node *node = graph->order.items[n];
        if (has_slot(node)) program->places[n] = take_slot(program, plan, node);
        if (node->op == RMT_OP_SLICE) {
            program->places[n] = program->places[node->inputs[0]->index];
            program->places[n].offset += node->attributes.slice.start * sizeof(float);
        }
        for (size_t i = 0; i < RMT_MAX_INPUTS; i++) {
            const rmt_node *owner = node->inputs[i] ? owner_of(node->inputs[i]) : NULL;
            if (!owner || !has_slot(owner) || plan->last_use[owner->index] != n) continue;
            plan->last_use[owner->index] = 0; /* Once only, though it may be two of this node's inputs. */
            plan->vacant[plan->vacant_count++] = program->places[owner->index];
        }
    }
}

ramet_status rmt_program_plan(rmt_program *program) {
    size_t count = program->graph.order.count;
    planner plan = {rmt_calloc(count, sizeof *plan.last_use), rmt_calloc(count, sizeof *plan.vacant), 0};
    program->places = rmt_calloc(count, sizeof *program->places);
    bool ok = plan.last_use && plan.vacant && program->places;
    if (ok) assign_places(program, &plan);
    rmt_free(plan.last_use);
    rmt_free(plan.vacant);
    return ok ? RAMET_OK : rmt_fail_memory(program->graph.err);
}
