/* What ONNX Runtime does not tell about a graph, read from its file: where its state is not what it seems, and which
 * bytes it is made of. */
#ifndef RMT_ENGINE_BACKENDS_ORT_SURVEY_H
#define RMT_ENGINE_BACKENDS_ORT_SURVEY_H

#include "formats/package.h"

typedef struct {
    size_t window;        /* The widest window of a layer that slides its cache when it is full; 0 if none does. */
    size_t rotary_switch; /* A sequence longer than this takes other rotary tables, for all its keys; 0 if never. */
    uint64_t hash, bytes; /* Of the graph's file and its data files. */
} rmt_ort_survey;

ramet_status rmt_ort_survey_read(rmt_package *package, rmt_ort_survey *survey, ramet_error *err);

#endif
