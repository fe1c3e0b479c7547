#include "program/device_executor.h"

static const rmt_op ops[RMT_STEP_KINDS] = {
    [RMT_STEP_ADD] = RMT_OP_ADD,
    [RMT_STEP_MUL] = RMT_OP_MUL,
    [RMT_STEP_SCALE] = RMT_OP_SCALE,
    [RMT_STEP_SOFT_CAP] = RMT_OP_SOFT_CAP,
    [RMT_STEP_ACTIVATE] = RMT_OP_ACTIVATE,
    [RMT_STEP_SOFTPLUS] = RMT_OP_SOFTPLUS,
    [RMT_STEP_WEIGH_ROWS] = RMT_OP_WEIGH_ROWS,
    [RMT_STEP_BY_LENGTH] = RMT_OP_BY_LENGTH,
    [RMT_STEP_SLICE_HEADS] = RMT_OP_SLICE_HEADS,
    [RMT_STEP_TAKE_ROWS] = RMT_OP_TAKE_ROWS,
    [RMT_STEP_SINUSOID] = RMT_OP_SINUSOID,
    [RMT_STEP_ROTARY] = RMT_OP_ROTARY,
    [RMT_STEP_RMS_NORM] = RMT_OP_RMS_NORM,
    [RMT_STEP_LAYER_NORM] = RMT_OP_LAYER_NORM,
    [RMT_STEP_QUANTIZE] = RMT_OP_QUANTIZE,
    [RMT_STEP_GATHER] = RMT_OP_PACKED_GATHER,
    [RMT_STEP_PRODUCT] = RMT_OP_PACKED_LINEAR,
    [RMT_STEP_EXPERTS] = RMT_OP_PACKED_EXPERTS,
    [RMT_STEP_ATTENTION] = RMT_OP_ATTENTION,
    [RMT_STEP_CONVOLVE] = RMT_OP_CONVOLVE,
    [RMT_STEP_DELTA_RULE] = RMT_OP_DELTA_RULE,
};

size_t rmt_device_most_rows(const rmt_device_weights *weights) {
    const rmt_graph *graph = &weights->program->graph;
    size_t widest = sizeof(int32_t[RMT_INPUT_COUNT]);
    for (size_t n = 0; n < graph->order.count; n++) widest = rmt_max(widest, rmt_planned_bytes(graph->order.items[n]));
    return weights->device->most_reach_bytes / widest;
}

static ramet_status allocate_slots(rmt_device_executor *executor, ramet_error *err) {
    rmt_device *device = executor->weights->device;
    const rmt_schedule *schedule = &executor->weights->program->schedule;
    size_t rows = executor->plan.most_rows;
    RMT_TRY(device->functions->allocate(device, rows * sizeof(int32_t[RMT_INPUT_COUNT]), &executor->plan.inputs, err));
    for (size_t n = 0; n < schedule->count; n++) {
        const rmt_node *node = schedule->instructions[n].node;
        rmt_address *slot = &executor->slots[schedule->instructions[n].slot];
        if (node->op->ragged.run && !*slot)
            RMT_TRY(device->functions->allocate(device, rows * rmt_planned_bytes(node), slot, err));
    }
    return RAMET_OK;
}

static rmt_address address_of(const rmt_device_executor *executor, const rmt_node *node) {
    if (node->op == RMT_OP_CONSTANT) return executor->weights->constants[node->index].vector;
    if (node->op == RMT_OP_INPUT)
        return executor->plan.inputs + node->attributes.input * executor->plan.most_rows * sizeof(int32_t);
    return executor->slots[executor->weights->program->schedule.instructions[node->index].slot];
}

static rmt_device_rows rows_of(const rmt_device_executor *executor, const rmt_node *node) {
    rmt_source source = rmt_source_of(node);
    size_t width = (node->type.dtype == RMT_U8 ? rmt_node_input(node, 0) : node)->type.width;
    return (rmt_device_rows){address_of(executor, source.node) + source.offset, rmt_planned_bytes(source.node), width};
}

static ramet_status describe(const rmt_device_executor *executor, const rmt_node *node, rmt_step_instruction *out,
                             ramet_error *err) {
    rmt_step_kind kind = 0;
    while (kind < RMT_STEP_KINDS && ops[kind] != node->op) kind++;
    if (kind == RMT_STEP_KINDS)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s has no kernel for %s of %s",
                        rmt_device_kind_name(executor->weights->device->kind), node->op->name,
                        rmt_dtype_name(node->type.dtype));
    out->kind = kind;
    out->is_on_wanted_rows = node->type.rows == RMT_ROWS_WANTED;
    out->name = node->op->name;
    out->attributes = &node->attributes;
    out->out = rows_of(executor, node);
    for (size_t i = 0; i < RMT_MAX_INPUTS; i++) {
        const rmt_node *input = node->inputs[i];
        if (input && input->op == RMT_OP_PACKED)
            out->inputs[i].matrix = executor->weights->constants[input->index].matrix;
        else if (input) out->inputs[i].rows = rows_of(executor, input);
    }
    return RAMET_OK;
}

/* They are first laid out by node index, so that a reader finds what it reads. */
static ramet_status list_instructions(rmt_device_executor *executor, ramet_error *err) {
    const rmt_graph *graph = &executor->weights->program->graph;
    rmt_step_instruction *instructions = executor->instructions;
    for (size_t n = 0; n < graph->order.count; n++) {
        const rmt_node *node = graph->order.items[n];
        if (!node->op->ragged.run) continue;
        RMT_TRY(describe(executor, node, &instructions[n], err));
        for (size_t i = 0; i < RMT_MAX_INPUTS; i++)
            if (node->inputs[i]) instructions[rmt_source_of(node->inputs[i]).node->index].readers++;
    }
    instructions[graph->output->index].readers++;
    for (size_t n = 0; n < graph->order.count; n++)
        if (instructions[n].name) instructions[executor->plan.count++] = instructions[n];
    executor->plan.instructions = instructions;
    executor->plan.result = rows_of(executor, graph->output);
    return RAMET_OK;
}

ramet_status rmt_device_executor_open(rmt_device_executor *executor, const rmt_device_weights *weights,
                                      ramet_error *err) {
    rmt_device *device = weights->device;
    const rmt_program *program = weights->program;
    executor->weights = weights;
    executor->plan.is_encoder = program->is_encoder;
    if (executor->plan.most_rows > rmt_device_most_rows(weights))
        return rmt_fail(err, RAMET_ERR_LIMIT,
                        "a step of %zu tokens is too large for the buffers of %s; the limit is %zu",
                        executor->plan.most_rows, device->name, rmt_device_most_rows(weights));
    executor->instructions = rmt_calloc(program->schedule.count, sizeof *executor->instructions);
    executor->slots = rmt_calloc(program->schedule.slot_count, sizeof *executor->slots);
    if (!executor->instructions || !executor->slots) return rmt_fail_memory(err);
    RMT_TRY(allocate_slots(executor, err));
    RMT_TRY(list_instructions(executor, err));
    return device->functions->steps->open_worker(device, &executor->plan, &executor->worker, err);
}

void rmt_device_executor_close(rmt_device_executor *executor) {
    if (!executor->weights) return;
    rmt_device *device = executor->weights->device;
    if (executor->worker) device->functions->steps->close_worker(executor->worker);
    for (size_t slot = 0; executor->slots && slot < executor->weights->program->schedule.slot_count; slot++)
        if (executor->slots[slot]) device->functions->release(device, executor->slots[slot]);
    if (executor->plan.inputs) device->functions->release(device, executor->plan.inputs);
    rmt_free(executor->slots);
    rmt_free(executor->instructions);
}
