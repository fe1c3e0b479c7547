/* What the native backend does alike for the CPU and for a GPU. */
#ifndef RMT_ENGINE_BACKENDS_COMPILE_H
#define RMT_ENGINE_BACKENDS_COMPILE_H

#include "engine/backends/backend.h"

/* Compiles a package into a zeroed program, which is to be freed even if this fails. */
ramet_status rmt_native_compile(rmt_package *package, const ramet_model_options *options, const rmt_taps *taps,
                                rmt_program *program, rmt_backend_facts *facts, ramet_error *err);

/* Adds a feed's rows to a program's inputs, and counts them. */
static inline void rmt_feed_inputs(const rmt_feed *feed, int32_t *const inputs[RMT_INPUT_COUNT], size_t *rows,
                                   size_t *wanted) {
    for (size_t position = feed->begin; position < feed->end; position++, ++*rows) {
        inputs[RMT_INPUT_TOKENS][*rows] = feed->tokens[position];
        inputs[RMT_INPUT_POSITIONS][*rows] = (int32_t)position;
        inputs[RMT_INPUT_IS_LONG][*rows] = feed->is_long;
        if (position + feed->logit_rows >= feed->end) inputs[RMT_INPUT_WANTED][(*wanted)++] = (int32_t)*rows;
    }
}

#endif
