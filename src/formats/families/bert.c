/* BERT and RoBERTa: encoders with learned positions, attention in both directions, and a layer norm after each sum. */
#include "formats/families/family.h"

typedef struct {
    size_t width, inner, heads;
    rmt_norm norm;
    rmt_activation activation;
} settings;

/* Rows of a table, as a table or a vector of their own. */
static rmt_node *rows_of(rmt_builder *builder, const rmt_node *table, size_t first, size_t count) {
    if (!table) return NULL;
    return rmt_emit(builder->graph, RMT_OP_CONSTANT,
                    .attributes.stored = rmt_stored_rows(&table->attributes.stored, first, count, 1));
}

static rmt_node *look_up(rmt_builder *builder, rmt_node *table, rmt_input input) {
    return rmt_emit(builder->graph, RMT_OP_GATHER, .inputs = {table, rmt_part_input(builder, input)});
}

static rmt_node *embeddings(rmt_builder *builder, const settings *s, size_t first_position) {
    const json_object *config = builder->config;
    size_t vocabulary = rmt_config_count(builder, config, "vocab_size", RMT_MAX_WIDTH, 30522);
    size_t types = rmt_config_count(builder, config, "type_vocab_size", RMT_MAX_WIDTH, 2);
    size_t positions = rmt_config_count(builder, config, "max_position_embeddings", RMT_MAX_WIDTH, 512);
    const char *kind = rmt_json_text(config, "position_embedding_type");
    if (kind && strcmp(kind, "absolute") != 0)
        rmt_config_fail(builder, RAMET_ERR_UNSUPPORTED, "position_embedding_type '%.60s' is not supported", kind);
    if (first_position >= positions)
        rmt_config_fail(builder, RAMET_ERR_FORMAT, "\"pad_token_id\" leaves none of the %zu positions", positions);

    rmt_node *x = look_up(builder, rmt_part_weight(builder, "word_embeddings", vocabulary, s->width), RMT_INPUT_TOKENS);
    rmt_node *segments = rmt_part_weight(builder, "token_type_embeddings", types, s->width);
    x = rmt_part_add(builder, x, rows_of(builder, segments, 0, 1)); /* One text is one segment. */
    rmt_node *places = rmt_part_weight(builder, "position_embeddings", positions, s->width);
    places = rows_of(builder, places, first_position, positions - first_position);
    x = rmt_part_add(builder, x, look_up(builder, places, RMT_INPUT_POSITIONS));
    return rmt_part_norm(builder, "LayerNorm", x, s->norm, 0);
}

static rmt_node *layer(rmt_builder *builder, const settings *s, rmt_node *x) {
    rmt_node *q = rmt_part_linear(builder, "attention.self.query", x, s->width, true);
    rmt_node *k = rmt_part_linear(builder, "attention.self.key", x, s->width, true);
    rmt_node *v = rmt_part_linear(builder, "attention.self.value", x, s->width, true);
    rmt_node *y = rmt_emit(builder->graph, RMT_OP_ATTENTION, .inputs = {q, k, v},
                           .attributes.attention = {.heads = s->heads, .kv_heads = s->heads, .is_bidirectional = true});
    y = rmt_part_linear(builder, "attention.output.dense", y, s->width, true);
    x = rmt_part_norm(builder, "attention.output.LayerNorm", rmt_part_add(builder, y, x), s->norm, 0);
    y = rmt_part_activate(builder, rmt_part_linear(builder, "intermediate.dense", x, s->inner, true), s->activation);
    y = rmt_part_linear(builder, "output.dense", y, s->width, true);
    return rmt_part_norm(builder, "output.LayerNorm", rmt_part_add(builder, y, x), s->norm, 0);
}

static rmt_node *encoder(rmt_builder *builder, size_t first_position) {
    const json_object *config = builder->config;
    settings s = {.width = rmt_config_count(builder, config, "hidden_size", RMT_MAX_WIDTH, 768)};
    s.inner = rmt_config_count(builder, config, "intermediate_size", RMT_MAX_WIDTH, 3072);
    s.heads = rmt_config_count(builder, config, "num_attention_heads", RMT_MAX_WIDTH, 12);
    s.norm = (rmt_norm){RMT_NORM_LAYER, (float)rmt_config_real(builder, config, "layer_norm_eps", 1e-12)};
    s.activation = rmt_config_activation(builder, "hidden_act", RMT_GELU);
    size_t layers = rmt_config_count(builder, config, "num_hidden_layers", RMT_MAX_LAYERS, 12);
    if (rmt_config_flag(builder, config, "is_decoder", false))
        rmt_config_fail(builder, RAMET_ERR_UNSUPPORTED, "\"is_decoder\" is not supported");

    const char *root = rmt_builder_prefix(builder, (const char *[]){"", "bert.", "roberta.", NULL},
                                          "embeddings.word_embeddings.weight");
    rmt_builder_scope(builder, "%sembeddings.", root);
    rmt_node *x = embeddings(builder, &s, first_position);
    for (size_t i = 0; i < layers && rmt_builder_ok(builder); i++) {
        rmt_builder_scope(builder, "%sencoder.layer.%zu.", root, i);
        x = layer(builder, &s, x);
    }
    return builder->graph->hidden = x;
}

rmt_node *rmt_family_bert(rmt_builder *builder) { return encoder(builder, 0); }

/* Its positions count on from the id of the padding token. */
rmt_node *rmt_family_roberta(rmt_builder *builder) {
    rmt_config_defaults(builder, RMT_JSON({"pad_token_id" : 1, "vocab_size" : 50265}));
    return encoder(builder, rmt_config_count_or_0(builder, "pad_token_id", RMT_MAX_WIDTH) + 1);
}
