/* The places in a model's graph that a head is joined to, found by their edges whatever file it came from. */
#include "formats/heads/reader.h"

static bool is_norm(const rmt_node *node) { return node->op == RMT_OP_RMS_NORM || node->op == RMT_OP_LAYER_NORM; }

static rmt_node *product_before(rmt_node *node) {
    while (node && node->op != RMT_OP_LINEAR) node = node->inputs[0];
    return node;
}

/* From an op that mixes rows, back past its projection and the norm before that, to the residual. */
static rmt_node *residual_before(rmt_node *mixer) {
    rmt_node *node = product_before(mixer);
    while (node && !is_norm(node)) node = node->inputs[0];
    return node ? node->inputs[0] : NULL;
}

/* What goes into a layer; past the last, NULL. Sets `count` to the layers that it went through. */
static rmt_node *layer_input(const rmt_graph *model, size_t layer, size_t *count) {
    rmt_node *last = NULL;
    *count = 0;
    for (size_t n = 0; n < model->order.count; n++) {
        rmt_node *node = model->order.items[n], *input = node->op->ragged.crosses_rows ? residual_before(node) : NULL;
        if (!input || input == last) continue; /* A layer may mix rows twice. */
        if ((*count)++ == layer) return input;
        last = input;
    }
    return NULL;
}

static ramet_status tap_layers(const rmt_taps *taps, rmt_graph *model) {
    size_t layers = 0;
    layer_input(model, SIZE_MAX, &layers);
    const size_t *chosen = taps->is_named ? taps->layers : (const size_t[]){2, layers / 2, layers - 3};
    rmt_node joined = {.op = RMT_OP_JOIN};
    for (size_t i = 0; i < RMT_HEAD_TAPS; i++)
        if (!(joined.inputs[i] = layer_input(model, chosen[i], &(size_t){0})))
            return rmt_fail(model->err, RAMET_ERR_FORMAT, "the draft head reads layer %zd, but the model has %zu",
                            (ssize_t)chosen[i], layers);
    model->hidden = rmt_graph_add(model, &joined);
    return model->status;
}

ramet_status rmt_taps_apply(const rmt_taps *taps, rmt_graph *model) {
    if (taps->kind == RMT_TAP_NONE) return RAMET_OK;
    RMT_TRY(rmt_graph_sort(model));
    if (model->hidden || !rmt_model_embedding(model) || !rmt_model_output_head(model))
        return rmt_fail(model->err, RAMET_ERR_UNSUPPORTED,
                        "a draft head needs a decoder with an embedding and an output head");
    if (taps->kind == RMT_TAP_LAYERS) return tap_layers(taps, model);
    model->hidden = product_before(model->output)->inputs[0];
    return RAMET_OK;
}

const rmt_node *rmt_model_embedding(const rmt_graph *model) {
    for (size_t n = 0; n < model->order.count; n++) {
        const rmt_node *node = model->order.items[n];
        if (node->op == RMT_OP_GATHER && node->inputs[1]->attributes.input == RMT_INPUT_TOKENS) return node->inputs[0];
    }
    return NULL;
}

const rmt_node *rmt_model_output_head(const rmt_graph *model) {
    const rmt_node *product = product_before(model->output);
    return product ? product->inputs[1] : NULL;
}
