/* In most layers of LFM2, a short convolution between two gates takes the place of attention. */
#include "formats/families/decoder.h"
#include "tensor/recurrent/recurrent.h"

static rmt_node *gated_convolution(rmt_builder *builder, size_t width, rmt_node *x) {
    rmt_graph *graph = builder->graph;
    size_t taps = rmt_config_count(builder, builder->config, "conv_L_cache", RMT_MAX_WIDTH, 3);
    bool has_bias = rmt_config_flag(builder, builder->config, "conv_bias", false);
    rmt_node *all = rmt_part_linear(builder, "conv.in_proj", x, 3 * width, has_bias);
    rmt_node *before = rmt_part_slice(builder, all, 0, width), *after = rmt_part_slice(builder, all, width, width);
    x = rmt_emit(graph, RMT_OP_MUL, .inputs = {before, rmt_part_slice(builder, all, 2 * width, width)});
    x = rmt_emit_convolution(graph, x, rmt_part_weight(builder, "conv.conv", width, taps));
    if (has_bias) x = rmt_part_bias(builder, "conv.conv", x);
    x = rmt_emit(graph, RMT_OP_MUL, .inputs = {after, x});
    return rmt_part_linear(builder, "conv.out_proj", x, width, has_bias);
}

/* Older configs list the layers that attend, unless all do. */
static bool convolves(rmt_builder *builder, size_t layer) {
    const char *type = rmt_config_layer_type(builder, layer);
    if (type) return strcmp(type, "conv") == 0;
    json_object *attending = rmt_json_get(builder->config, "full_attn_idxs");
    if (!json_object_is_type(attending, json_type_array)) return false;
    if (json_object_array_length(attending) > RMT_MAX_LAYERS)
        rmt_config_fail(builder, RAMET_ERR_LIMIT, "\"full_attn_idxs\" has more than %d layers", RMT_MAX_LAYERS);
    for (size_t i = 0; i < json_object_array_length(attending); i++)
        if (json_object_get_int64(json_object_array_get_idx(attending, i)) == (int64_t)layer) return false;
    return true;
}

static rmt_node *mixer(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x) {
    return convolves(builder, layer) ? gated_convolution(builder, decoder->width, x)
                                     : rmt_block_attention(builder, decoder, layer, x);
}

static size_t inner_width(rmt_builder *builder, size_t nominal) {
    const json_object *config = builder->config;
    size_t width = rmt_config_count(builder, config, "block_ff_dim", RMT_MAX_WIDTH, nominal);
    if (!rmt_config_flag(builder, config, "block_auto_adjust_ff_dim", true)) return width;
    width = 2 * width / 3;
    if (!rmt_json_get(config, "block_ffn_dim_multiplier")) return width;
    double scaled = (double)width * rmt_config_real(builder, config, "block_ffn_dim_multiplier", 0);
    size_t multiple = rmt_config_count(builder, config, "block_multiple_of", RMT_MAX_WIDTH, 256);
    if (scaled <= RMT_MAX_WIDTH) return rmt_round_up((size_t)scaled, multiple);
    rmt_config_fail(builder, RAMET_ERR_LIMIT, "\"block_ffn_dim_multiplier\" makes a width over %d", RMT_MAX_WIDTH);
    return 1;
}

rmt_decoder rmt_describe_lfm2(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({
                            "intermediate_size" : 12288,
                            "num_key_value_heads" : 8,
                            "max_position_embeddings" : 128000,
                            "rope_theta" : 1e6,
                            "block_ffn_dim_multiplier" : 1,
                            "tie_word_embeddings" : true
                        }));
    rmt_decoder d = rmt_describe_llama(builder);
    d.mixer = mixer;
    d.inner = inner_width(builder, d.inner);
    d.norm.epsilon = (float)rmt_config_real(builder, builder->config, "norm_eps", 1e-5);
    d.is_tied = rmt_config_flag(builder, builder->config, "tie_embedding", d.is_tied);
    d.names.before_mixer = "operator_norm";
    d.names.before_mlp = "ffn_norm";
    d.names.last_norm = "embedding_norm";
    d.names.query_norm = "self_attn.q_layernorm";
    d.names.key_norm = "self_attn.k_layernorm";
    d.names.attention_output = "self_attn.out_proj";
    d.names.gate = "feed_forward.w1";
    d.names.up = "feed_forward.w3";
    d.names.down = "feed_forward.w2";
    return d;
}
