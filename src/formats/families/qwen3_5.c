/* Most layers of Qwen3.5 mix rows by a short convolution and the gated delta rule. The others attend, and gate what
 * they find. In text all three axes of its rotary positions are the same, which makes them the usual ones. */
#include "base/math.h"
#include "formats/families/experts.h"
#include "tensor/recurrent/recurrent.h"

#include <math.h>

static rmt_node *gated(rmt_builder *builder, rmt_node *x, rmt_node *gate, rmt_activation activation) {
    return rmt_emit(builder->graph, RMT_OP_MUL, .inputs = {x, rmt_part_activate(builder, gate, activation)});
}

/* In the queries' product, each head's gate follows its query. */
static rmt_node *gated_attention(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x) {
    size_t size = decoder->head_size, kv_width = decoder->attention.kv_heads * size;
    bool has_bias = decoder->has_qkv_bias;
    rmt_node *both = rmt_part_linear(builder, "self_attn.q_proj", x, 2 * decoder->attention.heads * size, has_bias);
    rmt_node *qkv[3] = {rmt_emit_slice_heads(builder->graph, both, 2 * size, 0, size)};
    qkv[1] = rmt_part_linear(builder, "self_attn.k_proj", x, kv_width, has_bias);
    qkv[2] = rmt_part_linear(builder, "self_attn.v_proj", x, kv_width, has_bias);
    rmt_node *gate = rmt_emit_slice_heads(builder->graph, both, 2 * size, size, size);
    x = gated(builder, rmt_decoder_attend(builder, decoder, layer, qkv), gate, RMT_SIGMOID);
    return rmt_part_linear(builder, decoder->names.attention_output, x, decoder->width, decoder->has_output_bias);
}

static size_t setting(rmt_builder *builder, const char *key, size_t fallback) {
    return rmt_config_count(builder, builder->config, key, RMT_MAX_WIDTH, fallback);
}

/* GGUF files reorder the value heads. */
static rmt_delta_heads delta_heads(rmt_builder *builder) {
    size_t key_heads = setting(builder, "linear_num_key_heads", 16);
    bool are_shared = setting(builder, "linear_num_value_heads", 32) != key_heads;
    return (rmt_delta_heads){key_heads,
                             are_shared && rmt_config_flag(builder, builder->config, "value_heads_are_tiled", false)};
}

/* Reordered weights lose their name, so that an adapter for them is refused and not applied to the wrong heads. */
static rmt_node *product_by_heads(rmt_builder *builder, const char *module, rmt_node *x, size_t width) {
    rmt_node *product = rmt_part_linear(builder, module, x, width, false);
    if (product && delta_heads(builder).is_tiled) product->inputs[1]->name = NULL;
    return product;
}

/* The checkpoint has the logarithm of the rate at which each head forgets. */
static rmt_node *log_decay(rmt_builder *builder, rmt_node *x, size_t heads) {
    x = product_by_heads(builder, "linear_attn.in_proj_a", x, heads);
    rmt_node *bias = rmt_part_tensor(builder, "linear_attn.dt_bias", 0, heads);
    rmt_node *logarithms = rmt_part_tensor(builder, "linear_attn.A_log", 0, heads);
    float *values = NULL;
    rmt_node *rates = rmt_part_vector(builder, heads, &values);
    if (!rates) return NULL;
    const rmt_stored *stored = &logarithms->attributes.stored;
    fenv_t modes = rmt_float_modes_enter();
    for (size_t i = 0; i < heads; i++) values[i] = (float)-rmt_exp(rmt_load_float(stored->dtype, stored->data, i));
    rmt_float_modes_leave(&modes);
    return rmt_emit_log_decay(builder->graph, x, bias, rates);
}

/* Queries, keys and values, each of which has seen the last few rows. Keys have a length of 1. */
static void convolved_qkv(rmt_builder *builder, const rmt_decoder *decoder, rmt_node *x, size_t key_heads,
                          size_t values, rmt_node *qkv[3]) {
    size_t key_size = setting(builder, "linear_key_head_dim", 128), keys = key_heads * key_size;
    size_t taps = setting(builder, "linear_conv_kernel_dim", 4), width = 2 * keys + values;
    x = product_by_heads(builder, "linear_attn.in_proj_qkv", x, width);
    x = rmt_emit_convolution(builder->graph, x, rmt_part_weight(builder, "linear_attn.conv1d", width, taps));
    x = rmt_part_activate(builder, x, decoder->activation);
    const float lengths[] = {1 / sqrtf((float)key_size), 1};
    for (size_t i = 0; i < 2; i++)
        qkv[i] = rmt_emit_with_length(builder->graph, rmt_part_slice(builder, x, i * keys, keys), key_size, lengths[i],
                                      1e-6F);
    qkv[2] = rmt_part_slice(builder, x, 2 * keys, values);
}

static rmt_node *linear_attention(rmt_builder *builder, const rmt_decoder *decoder, rmt_node *x) {
    rmt_delta_heads how = delta_heads(builder);
    size_t heads = setting(builder, "linear_num_value_heads", 32),
           size = setting(builder, "linear_value_head_dim", 128);
    rmt_node *qkv[3];
    convolved_qkv(builder, decoder, x, how.key_heads, heads * size, qkv);
    rmt_node *gate = product_by_heads(builder, "linear_attn.in_proj_z", x, heads * size);
    rmt_node *strength = product_by_heads(builder, "linear_attn.in_proj_b", x, heads);
    strength = rmt_part_activate(builder, strength, RMT_SIGMOID);
    x = rmt_emit_delta_rule(builder->graph, qkv, log_decay(builder, x, heads), strength, how);
    x = rmt_part_norm(builder, "linear_attn.norm", x, (rmt_norm){RMT_NORM_RMS, decoder->norm.epsilon}, size);
    return product_by_heads(builder, "linear_attn.out_proj", gated(builder, x, gate, RMT_SILU), decoder->width);
}

static bool is_linear(rmt_builder *builder, size_t layer) {
    const char *type = rmt_config_layer_type(builder, layer);
    return type ? strcmp(type, "linear_attention") == 0 : (layer + 1) % setting(builder, "full_attention_interval", 4);
}

static rmt_node *mixer(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x) {
    return is_linear(builder, layer) ? linear_attention(builder, decoder, x)
                                     : gated_attention(builder, decoder, layer, x);
}

rmt_node *rmt_qwen3_5_attending_layer(rmt_builder *builder, const rmt_decoder *decoder, rmt_node *x) {
    for (size_t layer = 0; layer < decoder->layers; layer++)
        if (!is_linear(builder, layer)) return rmt_decoder_layer(builder, decoder, layer, x);
    rmt_config_fail(builder, RAMET_ERR_FORMAT, "no layer has full attention");
    return NULL;
}

rmt_decoder rmt_describe_qwen3_5(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({
                            "head_dim" : 256,
                            "num_key_value_heads" : 4,
                            "max_position_embeddings" : 32768,
                            "partial_rotary_factor" : 0.25
                        }));
    rmt_decoder d = rmt_describe_llama(builder);
    d.mixer = mixer;
    d.norm.kind = RMT_NORM_RMS_PLUS_ONE;
    d.names.query_norm = "self_attn.q_norm";
    d.names.key_norm = "self_attn.k_norm";
    return d;
}

rmt_decoder rmt_describe_qwen3_5_moe(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({"num_key_value_heads" : 2, "intermediate_size" : 1})); /* No MLP is plain. */
    rmt_decoder d = rmt_describe_qwen3_5(builder);
    rmt_describe_experts(builder, &d, setting(builder, "moe_intermediate_size", 512));
    d.experts.shared_inner = setting(builder, "shared_expert_intermediate_size", 512);
    d.mlp = rmt_block_experts_and_shared;
    return d;
}
