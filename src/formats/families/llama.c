/* Llama: RMS norms before grouped-query attention with rotary positions, and before a gated MLP. */
#include "formats/families/family.h"

rmt_node *rmt_family_llama(rmt_builder *builder) {
    const json_object *config = builder->package->config;
    rmt_graph *graph = builder->graph;
    size_t vocabulary = rmt_config_count(builder, config, "vocab_size", RMT_MAX_WIDTH, 0);
    size_t width = rmt_config_count(builder, config, "hidden_size", RMT_MAX_WIDTH, 0);
    size_t inner = rmt_config_count(builder, config, "intermediate_size", RMT_MAX_WIDTH, 0);
    size_t layers = rmt_config_count(builder, config, "num_hidden_layers", RMT_MAX_LAYERS, 0);
    float epsilon = (float)rmt_config_real(builder, config, "rms_norm_eps", 1e-6);
    bool mlp_bias = rmt_config_flag(builder, config, "mlp_bias", false);
    bool tied = rmt_config_flag(builder, config, "tie_word_embeddings", false);

    rmt_attention_part attention = {.has_bias = rmt_config_flag(builder, config, "attention_bias", false)};
    attention.heads = rmt_config_count(builder, config, "num_attention_heads", RMT_MAX_WIDTH, 0);
    attention.kv_heads = rmt_config_count(builder, config, "num_key_value_heads", RMT_MAX_WIDTH, attention.heads);
    attention.head_size = rmt_config_count(builder, config, "head_dim", RMT_MAX_WIDTH, width / attention.heads);
    rmt_part_rotary_angles(builder, &attention);

    /* Of two tied tensors a checkpoint may keep either. */
    bool only_head = tied && !builder->tensors->has(builder->tensors, "model.embed_tokens.weight");
    rmt_node *table = rmt_part_weight(builder, only_head ? "lm_head" : "model.embed_tokens", vocabulary, width);
    rmt_node *head = tied ? table : rmt_part_weight(builder, "lm_head", vocabulary, width);
    rmt_node *tokens = rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_TOKENS);
    rmt_node *x = rmt_emit(graph, RMT_OP_GATHER, .inputs = {table, tokens});

    for (size_t layer = 0; layer < layers; layer++) {
        rmt_builder_scope(builder, "model.layers.%zu.", layer);
        rmt_node *normed = rmt_part_rms_norm(builder, "input_layernorm", x, epsilon);
        x = rmt_emit(graph, RMT_OP_ADD, .inputs = {x, rmt_part_attention(builder, normed, &attention)});
        normed = rmt_part_rms_norm(builder, "post_attention_layernorm", x, epsilon);
        x = rmt_emit(graph, RMT_OP_ADD, .inputs = {x, rmt_part_gated_mlp(builder, normed, inner, mlp_bias)});
    }
    rmt_builder_scope(builder, "model.");
    return rmt_emit(graph, RMT_OP_LINEAR, .inputs = {rmt_part_rms_norm(builder, "norm", x, epsilon), head});
}
