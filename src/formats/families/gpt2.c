/* GPT-2: learned positions, layer norms, and an MLP without a gate. */
#include "formats/families/family.h"

#include <math.h>

typedef struct {
    size_t width, inner, heads;
    rmt_norm norm;
    rmt_activation activation;
    bool scales_by_head, scales_by_layer;
} settings;

/* A Conv1D is a linear layer whose weights are stored with a row for each input. */
static rmt_node *conv1d(rmt_builder *builder, const char *module, rmt_node *x, size_t width) {
    if (!x || builder->tensors->conv1d_is_transposed) return rmt_part_linear(builder, module, x, width, true);
    rmt_node *weight = rmt_part_weight(builder, module, x->type.width, width);
    if (!weight) return NULL;
    rmt_stored *stored = &weight->attributes.stored;
    stored->transposed = true;
    weight->type.rows = stored->rows = width;
    weight->type.width = stored->depth = x->type.width;
    return rmt_part_bias(builder, module, rmt_emit(builder->graph, RMT_OP_LINEAR, .inputs = {x, weight}));
}

static rmt_node *attention(rmt_builder *builder, const settings *s, size_t layer, rmt_node *x) {
    rmt_node *all = conv1d(builder, "attn.c_attn", x, 3 * s->width), *qkv[3];
    for (size_t i = 0; i < 3; i++) qkv[i] = rmt_part_slice(builder, all, i * s->width, s->width);
    double scale = s->scales_by_head ? sqrt((double)s->heads / (double)s->width) : 1;
    if (s->scales_by_layer) scale /= (double)layer + 1;
    x = rmt_emit(builder->graph, RMT_OP_ATTENTION, .inputs = {qkv[0], qkv[1], qkv[2]},
                 .attributes.attention = {.heads = s->heads, .kv_heads = s->heads, .scale = (float)scale});
    return conv1d(builder, "attn.c_proj", x, s->width);
}

static rmt_node *mlp(rmt_builder *builder, const settings *s, rmt_node *x) {
    x = rmt_part_activate(builder, conv1d(builder, "mlp.c_fc", x, s->inner), s->activation);
    return conv1d(builder, "mlp.c_proj", x, s->width);
}

static settings read_settings(rmt_builder *builder) {
    const json_object *config = builder->config;
    settings s = {.width = rmt_config_count(builder, config, "n_embd", RMT_MAX_WIDTH, 768)};
    s.inner = rmt_config_count(builder, config, "n_inner", RMT_MAX_WIDTH, 4 * s.width);
    s.heads = rmt_config_count(builder, config, "n_head", RMT_MAX_WIDTH, 12);
    s.norm = (rmt_norm){RMT_NORM_LAYER, (float)rmt_config_real(builder, config, "layer_norm_epsilon", 1e-5)};
    s.activation = rmt_config_activation(builder, "activation_function", RMT_GELU_TANH);
    s.scales_by_head = rmt_config_flag(builder, config, "scale_attn_weights", true);
    s.scales_by_layer = rmt_config_flag(builder, config, "scale_attn_by_inverse_layer_idx", false);
    return s;
}

rmt_node *rmt_family_gpt2(rmt_builder *builder) {
    const json_object *config = builder->config;
    rmt_graph *graph = builder->graph;
    settings s = read_settings(builder);
    size_t vocabulary = rmt_config_count(builder, config, "vocab_size", RMT_MAX_WIDTH, 50257);
    size_t context = rmt_config_count(builder, config, "n_positions", RMT_MAX_WIDTH, 1024);
    size_t layers = rmt_config_count(builder, config, "n_layer", RMT_MAX_LAYERS, 12);
    bool is_tied = rmt_config_flag(builder, config, "tie_word_embeddings", true);
    rmt_node *head = is_tied ? NULL : rmt_part_weight(builder, "lm_head", vocabulary, s.width);

    const char *root = rmt_builder_prefix(builder, (const char *[]){"transformer.", "", NULL}, "wte.weight");
    rmt_builder_scope(builder, "%s", root);
    rmt_node *words = rmt_part_weight(builder, "wte", vocabulary, s.width);
    rmt_node *places = rmt_part_weight(builder, "wpe", context, s.width);
    rmt_node *x = rmt_emit(graph, RMT_OP_GATHER, .inputs = {words, rmt_part_input(builder, RMT_INPUT_TOKENS)});
    rmt_node *positions = rmt_part_input(builder, RMT_INPUT_POSITIONS);
    x = rmt_part_add(builder, x, rmt_emit(graph, RMT_OP_GATHER, .inputs = {places, positions}));
    for (size_t layer = 0; layer < layers && rmt_builder_ok(builder); layer++) {
        rmt_builder_scope(builder, "%sh.%zu.", root, layer);
        x = rmt_part_add(builder, x, attention(builder, &s, layer, rmt_part_norm(builder, "ln_1", x, s.norm, 0)));
        x = rmt_part_add(builder, x, mlp(builder, &s, rmt_part_norm(builder, "ln_2", x, s.norm, 0)));
    }
    rmt_builder_scope(builder, "%s", root);
    x = rmt_part_norm(builder, "ln_f", x, s.norm, 0);
    return rmt_emit(graph, RMT_OP_LINEAR, .inputs = {x, is_tied ? words : head});
}
