/* What every program runs from, a decoder's or a traced one: its nodes in order, a slot for each value, and the point
 * at which each slot falls vacant. A value takes a slot that no live value has, so memory does not grow with depth.
 *
 * The slots of executor.c are planned rows, and those of run.c hold tensors. */
#ifndef RMT_PROGRAM_SCHEDULE_H
#define RMT_PROGRAM_SCHEDULE_H

#include "tensor/graph.h"

typedef struct {
    const rmt_node *node;
    size_t slot;   /* Of its result. None of its inputs has it. */
    size_t offset; /* Of that slot in a row of all the slots, if it is planned. */
    size_t *inputs, input_count;
    size_t *ended, ended_count; /* The slots whose values nothing after it reads. */
} rmt_instruction;

typedef struct {
    rmt_instruction *instructions; /* By node index. */
    size_t count, slot_count, most_inputs;
    size_t row_bytes; /* Of all planned slots together. */
} rmt_schedule;

/* Schedules a sorted graph, in its arena. Later changes to the graph's edges do not reach the schedule. */
ramet_status rmt_schedule_make(rmt_graph *graph, rmt_schedule *schedule);

/* The bytes that a node's value takes in each row of a decoder's step. 0 for weights, views and tensors. */
static inline size_t rmt_planned_bytes(const rmt_node *node) {
    return node->op == RMT_OP_INPUT || node->op->ragged.run ? node->type.width * rmt_dtype_size(node->type.dtype) : 0;
}

/* Where a node's rows lie: in those of `node`, from the byte `offset` of each. Only a slice is not its own source. */
typedef struct {
    const rmt_node *node;
    size_t offset;
} rmt_source;

static inline rmt_source rmt_source_of(const rmt_node *node) {
    size_t start = 0;
    for (; node->op == RMT_OP_SLICE; node = node->inputs[0]) start += node->attributes.slice.start;
    return (rmt_source){node, start * sizeof(float)};
}

/* Performs each instruction until one gives false. `vacate` is NULL where slots hold nothing that needs freeing. */
static inline void rmt_schedule_run(const rmt_schedule *schedule, void *machine,
                                    bool (*perform)(void *machine, const rmt_instruction *instruction),
                                    void (*vacate)(void *machine, size_t slot)) {
    for (size_t n = 0; n < schedule->count; n++) {
        const rmt_instruction *instruction = &schedule->instructions[n];
        if (!perform(machine, instruction)) return;
        for (size_t i = 0; vacate && i < instruction->ended_count; i++) vacate(machine, instruction->ended[i]);
    }
}

#endif
