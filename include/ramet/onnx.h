/* ONNX graphs as programs of the tensor library. docs/tensors.md lists the operators. */
#ifndef RAMET_ONNX_H
#define RAMET_ONNX_H

#include "ramet/tensor/program.h"

typedef struct ramet_onnx ramet_onnx; /* Immutable, so threads may share it. */

/* Work is counted in bytes allocated, elements read and multiply-adds. What a graph computes from its constants alone
 * may take 2^29 and 16 for each byte of its files. What it computes from its inputs has no limit, unless you set one.
 */
typedef struct {
    uint32_t struct_size;
    size_t work_limit; /* Unless it is 0, the one limit on all the work of a compilation, and so of each run. */
} ramet_onnx_options;
#define RAMET_ONNX_OPTIONS_INIT                                                                                        \
    { sizeof(ramet_onnx_options), 0 }

/* Computes nothing. `options` may be NULL. An operator, an attribute or an input's type that we lack gives
 * RAMET_ERR_UNSUPPORTED, with its name. */
RAMET_API ramet_status ramet_onnx_open(const char *path, const ramet_onnx_options *options, ramet_onnx **out,
                                       ramet_error *err);
RAMET_API void ramet_onnx_close(ramet_onnx *graph); /* Accepts NULL. Its programs outlive it. */

/* Names last as long as the graph, and are NULL past the last one. An input that has an initializer is not counted. */
RAMET_API const char *ramet_onnx_input_name(const ramet_onnx *graph, size_t index);
RAMET_API const char *ramet_onnx_output_name(const ramet_onnx *graph, size_t index);
/* Whether the input's values decide a shape or an axis, as the second input of a Reshape does. */
RAMET_API bool ramet_onnx_input_is_fixed(const ramet_onnx *graph, size_t index);

/* Runs the graph on an example of each input, and gives the program for their shapes. The values of fixed inputs are
 * built in: the program takes only the others, in order. It has its own copy of the weights. */
RAMET_API ramet_program *ramet_onnx_compile(ramet_exec *exec, const ramet_onnx *graph, ramet_tensor *const *examples,
                                            size_t count);

#endif
