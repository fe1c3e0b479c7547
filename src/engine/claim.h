/* A sequence's claim on the cache, which keeps its memory in place while it is read and written without the lock.
 *
 *     find, reserve, then for each step: extend, locate, run the model, advance; and at last release.
 *
 * Every function here needs the engine's lock. */
#ifndef RMT_ENGINE_CLAIM_H
#define RMT_ENGINE_CLAIM_H

#include "engine/cache.h"

typedef RMT_VECTOR(uint8_t *) rmt_page_memory;

typedef struct rmt_claim {
    const ramet_token *tokens; /* The caller sets these four. Only the length may change while the claim stands. */
    size_t length;
    rmt_page_key key;
    const void *owner; /* Claims of one owner never run at once, so one may fill a page that another reads. */

    size_t stored; /* The pages hold the KV of this many tokens. */
    size_t next;   /* The model can go on from here. Only a recurrent state makes that less than `stored` at rest. */
    rmt_page_table pages;
    size_t first_window;                                 /* The pages from this one on have their windows claimed. */
    size_t located;                                      /* For so many pages, these say where each lies: */
    rmt_page_memory memory, window_memory;               /* on the host, */
    RMT_VECTOR(rmt_address) addresses, window_addresses; /* or on the device. */
    rmt_block *state;                                    /* At `next`. */
    size_t last_snapshot;
    size_t promised; /* Bytes that it has yet to take. */
} rmt_claim;

/* Claims what the cache has for going on from the latest position that it can, up to `latest`. Where twin pages hold
 * the same, it takes those of `preferred`. */
ramet_status rmt_claim_find(rmt_cache *cache, rmt_claim *claim, const rmt_page_table *preferred, size_t latest,
                            ramet_error *err);

/* Sets aside the room that the rest of its length needs. RAMET_ERR_BUSY, with no message, means that other claims are
 * in the way; RAMET_ERR_CONTEXT, that the budget is too small. */
ramet_status rmt_claim_reserve(rmt_cache *cache, rmt_claim *claim, ramet_error *err);

/* After a reservation: gets ready to run the positions [next, end), evicting as it must. `stored` then says which of
 * them are cached already, and must not be written. After a failure it can only be released. */
ramet_status rmt_claim_extend(rmt_cache *cache, rmt_claim *claim, size_t end, ramet_error *err);

/* Puts its blocks where a step needs them, and lists where that is. They stay there while they are claimed. */
ramet_status rmt_claim_locate(rmt_cache *cache, rmt_claim *claim, ramet_error *err);

/* Records that the first `stored` tokens have run, which puts them in the index, and that the recurrent state has seen
 * `settled` of them. What was written after them is forgotten. */
void rmt_claim_advance(rmt_cache *cache, rmt_claim *claim, size_t stored, size_t settled);

/* Between steps: marks `next` as a place that turns are likely to go on from, so that its window and its state last
 * as long as held pages do. */
void rmt_claim_anchor(rmt_claim *claim);

/* Makes `table` hold the pages that have been filled. Without memory it stays as it is, which is never wrong. */
void rmt_claim_hold(rmt_cache *cache, const rmt_claim *claim, rmt_page_table *table);

/* Ends a claim, which can then be made again. */
void rmt_claim_release(rmt_cache *cache, rmt_claim *claim);
void rmt_claim_free(rmt_claim *claim);

/* How many tokens two sequences start with in common, up to `most`. */
static inline size_t rmt_common_prefix(const ramet_token *a, const ramet_token *b, size_t most) {
    size_t n = 0;
    while (n < most && a[n] == b[n]) n++;
    return n;
}

#endif
