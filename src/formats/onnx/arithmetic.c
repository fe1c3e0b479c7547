/* Operators on floats: sums, products, norms and table look-ups. */
#include "formats/onnx/importer.h"

static void import_binary(rmt_onnx_step *step, rmt_op op) {
    size_t first = step->inputs[0].kind == RMT_ONNX_CONSTANT, second = !first;
    rmt_node *a = rmt_onnx_rows(step, first);
    if (!a) return;
    rmt_node *b = step->inputs[second].kind == RMT_ONNX_CONSTANT ? rmt_onnx_vector(step, second, a->type.width)
                                                                 : rmt_onnx_rows(step, second);
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, op, .inputs = {a, b}));
}

void rmt_import_add(rmt_onnx_step *step) { import_binary(step, RMT_OP_ADD); }
void rmt_import_mul(rmt_onnx_step *step) { import_binary(step, RMT_OP_MUL); }

void rmt_import_sigmoid(rmt_onnx_step *step) {
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, RMT_OP_SIGMOID, .inputs = {rmt_onnx_rows(step, 0)}));
}

void rmt_import_matmul(rmt_onnx_step *step) {
    rmt_node *x = rmt_onnx_rows(step, 0), *weights = rmt_onnx_matrix(step, 1, true);
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, RMT_OP_LINEAR, .inputs = {x, weights}));
}

void rmt_import_gather(rmt_onnx_step *step) {
    rmt_onnx_only(step, "axis", 0);
    rmt_node *table = rmt_onnx_matrix(step, 0, false);
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, RMT_OP_GATHER, .inputs = {table, rmt_onnx_ids(step, 1)}));
}

static rmt_onnx_value normalise(rmt_onnx_step *step, rmt_node *x, size_t gain_input, float default_epsilon) {
    float epsilon = rmt_onnx_real(step, "epsilon", default_epsilon);
    rmt_node *gain = x ? rmt_onnx_vector(step, gain_input, x->type.width) : NULL;
    return rmt_onnx_result(
        rmt_emit(step->graph, RMT_OP_RMS_NORM, .inputs = {x, gain}, .attributes.norm.epsilon = epsilon));
}

void rmt_import_rms_norm(rmt_onnx_step *step) {
    rmt_onnx_last_axis(step, rmt_onnx_integer(step, "axis", -1));
    rmt_onnx_integer(step, "stash_type", 0); /* The precision of the sum, which is always f32 here. */
    step->outputs[0] = normalise(step, rmt_onnx_rows(step, 0), 1, 1e-5F);
}

void rmt_import_skip_rms_norm(rmt_onnx_step *step) {
    enum { INPUT, SKIP, GAIN, BIAS, SUM_OUTPUT = 3 };
    rmt_node *input = rmt_onnx_rows(step, INPUT), *skip = rmt_onnx_rows(step, SKIP);
    rmt_node *sum = rmt_emit(step->graph, RMT_OP_ADD, .inputs = {input, skip});
    if (sum && rmt_onnx_has(step, BIAS))
        sum = rmt_emit(step->graph, RMT_OP_ADD, .inputs = {sum, rmt_onnx_vector(step, BIAS, sum->type.width)});
    step->outputs[0] = normalise(step, sum, GAIN, 1e-12F);
    step->outputs[SUM_OUTPUT] = rmt_onnx_result(sum);
}
