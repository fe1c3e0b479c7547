/* A checkpoint's tensors under the names that transformers gives them, whatever file they lie in. */
#ifndef RMT_FORMATS_TENSORS_H
#define RMT_FORMATS_TENSORS_H

#include "formats/package.h"

/* A format puts this first in a struct of its own. */
typedef struct rmt_tensors rmt_tensors;
struct rmt_tensors {
    bool (*has)(const rmt_tensors *tensors, const char *name);
    /* It must have the shape [rows, depth], or [depth] if `rows` is 0. It lives as long as the package. */
    ramet_status (*get)(const rmt_tensors *tensors, const char *name, size_t rows, size_t depth, rmt_stored *out,
                        ramet_error *err);

    /* What a converter has done already, and the family need not. */
    bool gains_include_one;    /* Gains that a checkpoint stores as w, and uses as 1 + w, are stored as 1 + w. */
    bool conv1d_is_transposed; /* The weights of a Conv1D have a row for each output, as all others have. */
};

/* Builds the model that the package's config describes, by the family that it names. */
ramet_status rmt_build_family(rmt_package *package, const rmt_tensors *tensors, rmt_graph *graph);

#endif
