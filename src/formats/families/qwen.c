/* Qwen2 is Llama with biases on its queries, keys and values. Qwen3 norms each head's queries and keys instead. */
#include "formats/families/decoder.h"

static rmt_decoder describe_qwen(rmt_builder *builder) {
    rmt_config_defaults(builder,
                        RMT_JSON({"num_key_value_heads" : 32, "sliding_window" : 4096, "max_window_layers" : 28}));
    rmt_decoder d = rmt_describe_llama(builder);
    if (rmt_config_flag(builder, builder->config, "use_sliding_window", false)) {
        d.attention.window = rmt_config_count_or_0(builder, "sliding_window", RMT_MAX_CONTEXT);
        d.first_window_layer = rmt_config_count_or_0(builder, "max_window_layers", RMT_MAX_LAYERS);
    }
    return d;
}

rmt_decoder rmt_describe_qwen2(rmt_builder *builder) {
    rmt_decoder d = describe_qwen(builder);
    d.has_qkv_bias = true;
    d.has_output_bias = false;
    return d;
}

rmt_decoder rmt_describe_qwen3(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({"head_dim" : 128}));
    rmt_decoder d = describe_qwen(builder);
    d.names.query_norm = "self_attn.q_norm";
    d.names.key_norm = "self_attn.k_norm";
    return d;
}
