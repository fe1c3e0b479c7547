/* Fusions over the lowered graph. Each saves a pass over memory, or a meeting of the threads. */
#include "program/passes.h"
#include "tensor/call.h"

static rmt_packed *matrix_of(const rmt_node *product) { return &product->inputs[1]->attributes.packed; }

static bool is_plain_product(const rmt_node *node) {
    return node->op == RMT_OP_PACKED_LINEAR && !node->inputs[2] && matrix_of(node)->part_count == 1;
}

/* Adds a plain product's weights to `joint` as its next part, if one layout can hold both. */
static bool join(rmt_packed *joint, const rmt_node *product) {
    const rmt_packed *next = matrix_of(product);
    if (joint->part_count == RMT_MAX_PARTS || !rmt_layout_merge(&joint->layout, &next->layout)) return false;
    joint->origins[joint->part_count] = next->origins[0];
    joint->parts[joint->part_count++] = next->parts[0];
    joint->columns += joint->gated ? 0 : next->columns;
    return true;
}

static rmt_node *product_with(rmt_graph *graph, rmt_node *x, const rmt_packed *matrix) {
    rmt_node *weights = rmt_emit(graph, RMT_OP_PACKED, .attributes.packed = *matrix);
    return rmt_emit(graph, RMT_OP_PACKED_LINEAR, .inputs = {x, weights});
}

static rmt_node *activated(rmt_graph *graph, const rmt_node *product, rmt_activation activation) {
    if (!product) return NULL;
    rmt_node fused = *product;
    fused.attributes.product.is_activated = true;
    fused.attributes.product.activation = activation;
    return rmt_graph_add(graph, &fused);
}

/* x * sigmoid(x), which is how ONNX spells SiLU. */
static void fuse_silu(rmt_graph *graph, rmt_node *node) {
    for (size_t side = 0; side < 2 && node->op == RMT_OP_MUL; side++) {
        rmt_node *x = node->inputs[side], *sigmoid = node->inputs[!side];
        if (sigmoid->op == RMT_OP_ACTIVATE && sigmoid->attributes.activation == RMT_SIGMOID && sigmoid->inputs[0] == x)
            rmt_node_become(node, rmt_emit(graph, RMT_OP_ACTIVATE, .inputs = {x}, .attributes.activation = RMT_SILU));
    }
}

/* The gate and the up of a gated product, if nothing else needs them or the step between. */
static bool find_gate(const rmt_node *node, size_t side, rmt_node **gate, rmt_node **up) {
    const rmt_node *factor = node->inputs[side];
    if (node->op != RMT_OP_MUL || factor->op != RMT_OP_ACTIVATE || factor->uses != 1) return false;
    *gate = factor->inputs[0];
    *up = node->inputs[!side];
    return (*gate)->uses == 1 && (*up)->uses == 1 && (*gate)->inputs[0] == (*up)->inputs[0];
}

/* Makes a slice of a plain product the product with those rows of the weights. */
static void narrow_product(rmt_graph *graph, rmt_node *slice) {
    const rmt_node *whole = slice->inputs[0];
    rmt_packed matrix = *matrix_of(whole);
    rmt_stored rows = rmt_stored_rows(matrix.parts[0], slice->attributes.slice.start, slice->attributes.slice.width, 1);
    const rmt_node *constant = rmt_emit(graph, RMT_OP_CONSTANT, .attributes.stored = rows);
    if (!constant) return;
    matrix.parts[0] = &constant->attributes.stored;
    matrix.columns = matrix.origins[0].rows = rows.rows;
    matrix.origins[0].first += slice->attributes.slice.start;
    rmt_node_become(slice, product_with(graph, whole->inputs[0], &matrix));
}

static void fuse_gate(rmt_graph *graph, rmt_node *node) {
    rmt_node *gate = NULL, *up = NULL;
    for (size_t side = 0; side < 2; side++) {
        if (!find_gate(node, side, &gate, &up)) continue;
        const rmt_node *both = gate->inputs[0]; /* Some checkpoints store the two as one matrix. */
        if (gate->op == RMT_OP_SLICE && up->op == RMT_OP_SLICE && is_plain_product(both) && both->uses == 2) {
            narrow_product(graph, gate);
            narrow_product(graph, up);
        }
        if (!is_plain_product(gate) || !is_plain_product(up)) continue;
        rmt_packed joint = *matrix_of(gate);
        joint.gated = true;
        rmt_activation activation = node->inputs[side]->attributes.activation;
        if (join(&joint, up))
            rmt_node_become(node, activated(graph, product_with(graph, gate->inputs[0], &joint), activation));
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

/* It follows the addends, and so is fused after them. */
static void fuse_activation(rmt_graph *graph, rmt_node *node) {
    if (node->op != RMT_OP_ACTIVATE) return;
    const rmt_node *product = node->inputs[0];
    if (product->op == RMT_OP_PACKED_LINEAR && product->uses == 1 && !product->attributes.product.is_activated)
        rmt_node_become(node, activated(graph, product, node->attributes.activation));
}

static bool is_norm(const rmt_node *node) { return node->op == RMT_OP_RMS_NORM || node->op == RMT_OP_LAYER_NORM; }

static void fuse_quantize(rmt_graph *graph, rmt_node *node) {
    if (node->op != RMT_OP_QUANTIZE || !is_norm(node->inputs[0]) || node->inputs[0]->uses != 1) return;
    rmt_node norm = *node->inputs[0];
    norm.attributes.norm.block = node->attributes.block;
    rmt_node_become(node, rmt_graph_add(graph, &norm));
}

typedef struct {
    rmt_packed joint;
    rmt_node *products[RMT_MAX_PARTS];
    rmt_node *sums[RMT_MAX_PARTS]; /* Where a product's one use is to have a bias added. */
} siblings;

static void note_bias(siblings *by_input, rmt_node *node) {
    for (size_t side = 0; side < 2 && node->op == RMT_OP_ADD; side++) {
        const rmt_node *product = node->inputs[side];
        if (!is_plain_product(product) || product->uses != 1 || !rmt_is_vector(node->inputs[!side])) continue;
        siblings *group = &by_input[product->inputs[0]->index];
        for (size_t i = 0; i < group->joint.part_count; i++)
            if (group->products[i] == product) group->sums[i] = node;
    }
}

/* The siblings' biases side by side. NULL unless each has one. */
static rmt_node *joint_bias(rmt_graph *graph, const siblings *group) {
    for (size_t i = 0; i < group->joint.part_count; i++)
        if (!group->sums[i] || group->sums[i] == graph->hidden || group->sums[i] == graph->output) return NULL;
    float *values = rmt_arena_alloc(&graph->arena, group->joint.columns, sizeof *values), *next = values;
    for (size_t i = 0; values && i < group->joint.part_count; i++) {
        const rmt_stored *bias =
            &group->sums[i]->inputs[group->sums[i]->inputs[0] == group->products[i]]->attributes.stored;
        for (size_t k = 0; k < bias->depth; k++)
            *next++ = rmt_load_float(bias->dtype, bias->data, rmt_stored_index(bias, 0, k));
    }
    if (!values) graph->status = rmt_fail_memory(graph->err);
    return rmt_emit(graph, RMT_OP_CONSTANT,
                    .attributes.stored = {.rows = 1, .depth = group->joint.columns, .data = values, .dtype = RMT_F32});
}

/* Products of one input, such as Q, K and V, become slices of one product. */
static ramet_status fuse_siblings(rmt_graph *graph) {
    siblings *by_input = rmt_calloc(graph->order.count, sizeof *by_input);
    if (!by_input) return rmt_fail_memory(graph->err);
    for (size_t n = 0; n < graph->order.count; n++) {
        rmt_node *node = graph->order.items[n];
        note_bias(by_input, node);
        if (!is_plain_product(node) || node == graph->hidden) continue;
        siblings *group = &by_input[node->inputs[0]->index];
        if (!group->joint.part_count) group->joint = *matrix_of(node);
        else if (!join(&group->joint, node)) continue;
        group->products[group->joint.part_count - 1] = node;
    }
    for (size_t n = 0; n < graph->order.count; n++) {
        const siblings *group = &by_input[n];
        if (group->joint.part_count < 2) continue;
        rmt_node *whole = product_with(graph, graph->order.items[n], &group->joint), *bias = joint_bias(graph, group);
        if (bias) whole = rmt_emit(graph, RMT_OP_ADD, .inputs = {whole, bias});
        for (size_t i = 0, start = 0; i < group->joint.part_count; start += group->joint.parts[i++]->rows)
            rmt_node_become(bias ? group->sums[i] : group->products[i],
                            rmt_emit(graph, RMT_OP_SLICE, .inputs = {whole},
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
    RMT_TRY(fuse_each(graph, fuse_silu));
    RMT_TRY(fuse_each(graph, fuse_gate));
    RMT_TRY(fuse_siblings(graph));
    RMT_TRY(fuse_each(graph, fuse_addend));
    RMT_TRY(fuse_each(graph, fuse_activation));
    return fuse_each(graph, fuse_quantize);
}
