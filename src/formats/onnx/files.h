/* The files that an ONNX model is made of. */
#ifndef RMT_FORMATS_ONNX_FILES_H
#define RMT_FORMATS_ONNX_FILES_H

#include "formats/onnx/proto.h"
#include "formats/package.h"

/* Maps each file that the model names, wherever it does, and so refuses those outside its folder. Once this succeeds,
 * ONNX Runtime finds no other name in the model either. Errors do not name the model's own file. */
ramet_status rmt_onnx_map_data(rmt_package *package, rmt_proto model, ramet_error *err);

/* Maps the package's own file. */
ramet_status rmt_onnx_map_model(rmt_package *package, rmt_proto *model, ramet_error *err);

#endif
