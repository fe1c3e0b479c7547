#include "formats/onnx/symbols.h"

#include <stdlib.h>

static int compare_names(const void *a, const void *b) {
    return strcmp(((const rmt_onnx_symbol *)a)->name, ((const rmt_onnx_symbol *)b)->name);
}

const rmt_onnx_symbol *rmt_onnx_symbol_of(const rmt_onnx_symbols *symbols, const char *name) {
    if (!symbols->count) return NULL;
    return bsearch(&(rmt_onnx_symbol){.name = name}, symbols->items, symbols->count, sizeof *symbols->items,
                   compare_names);
}

static bool define(rmt_onnx_symbols *symbols, rmt_onnx_symbol added) {
    return !*added.name || rmt_vector_push(symbols, added);
}

static bool define_all(const rmt_onnx_model *model, rmt_onnx_symbols *symbols) {
    for (const rmt_onnx_tensor *t = model->initializers; t < model->initializers + model->initializer_count; t++)
        if (!define(symbols, (rmt_onnx_symbol){t->name, .initializer = t})) return false;
    for (const rmt_onnx_node *node = model->nodes; node < model->nodes + model->node_count; node++)
        for (size_t i = 0; i < node->outputs.count; i++)
            if (!define(symbols, (rmt_onnx_symbol){node->outputs.items[i], .producer = node})) return false;
    for (const rmt_onnx_input *input = model->inputs; input < model->inputs + model->input_count; input++)
        if (!define(symbols, (rmt_onnx_symbol){input->name, .input = input})) return false;
    return true;
}

ramet_status rmt_onnx_symbols_collect(const rmt_onnx_model *model, rmt_onnx_symbols *symbols, ramet_error *err) {
    if (!define_all(model, symbols)) return rmt_fail_memory(err);
    rmt_onnx_symbol *all = symbols->items;
    if (!all) return RAMET_OK;
    qsort(all, symbols->count, sizeof *all, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < symbols->count; i++) {
        rmt_onnx_symbol *last = &all[kept - 1];
        if (compare_names(last, &all[i]) != 0) all[kept++] = all[i];
        else if (last->input && all[i].initializer) *last = all[i];
        else if (!last->initializer || !all[i].input)
            return rmt_fail(err, RAMET_ERR_FORMAT, "'%.200s' is defined twice", last->name);
    }
    symbols->count = kept;
    return RAMET_OK;
}
