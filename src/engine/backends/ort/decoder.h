/* How to drive a graph as a decoder: which input takes what, and which outputs come back as the next step's state. */
#ifndef RMT_ENGINE_BACKENDS_ORT_DECODER_H
#define RMT_ENGINE_BACKENDS_ORT_DECODER_H

#include "base/dtype.h"
#include "engine/backends/ort/ports.h"
#include "formats/heads/head.h"

typedef enum { RMT_ORT_TOKENS, RMT_ORT_MASK, RMT_ORT_POSITIONS, RMT_ORT_CACHE_BRANCH, RMT_ORT_ROLES } rmt_ort_role;

/* A past input with its present output. A cache is [heads][rows][width], and gains a row for each token. Any other
 * state, a recurrent layer's for one, keeps its shape, and counts as one head of one row. */
typedef struct {
    rmt_ort_port past; /* Only a cache's row count, the last axis but one, is still open. */
    const char *present;
    bool is_cache;
    rmt_dtype dtype;
    size_t heads, width;
} rmt_ort_state;

typedef struct {
    const rmt_ort_port *inputs[RMT_ORT_ROLES]; /* NULL where the graph has none. */
    const rmt_ort_port *logits;
    rmt_dtype logits_dtype;
    bool last_logits_only; /* The graph gives one row, however many tokens it took. */
    size_t vocabulary, layers;
    const rmt_ort_port *hidden; /* The rows that a draft head reads, in the type of the logits; NULL without one. */
    size_t hidden_width;

    rmt_ort_state *states;
    size_t state_count;
    bool only_caches;   /* Then the state after fewer tokens is a prefix of the state after more. */
    bool shares_buffer; /* The config says that a cache's present may overwrite its past. */
} rmt_ort_decoder;

/* Fills a zeroed decoder, which then points into the arena. */
ramet_status rmt_ort_decoder_read(const rmt_ort *ort, const rmt_package *package, const rmt_taps *taps,
                                  rmt_arena *arena, rmt_ort_decoder *decoder, ramet_error *err);

#endif
