/* Vector kernels of recurrent layers. A lane is a channel or a column of the state, so no sum crosses lanes. */
#ifndef RMT_KERNELS_VECTOR_RECURRENT_H
#define RMT_KERNELS_VECTOR_RECURRENT_H

#include "kernels/vector/rows.h"

static void convolve(float *out, const float *const *rows, const float *weights, size_t stride, size_t taps, size_t n) {
    for (size_t i = 0; i < n; i += LANES) {
        floats sum = {0};
        for (size_t tap = 0; tap < taps; tap++)
            sum = fused(get(rows[tap], i, n), get(weights + tap * stride, i, n), sum);
        put(out, i, n, sum);
    }
}

/* The query reads the old state in the key's pass, where its sums fill the time that the key's spend waiting. */
static void delta_rule(float *out, float *after, const float *before, const rmt_delta_token *token) {
    const float *query = token->query, *key = token->key;
    size_t depth = token->depth;
    floats by_key[PANEL_VECTORS] = {0}, by_query[PANEL_VECTORS] = {0}, overlap = {0}, change[PANEL_VECTORS];
    for (size_t i = 0; i < depth; i++) {
        floats k = splat(key[i]), q = splat(query[i]);
        overlap = fused(q, k, overlap);
        RMT_UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            floats held = load(before + i * RMT_PANEL + v * LANES);
            by_key[v] = fused(k, held, by_key[v]);
            by_query[v] = fused(q, held, by_query[v]);
        }
    }
    floats decay = token->log_decay < RMT_LEAST_LOG_DECAY ? splat(0) : exponential(splat(token->log_decay));
    RMT_UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        change[v] = (load(token->value + v * LANES) - decay * by_key[v]) * token->strength;
        store(out + v * LANES, fused(overlap, change[v], decay * by_query[v]));
    }
    for (size_t i = 0; i < depth; i++) {
        floats k = splat(key[i]);
        RMT_UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            size_t at = i * RMT_PANEL + v * LANES;
            store(after + at, fused(k, change[v], decay * load(before + at)));
        }
    }
}

#endif
