/* Heads in ONNX. One takes ids or embeddings, and gives logits, or rows for the model's output head. */
#include "formats/heads/reader.h"
#include "formats/onnx/import.h"

static const char TOKEN_TABLE[] = "draft_to_target.json";

/* The model's id for each of the head's. */
static ramet_status copy_tokens(const json_object *list, rmt_graph *graph, rmt_head_shape *shape) {
    size_t count = graph->output->type.width;
    ramet_token *tokens = rmt_arena_alloc(&graph->arena, count, sizeof *tokens);
    if (!(shape->tokens = tokens)) return rmt_fail_memory(graph->err);
    bool is_sound = json_object_array_length(list) == count;
    for (size_t i = 0; is_sound && i < count; i++) {
        const json_object *id = json_object_array_get_idx(list, i);
        is_sound = json_object_is_type(id, json_type_int);
        tokens[i] = json_object_get_int(id);
    }
    return is_sound ? RAMET_OK : rmt_fail(graph->err, RAMET_ERR_FORMAT, "it is not a list of %zu ids", count);
}

static ramet_status read_tokens(const rmt_package *package, rmt_graph *graph, rmt_head_shape *shape) {
    json_object *list = NULL;
    ramet_status status = rmt_json_load_array(package->folder, TOKEN_TABLE, true, &list, graph->err);
    if (status == RAMET_OK) status = copy_tokens(list, graph, shape);
    json_object_put(list);
    return rmt_within(graph->err, status, "a head with a vocabulary of its own needs %s", TOKEN_TABLE);
}

ramet_status rmt_read_head_onnx(rmt_package *package, const rmt_taps *taps, const rmt_head_inputs *inputs,
                                rmt_graph *graph, rmt_head_shape *shape) {
    bool is_eagle = taps->kind == RMT_TAP_LAYERS;
    const rmt_onnx_port given[] = {{"inputs_embeds", rmt_emit_embedded(graph, inputs->embedding)},
                                   {is_eagle ? "fused_hidden" : "hidden_states", inputs->tapped},
                                   {"recycled_hidden", inputs->own},
                                   {0}};
    enum { LOGITS, HIDDEN, OTHER };
    rmt_onnx_port of_eagle[] = {{"draft_logits", NULL}, {"next_hidden", NULL}, {"draft_hidden", NULL}, {0}};
    rmt_onnx_port of_mtp[] = {{"logits", NULL}, {"mtp_hidden", NULL}, {"hidden_states_out", NULL}, {0}};
    rmt_onnx_port *results = is_eagle ? of_eagle : of_mtp;
    RMT_TRY(rmt_onnx_import_between(package, graph, given, results));

    rmt_node *last = results[OTHER].rows ? results[OTHER].rows : results[HIDDEN].rows;
    graph->hidden = is_eagle ? results[HIDDEN].rows : last;
    if (!graph->hidden)
        return rmt_fail(graph->err, RAMET_ERR_FORMAT, "%s: it has no output %s", package->path, results[HIDDEN].name);
    graph->output = results[LOGITS].rows ? results[LOGITS].rows
                                         : rmt_emit(graph, RMT_OP_LINEAR, .inputs = {last, inputs->output_head});
    RMT_TRY(graph->status);
    return graph->output->type.width < inputs->output_head->type.rows ? read_tokens(package, graph, shape) : RAMET_OK;
}
