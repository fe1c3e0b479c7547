/* Common subexpressions. */
#include "program/passes.h"

#include <xxhash.h>

static uint64_t hash_of(const rmt_node *node) {
    rmt_attribute_key key = rmt_attribute_key_of(node);
    uint64_t hash = XXH3_64bits_withSeed(&key, sizeof key, (uintptr_t)node->op);
    hash = XXH3_64bits_withSeed(node->inputs, sizeof node->inputs, hash);
    hash = XXH3_64bits_withSeed(node->more_inputs, node->more_count * sizeof *node->more_inputs, hash);
    return XXH3_64bits_withSeed(node->params, node->param_count * sizeof *node->params, hash);
}

static bool same_items(const void *a, size_t a_count, const void *b, size_t b_count, size_t size) {
    return a_count == b_count && (!a_count || memcmp(a, b, a_count * size) == 0);
}

static bool are_twins(const rmt_node *a, const rmt_node *b) {
    rmt_attribute_key a_key = rmt_attribute_key_of(a), b_key = rmt_attribute_key_of(b);
    return a->op == b->op && a->no_grad == b->no_grad && memcmp(&a_key, &b_key, sizeof a_key) == 0 &&
           memcmp(a->inputs, b->inputs, sizeof a->inputs) == 0 &&
           same_items(a->more_inputs, a->more_count, b->more_inputs, b->more_count, sizeof *a->more_inputs) &&
           same_items(a->params, a->param_count, b->params, b->param_count, sizeof *a->params);
}

/* The first twin of `node` that an open-addressed table was asked for. */
static rmt_node *first_twin(rmt_node **table, size_t size, rmt_node *node) {
    size_t i = hash_of(node) % size;
    while (table[i] && !are_twins(table[i], node)) i = (i + 1) % size;
    if (!table[i]) table[i] = node;
    return table[i];
}

ramet_status rmt_pass_share(rmt_graph *graph) {
    RMT_TRY(rmt_graph_sort(graph));
    size_t count = graph->order.count;
    rmt_node **kept = rmt_calloc(3 * count, sizeof *kept); /* What stands for each node, and then the table. */
    if (!kept) return rmt_fail_memory(graph->err);
    for (size_t n = 0; n < count; n++) {
        rmt_node *node = graph->order.items[n];
        for (size_t i = 0; i < rmt_node_input_count(node); i++)
            *rmt_node_edge(node, i) = kept[rmt_node_input(node, i)->index];
        kept[n] = node->is_pinned ? node : first_twin(kept + count, 2 * count, node);
    }
    graph->output = kept[graph->output->index];
    if (graph->hidden) graph->hidden = kept[graph->hidden->index];
    rmt_free(kept);
    return rmt_graph_sort(graph);
}
