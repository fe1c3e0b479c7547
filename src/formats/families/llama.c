/* Llama, which has RMS norms before grouped-query attention with rotary positions and before a gated MLP; and the
 * families that differ from it only in numbers. */
#include "formats/families/decoder.h"

rmt_decoder rmt_describe_llama(rmt_builder *builder) {
    const json_object *config = builder->config;
    rmt_decoder d = {.mixer = rmt_block_attention,
                     .mlp = rmt_block_gated_mlp,
                     .embedding_factor = 1,
                     .residual_factor = 1,
                     .logit_factor = 1,
                     .names = {.before_mixer = "input_layernorm",
                               .before_mlp = "post_attention_layernorm",
                               .last_norm = "norm",
                               .attention_output = "self_attn.o_proj",
                               .gate = "mlp.gate_proj",
                               .up = "mlp.up_proj",
                               .down = "mlp.down_proj"}};
    d.vocabulary = rmt_config_count(builder, config, "vocab_size", RMT_MAX_WIDTH, 0);
    d.width = rmt_config_count(builder, config, "hidden_size", RMT_MAX_WIDTH, 0);
    d.layers = rmt_config_count(builder, config, "num_hidden_layers", RMT_MAX_LAYERS, 0);
    d.norm.epsilon = (float)rmt_config_real(builder, config, "rms_norm_eps", 1e-6);
    d.is_tied = rmt_config_flag(builder, config, "tie_word_embeddings", false);
    d.is_tied = rmt_config_flag(builder, builder->package->config, "tie_word_embeddings", d.is_tied);

    size_t heads = d.attention.heads = rmt_config_count(builder, config, "num_attention_heads", RMT_MAX_WIDTH, 0);
    d.attention.kv_heads = rmt_config_count(builder, config, "num_key_value_heads", RMT_MAX_WIDTH, heads);
    d.head_size = rmt_config_count(builder, config, "head_dim", RMT_MAX_HEAD_SIZE, d.width / heads);
    d.has_qkv_bias = d.has_output_bias = rmt_config_flag(builder, config, "attention_bias", false);
    rmt_part_angles(builder, d.head_size, &d.window_angles, &d.full_angles);

    d.inner = rmt_config_count(builder, config, "intermediate_size", RMT_MAX_WIDTH, 0);
    d.activation = rmt_config_activation(builder, "hidden_act", RMT_SILU);
    d.has_mlp_bias = rmt_config_flag(builder, config, "mlp_bias", false);
    return d;
}

rmt_decoder rmt_describe_mistral(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({"num_key_value_heads" : 8, "sliding_window" : 4096}));
    rmt_decoder d = rmt_describe_llama(builder);
    d.attention.window = rmt_config_count_or_0(builder, "sliding_window", RMT_MAX_CONTEXT);
    return d;
}

/* Phi-3 and Phi-4. */
rmt_decoder rmt_describe_phi3(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({"rms_norm_eps" : 1e-5, "original_max_position_embeddings" : 4096}));
    rmt_decoder d = rmt_describe_llama(builder);
    d.attention.window = rmt_config_count_or_0(builder, "sliding_window", RMT_MAX_CONTEXT);
    return d;
}

rmt_decoder rmt_describe_granite(rmt_builder *builder) {
    rmt_decoder d = rmt_describe_llama(builder);
    d.embedding_factor = (float)rmt_config_real(builder, builder->config, "embedding_multiplier", 1);
    d.attention.scale = (float)rmt_config_real(builder, builder->config, "attention_multiplier", 1);
    d.residual_factor = (float)rmt_config_real(builder, builder->config, "residual_multiplier", 1);
    d.logit_factor = (float)(1 / rmt_config_real(builder, builder->config, "logits_scaling", 1));
    return d;
}
