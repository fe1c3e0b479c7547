/* What each name in a graph stands for. */
#ifndef RMT_FORMATS_ONNX_SYMBOLS_H
#define RMT_FORMATS_ONNX_SYMBOLS_H

#include "formats/onnx/model.h"

/* One of the three is set. Old files list initializers as inputs too, and those count as initializers. */
typedef struct {
    const char *name;
    const rmt_onnx_tensor *initializer;
    const rmt_onnx_node *producer;
    const rmt_onnx_input *input;
} rmt_onnx_symbol;

typedef RMT_VECTOR(rmt_onnx_symbol) rmt_onnx_symbols; /* Sorted by name. */

/* Fills an empty vector, which you free even if this fails. */
ramet_status rmt_onnx_symbols_collect(const rmt_onnx_model *model, rmt_onnx_symbols *symbols, ramet_error *err);
const rmt_onnx_symbol *rmt_onnx_symbol_of(const rmt_onnx_symbols *symbols, const char *name); /* Or NULL. */

#endif
