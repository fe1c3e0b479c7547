/* Gemma 2 and 3 norm each block's result as well as its input, and give most layers a window. Their checkpoints leave
 * out of the config whatever has its default value. */
#include "formats/families/decoder.h"

#include <math.h>

static rmt_decoder describe_gemma(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({
                            "hidden_size" : 2304,
                            "intermediate_size" : 9216,
                            "num_hidden_layers" : 26,
                            "num_attention_heads" : 8,
                            "num_key_value_heads" : 4,
                            "head_dim" : 256,
                            "sliding_window" : 4096,
                            "tie_word_embeddings" : true
                        }));
    const json_object *config = builder->config;
    rmt_decoder d = rmt_describe_llama(builder);
    d.norm.kind = RMT_NORM_RMS_PLUS_ONE;
    d.names.after_mixer = "post_attention_layernorm";
    d.names.before_mlp = "pre_feedforward_layernorm";
    d.names.after_mlp = "post_feedforward_layernorm";
    d.activation = rmt_config_activation(builder, "hidden_activation", RMT_GELU_TANH);
    d.embedding_factor = (float)sqrt((double)d.width);
    d.attention.scale = (float)(1 / sqrt(rmt_config_real(builder, config, "query_pre_attn_scalar", 256)));
    d.attention.window = rmt_config_count_or_0(builder, "sliding_window", RMT_MAX_CONTEXT);
    d.logit_cap = rmt_config_real_or_0(builder, "final_logit_softcapping");
    if (rmt_config_flag(builder, config, "use_bidirectional_attention", false))
        rmt_config_fail(builder, RAMET_ERR_UNSUPPORTED, "use_bidirectional_attention is not supported");
    return d;
}

rmt_decoder rmt_describe_gemma2(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({
                            "vocab_size" : 256000,
                            "max_position_embeddings" : 8192,
                            "attn_logit_softcapping" : 50,
                            "final_logit_softcapping" : 30
                        }));
    rmt_decoder d = describe_gemma(builder);
    d.full_period = 2;
    d.attention.soft_cap = rmt_config_real_or_0(builder, "attn_logit_softcapping");
    return d;
}

rmt_decoder rmt_describe_gemma3(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({
                            "vocab_size" : 262208,
                            "max_position_embeddings" : 131072,
                            "rope_theta" : 1e6,
                            "rope_local_base_freq" : 1e4
                        }));
    rmt_decoder d = describe_gemma(builder);
    d.full_period = rmt_config_count(builder, builder->config, "sliding_window_pattern", RMT_MAX_LAYERS, 6);
    d.names.query_norm = "self_attn.q_norm";
    d.names.key_norm = "self_attn.k_norm";
    return d;
}
