#include "formats/readers.h"

ramet_status rmt_read_onnx(rmt_package *package, rmt_graph *graph) {
    return rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED, "%s: this build does not read ONNX", package->path);
}
