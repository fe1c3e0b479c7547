/* Recognising a head by its config, and what reading one takes whatever its format. */
#include "base/inside.h"
#include "formats/heads/reader.h"
#include "formats/readers.h"

#include <string.h>

static const char LAYER_IDS[] = "eagle_aux_hidden_state_layer_ids";

/* At the top of a config the ids count a layer's input. In "eagle_config" they count its output. */
static ramet_status read_layers(const json_object *config, rmt_taps *taps, ramet_error *err) {
    const json_object *top = rmt_json_get(config, LAYER_IDS);
    const json_object *ids = top ? top : rmt_json_get(rmt_json_get(config, "eagle_config"), LAYER_IDS);
    taps->is_named = ids;
    bool is_sound = json_object_is_type(ids, json_type_array) && json_object_array_length(ids) == RMT_HEAD_TAPS;
    for (size_t i = 0; is_sound && i < RMT_HEAD_TAPS; i++) {
        const json_object *id = json_object_array_get_idx(ids, i);
        is_sound = json_object_is_type(id, json_type_int) && json_object_get_int(id) >= 0;
        taps->layers[i] = (size_t)json_object_get_int(id) + !top;
    }
    if (is_sound || !ids) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_FORMAT, "\"%s\" is not a list of %d layers", LAYER_IDS, RMT_HEAD_TAPS);
}

static bool says(const json_object *config, const char *key, const char *word) {
    json_object *value = rmt_json_get(config, key);
    return value && strcasestr(json_object_get_string(value), word);
}

ramet_status rmt_taps_read(const rmt_package *package, rmt_taps *taps, ramet_error *err) {
    const json_object *config = package->config;
    *taps = (rmt_taps){.kind = RMT_TAP_NONE};
    if (rmt_json_get(config, "draft_vocab_size") || says(config, "architectures", "eagle3") ||
        says(config, "speculators_model_type", "eagle3"))
        taps->kind = RMT_TAP_LAYERS;
    else if (says(config, "architectures", "mtp") || says(config, "model_type", "mtp") ||
             strcmp(rmt_package_file_name(package), "mtp.onnx") == 0)
        taps->kind = RMT_TAP_LAST;
    ramet_status status = taps->kind == RMT_TAP_LAYERS ? read_layers(config, taps, err) : RAMET_OK;
    return rmt_within(err, status, "%s", package->config_path);
}

ramet_status rmt_head_find_own(const rmt_package *model, char **path, ramet_error *err) {
    bool is_apart = model->format == RMT_FORMAT_ONNX;
    *path = is_apart ? rmt_package_path_beside(model, "mtp.onnx") : rmt_format("%s", model->path);
    if (!*path) return rmt_fail_memory(err);
    ramet_status status = is_apart ? rmt_path_check_inside(model->folder, *path, err) : RAMET_OK;
    if (status != RAMET_OK) rmt_free(*path), *path = NULL;
    return rmt_within(err, status, "the draft");
}

static rmt_node *given(rmt_graph *graph, size_t start, size_t width) {
    return rmt_emit(graph, RMT_OP_GIVEN, .attributes.slice = {start, width});
}

static ramet_status check_results(const rmt_graph *model, const rmt_graph *graph, const rmt_head_shape *shape,
                                  size_t width) {
    size_t logits = graph->output->type.width, vocabulary = model->output->type.width;
    if (graph->hidden->type.width != width || logits > vocabulary)
        return rmt_fail(graph->err, RAMET_ERR_FORMAT,
                        "it has %zu features and %zu logits, but the model has %zu and %zu", graph->hidden->type.width,
                        logits, width, vocabulary);
    for (size_t i = 0; shape->tokens && i < logits; i++)
        if ((size_t)shape->tokens[i] >= vocabulary)
            return rmt_fail(graph->err, RAMET_ERR_FORMAT, "its token %zu stands for one that the model does not have",
                            i);
    return RAMET_OK;
}

ramet_status rmt_head_read(rmt_package *package, const rmt_taps *taps, const rmt_graph *model, rmt_graph *graph,
                           rmt_head_shape *shape) {
    if (package->format == RMT_FORMAT_GGUF)
        return rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED,
                        "%s: draft heads are read from safetensors and ONNX, not from GGUF", package->path);
    size_t width = rmt_model_embedding(model)->type.width, tapped = model->hidden->type.width;
    *shape = (rmt_head_shape){.tapped_width = tapped, .own_start = taps->kind == RMT_TAP_LAYERS ? tapped : 0};
    rmt_head_inputs inputs = {
        .embedding = rmt_emit(graph, RMT_OP_CONSTANT, .attributes = rmt_model_embedding(model)->attributes),
        .tapped = given(graph, 0, tapped),
        .own = given(graph, shape->own_start, width),
        .output_head = rmt_emit(graph, RMT_OP_CONSTANT, .attributes = rmt_model_output_head(model)->attributes),
    };
    RMT_TRY(graph->status);
    RMT_TRY((package->format == RMT_FORMAT_ONNX ? rmt_read_head_onnx : rmt_read_head_checkpoint)(package, taps, &inputs,
                                                                                                 graph, shape));
    ramet_status status = check_results(model, graph, shape, width);
    return rmt_within(graph->err, status, "%s", package->path);
}
