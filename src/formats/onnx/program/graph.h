/* A file that has been opened and checked: every name is defined before its use, and every operator is one of ours. */
#ifndef RMT_FORMATS_ONNX_PROGRAM_GRAPH_H
#define RMT_FORMATS_ONNX_PROGRAM_GRAPH_H

#include "formats/onnx/program/use.h"
#include "ramet/onnx.h"

typedef struct {
    const char *name;
    const rmt_onnx_tensor *initializer;
    size_t time; /* How many nodes have run when it appears. */
    bool is_fixed;
    ramet_dtype dtype; /* Of an input, which also has a TensorShapeProto unless `shape.data` is NULL. */
    rmt_proto shape;
} rmt_onnx_symbol;

struct ramet_onnx {
    rmt_file file;
    rmt_onnx_model model;
    RMT_VECTOR(rmt_onnx_symbol) symbols; /* Sorted by name. */
    RMT_VECTOR(const char *) inputs;
};

rmt_onnx_symbol *rmt_onnx_symbol_of(const ramet_onnx *graph, const char *name); /* NULL if there is none. */

#endif
