/* A tensor's data: in raw_data, in another file, or in the field for its type. */
#ifndef RMT_FORMATS_ONNX_DATA_H
#define RMT_FORMATS_ONNX_DATA_H

#include "formats/onnx/model.h"
#include "formats/package.h"
#include "ramet/tensor.h"

/* A tensor of the file, with its data found. */
typedef struct {
    rmt_onnx_type type;
    size_t rank, shape[RMT_ONNX_MAX_RANK], count;
    const uint8_t *data;
    bool transposed; /* A matrix whose data lies as that of its transpose does. */
} rmt_onnx_constant;

/* The data stays in place, unless it is stored as numbers of varying length. Those are copied into the arena. */
ramet_status rmt_onnx_find_data(rmt_package *package, const rmt_onnx_tensor *tensor, rmt_arena *arena,
                                rmt_onnx_constant *constant, ramet_error *err);

ramet_dtype rmt_onnx_dtype(uint64_t type); /* RAMET_DTYPE_COUNT for an element type that tensors lack. */
ramet_tensor *rmt_onnx_copy_data(ramet_exec *exec, const rmt_onnx_constant *constant);

#endif
