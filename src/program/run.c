/* Runs a graph on tensors. Each node goes through the dispatcher, so a run is validated and recorded like eager ops. */
#include "tensor/core/trace.h"

typedef struct {
    ramet_tensor *results[RAMET_MAX_RESULTS];
} value;

static ramet_status check_arguments(ramet_exec *exec, const ramet_program *program, ramet_tensor *const *inputs,
                                    size_t input_count, size_t output_count) {
    if (input_count != program->arguments.count || output_count != program->output_count)
        return rmt_exec_fail(exec, RAMET_ERR_ARGUMENT, "program", "it has %zu inputs and %zu outputs, not %zu and %zu",
                             program->arguments.count, program->output_count, input_count, output_count);
    for (size_t i = 0; i < input_count; i++) {
        const rmt_spec *spec = &program->arguments.items[i]->spec;
        if (inputs[i]->dtype != spec->dtype || !rmt_has_shape(inputs[i], spec->shape, spec->rank))
            return rmt_exec_fail(exec, RAMET_ERR_SHAPE, "program", "input %zu is %s %s, not %s %s", i,
                                 rmt_dtype_name(inputs[i]->dtype), RMT_SHAPE_TEXT(inputs[i]),
                                 rmt_dtype_name(spec->dtype), RMT_SHAPE_TEXT(spec));
    }
    return RAMET_OK;
}

static size_t gather_inputs(rmt_node *node, const value *values, ramet_tensor **out) {
    size_t count = 0;
    for (; count < rmt_node_edges(node) && *rmt_node_edge(node, count); count++)
        out[count] = values[(*rmt_node_edge(node, count))->index].results[0];
    return count;
}

static void run_nodes(ramet_exec *exec, const ramet_program *program, ramet_tensor *const *inputs,
                      ramet_tensor **outputs) {
    const rmt_graph *graph = &program->graph;
    size_t most_edges = 0;
    for (size_t n = 0; n < graph->order.count; n++)
        most_edges = rmt_max(most_edges, rmt_node_edges(graph->order.items[n]));
    value *values = rmt_scratch(exec, graph->order.count, sizeof *values);
    ramet_tensor **operands = rmt_scratch(exec, most_edges, sizeof *operands);
    for (size_t n = 0; n < graph->order.count && exec->status == RAMET_OK; n++) {
        rmt_node *node = graph->order.items[n];
        ramet_tensor **results = values[n].results;
        if (node->op == RMT_OP_ARGUMENT) results[0] = inputs[node->params[0]];
        else if (node->op == RMT_OP_CAPTURED) results[0] = program->captured.items[node->params[0]];
        else if (node->op == RMT_OP_RESULT) results[0] = values[node->inputs[0]->index].results[node->params[0]];
        else if (node->op == RMT_OP_TUPLE) gather_inputs(node, values, outputs);
        else
            ramet_apply(exec, node->op, operands, gather_inputs(node, values, operands), node->params,
                        node->param_count, results);
    }
}

ramet_status ramet_program_run(ramet_exec *exec, const ramet_program *program, ramet_tensor *const *inputs,
                               size_t input_count, ramet_tensor **outputs, size_t output_count) {
    if (!program || !outputs) return rmt_exec_fail(exec, RAMET_ERR_ARGUMENT, "program", "it or its outputs are NULL");
    size_t scope = ramet_scope_begin(exec);
    if (rmt_ready(exec, "program", inputs, input_count) &&
        check_arguments(exec, program, inputs, input_count, output_count) == RAMET_OK)
        run_nodes(exec, program, inputs, outputs);
    return rmt_scope_end_keeping(exec, scope, outputs, output_count);
}
