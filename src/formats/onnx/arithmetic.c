/* Operators on floats: sums, products, norms, activations and table look-ups. */
#include "formats/onnx/traced/traced.h"

#include <math.h>

static bool either_is(const rmt_onnx_step *step, rmt_onnx_kind kind) {
    return step->inputs[0].kind == kind || step->inputs[1].kind == kind;
}

static bool read_scalar(rmt_onnx_step *step, size_t input, float *value) {
    const rmt_onnx_constant *constant = step->inputs[input].constant;
    if (!constant || constant->count != 1 || constant->rank > 3) return false;
    *value = rmt_onnx_scalar(step, input);
    return true;
}

static rmt_node *add(rmt_onnx_step *step, rmt_node *a, rmt_node *b) {
    return rmt_emit(step->graph, RMT_OP_ADD, .inputs = {a, b});
}

static rmt_node *with_bias(rmt_onnx_step *step, rmt_node *x, size_t input) {
    return x && rmt_onnx_has(step, input) ? add(step, x, rmt_onnx_vector(step, input, x->type.width)) : x;
}

static void import_binary(rmt_onnx_step *step, rmt_op op) {
    size_t first = step->inputs[0].kind == RMT_ONNX_CONSTANT, second = !first;
    rmt_node *a = rmt_onnx_rows(step, first);
    if (!a) return;
    rmt_node *b = step->inputs[second].kind == RMT_ONNX_CONSTANT ? rmt_onnx_vector(step, second, a->type.width)
                                                                 : rmt_onnx_rows(step, second);
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, op, .inputs = {a, b}));
}

void rmt_import_add(rmt_onnx_step *step) {
    if (either_is(step, RMT_ONNX_SCORES)) rmt_scores_add(step);
    else if (either_is(step, RMT_ONNX_PRODUCT)) rmt_rotation_add(step);
    else import_binary(step, RMT_OP_ADD);
}

static void scale(rmt_onnx_step *step, size_t input, float factor) {
    const rmt_onnx_value *x = &step->inputs[input];
    if (!rmt_onnx_supported(step, isfinite(factor), "a factor that is not finite is not supported")) return;
    if (x->kind == RMT_ONNX_ARRANGED || (x->kind == RMT_ONNX_SCORES && !x->probed->mask[0] && !x->probed->stage)) {
        rmt_onnx_probed scaled = *x->probed;
        scaled.factor *= factor;
        step->outputs[0] = rmt_probed_value(step, x->kind, &scaled);
    } else {
        rmt_node *rows = rmt_onnx_rows(step, input);
        if (factor != 1) rows = rmt_emit(step->graph, RMT_OP_SCALE, .inputs = {rows}, .attributes.factor = factor);
        step->outputs[0] = rmt_onnx_result(rows);
    }
}

void rmt_import_mul(rmt_onnx_step *step) {
    float factor = 1;
    if (read_scalar(step, 1, &factor)) scale(step, 0, factor);
    else if (read_scalar(step, 0, &factor)) scale(step, 1, factor);
    else if (!either_is(step, RMT_ONNX_ARRANGED)) import_binary(step, RMT_OP_MUL);
    else if (!rmt_channels_multiply(step)) rmt_rotation_multiply(step);
}

void rmt_import_div(rmt_onnx_step *step) {
    float divisor = 1;
    if (rmt_onnx_expect(step, 1, read_scalar(step, 1, &divisor), "one constant number")) scale(step, 0, 1 / divisor);
}

/* ---- Activations ---- */

static void activate(rmt_onnx_step *step, rmt_node *x, rmt_activation activation) {
    step->outputs[0] =
        rmt_onnx_result(rmt_emit(step->graph, RMT_OP_ACTIVATE, .inputs = {x}, .attributes.activation = activation));
}

void rmt_import_sigmoid(rmt_onnx_step *step) { activate(step, rmt_onnx_rows(step, 0), RMT_SIGMOID); }
void rmt_import_relu(rmt_onnx_step *step) { activate(step, rmt_onnx_rows(step, 0), RMT_RELU); }

void rmt_import_tanh(rmt_onnx_step *step) {
    if (step->inputs[0].kind == RMT_ONNX_SCORES) rmt_scores_tanh(step);
    else activate(step, rmt_onnx_rows(step, 0), RMT_TANH);
}

/* The forms of com.microsoft may add a bias first. */
void rmt_import_gelu(rmt_onnx_step *step) {
    bool is_tanh = rmt_onnx_choice(step, "approximate", (const char *[]){"none", "tanh", NULL}) == 1;
    activate(step, with_bias(step, rmt_onnx_rows(step, 0), 1), is_tanh ? RMT_GELU_TANH : RMT_GELU);
}

void rmt_import_fast_gelu(rmt_onnx_step *step) {
    activate(step, with_bias(step, rmt_onnx_rows(step, 0), 1), RMT_GELU_TANH);
}

/* ---- Matrices ---- */

void rmt_import_matmul(rmt_onnx_step *step) {
    if (rmt_onnx_depends_on_tokens(&step->inputs[1])) {
        rmt_scores_multiply(step);
        return;
    }
    rmt_node *x = rmt_onnx_rows(step, 0), *weights = rmt_onnx_matrix(step, 1, true);
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, RMT_OP_LINEAR, .inputs = {x, weights}));
}

void rmt_import_gemm(rmt_onnx_step *step) {
    rmt_onnx_only(step, "transA", 0);
    float alpha = rmt_onnx_real(step, "alpha", 1), beta = rmt_onnx_real(step, "beta", 1);
    (void)rmt_onnx_supported(step, alpha == 1 && beta == 1, "an alpha or a beta other than 1 is not supported");
    rmt_node *x = rmt_onnx_flat_rows(step, 0),
             *weights = rmt_onnx_matrix(step, 1, !rmt_onnx_integer(step, "transB", 0));
    x = rmt_emit(step->graph, RMT_OP_LINEAR, .inputs = {x, weights});
    step->outputs[0] = rmt_onnx_flat_result(step, with_bias(step, x, 2));
}

static bool is_integer(const rmt_onnx_constant *constant, size_t rank, int64_t value) {
    return constant && constant->type == RMT_ONNX_INT64 && constant->rank == rank && constant->count == 1 &&
           memcmp(constant->data, &value, sizeof value) == 0;
}

/* A decoder may give its head the last token alone, by a Gather and this. Ours gets whichever rows are wanted. */
void rmt_import_unsqueeze(rmt_onnx_step *step) {
    rmt_node *rows = step->inputs[0].last_of;
    if (rows && is_integer(step->inputs[1].constant, 1, 1)) step->outputs[0] = rmt_onnx_result(rows);
    else rmt_import_move(step);
}

void rmt_import_gather(rmt_onnx_step *step) {
    if (rmt_onnx_depends_on_tokens(&step->inputs[0])) {
        rmt_import_move(step);
        if (step->inputs[0].kind == RMT_ONNX_ROWS && !step->prober->is_encoder &&
            rmt_onnx_integer(step, "axis", 0) == 1 && is_integer(step->inputs[1].constant, 0, -1))
            step->outputs[0].last_of = step->inputs[0].node;
        return;
    }
    rmt_onnx_only(step, "axis", 0);
    rmt_node *table = rmt_onnx_matrix(step, 0, false);
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, RMT_OP_GATHER, .inputs = {table, rmt_onnx_ids(step, 1)}));
}

/* ---- Norms ---- */

/* A layer norm's bias is the input after the gain. */
static rmt_node *normalise(rmt_onnx_step *step, rmt_op op, rmt_node *x, size_t run, size_t gain_input, float epsilon) {
    epsilon = rmt_onnx_real(step, "epsilon", epsilon);
    rmt_node *gain = rmt_onnx_vector(step, gain_input, run);
    bool has_bias = op == RMT_OP_LAYER_NORM && rmt_onnx_has(step, gain_input + 1);
    rmt_node *bias = has_bias ? rmt_onnx_vector(step, gain_input + 1, run) : NULL;
    return rmt_emit(step->graph, op, .inputs = {x, gain, bias}, .attributes.norm.epsilon = epsilon);
}

static void import_norm(rmt_onnx_step *step, rmt_op op) {
    rmt_onnx_last_axis(step, 0, rmt_onnx_integer(step, "axis", -1));
    rmt_onnx_integer(step, "stash_type", 0); /* The precision of the sum, which is always f32 here. */
    size_t run = 0;
    rmt_node *x = rmt_onnx_runs(step, 0, &run);
    step->outputs[0] = rmt_onnx_like_runs(step, 0, normalise(step, op, x, run, 1, 1e-5F));
}

void rmt_import_rms_norm(rmt_onnx_step *step) { import_norm(step, RMT_OP_RMS_NORM); }
void rmt_import_layer_norm(rmt_onnx_step *step) { import_norm(step, RMT_OP_LAYER_NORM); }

static void import_skip_norm(rmt_onnx_step *step, rmt_op op, size_t bias_input) {
    enum { INPUT, SKIP, GAIN, SUM_OUTPUT = 3 };
    rmt_node *input = rmt_onnx_rows(step, INPUT), *skip = rmt_onnx_rows(step, SKIP);
    rmt_node *sum = with_bias(step, add(step, input, skip), bias_input);
    if (!sum) return;
    step->outputs[0] = rmt_onnx_result(normalise(step, op, sum, sum->type.width, GAIN, 1e-12F));
    step->outputs[SUM_OUTPUT] = rmt_onnx_result(sum);
}

void rmt_import_skip_rms_norm(rmt_onnx_step *step) { import_skip_norm(step, RMT_OP_RMS_NORM, 3); }
void rmt_import_skip_layer_norm(rmt_onnx_step *step) { import_skip_norm(step, RMT_OP_LAYER_NORM, 4); }
