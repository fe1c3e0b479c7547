/* Passes that fit a graph to the way it will run: few rows of logits, and weights in panels. */
#include "program/passes.h"

static rmt_node *take_wanted(rmt_graph *graph, rmt_node *x) {
    rmt_node *wanted = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_WANTED);
    return rmt_emit(graph, RMT_OP_TAKE_ROWS, .inputs = {x, wanted});
}

ramet_status rmt_pass_keep_wanted_rows(rmt_graph *graph) {
    size_t count = graph->order.count;
    bool *on_all_rows = rmt_calloc(count, sizeof *on_all_rows);
    if (!on_all_rows) return rmt_fail_memory(graph->err);
    for (size_t n = count; n--;) {
        const rmt_node *node = graph->order.items[n];
        on_all_rows[n] |= node->op->ragged.crosses_rows || node->op == RMT_OP_INPUT || node == graph->hidden;
        for (size_t i = 0; i < RMT_MAX_INPUTS; i++)
            if (node->inputs[i]) on_all_rows[node->inputs[i]->index] |= on_all_rows[n];
    }
    for (size_t n = 0; n < count; n++) {
        rmt_node *node = graph->order.items[n];
        if (on_all_rows[n] || node->type.rows != RMT_ROWS_TOKENS) continue;
        node->type.rows = RMT_ROWS_WANTED;
        for (size_t i = 0; i < RMT_MAX_INPUTS; i++)
            if (node->inputs[i] && node->inputs[i]->type.rows == RMT_ROWS_TOKENS)
                node->inputs[i] = take_wanted(graph, node->inputs[i]);
    }
    rmt_free(on_all_rows);
    return rmt_pass_share(graph);
}

static rmt_node *packed_form(rmt_graph *graph, const rmt_node *constant, unsigned bits) {
    const rmt_stored *stored = &constant->attributes.stored;
    rmt_packed packed = {{stored},
                         1,
                         stored->rows,
                         1,
                         .layout = rmt_layout_for(stored, bits),
                         .origins = {{constant->name, 0, stored->rows, stored->rows}}};
    return rmt_emit(graph, RMT_OP_PACKED, .attributes.packed = packed);
}

static rmt_node *packed_linear(rmt_graph *graph, rmt_node *x, const rmt_node *constant, unsigned bits) {
    rmt_node *weights = packed_form(graph, constant, bits);
    if (weights && weights->attributes.packed.layout.bits)
        x = rmt_emit(graph, RMT_OP_QUANTIZE, .inputs = {x},
                     .attributes.block = weights->attributes.packed.layout.block);
    return rmt_emit(graph, RMT_OP_PACKED_LINEAR, .inputs = {x, weights});
}

static rmt_node *packed_stack(rmt_graph *graph, const rmt_stack *stack, unsigned bits) {
    const rmt_stored *first = stack->matrices;
    rmt_packed packed = {{first}, 1, first->rows, stack->count, .layout = rmt_layout_for(first, bits)};
    for (size_t i = 1; i < stack->count && graph->status == RAMET_OK; i++) {
        rmt_layout layout = rmt_layout_for(&stack->matrices[i], bits);
        if (!rmt_layout_merge(&packed.layout, &layout))
            graph->status = rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED, "experts 0 and %zu differ in type", i);
    }
    return rmt_emit(graph, RMT_OP_PACKED, .attributes.packed = packed);
}

static rmt_node *packed_experts(rmt_graph *graph, rmt_node experts, unsigned bits) {
    experts.op = RMT_OP_PACKED_EXPERTS;
    for (size_t i = RMT_EXPERT_GATE; i <= RMT_EXPERT_DOWN; i++)
        experts.inputs[i] = packed_stack(graph, &experts.inputs[i]->attributes.stack, bits);
    return rmt_graph_add(graph, &experts);
}

static bool is_tokens(const rmt_node *ids) {
    return (ids->op == RMT_OP_TAKE_ROWS ? ids->inputs[0] : ids)->attributes.input == RMT_INPUT_TOKENS;
}

/* The last product on the way to a node, which a bias, a factor or a cap may follow. */
static rmt_node *last_product(rmt_node *node) {
    while (node && node->op != RMT_OP_LINEAR && node->op != RMT_OP_PACKED_LINEAR) node = node->inputs[0];
    return node;
}

static void lower_linear(rmt_graph *graph, rmt_node *node, unsigned bits) {
    if (node && node->op == RMT_OP_LINEAR)
        rmt_node_become(node, packed_linear(graph, node->inputs[0], node->inputs[1], bits));
}

ramet_status rmt_pass_lower(rmt_graph *graph, unsigned bits) {
    /* An error in the embedding or the head reaches the logits undamped, so they never have fewer than 8 bits. A table
     * of positions is not quantised at all, and nor is a router, whose least error may choose another expert, or the
     * one column that weighs a shared expert. */
    unsigned vocabulary_bits = bits ? 8 : 0;
    if (graph->output != graph->hidden) lower_linear(graph, last_product(graph->output), vocabulary_bits);
    for (size_t n = graph->order.count; n--;) { /* Backwards, so that experts come before their router. */
        rmt_node *node = graph->order.items[n];
        if (node->op == RMT_OP_LINEAR) {
            lower_linear(graph, node, bits);
        } else if (node->op == RMT_OP_EXPERTS) {
            lower_linear(graph, last_product(node->inputs[RMT_EXPERT_SCORES]), 0);
            rmt_node_become(node, packed_experts(graph, *node, bits));
        } else if (node->op == RMT_OP_WEIGH_ROWS) {
            lower_linear(graph, last_product(node->inputs[1]), 0);
        } else if (node->op == RMT_OP_GATHER) {
            rmt_node *table = packed_form(graph, node->inputs[0], is_tokens(node->inputs[1]) ? vocabulary_bits : 0);
            rmt_node_become(node, rmt_emit(graph, RMT_OP_PACKED_GATHER, .inputs = {table, node->inputs[1]}));
        }
    }
    return rmt_pass_share(graph);
}
