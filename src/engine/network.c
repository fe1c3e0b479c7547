/* A package's plain graph, with its constants as tensors. */
#include "ramet/network.h"

#include "formats/allowance.h"
#include "program/passes.h"
#include "program/traced.h"

struct ramet_network {
    rmt_graph graph;
    rmt_schedule schedule;
    ramet_tensor **weights; /* By node index. Each is held. */
};

static ramet_status read_graph(ramet_network *network, rmt_package *package) {
    rmt_graph *graph = &network->graph;
    RMT_TRY(rmt_package_read_graph(package, graph));
    rmt_node *tuple = rmt_graph_add_tensor_op(graph, RMT_OP_TUPLE, 1, NULL, 0, (rmt_spec){0});
    if (!tuple) return graph->status;
    tuple->inputs[0] = graph->output;
    graph->output = tuple;
    RMT_TRY(rmt_pass_share(graph));
    RMT_TRY(rmt_schedule_make(graph, &network->schedule));
    network->weights = rmt_calloc(graph->order.count, sizeof *network->weights);
    return network->weights ? RAMET_OK : rmt_fail_memory(graph->err);
}

/* By way of a panel, since packing knows every form in which a file stores weights. */
static ramet_tensor *read_constant(ramet_exec *exec, const rmt_stored *stored) {
    int64_t shape[] = {(int64_t)stored->rows, (int64_t)stored->depth};
    size_t rank = stored->rows == 1 ? 1 : 2, scope = ramet_scope_begin(exec);
    rmt_layout layout = rmt_layout_for(stored, 0);
    ramet_tensor *weights = rmt_host_empty(exec, RAMET_F32, shape + 2 - rank, rank);
    uint8_t *panel = rmt_scratch(exec, rmt_panel_bytes(&layout), 1);
    for (size_t row = 0; panel && row < stored->rows; row += RMT_PANEL) {
        size_t count = rmt_min(RMT_PANEL, stored->rows - row);
        rmt_pack(&layout, memset(panel, 0, rmt_panel_bytes(&layout)), 0, stored, row, count);
        for (size_t i = 0; i < count; i++)
            rmt_unpack_column(&layout, panel, i, (float *)weights->data + (row + i) * stored->depth);
    }
    return ramet_scope_end(exec, scope, rmt_from_host(exec, weights));
}

/* [count, rows, depth] */
static ramet_tensor *read_stack(ramet_exec *exec, const rmt_node *node) {
    const rmt_stack *stack = &node->attributes.stack;
    ramet_tensor **matrices = rmt_scratch(exec, stack->count, sizeof *matrices);
    for (size_t i = 0; matrices && i < stack->count; i++) matrices[i] = read_constant(exec, &stack->matrices[i]);
    return ramet_reshape(exec, ramet_concat(exec, matrices, stack->count, 0),
                         RAMET_LIST(-1, (int64_t)node->type.rows, (int64_t)node->type.width));
}

static void read_weights(ramet_exec *exec, ramet_network *network, const rmt_package *package) {
    enum { WIDENING = 4 }; /* A weight of 2 bits becomes 32, and an expert's is copied once more. */
    exec->budget.limit = WIDENING * rmt_allowance(rmt_mapped_bytes(package));
    for (size_t n = 0; n < network->graph.order.count; n++) {
        const rmt_node *node = network->graph.order.items[n];
        if (node->op != RMT_OP_CONSTANT && node->op != RMT_OP_STACK) continue;
        size_t scope = ramet_scope_begin(exec);
        network->weights[n] = ramet_retain(node->op == RMT_OP_STACK ? read_stack(exec, node)
                                                                    : read_constant(exec, &node->attributes.stored));
        ramet_scope_end(exec, scope, NULL);
        for (size_t i = 0; i < package->files.count; i++) rmt_file_release(&package->files.items[i]);
    }
    exec->budget = (rmt_budget){0};
}

ramet_network *ramet_network_open(ramet_exec *exec, const char *model) {
    if (!rmt_ready(exec, "network", NULL, 0)) return NULL;
    ramet_network *network = rmt_calloc(1, sizeof *network);
    if (!network) return rmt_exec_report(exec, RAMET_ERR_MEMORY, "network", "out of memory"), NULL;
    ramet_error err;
    rmt_package package;
    network->graph.err = &err;
    ramet_status status = rmt_package_open(model, RMT_FORMAT_SAFETENSORS, &package, &err);
    if (status == RAMET_OK) status = read_graph(network, &package);
    if (status == RAMET_OK) read_weights(exec, network, &package);
    else rmt_exec_report(exec, status, "network", "%s", err.message);
    network->graph.err = NULL;
    rmt_package_close(&package);
    if (exec->status == RAMET_OK) return network;
    ramet_network_close(network);
    return NULL;
}

void ramet_network_close(ramet_network *network) {
    if (!network) return;
    for (size_t n = 0; network->weights && n < network->graph.order.count; n++) ramet_release(network->weights[n]);
    rmt_free(network->weights);
    rmt_graph_free(&network->graph);
    rmt_free(network);
}

ramet_tensor *ramet_network_track(ramet_exec *exec, ramet_network *network, const char *name) {
    if (!network || !name) return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "network", "it or the name is NULL");
    for (size_t n = 0; n < network->graph.order.count; n++) {
        const char *own = network->graph.order.items[n]->name;
        if (!own || strcmp(own, name) != 0) continue;
        ramet_tensor **held = &network->weights[n];
        if (!rmt_ready(exec, "network", held, 1)) return NULL;
        if ((*held)->step) return rmt_own(exec, ramet_retain(*held));
        ramet_tensor *leaf = ramet_track(exec, *held);
        if (leaf) ramet_release(*held), *held = ramet_retain(leaf);
        return leaf;
    }
    return rmt_refuse(exec, RAMET_ERR_NOT_FOUND, "network", "it has no weight '%.160s'", name);
}

ramet_tensor *ramet_network_logits(ramet_exec *exec, const ramet_network *network, ramet_tensor *tokens) {
    if (!rmt_ready(exec, "network", &tokens, 1)) return NULL;
    if (!network) return rmt_refuse(exec, RAMET_ERR_ARGUMENT, "network", "it is NULL");
    if (tokens->rank != 1 || !tokens->size || !rmt_dtype_in(tokens->dtype, RAMET_INTEGERS))
        return rmt_refuse(exec, RAMET_ERR_SHAPE, "network",
                          "the tokens are %s %s, not a vector of one or more integers", rmt_dtype_name(tokens->dtype),
                          RMT_SHAPE_TEXT(tokens));
    size_t scope = ramet_scope_begin(exec);
    double least = ramet_item(exec, ramet_min(exec, tokens, RAMET_ALL_AXES, false));
    if (least < 0) rmt_exec_report(exec, RAMET_ERR_RANGE, "network", "there is no token %.0f", least);
    ramet_tensor *logits = NULL, *inputs[] = {[RMT_INPUT_TOKENS] = tokens,
                                              [RMT_INPUT_IS_LONG] = tokens, /* Only its length is read. */
                                              [RMT_INPUT_POSITIONS] = ramet_arange(exec, RAMET_I32, tokens->shape[0])};
    rmt_run_on_tensors(exec, &network->schedule, inputs, network->weights, &logits, 1);
    return ramet_scope_end(exec, scope, logits);
}
