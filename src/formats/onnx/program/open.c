/* Opening a graph: what can be checked without knowing its inputs. */
#include "formats/onnx/program/graph.h"

static ramet_status add_input(ramet_onnx *graph, const rmt_onnx_input *input, ramet_error *err) {
    const char *name = input->name;
    if (!*name) return rmt_fail(err, RAMET_ERR_FORMAT, "an input has no name");
    if (rmt_onnx_symbol_of(&graph->symbols, name)->initializer) return RAMET_OK;
    if (!input->is_tensor)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "input '%.200s': its type is not a tensor", name);
    if (rmt_onnx_dtype(input->type) == RAMET_DTYPE_COUNT)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "input '%.200s': element type %zu is not supported", name,
                        (size_t)input->type);
    rmt_onnx_traits_of(graph, name)->is_variable = true;
    return rmt_vector_push(&graph->inputs, input) ? RAMET_OK : rmt_fail_memory(err);
}

/* Checks that the inputs exist in time, and marks those that must be known while tracing. Later nodes come first. */
static ramet_status check_inputs(const ramet_onnx *graph, const rmt_onnx_node *node, ramet_error *err) {
    const char *letters = rmt_onnx_row_of(node)->inputs;
    bool is_variadic = *letters == '*', gives_fixed = false;
    for (size_t i = 0; i < node->outputs.count; i++)
        gives_fixed |= *node->outputs.items[i] && rmt_onnx_traits_of(graph, node->outputs.items[i])->is_fixed;
    for (size_t i = 0; i < rmt_max(node->inputs.count, strlen(letters)); i++) {
        const char *name = i < node->inputs.count ? node->inputs.items[i] : "";
        int letter = is_variadic ? 'v' : letters[i];
        if (!*name && strchr("VF", letter)) continue;
        const rmt_onnx_symbol *symbol = rmt_onnx_symbol_of(&graph->symbols, name);
        if (!symbol || (symbol->producer && symbol->producer >= node))
            return rmt_fail(err, RAMET_ERR_FORMAT, "its input %zu, '%.200s', is not defined before it", i, name);
        rmt_onnx_traits_of(graph, name)->is_fixed |= strchr("fF", letter) || (gives_fixed && letter != 's');
    }
    return RAMET_OK;
}

bool rmt_onnx_is_variable(const ramet_onnx *graph, const rmt_onnx_node *node) {
    for (size_t i = 0; i < node->inputs.count; i++)
        if (*node->inputs.items[i] && rmt_onnx_traits_of(graph, node->inputs.items[i])->is_variable) return true;
    return false;
}

static void mark_variables(const ramet_onnx *graph, const rmt_onnx_node *node) {
    if (!rmt_onnx_is_variable(graph, node)) return;
    for (size_t i = 0; i < node->outputs.count; i++)
        if (*node->outputs.items[i]) rmt_onnx_traits_of(graph, node->outputs.items[i])->is_variable = true;
}

static ramet_status in_node(const rmt_onnx_node *node, ramet_status status, ramet_error *err) {
    return rmt_within(err, status, "node '%.200s' (%.100s)", node->name, node->type);
}

static ramet_status read_graph(ramet_onnx *graph, ramet_error *err) {
    const rmt_onnx_model *model = &graph->model;
    RMT_TRY(rmt_onnx_model_read((rmt_proto){graph->file.data, graph->file.size}, &graph->model, err));
    for (size_t n = 0; n < model->node_count; n++)
        RMT_TRY(in_node(&model->nodes[n], rmt_onnx_check_node(&model->nodes[n], model->opset, err), err));
    RMT_TRY(rmt_onnx_symbols_collect(model, &graph->symbols, err));
    if (!(graph->traits = rmt_calloc(graph->symbols.count, sizeof *graph->traits))) return rmt_fail_memory(err);
    for (size_t i = 0; i < model->input_count; i++) RMT_TRY(add_input(graph, &model->inputs[i], err));
    for (size_t n = model->node_count; n--;) {
        ramet_status status = check_inputs(graph, &model->nodes[n], err);
        RMT_TRY(in_node(&model->nodes[n], status, err));
    }
    for (size_t n = 0; n < model->node_count; n++) mark_variables(graph, &model->nodes[n]);
    for (size_t i = 0; i < model->outputs.count; i++)
        if (!rmt_onnx_symbol_of(&graph->symbols, model->outputs.items[i]))
            return rmt_fail(err, RAMET_ERR_FORMAT, "output '%.200s' is not defined", model->outputs.items[i]);
    return RAMET_OK;
}

ramet_status ramet_onnx_open(const char *path, const ramet_onnx_options *options, ramet_onnx **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    RMT_REQUIRE(path, err);
    ramet_onnx *graph = rmt_calloc(1, sizeof *graph);
    if (!graph) return rmt_fail_memory(err);
    graph->options = (ramet_onnx_options)RAMET_ONNX_OPTIONS_INIT;
    ramet_status status = rmt_options_copy(&graph->options, sizeof graph->options, options, err);
    if (status == RAMET_OK) status = rmt_file_map(path, &graph->file, err);
    if (status == RAMET_OK && (status = read_graph(graph, err)) != RAMET_OK) rmt_error_prefix(err, "%s", path);
    if (status == RAMET_OK) *out = graph;
    else ramet_onnx_close(graph);
    return status;
}

void ramet_onnx_close(ramet_onnx *graph) {
    if (!graph) return;
    rmt_free(graph->inputs.items);
    rmt_free(graph->traits);
    rmt_free(graph->symbols.items);
    rmt_onnx_model_free(&graph->model);
    rmt_file_close(&graph->file);
    rmt_free(graph);
}

const char *ramet_onnx_input_name(const ramet_onnx *graph, size_t index) {
    return graph && index < graph->inputs.count ? graph->inputs.items[index]->name : NULL;
}

const char *ramet_onnx_output_name(const ramet_onnx *graph, size_t index) {
    return graph && index < graph->model.outputs.count ? graph->model.outputs.items[index] : NULL;
}

bool ramet_onnx_input_is_fixed(const ramet_onnx *graph, size_t index) {
    const char *name = ramet_onnx_input_name(graph, index);
    return name && rmt_onnx_traits_of(graph, name)->is_fixed;
}
