/* Passes that turn a decoder's plain graph into the one that runs. They follow edges and attributes only, and no fusion
 * changes a bit of any result. Each leaves the graph sorted. */
#ifndef RMT_PROGRAM_PASSES_H
#define RMT_PROGRAM_PASSES_H

#include "tensor/graph.h"

static inline rmt_attribute_key rmt_attribute_key_of(const rmt_node *node) {
    return node->op->ragged.key ? node->op->ragged.key(node) : (rmt_attribute_key){0};
}

/* Merges nodes that compute the same thing. This is also what lets one matrix serve as embedding and as output head. */
ramet_status rmt_pass_share(rmt_graph *graph);

/* Runs the output head and most of the last layer on the wanted rows alone: all that neither the hidden rows depend on,
 * nor an op that crosses rows. */
ramet_status rmt_pass_keep_wanted_rows(rmt_graph *graph);

/* Replaces linear and gather by their packed forms. With `bits` 4 or 8, float weights will be quantised. */
ramet_status rmt_pass_lower(rmt_graph *graph, unsigned bits);

/* Joins gate, up and activation; products of one input; a product, what is added to it and its activation; a norm
 * and its quantising. */
ramet_status rmt_pass_fuse(rmt_graph *graph);

/* Makes `node`, with all the edges that lead to it, stand for `replacement`, which may be NULL after a failure. */
static inline void rmt_node_become(rmt_node *node, const rmt_node *replacement) {
    if (!replacement) return;
    node->op = replacement->op;
    node->attributes = replacement->attributes;
    memcpy(node->inputs, replacement->inputs, sizeof node->inputs);
}

#endif
