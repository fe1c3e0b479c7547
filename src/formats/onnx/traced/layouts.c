/* Two arrangements of activations that are rows after all: channels before tokens, as convolutions take them, and the
 * same range of every head. */
#include "formats/onnx/traced/traced.h"
#include "tensor/recurrent/recurrent.h"

rmt_node *rmt_onnx_channels(rmt_onnx_step *step, size_t input) {
    const rmt_onnx_probed *x = step->inputs[input].probed;
    if (step->inputs[input].kind != RMT_ONNX_ARRANGED || x->at[0]->rank != 3) return NULL;
    ramet_tensor *at[RMT_LABELLED_PROBES];
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++) at[p] = ramet_matrix_transpose(step->prober->exec, x->at[p]);
    rmt_onnx_value rows = rmt_labels_value(step, at, x->factor);
    return rows.kind == RMT_ONNX_ROWS ? rows.node : NULL;
}

rmt_onnx_value rmt_onnx_channels_result(rmt_onnx_step *step, rmt_node *rows) {
    ramet_tensor *at[RMT_LABELLED_PROBES] = {NULL};
    if (!rows || !rmt_labels_new(step, rows, rows->type.width, at)) return (rmt_onnx_value){0};
    ramet_exec *exec = step->prober->exec;
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++)
        at[p] = ramet_expand_dims(exec, ramet_matrix_transpose(exec, at[p]), 0);
    return rmt_labels_value(step, at, 1);
}

bool rmt_channels_multiply(rmt_onnx_step *step) {
    rmt_node *a = rmt_onnx_channels(step, 0), *b = rmt_onnx_channels(step, 1);
    if (a && b) step->outputs[0] = rmt_onnx_channels_result(step, rmt_emit(step->graph, RMT_OP_MUL, .inputs = {a, b}));
    return a && b;
}

rmt_node *rmt_labels_head_ranges(rmt_onnx_step *step, ramet_tensor *const at[RMT_LABELLED_PROBES], float factor) {
    size_t width = (size_t)at[0]->shape[2], run = 1;
    const int64_t *labels = rmt_labels_read(step, at[0]);
    while (labels && run < width && labels[run] == labels[run - 1] + 1) run++;
    if (!labels || run >= width || width % run || (size_t)at[1]->shape[2] != width) return NULL;
    rmt_label first = rmt_label_of(step, labels[0]);
    size_t head_size = rmt_label_of(step, labels[run]).feature - first.feature, heads = width / run;
    if (!first.node || head_size <= run || head_size > first.node->type.width / heads) return NULL;
    for (size_t p = 0; p < RMT_LABELLED_PROBES; p++) {
        if (!(labels = rmt_labels_read(step, at[p]))) return NULL;
        for (size_t i = 0; i < at[p]->size; i++) {
            size_t feature = first.feature + i % width / run * head_size + i % run;
            if (!rmt_label_is(step, labels[i], (rmt_label){first.node, i / width, feature, false})) return NULL;
        }
    }
    rmt_features all = {first.node, rmt_min(first.feature, first.node->type.width - heads * head_size),
                        heads * head_size};
    return rmt_emit_slice_heads(step->graph, rmt_features_emit(step, all, factor), head_size, first.feature - all.start,
                                run);
}
