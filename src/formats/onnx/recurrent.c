/* The operators of recurrent layers, as the GenAI builder writes them for LFM2 and Qwen3.5. The engine keeps each
 * sequence's state, so those that carry it in ONNX are not computed. */
#include "tensor/recurrent/recurrent.h"

#include "formats/onnx/traced/traced.h"

#include <math.h>

static void expect_state(rmt_onnx_step *step, size_t input) {
    rmt_onnx_expect(step, input, step->inputs[input].kind == RMT_ONNX_OTHER, "an input of the model");
    rmt_onnx_only(step, "state_window", 0);
}

static rmt_node *activated(rmt_onnx_step *step, rmt_node *x, rmt_activation activation) {
    return rmt_emit(step->graph, RMT_OP_ACTIVATE, .inputs = {x}, .attributes.activation = activation);
}

void rmt_import_causal_convolution(rmt_onnx_step *step) {
    enum { X, WEIGHTS, BIAS, STATE };
    expect_state(step, STATE);
    rmt_onnx_only(step, "ndim", 1);
    rmt_onnx_only(step, "dilation", 1);
    rmt_onnx_only(step, "channels_last", 0);
    bool has_silu = rmt_onnx_choice(step, "activation", (const char *[]){"none", "silu", "swish", NULL}) != 0;
    rmt_node *x = rmt_onnx_channels(step, X);
    const rmt_onnx_constant *given = rmt_onnx_constant_at(step, WEIGHTS);
    if (!rmt_onnx_expect(step, X, x != NULL, "activations as [batch, channels, tokens]") ||
        !rmt_onnx_expect(step, WEIGHTS, given->rank == 3 && given->shape[1] == 1, "[channels, 1, taps]"))
        return;
    rmt_stored weights = {given->shape[0], given->shape[2], given->data, .dtype = rmt_onnx_float_type(step, given)};
    x = rmt_emit_convolution(step->graph, x, rmt_emit(step->graph, RMT_OP_CONSTANT, .attributes.stored = weights));
    if (rmt_onnx_has(step, BIAS))
        x = rmt_emit(step->graph, RMT_OP_ADD, .inputs = {x, rmt_onnx_vector(step, BIAS, weights.rows)});
    step->outputs[0] = rmt_onnx_channels_result(step, has_silu ? activated(step, x, RMT_SILU) : x);
}

void rmt_import_linear_attention(rmt_onnx_step *step) {
    enum { QUERY, KEY, VALUE, STATE, LOG_DECAY, STRENGTH };
    expect_state(step, STATE);
    rmt_onnx_choice(step, "update_rule", (const char *[]){"gated_delta", NULL});
    rmt_onnx_integer(step, "chunk_size", 0); /* A hint that changes no result. */
    size_t heads = rmt_onnx_size(step, "q_num_heads", 1, 0), value_heads = rmt_onnx_size(step, "kv_num_heads", 1, 0);
    float scale = rmt_onnx_real(step, "scale", 0);
    rmt_node *qkv[] = {rmt_onnx_rows(step, QUERY), rmt_onnx_rows(step, KEY), rmt_onnx_rows(step, VALUE)};
    rmt_node *log_decay = rmt_onnx_rows(step, LOG_DECAY), *strength = rmt_onnx_rows(step, STRENGTH);
    if (!strength || !rmt_onnx_expect(step, LOG_DECAY, log_decay->type.width == value_heads, "one decay for each head"))
        return;
    size_t key_size = qkv[QUERY]->type.width / heads;
    if (scale == 0) scale = 1 / sqrtf((float)key_size);
    if (scale != 1)
        qkv[QUERY] = rmt_emit(step->graph, RMT_OP_SCALE, .inputs = {qkv[QUERY]}, .attributes.factor = scale);
    step->outputs[0] = rmt_onnx_result(
        rmt_emit_delta_rule(step->graph, qkv, log_decay, strength, (rmt_delta_heads){.key_heads = heads}));
}

void rmt_import_linear_attention_gate(rmt_onnx_step *step) {
    enum { DECAY, BIAS, RATES, STRENGTH };
    rmt_node *x = rmt_onnx_rows(step, DECAY);
    if (!x) return;
    rmt_node *bias = rmt_onnx_vector(step, BIAS, x->type.width), *rates = rmt_onnx_vector(step, RATES, x->type.width);
    step->outputs[0] = rmt_onnx_result(rmt_emit_log_decay(step->graph, x, bias, rates));
    if (rmt_onnx_has(step, STRENGTH))
        step->outputs[1] = rmt_onnx_result(activated(step, rmt_onnx_rows(step, STRENGTH), RMT_SIGMOID));
}

void rmt_import_gated_rms_norm(rmt_onnx_step *step) {
    enum { X, GAIN, GATE };
    float epsilon = rmt_onnx_real(step, "epsilon", 1e-5F);
    bool is_sigmoid = rmt_onnx_choice(step, "activation", (const char *[]){"silu", "swish", "sigmoid", NULL}) == 2;
    rmt_node *x = rmt_onnx_rows(step, X), *gain = rmt_onnx_vector(step, GAIN, rmt_onnx_constant_at(step, GAIN)->count);
    x = rmt_emit(step->graph, RMT_OP_RMS_NORM, .inputs = {x, gain}, .attributes.norm.epsilon = epsilon);
    rmt_node *gate = activated(step, rmt_onnx_rows(step, GATE), is_sigmoid ? RMT_SIGMOID : RMT_SILU);
    step->outputs[0] = rmt_onnx_result(rmt_emit(step->graph, RMT_OP_MUL, .inputs = {x, gate}));
}

/* The epsilon only keeps zeros zero. */
void rmt_import_lp_normalization(rmt_onnx_step *step) {
    rmt_onnx_only(step, "p", 2);
    rmt_onnx_last_axis(step, 0, rmt_onnx_integer(step, "axis", -1));
    size_t run = 0;
    rmt_node *x = rmt_onnx_runs(step, 0, &run);
    step->outputs[0] = rmt_onnx_like_runs(step, 0, rmt_emit_with_length(step->graph, x, run, 1, 1e-30F));
}

/* In text a token has the same position on all three axes, so it does not matter which pairs turn by which. */
void rmt_import_multimodal_rotary(rmt_onnx_step *step) {
    rmt_onnx_attribute_of(step, "mrope_section", RMT_ONNX_INTEGERS);
    rmt_onnx_integer(step, "mrope_layout", 0);
    rmt_import_rotary_contrib(step);
}
