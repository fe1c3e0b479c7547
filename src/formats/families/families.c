/* The table of families, and the way from a checkpoint to one of them. */
#include "formats/families/family.h"

static const struct {
    const char *model_type;
    rmt_family *build;
} families[] = {
    {"llama", rmt_family_llama},
};

static ramet_status find_family(const json_object *config, rmt_family **family, ramet_error *err) {
    if (!config) return rmt_fail(err, RAMET_ERR_NOT_FOUND, "no such file, and a checkpoint needs one");
    const char *type = rmt_json_text(config, "model_type");
    if (!type) return rmt_fail(err, RAMET_ERR_FORMAT, "\"model_type\" is missing");
    const json_object *quantization = rmt_json_get(config, "quantization_config");
    const char *method = rmt_json_text(quantization, "quant_method");
    if (quantization)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "quantization_config '%.60s' is not supported; use float weights",
                        method ? method : "unnamed");
    for (size_t i = 0; i < RMT_COUNT(families); i++) {
        *family = families[i].build;
        if (strcmp(type, families[i].model_type) == 0) return RAMET_OK;
    }
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "architecture '%.60s' is not supported", type);
}

ramet_status rmt_build_family(rmt_package *package, const rmt_tensors *tensors, rmt_graph *graph) {
    rmt_family *family = NULL;
    rmt_builder builder = {.package = package, .tensors = tensors, .graph = graph};
    graph->status = find_family(package->config, &family, graph->err);
    if (graph->status == RAMET_OK) graph->output = family(&builder);
    return builder.file_named ? graph->status
                              : rmt_within(graph->err, graph->status, "%s/config.json", package->folder);
}
