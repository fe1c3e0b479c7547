/* The ops by which a model takes in another's hidden rows: given and join. */
#include "tensor/call.h"
#include "tensor/core/tensor.h"

static ramet_status shape_given(rmt_node *node, ramet_error *err) {
    size_t width = node->attributes.slice.width;
    RMT_DEMAND(width && width <= RMT_MAX_WIDTH, "rows of %zu cannot be given", width);
    node->type = (rmt_type){RMT_F32, RMT_ROWS_TOKENS, width};
    return RAMET_OK;
}

static void run_given(const rmt_call *call) {
    size_t start = call->node->attributes.slice.start, bytes = call->node->type.width * sizeof(float);
    const rmt_sequence *sequence = call->batch->sequences;
    for (size_t first = 0; first < call->rows; first += sequence++->rows)
        for (size_t row = 0; row < sequence->rows; row++)
            memcpy(rmt_row(call->out, first + row), (const float *)rmt_row(sequence->given, row) + start, bytes);
}

static ramet_status shape_join(rmt_node *node, ramet_error *err) {
    size_t count = rmt_node_input_count(node), width = 0;
    RMT_TRY(rmt_expect_activations(node, count, err));
    for (size_t i = 0; i < count; i++) width += node->inputs[i]->type.width;
    RMT_DEMAND(width <= RMT_MAX_WIDTH, "its rows would have %zu features; the limit is %d", width, RMT_MAX_WIDTH);
    node->type = (rmt_type){RMT_F32, rmt_node_input(node, 0)->type.rows, width};
    return RAMET_OK;
}

static void run_join(const rmt_call *call) {
    for (size_t row = 0; row < call->rows; row++) {
        float *out = rmt_row(call->out, row);
        for (size_t i = 0; i < rmt_node_input_count(call->node); i++) {
            size_t width = call->node->inputs[i]->type.width;
            memcpy(out, rmt_row(call->inputs[i], row), width * sizeof *out);
            out += width;
        }
    }
}

RMT_MEANING(join) { return ramet_concat(exec, x, rmt_node_input_count(node), 1); }

RMT_KEY(given_key, a->slice.start, a->slice.width)

/* The caller gives every row, so none may be left out. */
RMT_DEFINE_OP(RMT_OP_GIVEN, "given", 0, 0, .ragged = {shape_given, run_given, .key = given_key, .crosses_rows = true});
RMT_DEFINE_OP(RMT_OP_JOIN, "join", 2, RMT_MAX_INPUTS, .ragged = {shape_join, run_join, .meaning = join});
