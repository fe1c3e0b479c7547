/* Constant folding. The constant part of a graph is run once, as a program of its own. */
#include "program/traced.h"

/* Whether nothing but the program can reach `x`, to write into it or to ask for its gradient. */
static bool is_private(const ramet_tensor *x) {
    return x->references == 1 && x->storage->references == 1 && !x->storage->is_borrowed && !x->step;
}

typedef struct {
    bool is_constant, is_folded;
} finding;

static bool is_constant(const rmt_recording *recording, const rmt_node *node, const finding *found) {
    if (node->is_pinned || node->op == RMT_OP_ARGUMENT) return false;
    if (node->op == RMT_OP_CAPTURED) return is_private(recording->captured.items[node->params[0]]);
    for (size_t i = 0; i < rmt_node_input_count(node); i++)
        if (!found[rmt_node_input(node, i)->index].is_constant) return false;
    return true;
}

/* A tuple of the computed constants that the rest of the graph reads. */
static rmt_node *constants_in_use(ramet_exec *exec, rmt_recording *recording) {
    rmt_graph *graph = &recording->graph;
    finding *found = rmt_scratch(exec, graph->order.count, sizeof *found);
    size_t count = 0;
    if (!found) return NULL;
    for (size_t n = 0; n < graph->order.count; n++) {
        rmt_node *node = graph->order.items[n];
        found[n] = (finding){.is_constant = is_constant(recording, node, found)};
        for (size_t i = 0; !found[n].is_constant && i < rmt_node_input_count(node); i++) {
            const rmt_node *input = rmt_node_input(node, i);
            finding *of = &found[input->index];
            if (of->is_constant && !of->is_folded && input->op != RMT_OP_CAPTURED) of->is_folded = true, count++;
        }
    }
    rmt_node *tuple = rmt_graph_add_tensor_op(graph, RMT_OP_TUPLE, count, NULL, 0, (rmt_spec){0});
    for (size_t n = 0, i = 0; tuple && i < count; n++)
        if (found[n].is_folded) *rmt_node_edge(tuple, i++) = graph->order.items[n];
    return tuple;
}

static ramet_status evaluate(ramet_exec *exec, rmt_recording *recording, rmt_node *tuple, ramet_tensor **values) {
    rmt_graph *graph = &recording->graph;
    rmt_node *output = graph->output;
    rmt_schedule schedule;
    graph->output = tuple;
    RMT_TRY(rmt_graph_sort(graph));
    RMT_TRY(rmt_schedule_make(graph, &schedule));
    graph->output = output;
    rmt_trace *outer = exec->trace;
    exec->trace = NULL;
    rmt_run_on_tensors(exec, &schedule, NULL, recording->captured.items, values, rmt_node_input_count(tuple));
    exec->trace = outer;
    return exec->status;
}

static ramet_status fold(ramet_exec *exec, rmt_recording *recording) {
    rmt_graph *graph = &recording->graph;
    rmt_node *tuple = constants_in_use(exec, recording);
    size_t count = tuple ? rmt_node_input_count(tuple) : 0;
    ramet_tensor **values = rmt_scratch(exec, count, sizeof *values);
    if (!tuple || !values) return RAMET_ERR_MEMORY;
    RMT_TRY(evaluate(exec, recording, tuple, values));
    for (size_t i = 0; i < count; i++) {
        rmt_node *node = rmt_node_input(tuple, i), *captured = rmt_recording_capture(recording, values[i]);
        if (!captured) return RAMET_ERR_MEMORY;
        captured->birth = node->birth;
        *node = *captured;
    }
    return rmt_graph_sort(graph);
}

static ramet_status release_unread(ramet_exec *exec, rmt_recording *recording) {
    ramet_tensor **captured = recording->captured.items;
    bool *is_read = rmt_scratch(exec, recording->captured.count, sizeof *is_read);
    if (!is_read) return exec->status;
    memset(is_read, 0, recording->captured.count);
    for (size_t n = 0; n < recording->graph.order.count; n++) {
        const rmt_node *node = recording->graph.order.items[n];
        if (node->op == RMT_OP_CAPTURED) is_read[node->params[0]] = true;
    }
    for (size_t i = 0; i < recording->captured.count; i++)
        if (!is_read[i]) ramet_release(captured[i]), captured[i] = NULL;
    return RAMET_OK;
}

ramet_status rmt_pass_fold(ramet_exec *exec, rmt_recording *recording) {
    size_t scope = ramet_scope_begin(exec);
    ramet_status status = fold(exec, recording);
    if (status == RAMET_OK) status = release_unread(exec, recording);
    ramet_scope_end(exec, scope, NULL);
    return status;
}
