/* A backend of hashes in place of arithmetic, for trying the cache with every kind of layer at once. Each layer mixes
 * in all that it may read, so a stale or missing byte anywhere changes every later logit. */
#include "sessions/suite.h"

#include <xxhash.h>

struct rmt_worker {
    rmt_memory_layout layout;
    float logits[];
};

static uint64_t mix(uint64_t a, uint64_t b) { return XXH3_64bits_withSeed(&a, sizeof a, b); }

static uint64_t attend(const rmt_kv_format *kv, uint8_t *const *pages, size_t first, size_t position, bool writes,
                       uint64_t x) {
    if (!kv->heads) return x;
    uint64_t key[4] = {x}, value[4] = {0};
    if (writes) rmt_kv_put(kv, pages, 0, position, key, value);
    for (size_t i = first; i <= position; i++) {
        rmt_kv_get(kv, pages, 0, i, key, value);
        x = x * 31 + key[0];
    }
    return mix(x, 0);
}

static float *run_feed(const rmt_memory_layout *layout, const rmt_feed *feed, float *logits) {
    uint64_t state = feed->state ? *(uint64_t *)feed->state : 0;
    for (size_t at = feed->begin; at < feed->end; at++) {
        uint64_t x = mix((uint64_t)feed->tokens[at], 2 * at + feed->is_long);
        size_t window_start = at + 1 - rmt_min(at + 1, layout->window_tokens);
        x = attend(&layout->window, feed->window_pages, window_start, at, at >= feed->stored, x);
        if (feed->state) x = state = mix(x, state);
        if (feed->state && at < feed->settled) *(uint64_t *)feed->state = state;
        x = attend(&layout->full, feed->pages, 0, at, at >= feed->stored, x);
        for (size_t i = 0; at + feed->logit_rows >= feed->end && i < model->info.vocabulary; i++)
            *logits++ = (float)test_below(&x, 1 << 16) / (1 << 13);
    }
    return logits;
}

static ramet_status run(rmt_worker *worker, rmt_feed *feeds, size_t count, const float **logits, ramet_error *e) {
    (void)e;
    float *next = worker->logits;
    for (size_t i = 0; i < count; i++) next = run_feed(&worker->layout, &feeds[i], next);
    *logits = worker->logits;
    return RAMET_OK;
}

static ramet_status open_worker(const rmt_weights *weights, const rmt_worker_setup *setup, rmt_worker **out,
                                ramet_error *e) {
    (void)weights;
    if (!(*out = rmt_malloc(1, sizeof **out + setup->chunk * MOST_LOGITS * sizeof(float)))) return rmt_fail_memory(e);
    (*out)->layout = setup->layout;
    return RAMET_OK;
}

static void close_worker(rmt_worker *worker) { rmt_free(worker); }

void become_toy(const char *layers) {
    static rmt_backend toy;
    toy = *model->backend;
    toy.open_worker = open_worker, toy.close_worker = close_worker, toy.run = run;
    model->backend = &toy;
    rmt_kv_format some = {RMT_F16, 1, 8}, none = {RMT_F16, 0, 8};
    model->facts.layout = (rmt_memory_layout){.full = strstr(layers, "full") ? some : none,
                                              .window = strstr(layers, "window") ? some : none,
                                              .window_tokens = 40,
                                              .state_bytes = strstr(layers, "state") ? 4096 : 0,
                                              .long_after = strstr(layers, "long") ? 100 : 0};
}
