/* The If by which a decoder chooses its rotary tables: for long sequences in one branch, and short ones in the other.
 */
#include "formats/onnx/branches.h"
#include "formats/onnx/traced/traced.h"

/* Notes a comparison of the sequence's length with a constant. */
void rmt_import_greater(rmt_onnx_step *step) {
    rmt_import_known(step);
    ramet_tensor *length[RMT_PROBES], *bound[RMT_PROBES];
    if (step->inputs[1].kind != RMT_ONNX_CONSTANT || !rmt_probe_known(step, 0, length) ||
        !rmt_probe_known(step, 1, bound))
        return;
    ramet_exec *exec = step->prober->exec;
    for (size_t p = 0; p < RMT_PROBES; p++) {
        rmt_probe probe = step->prober->probes[p];
        if (length[p]->size != 1 || ramet_item(exec, length[p]) != (double)(probe.past + probe.tokens)) return;
    }
    double most = bound[0]->size == 1 ? ramet_item(exec, bound[0]) : 0;
    rmt_onnx_probed noted = *step->outputs[0].probed;
    noted.longer_than = most >= 1 && most <= RMT_MAX_CONTEXT ? (size_t)most : 0;
    step->outputs[0] = rmt_probed_value(step, RMT_ONNX_KNOWN, &noted);
}

static const rmt_onnx_tensor *constant_named(const rmt_onnx_model *branch, const char *name) {
    for (size_t i = 0; i < branch->initializer_count; i++)
        if (strcmp(branch->initializers[i].name, name) == 0) return &branch->initializers[i];
    for (const rmt_onnx_node *node = branch->nodes; node < branch->nodes + branch->node_count; node++)
        if (rmt_onnx_is(node, "Constant") && node->attribute_count == 1 && node->outputs.count == 1 &&
            strcmp(node->outputs.items[0], name) == 0)
            return node->attributes[0].tensor;
    return NULL;
}

static rmt_node *table_of(rmt_onnx_step *step, const rmt_onnx_model *branch, size_t output) {
    const rmt_onnx_tensor *tensor =
        output < branch->outputs.count ? constant_named(branch, branch->outputs.items[output]) : NULL;
    if (!rmt_onnx_supported(step, tensor, "a branch that computes anything is not supported")) return NULL;
    rmt_onnx_step loading = *step;
    loading.inputs[0] = rmt_onnx_load(step, tensor);
    return rmt_onnx_matrix(&loading, 0, false);
}

/* The short table is looked up for every row, even where that is not used. */
static rmt_node *padded(rmt_onnx_step *step, rmt_node *table, size_t rows) {
    rmt_stored stored = table->attributes.stored;
    size_t row_bytes = stored.depth * rmt_dtype_size(stored.dtype);
    uint8_t *data = stored.rows < rows ? rmt_onnx_allocate(step, rows, row_bytes) : NULL;
    if (!data) return table;
    stored.data = memcpy(data, stored.data, stored.rows * row_bytes);
    stored.rows = rows;
    return rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = stored);
}

void rmt_import_if(rmt_onnx_step *step) {
    rmt_graph *graph = step->graph;
    size_t long_after = step->inputs[0].kind == RMT_ONNX_KNOWN ? step->inputs[0].probed->longer_than : 0;
    if (!rmt_onnx_supported(step, long_after, "operator If is not supported, but to choose tables by the length"))
        return;
    rmt_onnx_model branches[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        rmt_onnx_attribute_of(step, i ? "then_branch" : "else_branch", RMT_ONNX_GRAPH);
        if (rmt_onnx_ok(step))
            graph->status = rmt_onnx_read_branch(step->model, step->node, i, &branches[i], graph->err);
    }
    if (!rmt_onnx_ok(step)) return;

    rmt_node *positions = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_POSITIONS);
    rmt_node *is_long = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_IS_LONG);
    for (size_t i = 0; i < step->node->outputs.count; i++) {
        rmt_node *when_short = table_of(step, &branches[0], i), *when_long = table_of(step, &branches[1], i);
        if (!when_short || !when_long ||
            !rmt_onnx_valid(step, when_short->type.rows >= long_after, "the short table has too few rows"))
            return;
        when_short =
            rmt_emit(graph, RMT_OP_GATHER, .inputs = {padded(step, when_short, when_long->type.rows), positions});
        when_long = rmt_emit(graph, RMT_OP_GATHER, .inputs = {when_long, positions});
        step->outputs[i] =
            (rmt_onnx_value){.kind = RMT_ONNX_TABLE,
                             .node = rmt_emit(graph, RMT_OP_BY_LENGTH, .inputs = {is_long, when_short, when_long},
                                              .attributes.long_after = long_after)};
    }
}
