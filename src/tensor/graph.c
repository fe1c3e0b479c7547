#include "tensor/graph.h"

#include <stdlib.h>

void rmt_graph_free(rmt_graph *graph) {
    rmt_arena_free(&graph->arena);
    rmt_free(graph->order.items);
    *graph = (rmt_graph){0};
}

static ramet_status check_and_copy(rmt_graph *graph, const rmt_node *node, rmt_node **out) {
    rmt_op info = node->op;
    for (size_t i = 0; i < RMT_MAX_INPUTS; i++)
        if (node->inputs[i] ? i >= info->most_inputs : i < info->least_inputs)
            return rmt_fail(graph->err, RAMET_ERR_FORMAT, "%s has the wrong number of inputs", info->name);
    if (graph->node_count == RMT_MAX_NODES)
        return rmt_fail(graph->err, RAMET_ERR_LIMIT, "the graph has more than %d nodes", RMT_MAX_NODES);
    rmt_node *copy = rmt_arena_alloc(&graph->arena, 1, sizeof *copy);
    if (!copy) return rmt_fail_memory(graph->err);
    *copy = (rmt_node){.op = node->op, .attributes = node->attributes};
    memcpy(copy->inputs, node->inputs, sizeof copy->inputs);
    ramet_status status = info->ragged.shape(copy, graph->err);
    RMT_TRY(rmt_within(graph->err, status, "%s", info->name));
    graph->node_count++;
    *out = copy;
    return RAMET_OK;
}

rmt_node *rmt_graph_add(rmt_graph *graph, const rmt_node *node) {
    rmt_node *added = NULL;
    if (graph->status == RAMET_OK) graph->status = check_and_copy(graph, node, &added);
    return added;
}

static const int64_t *copy_list(rmt_graph *graph, const int64_t *items, size_t count) {
    int64_t *copy = rmt_arena_alloc(&graph->arena, count, sizeof *copy);
    if (copy && count) memcpy(copy, items, count * sizeof *copy);
    return copy;
}

rmt_node *rmt_graph_add_tensor_op(rmt_graph *graph, rmt_op op, size_t input_count, const int64_t *params,
                                  size_t param_count, rmt_spec spec) {
    if (graph->status != RAMET_OK) return NULL;
    rmt_node node = {.op = op, .param_count = param_count, .spec = spec};
    node.more_count = input_count - rmt_min(input_count, RMT_MAX_INPUTS);
    node.more_inputs = rmt_arena_alloc(&graph->arena, node.more_count, sizeof *node.more_inputs);
    node.params = copy_list(graph, params, param_count);
    node.spec.shape = copy_list(graph, spec.shape, spec.rank);
    rmt_node *added = rmt_arena_alloc(&graph->arena, 1, sizeof *added);
    if (!added || !node.more_inputs || !node.params || !node.spec.shape) {
        graph->status = rmt_fail_memory(graph->err);
        return NULL;
    }
    node.birth = graph->node_count++;
    *added = node;
    return added;
}

static rmt_node *unvisited_input(rmt_node *node, size_t sort) {
    for (size_t i = 0; i < rmt_node_edges(node); i++) {
        rmt_node *input = *rmt_node_edge(node, i);
        if (input && input->visit != sort) return input;
    }
    return NULL;
}

static int by_birth(const void *a, const void *b) {
    size_t first = (*(rmt_node *const *)a)->birth, second = (*(rmt_node *const *)b)->birth;
    return (first > second) - (first < second);
}

/* Depth first. A node is on the stack or in the order but never in both, so the stack grows down from the end of the
 * same array. */
static void append_with_inputs(rmt_graph *graph, rmt_node *root) {
    if (root->visit == graph->sorts) return;
    rmt_node **nodes = graph->order.items;
    size_t top = graph->node_count;
    (nodes[--top] = root)->visit = graph->sorts;
    while (top < graph->node_count) {
        rmt_node *node = nodes[top], *input = unvisited_input(node, graph->sorts);
        if (input) {
            (nodes[--top] = input)->visit = graph->sorts;
            continue;
        }
        top++;
        node->uses = 0;
        nodes[graph->order.count++] = node;
        for (size_t i = 0; i < rmt_node_edges(node); i++)
            if (*rmt_node_edge(node, i)) (*rmt_node_edge(node, i))->uses++;
    }
}

ramet_status rmt_graph_sort(rmt_graph *graph) {
    RMT_TRY(graph->status);
    if (!rmt_vector_reserve(&graph->order, graph->node_count)) return graph->status = rmt_fail_memory(graph->err);
    graph->sorts++;
    graph->order.count = 0;
    append_with_inputs(graph, graph->output);
    if (graph->hidden) {
        append_with_inputs(graph, graph->hidden);
        graph->hidden->uses++; /* So that no fusion swallows it. */
    }
    rmt_node **nodes = graph->order.items;
    if (graph->keeps_order) qsort(nodes, graph->order.count, sizeof *nodes, by_birth);
    for (size_t n = 0; n < graph->order.count; n++) nodes[n]->index = n;
    return RAMET_OK;
}
