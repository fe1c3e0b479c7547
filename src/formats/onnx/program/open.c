/* Opening a graph: what can be checked without knowing its inputs. */
#include "formats/onnx/program/graph.h"

#include <stdlib.h>

/* Field numbers of onnx.proto. */
enum { MODEL_GRAPH = 7, GRAPH_INPUT = 11 };
enum { VALUE_TYPE = 2, TYPE_TENSOR = 1, TENSOR_ELEMENT = 1, TENSOR_SHAPE = 2 };

static int compare_names(const void *a, const void *b) {
    return strcmp(((const rmt_onnx_symbol *)a)->name, ((const rmt_onnx_symbol *)b)->name);
}

rmt_onnx_symbol *rmt_onnx_symbol_of(const ramet_onnx *graph, const char *name) {
    if (!graph->symbols.count) return NULL;
    return bsearch(&(rmt_onnx_symbol){.name = name}, graph->symbols.items, graph->symbols.count,
                   sizeof(rmt_onnx_symbol), compare_names);
}

static ramet_status define(ramet_onnx *graph, rmt_onnx_symbol symbol, ramet_error *err) {
    return !*symbol.name || rmt_vector_push(&graph->symbols, symbol) ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status sort_symbols(ramet_onnx *graph, ramet_error *err) {
    rmt_onnx_symbol *all = graph->symbols.items;
    if (all) qsort(all, graph->symbols.count, sizeof *all, compare_names);
    for (size_t i = 1; all && i < graph->symbols.count; i++)
        if (compare_names(&all[i - 1], &all[i]) == 0)
            return rmt_fail(err, RAMET_ERR_FORMAT, "'%.200s' is defined twice", all[i].name);
    return RAMET_OK;
}

static ramet_status define_input(ramet_onnx *graph, const char *name, rmt_proto description, ramet_error *err) {
    rmt_proto tensor = rmt_proto_member(rmt_proto_member(description, VALUE_TYPE).bytes, TYPE_TENSOR).bytes;
    uint64_t type = rmt_proto_member(tensor, TENSOR_ELEMENT).integer;
    rmt_onnx_symbol symbol = {name, .dtype = rmt_onnx_dtype(type),
                              .shape = rmt_proto_member(tensor, TENSOR_SHAPE).bytes};
    if (!*name) return rmt_fail(err, RAMET_ERR_FORMAT, "an input has no name");
    if (!tensor.data) return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "input '%.200s': its type is not a tensor", name);
    if (symbol.dtype == RAMET_DTYPE_COUNT)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "input '%.200s': element type %zu is not supported", name,
                        (size_t)type);
    return rmt_vector_push(&graph->inputs, name) ? define(graph, symbol, err) : rmt_fail_memory(err);
}

static ramet_status define_all(ramet_onnx *graph, rmt_proto message, ramet_error *err) {
    const rmt_onnx_model *model = &graph->model;
    for (size_t i = 0; i < model->initializer_count; i++)
        RMT_TRY(
            define(graph, (rmt_onnx_symbol){model->initializers[i].name, .initializer = &model->initializers[i]}, err));
    RMT_TRY(sort_symbols(graph, err));
    size_t initializers = graph->symbols.count, count = 0;
    for (rmt_proto_field field; count < model->inputs.count && rmt_proto_next(&message, &field);) {
        if (field.number != GRAPH_INPUT) continue;
        rmt_onnx_symbol key = {.name = model->inputs.items[count++]};
        if (!initializers || !bsearch(&key, graph->symbols.items, initializers, sizeof key, compare_names))
            RMT_TRY(define_input(graph, key.name, field.bytes, err));
    }
    for (size_t n = 0; n < model->node_count; n++)
        for (size_t i = 0; i < model->nodes[n].outputs.count; i++)
            RMT_TRY(define(graph, (rmt_onnx_symbol){model->nodes[n].outputs.items[i], .time = n + 1}, err));
    return sort_symbols(graph, err);
}

/* Checks that the inputs exist in time, and marks those that must be known while tracing. Later nodes come first. */
static ramet_status check_inputs(const ramet_onnx *graph, size_t time, ramet_error *err) {
    const rmt_onnx_node *node = &graph->model.nodes[time];
    const char *letters = rmt_onnx_row_of(node)->inputs;
    bool is_variadic = *letters == '*', gives_fixed = false;
    for (size_t i = 0; i < node->outputs.count; i++)
        gives_fixed |= *node->outputs.items[i] && rmt_onnx_symbol_of(graph, node->outputs.items[i])->is_fixed;
    for (size_t i = 0; i < rmt_max(node->inputs.count, strlen(letters)); i++) {
        const char *name = i < node->inputs.count ? node->inputs.items[i] : "";
        int letter = is_variadic ? 'v' : letters[i];
        if (!*name && strchr("VF", letter)) continue;
        rmt_onnx_symbol *symbol = rmt_onnx_symbol_of(graph, name);
        if (!symbol || symbol->time > time)
            return rmt_fail(err, RAMET_ERR_FORMAT, "its input %zu, '%.200s', is not defined before it", i, name);
        symbol->is_fixed |= strchr("fF", letter) || (gives_fixed && letter != 's');
    }
    return RAMET_OK;
}

static ramet_status in_node(const rmt_onnx_node *node, ramet_status status, ramet_error *err) {
    return rmt_within(err, status, "node '%.200s' (%.100s)", node->name, node->type);
}

static ramet_status read_graph(ramet_onnx *graph, ramet_error *err) {
    const rmt_onnx_model *model = &graph->model;
    RMT_TRY(rmt_onnx_model_read(&graph->file, &graph->model, err));
    rmt_proto whole = {graph->file.data, graph->file.size};
    for (size_t n = 0; n < model->node_count; n++)
        RMT_TRY(in_node(&model->nodes[n], rmt_onnx_check_node(&model->nodes[n], model->opset, err), err));
    RMT_TRY(define_all(graph, rmt_proto_member(whole, MODEL_GRAPH).bytes, err));
    for (size_t n = model->node_count; n--;) RMT_TRY(in_node(&model->nodes[n], check_inputs(graph, n, err), err));
    for (size_t i = 0; i < model->outputs.count; i++)
        if (!rmt_onnx_symbol_of(graph, model->outputs.items[i]))
            return rmt_fail(err, RAMET_ERR_FORMAT, "output '%.200s' is not defined", model->outputs.items[i]);
    return RAMET_OK;
}

ramet_status ramet_onnx_open(const char *path, ramet_onnx **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    RMT_REQUIRE(path, err);
    ramet_onnx *graph = rmt_calloc(1, sizeof *graph);
    if (!graph) return rmt_fail_memory(err);
    ramet_status status = rmt_file_map(path, &graph->file, err);
    if (status == RAMET_OK && (status = read_graph(graph, err)) != RAMET_OK) rmt_error_prefix(err, "%s", path);
    if (status == RAMET_OK) *out = graph;
    else ramet_onnx_close(graph);
    return status;
}

void ramet_onnx_close(ramet_onnx *graph) {
    if (!graph) return;
    rmt_free(graph->inputs.items);
    rmt_free(graph->symbols.items);
    rmt_onnx_model_free(&graph->model);
    rmt_file_close(&graph->file);
    rmt_free(graph);
}

const char *ramet_onnx_input_name(const ramet_onnx *graph, size_t index) {
    return graph && index < graph->inputs.count ? graph->inputs.items[index] : NULL;
}

const char *ramet_onnx_output_name(const ramet_onnx *graph, size_t index) {
    return graph && index < graph->model.outputs.count ? graph->model.outputs.items[index] : NULL;
}

bool ramet_onnx_input_is_fixed(const ramet_onnx *graph, size_t index) {
    const char *name = ramet_onnx_input_name(graph, index);
    return name && rmt_onnx_symbol_of(graph, name)->is_fixed;
}
