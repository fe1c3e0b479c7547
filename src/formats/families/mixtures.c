/* The families whose MLPs are mixtures of experts. */
#include "formats/families/experts.h"

rmt_decoder rmt_describe_granite_moe(rmt_builder *builder) {
    rmt_decoder d = rmt_describe_granite(builder);
    rmt_describe_experts(builder, &d, d.inner);
    return d;
}

rmt_decoder rmt_describe_mixtral(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({"rms_norm_eps" : 1e-5, "rope_theta" : 1e6, "sliding_window" : null}));
    rmt_decoder d = rmt_describe_mistral(builder);
    rmt_describe_experts(builder, &d, d.inner);
    return d;
}

/* A config may keep the plain MLP in some layers, whose tensors then say so. */
static rmt_node *qwen_mlp(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x) {
    if (rmt_part_exists(builder, decoder->names.down)) return rmt_block_gated_mlp(builder, decoder, layer, x);
    return (decoder->experts.shared_inner ? rmt_block_experts_and_shared : rmt_block_experts)(builder, decoder, layer,
                                                                                              x);
}

static rmt_decoder with_qwen_experts(rmt_builder *builder, rmt_decoder d) {
    rmt_describe_experts(builder, &d,
                         rmt_config_count(builder, builder->config, "moe_intermediate_size", RMT_MAX_WIDTH, 0));
    if (!rmt_config_flag(builder, builder->config, "norm_topk_prob", false))
        d.experts.mixture.weighting = RMT_SOFTMAX_OF_ALL;
    d.mlp = qwen_mlp;
    return d;
}

rmt_decoder rmt_describe_qwen2_moe(rmt_builder *builder) {
    rmt_decoder d = with_qwen_experts(builder, rmt_describe_qwen2(builder));
    d.experts.shared_inner =
        rmt_config_count(builder, builder->config, "shared_expert_intermediate_size", RMT_MAX_WIDTH, 0);
    d.has_qkv_bias = rmt_config_flag(builder, builder->config, "qkv_bias", true);
    if (d.attention.window && !rmt_config_layer_type(builder, 0))
        rmt_config_fail(builder, RAMET_ERR_UNSUPPORTED, "\"use_sliding_window\" needs \"layer_types\"");
    return d;
}

rmt_decoder rmt_describe_qwen3_moe(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({"num_key_value_heads" : 4, "head_dim" : null}));
    rmt_decoder d = with_qwen_experts(builder, rmt_describe_qwen3(builder));
    d.first_window_layer = 0;
    return d;
}

/* Every other layer has a window, every head a sink, and every product a bias. */
rmt_decoder rmt_describe_gpt_oss(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({
                            "rms_norm_eps" : 1e-5,
                            "rope_theta" : 150000,
                            "head_dim" : 64,
                            "sliding_window" : 128,
                            "attention_bias" : true
                        }));
    rmt_decoder d = rmt_describe_mistral(builder);
    d.full_period = 2;
    d.names.sinks = "self_attn.sinks";
    rmt_describe_experts(builder, &d, d.inner);
    d.experts.has_bias = true;
    d.experts.mixture.slope = (float)rmt_config_real(builder, builder->config, "swiglu_alpha", 1.702);
    d.experts.mixture.limit = (float)rmt_config_real(builder, builder->config, "swiglu_limit", 7);
    d.experts.mixture.offset = 1;
    return d;
}
