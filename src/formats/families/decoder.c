#include "formats/families/decoder.h"

static size_t window_of(rmt_builder *builder, const rmt_decoder *decoder, size_t layer) {
    const char *type = rmt_config_layer_type(builder, layer);
    bool slides = layer >= decoder->first_window_layer && (!decoder->full_period || (layer + 1) % decoder->full_period);
    if (type) slides = strcmp(type, "sliding_attention") == 0;
    if (type && !slides && strcmp(type, "full_attention") != 0)
        rmt_config_fail(builder, RAMET_ERR_UNSUPPORTED, "layer type '%.60s' is not supported", type);
    return slides ? decoder->attention.window : 0;
}

static rmt_node *normed(rmt_builder *builder, const rmt_decoder *decoder, const char *module, rmt_node *x, size_t run) {
    return module ? rmt_part_norm(builder, module, x, decoder->norm, run) : x;
}

rmt_node *rmt_decoder_attend(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *const qkv[3]) {
    rmt_attention how = decoder->attention;
    how.window = window_of(builder, decoder, layer);
    const rmt_angles *angles = how.window ? &decoder->window_angles : &decoder->full_angles;
    const char *norms[] = {decoder->names.query_norm, decoder->names.key_norm};
    rmt_node *turned[2];
    for (size_t i = 0; i < 2; i++) {
        rmt_node *x = normed(builder, decoder, norms[i], qkv[i], decoder->head_size);
        turned[i] = rmt_emit(builder->graph, RMT_OP_ROTARY, .inputs = {x, angles->cos, angles->sin},
                             .attributes.rotary.head_size = decoder->head_size);
    }
    rmt_node *sinks = decoder->names.sinks ? rmt_part_tensor(builder, decoder->names.sinks, 0, how.heads) : NULL;
    return rmt_emit(builder->graph, RMT_OP_ATTENTION, .inputs = {turned[0], turned[1], qkv[2], sinks},
                    .attributes.attention = how);
}

typedef struct {
    const char *module;
    size_t width;
} projection;

/* Several products of x, whose weights a checkpoint has apart, or one under another in the module `joint`. */
static void project(rmt_builder *builder, rmt_node *x, const char *joint, const projection *each, size_t count,
                    bool has_bias, rmt_node **out) {
    size_t total = 0;
    for (size_t i = 0; i < count; i++) total += each[i].width;
    rmt_node *all = rmt_part_exists(builder, joint) ? rmt_part_linear(builder, joint, x, total, has_bias) : NULL;
    for (size_t i = 0, start = 0; i < count; start += each[i++].width)
        out[i] = all ? rmt_part_slice(builder, all, start, each[i].width)
                     : rmt_part_linear(builder, each[i].module, x, each[i].width, has_bias);
}

rmt_node *rmt_block_attention(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x) {
    size_t kv_width = decoder->attention.kv_heads * decoder->head_size;
    projection each[] = {{"self_attn.q_proj", decoder->attention.heads * decoder->head_size},
                         {"self_attn.k_proj", kv_width},
                         {"self_attn.v_proj", kv_width}};
    rmt_node *qkv[3];
    project(builder, x, "self_attn.qkv_proj", each, 3, decoder->has_qkv_bias, qkv);
    return rmt_part_linear(builder, decoder->names.attention_output, rmt_decoder_attend(builder, decoder, layer, qkv),
                           decoder->width, decoder->has_output_bias);
}

rmt_node *rmt_block_gated_mlp(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x) {
    (void)layer;
    projection each[] = {{decoder->names.gate, decoder->inner}, {decoder->names.up, decoder->inner}};
    rmt_node *halves[2];
    project(builder, x, "mlp.gate_up_proj", each, 2, decoder->has_mlp_bias, halves);
    rmt_node *gate = rmt_part_activate(builder, halves[0], decoder->activation);
    rmt_node *gated = rmt_emit(builder->graph, RMT_OP_MUL, .inputs = {gate, halves[1]});
    return rmt_part_linear(builder, decoder->names.down, gated, decoder->width, decoder->has_mlp_bias);
}

rmt_node *rmt_decoder_layer(rmt_builder *builder, const rmt_decoder *decoder, size_t layer, rmt_node *x) {
    const struct {
        const char *before, *after;
        rmt_block *block;
    } halves[] = {{decoder->names.before_mixer, decoder->names.after_mixer, decoder->mixer},
                  {decoder->names.before_mlp, decoder->names.after_mlp, decoder->mlp}};
    for (size_t i = 0; i < 2; i++) {
        rmt_node *change = halves[i].block(builder, decoder, layer, normed(builder, decoder, halves[i].before, x, 0));
        change = normed(builder, decoder, halves[i].after, change, 0);
        x = rmt_part_add(builder, x, rmt_part_scale(builder, change, decoder->residual_factor));
    }
    return x;
}

static rmt_node *read_head(rmt_builder *builder, const rmt_decoder *decoder) {
    static const char *const prefixes[] = {"", "language_model.", NULL};
    rmt_builder_scope(builder, "%s", rmt_builder_prefix(builder, prefixes, "lm_head.weight"));
    return rmt_part_weight(builder, "lm_head", decoder->vocabulary, decoder->width);
}

rmt_node *rmt_decoder_build(rmt_builder *builder, const rmt_decoder *decoder) {
    static const char *const roots[] = {"model.", "language_model.model.", "model.language_model.", "", NULL};
    const char *root = rmt_builder_prefix(builder, roots, "embed_tokens.weight");
    rmt_graph *graph = builder->graph;
    rmt_builder_scope(builder, "%s", root);
    bool only_head = decoder->is_tied && !rmt_part_exists(builder, "embed_tokens"); /* Of two that are tied, either. */
    rmt_node *table = only_head ? read_head(builder, decoder)
                                : rmt_part_weight(builder, "embed_tokens", decoder->vocabulary, decoder->width);
    rmt_node *head = decoder->is_tied ? table : read_head(builder, decoder);

    rmt_node *x = rmt_emit(graph, RMT_OP_GATHER, .inputs = {table, rmt_part_input(builder, RMT_INPUT_TOKENS)});
    x = rmt_part_scale(builder, x, decoder->embedding_factor);
    for (size_t layer = 0; layer < decoder->layers && rmt_builder_ok(builder); layer++) {
        rmt_builder_scope(builder, "%slayers.%zu.", root, layer);
        x = rmt_decoder_layer(builder, decoder, layer, x);
    }
    rmt_builder_scope(builder, "%s", root);
    x = rmt_emit(graph, RMT_OP_LINEAR, .inputs = {normed(builder, decoder, decoder->names.last_norm, x, 0), head});
    x = rmt_part_scale(builder, x, decoder->logit_factor);
    if (decoder->logit_cap == 0) return x;
    return rmt_emit(graph, RMT_OP_SOFT_CAP, .inputs = {x}, .attributes.factor = decoder->logit_cap);
}
