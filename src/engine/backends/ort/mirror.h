/* A worker's copy of one sequence's state, laid out as the graph wants it. The buffers grow with the sequence. */
#ifndef RMT_ENGINE_BACKENDS_ORT_MIRROR_H
#define RMT_ENGINE_BACKENDS_ORT_MIRROR_H

#include "engine/backends/ort/model.h"

typedef struct {
    uint8_t *past, *present; /* The same memory where the graph works in place; otherwise they swap after each run. */
} rmt_ort_buffers;

typedef struct {
    const rmt_ort_model *model;
    size_t context;
    rmt_ort_buffers *states;        /* One for each of the decoder's. NULL while the mirror is clear. */
    size_t capacity;                /* Rows that each head of a cache has memory for. */
    RMT_VECTOR(ramet_token) tokens; /* What the state was computed from. */
    uint64_t salt;
    size_t earlier; /* The length before the last run. A state that is no cache is still there, in `present`. */
} rmt_ort_mirror;

/* Frees the buffers. The mirror is then empty, and ready for use. */
void rmt_ort_mirror_clear(rmt_ort_mirror *mirror);

/* How many of the feed's first `limit` tokens the mirror starts with. */
size_t rmt_ort_mirror_common(const rmt_ort_mirror *mirror, const rmt_feed *feed, size_t limit);

/* The greatest length up to `most` that the mirror can go back to by itself. */
size_t rmt_ort_mirror_reachable(const rmt_ort_mirror *mirror, size_t most);

/* Makes the mirror hold the feed's first `start` tokens, with room for all of them. It keeps the state of the first
 * `keep`, a reachable length, and takes the rest from the pages. Clear the mirror if this fails. */
ramet_status rmt_ort_mirror_seek(rmt_ort_mirror *mirror, const rmt_feed *feed, size_t keep, size_t start,
                                 ramet_error *err);

/* The rows in each head of a cache's tensor, when it holds `length` tokens. */
static inline size_t rmt_ort_mirror_rows(const rmt_ort_mirror *mirror, size_t length) {
    return mirror->model->decoder.shares_buffer ? mirror->capacity : length;
}

/* Records a run that took the feed's tokens up to `stop`. */
void rmt_ort_mirror_advance(rmt_ort_mirror *mirror, const rmt_feed *feed, size_t stop);

/* Copies the rows that the feed's pages lack into them. */
void rmt_ort_mirror_publish(const rmt_ort_mirror *mirror, const rmt_feed *feed);

#endif
