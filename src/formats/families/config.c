/* A family's view of config.json. */
#include "formats/families/family.h"

json_object *rmt_config_of_text(json_object *config) {
    json_object *text = rmt_json_get(config, "text_config");
    return json_object_is_type(text, json_type_object) ? text : config;
}

size_t rmt_config_count(rmt_builder *builder, const json_object *config, const char *key, size_t most,
                        size_t fallback) {
    rmt_graph *graph = builder->graph;
    size_t value = fallback;
    if (rmt_builder_ok(builder)) graph->status = rmt_json_size(config, key, most, &value, graph->err);
    if (!value) rmt_config_fail(builder, RAMET_ERR_FORMAT, "\"%s\" is missing or 0", key);
    if (value > most) /* A fallback may follow from other members. */
        rmt_config_fail(builder, RAMET_ERR_LIMIT, "\"%s\" is %zu; the limit is %zu", key, value, most);
    return rmt_builder_ok(builder) ? value : 1;
}

double rmt_config_real(rmt_builder *builder, const json_object *config, const char *key, double fallback) {
    rmt_graph *graph = builder->graph;
    double value = fallback;
    if (rmt_builder_ok(builder)) graph->status = rmt_json_real(config, key, &value, graph->err);
    if (value < 1e-30 || value > 1e30)
        rmt_config_fail(builder, RAMET_ERR_FORMAT, "\"%s\" is missing, or not from 1e-30 to 1e30", key);
    return rmt_builder_ok(builder) ? value : 1;
}

bool rmt_config_flag(rmt_builder *builder, const json_object *config, const char *key, bool fallback) {
    if (rmt_builder_ok(builder)) builder->graph->status = rmt_json_flag(config, key, &fallback, builder->graph->err);
    return fallback;
}

static bool is_unset(const json_object *value) {
    bool is_number = json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double);
    return !value || (is_number && json_object_get_double(value) == 0);
}

size_t rmt_config_count_or_0(rmt_builder *builder, const char *key, size_t most) {
    return is_unset(rmt_json_get(builder->config, key)) ? 0 : rmt_config_count(builder, builder->config, key, most, 0);
}

float rmt_config_real_or_0(rmt_builder *builder, const char *key) {
    return is_unset(rmt_json_get(builder->config, key)) ? 0 : (float)rmt_config_real(builder, builder->config, key, 0);
}

void rmt_config_defaults(rmt_builder *builder, const char *json) {
    json_object *defaults = NULL;
    if (rmt_builder_ok(builder))
        builder->graph->status = rmt_json_parse(json, strlen(json), &defaults, builder->graph->err);
    if (!defaults) return;
    json_object_iter member;
    json_object_object_foreachC(defaults, member) {
        if (json_object_object_get_ex(builder->config, member.key, NULL)) continue;
        if (json_object_object_add(builder->config, member.key, member.val) == 0) json_object_get(member.val);
        else rmt_config_fail(builder, RAMET_ERR_MEMORY, "out of memory for the config's defaults");
    }
    json_object_put(defaults);
}

rmt_activation rmt_config_activation(rmt_builder *builder, const char *key, rmt_activation fallback) {
    static const struct {
        const char *name;
        rmt_activation activation;
    } known[] = {{"silu", RMT_SILU},          {"swish", RMT_SILU},          {"gelu", RMT_GELU},
                 {"gelu_new", RMT_GELU_TANH}, {"gelu_fast", RMT_GELU_TANH}, {"gelu_pytorch_tanh", RMT_GELU_TANH},
                 {"relu", RMT_RELU}};
    json_object *given = rmt_json_get(builder->config, key);
    if (!given) return fallback;
    for (size_t i = 0; i < RMT_COUNT(known); i++)
        if (strcmp(json_object_get_string(given), known[i].name) == 0) return known[i].activation;
    rmt_config_fail(builder, RAMET_ERR_UNSUPPORTED, "activation '%.60s' is not supported",
                    json_object_get_string(given));
    return fallback;
}

const char *rmt_config_layer_type(rmt_builder *builder, size_t layer) {
    json_object *types = rmt_json_get(builder->config, "layer_types");
    json_object *type = json_object_is_type(types, json_type_array) ? json_object_array_get_idx(types, layer) : NULL;
    if (json_object_is_type(type, json_type_string)) return json_object_get_string(type);
    if (types) rmt_config_fail(builder, RAMET_ERR_FORMAT, "\"layer_types\" has no name for layer %zu", layer);
    return NULL;
}
