/* Importing an ONNX file that is a part of a model, such as a draft head. */
#ifndef RMT_FORMATS_ONNX_IMPORT_H
#define RMT_FORMATS_ONNX_IMPORT_H

#include "formats/package.h"

/* A value of the file, [batch, tokens, width]. */
typedef struct {
    const char *name;
    rmt_node *rows;
} rmt_onnx_port;

/* Sets each output's rows, from those of the inputs. Both lists end with a NULL name, and one that the file lacks is
 * passed over. Tokens, positions, the mask and the past are the engine's, as in a whole model. */
ramet_status rmt_onnx_import_between(rmt_package *package, rmt_graph *graph, const rmt_onnx_port *inputs,
                                     rmt_onnx_port *outputs);

#endif
