/* weigh_rows(x, weights): each row times its own one number, as a gate weighs an expert that every row goes through. */
#include "tensor/call.h"
#include "tensor/core/tensor.h"

static ramet_status shape(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_expect_activations(node, 2, err));
    RMT_DEMAND(node->inputs[1]->type.width == 1, "a row has one weight, not %zu", node->inputs[1]->type.width);
    node->type = node->inputs[0]->type;
    return RAMET_OK;
}

static void run(const rmt_call *call) {
    for (size_t row = 0; row < call->rows; row++) {
        const float *weight = rmt_row(call->inputs[1], row);
        call->kernels->scale(rmt_row(call->out, row), rmt_row(call->inputs[0], row), *weight, call->node->type.width);
    }
}

RMT_MEANING(meaning) { return ramet_multiply(exec, x[0], x[1]); }

RMT_DEFINE_OP(RMT_OP_WEIGH_ROWS, "weigh_rows", 2, 2, .ragged = {shape, run, .meaning = meaning});
