/* The KV cache of an engine: a budget of pages, which is also the prefix index.
 *
 * Pages form a tree in which a path from the root spells a token sequence, so looking a history up compares its tokens
 * and trusts no hash. A page only ever grows at its end; to differ from what it holds, a sequence copies it. Sessions
 * *hold* pages, which is a wish that they stay. Running work *claims* them, which is a guarantee.
 *
 * Every function here needs the engine's lock. */
#ifndef RMT_ENGINE_PAGES_H
#define RMT_ENGINE_PAGES_H

#include "base/error.h"
#include "engine/position.h"
#include "kernels/kv.h"
#include "ramet/text.h"

#include <sys/queue.h>

typedef struct rmt_page rmt_page;
typedef LIST_HEAD(rmt_page_children, rmt_page) rmt_page_children;
typedef TAILQ_HEAD(rmt_page_queue, rmt_page) rmt_page_queue;

typedef struct {
    rmt_kv_format kv;
    size_t page_bytes;
    size_t budget, live, held, claimed; /* In pages. */
    uint64_t evictions;
    rmt_page_children first_pages;
    rmt_page_queue idle[2]; /* Unclaimed pages, least recently used first: those that nobody holds, then the rest. */
} rmt_cache;

void rmt_cache_init(rmt_cache *cache, const rmt_kv_format *kv, uint64_t budget_bytes);
void rmt_cache_free(rmt_cache *cache); /* Once nothing is held or claimed. */

/* ---- Holding ---- */

/* A session's pages, from its first token on. Some may have been evicted since. Zeroed, it is empty. */
typedef RMT_VECTOR(rmt_page *) rmt_page_table;

/* Lets go of the pages that lie wholly after a position. */
void rmt_table_cut(rmt_cache *cache, rmt_page_table *table, const rmt_position *position);

/* Makes the empty `copy` hold the pages before a position too. False without memory. */
bool rmt_table_share(rmt_cache *cache, const rmt_page_table *table, const rmt_position *position, rmt_page_table *copy);

void rmt_table_free(rmt_cache *cache, rmt_page_table *table);

/* ---- Claiming ---- */

/* The pages of one sequence, kept in memory while they are read and written without the lock. */
typedef struct {
    const ramet_token *tokens; /* The caller sets these four. */
    size_t length;
    uint64_t salt;
    const void *owner; /* Claims of one owner never run at once, so one may read a page that another is filling. */

    size_t stored; /* The pages hold the KV of this many tokens. */
    rmt_page_table pages;
    RMT_VECTOR(uint8_t *) memory; /* Each page's KV. */
} rmt_claim;

/* Claims the longest cached prefix of the tokens, to read. Where twins hold the same, it takes those of `preferred`. */
ramet_status rmt_claim_cached(rmt_cache *cache, rmt_claim *claim, const rmt_page_table *preferred, ramet_error *err);

/* Claims that prefix, and room to write the rest, evicting as it must. RAMET_ERR_BUSY, with no message, means that
 * other claims are in the way; RAMET_ERR_MEMORY, that the budget or the machine is too small. */
ramet_status rmt_claim_all(rmt_cache *cache, rmt_claim *claim, const rmt_page_table *preferred, ramet_error *err);

/* Records that the KV of the first `stored` tokens has been written, which puts it in the index. */
void rmt_claim_advance(rmt_claim *claim, size_t stored);

/* Makes `table` hold the pages that have been filled. Without memory it stays as it is, which is never wrong. */
void rmt_claim_hold(rmt_cache *cache, const rmt_claim *claim, rmt_page_table *table);

/* Ends a claim, which can then be made again. A failed one has ended already. */
void rmt_claim_release(rmt_cache *cache, rmt_claim *claim);
void rmt_claim_free(rmt_claim *claim);

/* How many tokens two sequences start with in common, up to `most`. */
static inline size_t rmt_common_prefix(const ramet_token *a, const ramet_token *b, size_t most) {
    size_t n = 0;
    while (n < most && a[n] == b[n]) n++;
    return n;
}

#endif
