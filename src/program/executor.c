#include "program/executor.h"

static rmt_operand operand_of(const rmt_executor *executor, size_t most_rows, const rmt_node *node) {
    if (!node || node->op == RMT_OP_PACKED) return (rmt_operand){0};
    if (node->op == RMT_OP_CONSTANT) return (rmt_operand){(uint8_t *)node->attributes.stored.data, 0};
    rmt_source source = rmt_source_of(node);
    size_t offset = executor->schedule->instructions[source.node->index].offset * most_rows + source.offset;
    return (rmt_operand){executor->values + offset, rmt_planned_bytes(source.node)};
}

ramet_status rmt_executor_open(rmt_executor *executor, const rmt_program *program, const rmt_kernels *kernels,
                               const rmt_limits *limits, ramet_error *err) {
    const rmt_graph *graph = &program->graph;
    executor->schedule = &program->schedule;
    size_t scratch_bytes = 0;
    for (size_t n = 0; n < graph->order.count; n++) {
        const rmt_node *node = graph->order.items[n];
        if (node->op->ragged.scratch) scratch_bytes = rmt_max(scratch_bytes, node->op->ragged.scratch(node, limits));
    }
    /* Both are sized for the limits, but become resident only as far as steps reach. After the slots comes room for any
     * input that the graph does not read. */
    executor->values = rmt_aligned(limits->rows, program->schedule.row_bytes + sizeof(int32_t));
    executor->scratch = rmt_aligned(scratch_bytes, 1);
    executor->calls = rmt_calloc(graph->order.count, sizeof *executor->calls);
    if (!executor->values || !executor->scratch || !executor->calls) return rmt_fail_memory(err);
    if (!executor->pool) RMT_TRY(rmt_pool_create(limits->threads, &executor->pool, err));

    for (size_t i = 0; i < RMT_INPUT_COUNT; i++)
        executor->inputs[i] = (int32_t *)(executor->values + limits->rows * program->schedule.row_bytes);
    for (size_t n = 0; n < graph->order.count; n++) {
        const rmt_node *node = graph->order.items[n];
        rmt_call call = {.node = node, .scratch = executor->scratch, .kernels = kernels, .pool = executor->pool};
        call.out = operand_of(executor, limits->rows, node);
        for (size_t i = 0; i < RMT_MAX_INPUTS; i++)
            call.inputs[i] = operand_of(executor, limits->rows, node->inputs[i]);
        executor->calls[n] = call;
        if (node->op == RMT_OP_INPUT) executor->inputs[node->attributes.input] = (int32_t *)call.out.data;
        if (node == graph->hidden) executor->hidden = (const float *)call.out.data;
        else if (node == graph->output) executor->logits = (const float *)call.out.data;
    }
    return RAMET_OK;
}

void rmt_executor_close(rmt_executor *executor) {
    rmt_pool_free(executor->pool);
    rmt_free(executor->calls);
    rmt_free(executor->scratch);
    rmt_free(executor->values);
}

typedef struct {
    rmt_call *calls;
    const rmt_batch *batch;
    size_t rows, wanted_rows;
    rmt_observer observer;
} step;

static bool perform(void *context, const rmt_instruction *instruction) {
    const step *s = context;
    const rmt_node *node = instruction->node;
    if (!node->op->ragged.run) return true;
    rmt_call *call = &s->calls[node->index];
    call->batch = s->batch;
    call->rows = node->type.rows == RMT_ROWS_WANTED ? s->wanted_rows : s->rows;
    if (call->rows) node->op->ragged.run(call);
    return true;
}

static bool perform_observed(void *context, const rmt_instruction *instruction) {
    const step *s = context;
    const rmt_call *call = &s->calls[instruction->node->index];
    perform(context, instruction);
    if (call->rows) s->observer.after(s->observer.context, call);
    return true;
}

void rmt_executor_run(rmt_executor *executor, const rmt_batch *batch, size_t rows, size_t wanted_rows) {
    step s = {executor->calls, batch, rows, wanted_rows, executor->observer};
    if (s.observer.after) rmt_schedule_run(executor->schedule, &s, perform_observed, NULL);
    else rmt_schedule_run(executor->schedule, &s, perform, NULL);
}
