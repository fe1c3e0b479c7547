/* What the readers of heads share. */
#ifndef RMT_FORMATS_HEADS_READER_H
#define RMT_FORMATS_HEADS_READER_H

#include "formats/heads/head.h"

/* The constants at the two ends of a model's plain graph. NULL where it has none. */
const rmt_node *rmt_model_embedding(const rmt_graph *model);
const rmt_node *rmt_model_output_head(const rmt_graph *model);

/* What a head starts from, as nodes of its own graph. The first and the last are the model's weights. */
typedef struct {
    rmt_node *embedding, *tapped, *own, *output_head;
} rmt_head_inputs;

/* Each sets the graph's `output` and `hidden`, and EAGLE-3 the shape's tokens. */
ramet_status rmt_read_head_checkpoint(rmt_package *package, const rmt_taps *taps, const rmt_head_inputs *inputs,
                                      rmt_graph *graph, rmt_head_shape *shape);
ramet_status rmt_read_head_onnx(rmt_package *package, const rmt_taps *taps, const rmt_head_inputs *inputs,
                                rmt_graph *graph, rmt_head_shape *shape);

/* The rows of a table for the step's tokens. */
static inline rmt_node *rmt_emit_embedded(rmt_graph *graph, rmt_node *table) {
    return rmt_emit(graph, RMT_OP_GATHER,
                    .inputs = {table, rmt_emit(graph, RMT_OP_INPUT, .attributes.input = RMT_INPUT_TOKENS)});
}

#endif
