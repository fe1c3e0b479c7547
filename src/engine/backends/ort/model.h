/* A decoder package, opened in ONNX Runtime. Immutable, so that all workers share it. */
#ifndef RMT_ENGINE_BACKENDS_ORT_MODEL_H
#define RMT_ENGINE_BACKENDS_ORT_MODEL_H

#include "engine/backends/backend.h"
#include "engine/backends/ort/decoder.h"
#include "engine/backends/ort/survey.h"

typedef struct {
    rmt_ort ort;
    rmt_ort_survey survey;
    rmt_ort_decoder decoder;
    rmt_kv_format kv; /* Without heads if pages cannot hold the state. */
    rmt_arena arena;
} rmt_ort_model;

/* Fills a zeroed model, which you close even if this fails. */
ramet_status rmt_ort_model_open(rmt_ort_model *model, rmt_package *package, const ramet_model_options *options,
                                const rmt_taps *taps, rmt_backend_facts *facts, ramet_error *err);
void rmt_ort_model_close(rmt_ort_model *model);

#endif
