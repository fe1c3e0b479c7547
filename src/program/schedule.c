#include "program/schedule.h"

typedef struct {
    rmt_schedule *schedule;
    size_t *last_use; /* By node index. */
    size_t *vacant;   /* A stack of the nodes whose slots are vacant. */
    size_t vacant_count;
} planner;

/* A slice lives in the value that it is a slice of, and so keeps that alive. */
static void find_last_uses(const rmt_graph *graph, size_t *last_use) {
    last_use[graph->output->index] = graph->order.count - 1;
    if (graph->hidden) last_use[graph->hidden->index] = graph->order.count - 1;
    for (size_t n = graph->order.count; n--;) {
        rmt_node *node = graph->order.items[n];
        last_use[n] = rmt_max(last_use[n], n);
        for (size_t i = 0; i < rmt_node_input_count(node); i++) {
            size_t *last = &last_use[rmt_node_input(node, i)->index];
            *last = rmt_max(*last, node->op == RMT_OP_SLICE ? last_use[n] : n);
        }
    }
}

/* The slot that was freed last is reused first, because it is still in the cache. */
static void take_slot(planner *plan, rmt_instruction *instruction) {
    rmt_schedule *schedule = plan->schedule;
    size_t bytes = rmt_planned_bytes(instruction->node);
    /* A decoder's inputs are written before the step starts, and so can have no slot that something else uses first. */
    for (size_t i = instruction->node->op == RMT_OP_INPUT ? 0 : plan->vacant_count; i--;) {
        const rmt_instruction *former = &schedule->instructions[plan->vacant[i]];
        if (rmt_planned_bytes(former->node) != bytes) continue;
        memmove(&plan->vacant[i], &plan->vacant[i + 1], (--plan->vacant_count - i) * sizeof *plan->vacant);
        instruction->slot = former->slot;
        instruction->offset = former->offset;
        return;
    }
    instruction->slot = schedule->slot_count++;
    instruction->offset = schedule->row_bytes;
    schedule->row_bytes += rmt_round_up(bytes, 64);
}

/* Lists the nodes that end at each instruction, in `lists`, which has room for them all. */
static void list_endings(const planner *plan, size_t *lists) {
    rmt_instruction *instructions = plan->schedule->instructions;
    size_t count = plan->schedule->count;
    for (size_t n = 0; n < count; n++) instructions[plan->last_use[n]].ended_count++;
    for (size_t n = 0; n < count; n++) {
        instructions[n].ended = lists;
        lists += instructions[n].ended_count;
        instructions[n].ended_count = 0;
    }
    for (size_t n = 0; n < count; n++) {
        rmt_instruction *last = &instructions[plan->last_use[n]];
        last->ended[last->ended_count++] = n;
    }
}

static void assign_slots(const rmt_graph *graph, planner *plan, size_t *lists) {
    rmt_instruction *instructions = plan->schedule->instructions;
    for (size_t n = 0; n < graph->order.count; n++) {
        rmt_node *node = graph->order.items[n];
        rmt_instruction *instruction = &instructions[n];
        instruction->node = node;
        take_slot(plan, instruction);
        instruction->inputs = lists;
        lists += instruction->input_count = rmt_node_input_count(node);
        plan->schedule->most_inputs = rmt_max(plan->schedule->most_inputs, instruction->input_count);
        for (size_t i = 0; i < instruction->input_count; i++)
            instruction->inputs[i] = instructions[rmt_node_input(node, i)->index].slot;
        for (size_t i = 0; i < instruction->ended_count; i++) {
            plan->vacant[plan->vacant_count++] = instruction->ended[i];
            instruction->ended[i] = instructions[instruction->ended[i]].slot;
        }
    }
}

ramet_status rmt_schedule_make(rmt_graph *graph, rmt_schedule *schedule) {
    size_t count = graph->order.count, edges = 0;
    for (size_t n = 0; n < count; n++) edges += graph->order.items[n]->uses;
    *schedule = (rmt_schedule){rmt_arena_alloc(&graph->arena, count, sizeof *schedule->instructions), .count = count};
    size_t *lists = rmt_arena_alloc(&graph->arena, count + edges, sizeof *lists);
    size_t *work = lists && schedule->instructions ? rmt_calloc(2 * count, sizeof *work) : NULL;
    if (!work) return rmt_fail_memory(graph->err);
    planner plan = {schedule, work, work + count, 0};
    find_last_uses(graph, plan.last_use);
    list_endings(&plan, lists);
    assign_slots(graph, &plan, lists + count);
    rmt_free(work);
    return RAMET_OK;
}
