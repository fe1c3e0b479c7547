/* Runs a schedule on tensors. Each node goes through the dispatcher, so a run is validated and recorded like eager ops.
 */
#include "program/traced.h"

typedef struct {
    ramet_tensor *results[RAMET_MAX_RESULTS]; /* Each is held. */
    size_t count;
} slot;

typedef struct {
    ramet_exec *exec;
    ramet_tensor *const *arguments, *const *captured;
    ramet_tensor **outputs, **operands;
    slot *slots;
} machine;

static void hold(slot *into, ramet_tensor *x) { into->results[into->count++] = ramet_retain(x); }

static void vacate(void *context, size_t index) {
    slot *held = &((machine *)context)->slots[index];
    while (held->count) ramet_release(held->results[--held->count]);
}

static void apply(const machine *m, const rmt_instruction *instruction) {
    const rmt_node *node = instruction->node;
    slot *into = &m->slots[instruction->slot];
    ramet_call call = {m->exec,      node->op,          node->user,       m->operands, instruction->input_count,
                       node->params, node->param_count, .result_count = 0};
    size_t scope = ramet_scope_begin(m->exec);
    m->exec->no_grad += node->no_grad;
    if (node->op->ragged.meaning) hold(into, node->op->ragged.meaning(m->exec, node, m->operands));
    else if (rmt_dispatch(&call, NULL))
        for (size_t i = 0; i < call.result_count; i++) hold(into, call.results[i]);
    m->exec->no_grad -= node->no_grad;
    ramet_scope_end(m->exec, scope, NULL);
}

static bool perform(void *context, const rmt_instruction *instruction) {
    const machine *m = context;
    const rmt_node *node = instruction->node;
    slot *into = &m->slots[instruction->slot];
    for (size_t i = 0; i < instruction->input_count; i++) m->operands[i] = m->slots[instruction->inputs[i]].results[0];
    if (node->op == RMT_OP_ARGUMENT) hold(into, m->arguments[node->params[0]]);
    else if (node->op == RMT_OP_CAPTURED) hold(into, m->captured[node->params[0]]);
    else if (node->op == RMT_OP_INPUT) hold(into, m->arguments[node->attributes.input]);
    else if (node->op == RMT_OP_CONSTANT || node->op == RMT_OP_STACK) hold(into, m->captured[node->index]);
    else if (node->op == RMT_OP_RESULT) hold(into, m->slots[instruction->inputs[0]].results[node->params[0]]);
    else if (node->op != RMT_OP_TUPLE) apply(m, instruction);
    else
        for (size_t i = 0; i < instruction->input_count; i++)
            m->outputs[i] = rmt_own(m->exec, ramet_retain(m->operands[i]));
    return m->exec->status == RAMET_OK;
}

ramet_status rmt_run_on_tensors(ramet_exec *exec, const rmt_schedule *schedule, ramet_tensor *const *arguments,
                                ramet_tensor *const *captured, ramet_tensor **outputs, size_t output_count) {
    size_t scope = ramet_scope_begin(exec);
    machine m = {exec, arguments, captured, outputs, .slots = rmt_scratch(exec, schedule->slot_count, sizeof *m.slots)};
    if ((m.operands = rmt_scratch(exec, schedule->most_inputs, sizeof *m.operands))) {
        for (size_t i = 0; i < schedule->slot_count; i++) m.slots[i].count = 0;
        rmt_schedule_run(schedule, &m, perform, vacate);
        for (size_t i = 0; exec->status != RAMET_OK && i < schedule->slot_count; i++) vacate(&m, i);
    }
    return rmt_scope_end_keeping(exec, scope, outputs, output_count);
}
