/* A family's view of config.json. */
#include "formats/families/family.h"

size_t rmt_config_count(rmt_builder *builder, const json_object *config, const char *key, size_t most,
                        size_t fallback) {
    rmt_graph *graph = builder->graph;
    size_t value = fallback;
    if (rmt_builder_ok(builder)) graph->status = rmt_json_size(config, key, most, &value, graph->err);
    if (!value) rmt_config_fail(builder, RAMET_ERR_FORMAT, "\"%s\" is missing or 0", key);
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
