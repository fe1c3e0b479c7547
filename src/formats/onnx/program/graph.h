/* A file that has been opened and checked: every name is defined before its use, and every operator is one of ours. */
#ifndef RMT_FORMATS_ONNX_PROGRAM_GRAPH_H
#define RMT_FORMATS_ONNX_PROGRAM_GRAPH_H

#include "formats/onnx/program/use.h"
#include "formats/onnx/symbols.h"
#include "ramet/onnx.h"

typedef struct {
    bool is_fixed;    /* It must be known while tracing. */
    bool is_variable; /* It depends on an input, if only on its shape. */
} rmt_onnx_traits;

struct ramet_onnx {
    ramet_onnx_options options;
    rmt_file file;
    rmt_onnx_model model;
    rmt_onnx_symbols symbols;
    rmt_onnx_traits *traits;                   /* Of each symbol. */
    RMT_VECTOR(const rmt_onnx_input *) inputs; /* Those without an initializer. */
};

/* Both take a name that is defined. */
static inline size_t rmt_onnx_index_of(const ramet_onnx *graph, const char *name) {
    return (size_t)(rmt_onnx_symbol_of(&graph->symbols, name) - graph->symbols.items);
}
static inline rmt_onnx_traits *rmt_onnx_traits_of(const ramet_onnx *graph, const char *name) {
    return &graph->traits[rmt_onnx_index_of(graph, name)];
}

bool rmt_onnx_is_variable(const ramet_onnx *graph, const rmt_onnx_node *node); /* Whether any of its inputs is. */

#endif
