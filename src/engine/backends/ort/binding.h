/* One run of the graph: wrapping a worker's memory as ONNX Runtime's values, and reading the logits back. */
#ifndef RMT_ENGINE_BACKENDS_ORT_BINDING_H
#define RMT_ENGINE_BACKENDS_ORT_BINDING_H

#include "engine/backends/ort/mirror.h"

typedef struct {
    RMT_VECTOR(const char *) names;
    RMT_VECTOR(OrtValue *) values;
} rmt_ort_arguments;

/* Memory that one worker's runs reuse. Zeroed, it is empty. */
typedef struct {
    rmt_ort_arguments inputs, outputs;
    RMT_VECTOR(int64_t) integers[RMT_ORT_ROLES];
    rmt_bytes logits, hidden;
} rmt_ort_binding;

void rmt_ort_binding_clear(rmt_ort_binding *binding);

/* Runs the feed's tokens from the mirror's length up to `stop`, and writes the logits of the last `logit_rows` of
 * them. Clear the mirror if this fails. */
ramet_status rmt_ort_binding_run(rmt_ort_binding *binding, rmt_ort_mirror *mirror, const rmt_feed *feed, size_t stop,
                                 size_t logit_rows, float *logits, ramet_error *err);

/* Writes `count` of the last run's hidden rows, from its `first`. */
void rmt_ort_binding_hidden(const rmt_ort_binding *binding, const rmt_ort_decoder *decoder, size_t first, size_t count,
                            float *rows);

#endif
