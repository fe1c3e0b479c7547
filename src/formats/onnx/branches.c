/* The two uses that decoders make of If. */
#include "formats/onnx/traced/traced.h"

static const rmt_onnx_attribute *branch_of(const rmt_onnx_node *node, bool which) {
    for (size_t i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, which ? "then_branch" : "else_branch") == 0) return &node->attributes[i];
    return NULL;
}

static ramet_status read_branch(rmt_onnx_model *model, const rmt_onnx_node *node, bool which, rmt_onnx_model *branch,
                                ramet_error *err) {
    const rmt_onnx_attribute *attribute = branch_of(node, which);
    if (!attribute) return rmt_fail(err, RAMET_ERR_FORMAT, "an If lacks a branch");
    RMT_TRY(rmt_onnx_subgraph_read(model, attribute, branch, err));
    if (branch->outputs.count == node->outputs.count) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_FORMAT, "an If has %zu outputs, and its branch %zu", node->outputs.count,
                    branch->outputs.count);
}

/* ---- A whole model in each branch: one for the first tokens, and one that takes a past ---- */

const rmt_onnx_node *rmt_onnx_find_if(const rmt_onnx_model *model, const char *condition) {
    for (const rmt_onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        if (strcmp(node->type, "If") == 0 && node->inputs.count == 1 && strcmp(node->inputs.items[0], condition) == 0)
            return node;
    return NULL;
}

ramet_status rmt_onnx_take_branch(rmt_onnx_model *model, const rmt_onnx_node *fork, bool which, ramet_error *err) {
    rmt_onnx_model branch;
    RMT_TRY(read_branch(model, fork, which, &branch, err));
    rmt_onnx_node *nodes =
        rmt_arena_alloc(&model->arena, model->node_count + branch.node_count + fork->outputs.count, sizeof *nodes);
    rmt_onnx_tensor *tensors =
        rmt_arena_alloc(&model->arena, model->initializer_count + branch.initializer_count, sizeof *tensors);
    if (!nodes || !tensors) return rmt_fail_memory(err);
    memcpy(tensors, model->initializers, model->initializer_count * sizeof *tensors);
    memcpy(tensors + model->initializer_count, branch.initializers, branch.initializer_count * sizeof *tensors);
    model->initializers = tensors;
    model->initializer_count += branch.initializer_count;

    size_t count = 0;
    for (const rmt_onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++) {
        if (node != fork) nodes[count++] = *node;
        for (size_t i = 0; node == fork && i < branch.node_count; i++) nodes[count++] = branch.nodes[i];
        for (size_t i = 0; node == fork && i < fork->outputs.count; i++)
            if (strcmp(branch.outputs.items[i], fork->outputs.items[i]) != 0)
                nodes[count++] = (rmt_onnx_node){fork->name, "", "Identity", .inputs = {&branch.outputs.items[i], 1},
                                                 .outputs = {&fork->outputs.items[i], 1}};
    }
    model->nodes = nodes;
    model->node_count = count;
    return RAMET_OK;
}

/* ---- Rotary tables for long sequences in one branch, and for short ones in the other ---- */

static const rmt_onnx_tensor *constant_named(const rmt_onnx_model *branch, const char *name) {
    for (size_t i = 0; i < branch->initializer_count; i++)
        if (strcmp(branch->initializers[i].name, name) == 0) return &branch->initializers[i];
    for (const rmt_onnx_node *node = branch->nodes; node < branch->nodes + branch->node_count; node++)
        if (strcmp(node->type, "Constant") == 0 && node->attribute_count == 1 && node->outputs.count == 1 &&
            strcmp(node->outputs.items[0], name) == 0)
            return node->attributes[0].tensor;
    return NULL;
}

static rmt_node *table_of(rmt_onnx_step *step, const rmt_onnx_model *branch, size_t output) {
    const rmt_onnx_tensor *tensor =
        output < branch->outputs.count ? constant_named(branch, branch->outputs.items[output]) : NULL;
    if (!rmt_onnx_supported(step, tensor, "a branch that computes anything is not supported")) return NULL;
    rmt_onnx_step loading = *step;
    loading.inputs[0] = rmt_onnx_load(step->package, step->graph, tensor);
    return rmt_onnx_matrix(&loading, 0, false);
}

/* The short table is looked up for every row, even where that is not used. */
static rmt_node *padded(rmt_graph *graph, rmt_node *table, size_t rows) {
    rmt_stored stored = table->attributes.stored;
    size_t row_bytes = stored.depth * rmt_dtype_size(stored.dtype);
    uint8_t *data = stored.rows < rows ? rmt_onnx_allocate(graph, rows, row_bytes) : NULL;
    if (!data) return table;
    stored.data = memcpy(data, stored.data, stored.rows * row_bytes);
    stored.rows = rows;
    return rmt_emit(graph, RMT_OP_CONSTANT, .attributes.stored = stored);
}

void rmt_import_if(rmt_onnx_step *step) {
    rmt_graph *graph = step->graph;
    size_t long_after = step->inputs[0].kind == RMT_ONNX_KNOWN ? step->inputs[0].probed->longer_than : 0;
    if (!rmt_onnx_supported(step, long_after, "operator If is not supported, but to choose tables by the length"))
        return;
    rmt_onnx_model branches[2] = {0};
    for (size_t i = 0; i < 2 && rmt_onnx_attribute_of(step, i ? "then_branch" : "else_branch", RMT_ONNX_GRAPH); i++)
        graph->status = read_branch(step->model, step->node, i, &branches[i], graph->err);
    if (!rmt_onnx_valid(step, branch_of(step->node, false) && branch_of(step->node, true), "it lacks a branch")) return;

    rmt_node *positions = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS);
    rmt_node *is_long = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_IS_LONG);
    for (size_t i = 0; i < step->node->outputs.count; i++) {
        rmt_node *when_short = table_of(step, &branches[0], i), *when_long = table_of(step, &branches[1], i);
        if (!when_short || !when_long ||
            !rmt_onnx_valid(step, when_short->type.rows >= long_after, "the short table has too few rows"))
            return;
        when_short =
            rmt_emit(graph, RMT_OP_GATHER, .inputs = {padded(graph, when_short, when_long->type.rows), positions});
        when_long = rmt_emit(graph, RMT_OP_GATHER, .inputs = {when_long, positions});
        step->outputs[i] =
            (rmt_onnx_value){.kind = RMT_ONNX_TABLE,
                             .node = rmt_emit(graph, RMT_OP_BY_LENGTH, .inputs = {is_long, when_short, when_long},
                                              .attributes.long_after = long_after)};
    }
}
