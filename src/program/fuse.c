/* Fusions over the lowered graph. Each saves a pass over memory, or a meeting of the threads. */
#include "program/passes.h"

static rmt_packed *matrix_of(const rmt_node *product) { return &product->inputs[1]->attributes.packed; }

static bool is_plain_product(const rmt_node *node) {
    return node->op == RMT_OP_PACKED_LINEAR && !node->inputs[2] && matrix_of(node)->part_count == 1;
}

/* Adds a plain product's weights to `joint` as its next part, if one layout can hold both. */
static bool join(rmt_packed *joint, const rmt_node *product) {
    const rmt_packed *next = matrix_of(product);
    if (joint->part_count == RMT_MAX_PARTS || !rmt_layout_merge(&joint->layout, &next->layout)) return false;
    joint->parts[joint->part_count++] = next->parts[0];
    joint->columns += joint->gated ? 0 : next->columns;
    return true;
}

static rmt_node *product_with(rmt_graph *graph, rmt_node *x, const rmt_packed *matrix) {
    rmt_node *weights = rmt_emit(graph, RMT_OP_PACKED, .attributes.packed = *matrix);
    return rmt_emit(graph, RMT_OP_PACKED_LINEAR, .inputs = {x, weights});
}

/* The x of x * sigmoid(x), if nothing else needs it or the steps between. */
static rmt_node *silu_argument(const rmt_node *node) {
    for (size_t side = 0; side < 2 && node->op == RMT_OP_MUL && node->uses == 1; side++) {
        rmt_node *x = node->inputs[side], *sigmoid = node->inputs[!side];
        if (sigmoid->op == RMT_OP_SIGMOID && sigmoid->inputs[0] == x && sigmoid->uses == 1 && x->uses == 2) return x;
    }
    return NULL;
}

static void fuse_gate(rmt_graph *graph, rmt_node *node) {
    for (size_t side = 0; side < 2 && node->op == RMT_OP_MUL; side++) {
        rmt_node *gate = silu_argument(node->inputs[side]), *up = node->inputs[!side];
        if (!gate || !is_plain_product(gate) || !is_plain_product(up)) continue;
        rmt_packed joint = *matrix_of(gate);
        joint.gated = true;
        if (up->uses == 1 && up->inputs[0] == gate->inputs[0] && join(&joint, up))
            rmt_node_become(node, product_with(graph, gate->inputs[0], &joint));
    }
}

static void fuse_addend(rmt_graph *graph, rmt_node *node) {
    for (size_t side = 0; side < 2 && node->op == RMT_OP_ADD; side++) {
        rmt_node product = *node->inputs[side];
        if (product.op != RMT_OP_PACKED_LINEAR || product.uses != 1 || product.inputs[3]) continue;
        product.inputs[product.inputs[2] ? 3 : 2] = node->inputs[!side];
        rmt_node_become(node, rmt_graph_add(graph, &product));
    }
}

static void fuse_quantize(rmt_graph *graph, rmt_node *node) {
    if (node->op != RMT_OP_QUANTIZE || node->inputs[0]->op != RMT_OP_RMS_NORM || node->inputs[0]->uses != 1) return;
    rmt_node norm = *node->inputs[0];
    norm.attributes.norm.block = node->attributes.block;
    rmt_node_become(node, rmt_graph_add(graph, &norm));
}

/* Products of one input, such as Q, K and V, become slices of one product. */
static ramet_status fuse_siblings(rmt_graph *graph) {
    struct siblings {
        rmt_packed joint;
        rmt_node *products[RMT_MAX_PARTS];
    } *by_input = rmt_calloc(graph->order.count, sizeof *by_input);
    if (!by_input) return rmt_fail_memory(graph->err);
    for (size_t n = 0; n < graph->order.count; n++) {
        rmt_node *node = graph->order.items[n];
        if (!is_plain_product(node)) continue;
        struct siblings *group = &by_input[node->inputs[0]->index];
        if (!group->joint.part_count) group->joint = *matrix_of(node);
        else if (!join(&group->joint, node)) continue;
        group->products[group->joint.part_count - 1] = node;
    }
    for (size_t n = 0; n < graph->order.count; n++) {
        const struct siblings *group = &by_input[n];
        if (group->joint.part_count < 2) continue;
        rmt_node *whole = product_with(graph, graph->order.items[n], &group->joint);
        for (size_t i = 0, start = 0; i < group->joint.part_count; start += group->joint.parts[i++]->rows)
            rmt_node_become(group->products[i], rmt_emit(graph, RMT_OP_SLICE, .inputs = {whole},
                                                         .attributes.slice = {start, group->joint.parts[i]->rows}));
    }
    rmt_free(by_input);
    return rmt_graph_sort(graph);
}

static ramet_status fuse_each(rmt_graph *graph, void (*fuse)(rmt_graph *, rmt_node *)) {
    for (size_t n = 0; n < graph->order.count; n++) fuse(graph, graph->order.items[n]);
    return rmt_graph_sort(graph);
}

ramet_status rmt_pass_fuse(rmt_graph *graph) {
    RMT_TRY(fuse_each(graph, fuse_gate));
    RMT_TRY(fuse_siblings(graph));
    RMT_TRY(fuse_each(graph, fuse_addend));
    return fuse_each(graph, fuse_quantize);
}
