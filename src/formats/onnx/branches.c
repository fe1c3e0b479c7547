#include "formats/onnx/branches.h"

ramet_status rmt_onnx_read_branch(rmt_onnx_model *model, const rmt_onnx_node *fork, bool which, rmt_onnx_model *branch,
                                  ramet_error *err) {
    const rmt_onnx_attribute *attribute = rmt_onnx_find_attribute(fork, which ? "then_branch" : "else_branch");
    if (!attribute) return rmt_fail(err, RAMET_ERR_FORMAT, "an If lacks a branch");
    RMT_TRY(rmt_onnx_subgraph_read(model, attribute, branch, err));
    if (branch->outputs.count == fork->outputs.count) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_FORMAT, "an If has %zu outputs, and its branch %zu", fork->outputs.count,
                    branch->outputs.count);
}

const rmt_onnx_node *rmt_onnx_find_if(const rmt_onnx_model *model, const char *condition) {
    for (const rmt_onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        if (rmt_onnx_is(node, "If") && node->inputs.count == 1 && strcmp(node->inputs.items[0], condition) == 0)
            return node;
    return NULL;
}

ramet_status rmt_onnx_take_branch(rmt_onnx_model *model, const rmt_onnx_node *fork, bool which, ramet_error *err) {
    rmt_onnx_model branch;
    RMT_TRY(rmt_onnx_read_branch(model, fork, which, &branch, err));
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
