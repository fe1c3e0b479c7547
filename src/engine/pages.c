#include "engine/pages.h"

#include <assert.h>

/* Whoever holds or claims a page does so to its ancestors too, and lets go of the deepest first. So a page stands in
 * the idle queues after all of its children, and the first one there is always a leaf. */
struct rmt_page {
    uint8_t *memory; /* NULL once evicted. The page is then out of the tree, and ends with its last holder. */
    size_t holders, claims;
    const rmt_claim *writer;
    uint64_t salt;
    size_t filled;
    ramet_token tokens[RMT_PAGE_TOKENS];
    rmt_page_children children;
    LIST_ENTRY(rmt_page) siblings;
    TAILQ_ENTRY(rmt_page) queue;
};

static size_t pages_for(size_t tokens) { return rmt_div_up(tokens, RMT_PAGE_TOKENS); }

void rmt_cache_init(rmt_cache *cache, const rmt_kv_format *kv, uint64_t budget_bytes) {
    *cache = (rmt_cache){.kv = *kv, .page_bytes = rmt_kv_page_bytes(kv)};
    cache->budget = budget_bytes / rmt_max(cache->page_bytes, sizeof(rmt_page));
    TAILQ_INIT(&cache->idle[0]);
    TAILQ_INIT(&cache->idle[1]);
}

/* Changes a page's holders and claims, and keeps the queues and the totals in step. */
static void adjust(rmt_cache *cache, rmt_page *page, int holders, int claims) {
    bool was_held = page->holders, was_claimed = page->claims;
    page->holders += (size_t)holders;
    page->claims += (size_t)claims;
    bool is_held = page->holders, is_claimed = page->claims;
    if (!page->memory) {
        if (!is_held) rmt_free(page);
    } else if (was_held != is_held || was_claimed != is_claimed) {
        if (!was_claimed) TAILQ_REMOVE(&cache->idle[was_held], page, queue);
        if (!is_claimed) TAILQ_INSERT_TAIL(&cache->idle[is_held], page, queue);
        cache->held += (size_t)(is_held - was_held);
        cache->claimed += (size_t)(is_claimed - was_claimed);
    }
}

/* Takes an idle leaf out of the cache, and gives its memory. */
static uint8_t *remove_page(rmt_cache *cache, rmt_page *page) {
    assert(!page->claims && LIST_EMPTY(&page->children));
    uint8_t *memory = page->memory;
    page->memory = NULL;
    LIST_REMOVE(page, siblings);
    TAILQ_REMOVE(&cache->idle[page->holders > 0], page, queue);
    cache->live--;
    if (page->holders) cache->held--;
    else rmt_free(page);
    return memory;
}

static uint8_t *remove_oldest(rmt_cache *cache) {
    rmt_page_queue *queue = &cache->idle[TAILQ_EMPTY(&cache->idle[0])];
    return remove_page(cache, TAILQ_FIRST(queue)); /* NOLINT(clang-analyzer-unix.Malloc): it cannot follow TAILQ. */
}

void rmt_cache_free(rmt_cache *cache) {
    assert(!cache->held && !cache->claimed);
    while (cache->live) rmt_free(remove_oldest(cache));
}

/* ---- Holding ---- */

static void keep_first(rmt_cache *cache, rmt_page_table *table, size_t pages) {
    while (table->count > pages) adjust(cache, table->items[--table->count], -1, 0);
}

/* Makes `table` hold the first `pages` of `source`. */
static bool hold(rmt_cache *cache, rmt_page_table *table, const rmt_page_table *source, size_t pages) {
    pages = rmt_min(pages, source->count);
    if (!rmt_vector_reserve(table, pages)) return false;
    size_t same = 0;
    while (same < rmt_min(pages, table->count) && table->items[same] == source->items[same]) same++;
    keep_first(cache, table, same);
    for (; table->count < pages; table->count++)
        adjust(cache, table->items[table->count] = source->items[table->count], +1, 0);
    return true;
}

void rmt_table_cut(rmt_cache *cache, rmt_page_table *table, const rmt_position *position) {
    keep_first(cache, table, pages_for(rmt_position_tokens(position)));
}

bool rmt_table_share(rmt_cache *cache, const rmt_page_table *table, const rmt_position *position,
                     rmt_page_table *copy) {
    return hold(cache, copy, table, pages_for(rmt_position_tokens(position)));
}

void rmt_table_free(rmt_cache *cache, rmt_page_table *table) {
    keep_first(cache, table, 0);
    rmt_free(table->items);
    *table = (rmt_page_table){0};
}

/* ---- Claiming ---- */

static rmt_page_children *next_pages(rmt_cache *cache, const rmt_claim *claim) {
    return claim->pages.count ? &claim->pages.items[claim->pages.count - 1]->children : &cache->first_pages;
}

/* How many of the claim's next tokens `page` holds, of those that it may read. */
static size_t match(const rmt_claim *claim, const rmt_page *page) {
    if (page->salt != claim->salt || (page->writer && page->writer->owner != claim->owner)) return 0;
    return rmt_common_prefix(page->tokens, claim->tokens + claim->stored,
                             rmt_min(page->filled, claim->length - claim->stored));
}

/* The child of the claim's last page that holds most of what comes next. Of equals, one that can go on without a copy.
 */
static rmt_page *best_next(rmt_cache *cache, const rmt_claim *claim, size_t *matched) {
    rmt_page *best = NULL, *page = NULL;
    *matched = 0;
    LIST_FOREACH(page, next_pages(cache, claim), siblings) {
        size_t n = match(claim, page);
        if (n < *matched || !n || (n == *matched && (n != page->filled || page->claims))) continue;
        best = page;
        *matched = n;
        if (n == RMT_PAGE_TOKENS) break;
    }
    return best;
}

static void take(rmt_cache *cache, rmt_claim *claim, rmt_page *page, size_t tokens) {
    adjust(cache, page, 0, +1);
    claim->memory.items[claim->pages.count] = page->memory;
    claim->pages.items[claim->pages.count++] = page;
    claim->stored += tokens;
}

/* Claims the whole pages that match. */
static ramet_status take_whole_pages(rmt_cache *cache, rmt_claim *claim, const rmt_page_table *preferred,
                                     ramet_error *err) {
    size_t most = pages_for(claim->length), matched = 0;
    claim->stored = 0;
    if (!rmt_vector_reserve(&claim->pages, most) || !rmt_vector_reserve(&claim->memory, most))
        return rmt_fail_memory(err);
    for (size_t i = 0; i < preferred->count; i++) {
        if (!preferred->items[i]->memory || match(claim, preferred->items[i]) < RMT_PAGE_TOKENS) break;
        take(cache, claim, preferred->items[i], RMT_PAGE_TOKENS);
    }
    for (rmt_page *page = NULL; (page = best_next(cache, claim, &matched)) && matched == RMT_PAGE_TOKENS;)
        take(cache, claim, page, matched);
    return RAMET_OK;
}

ramet_status rmt_claim_cached(rmt_cache *cache, rmt_claim *claim, const rmt_page_table *preferred, ramet_error *err) {
    RMT_TRY(take_whole_pages(cache, claim, preferred, err));
    size_t matched = 0;
    rmt_page *last = best_next(cache, claim, &matched);
    if (last) take(cache, claim, last, matched);
    return RAMET_OK;
}

/* Adds a page to write, which starts with the first `copied` tokens of `source`. */
static bool take_new_page(rmt_cache *cache, rmt_claim *claim, const uint8_t *source, size_t copied) {
    rmt_page *page = rmt_calloc(1, sizeof *page);
    if (!page) return false;
    bool is_full = cache->live == cache->budget;
    cache->evictions += is_full;
    page->memory = is_full ? remove_oldest(cache) : rmt_aligned(cache->page_bytes, 1);
    if (!page->memory) {
        rmt_free(page);
        return false;
    }
    /* If the source itself was evicted to make room, its KV is in place already. */
    if (copied && page->memory != source) memcpy(page->memory, source, cache->page_bytes);
    if (copied) memcpy(page->tokens, claim->tokens + claim->stored, copied * sizeof *page->tokens);
    page->filled = copied;
    page->salt = claim->salt;
    page->writer = claim;
    LIST_INSERT_HEAD(next_pages(cache, claim), page, siblings);
    TAILQ_INSERT_TAIL(&cache->idle[0], page, queue);
    cache->live++;
    take(cache, claim, page, copied);
    return true;
}

static ramet_status take_the_rest(rmt_cache *cache, rmt_claim *claim, ramet_error *err) {
    size_t matched = 0, missing = pages_for(claim->length) - claim->pages.count;
    rmt_page *partial = best_next(cache, claim, &matched);
    bool only_reads = partial && claim->stored + matched == claim->length;
    bool appends = partial && !only_reads && matched == partial->filled && !partial->claims;
    if (missing - (only_reads && partial->claims) > cache->budget - cache->claimed) return RAMET_ERR_BUSY;

    if (only_reads || appends) take(cache, claim, partial, matched);
    else if (partial && !take_new_page(cache, claim, partial->memory, matched)) return rmt_fail_memory(err);
    if (appends) partial->writer = claim;
    while (claim->pages.count < pages_for(claim->length))
        if (!take_new_page(cache, claim, NULL, 0)) return rmt_fail_memory(err);
    return RAMET_OK;
}

ramet_status rmt_claim_all(rmt_cache *cache, rmt_claim *claim, const rmt_page_table *preferred, ramet_error *err) {
    if (pages_for(claim->length) > cache->budget)
        return rmt_fail(err, RAMET_ERR_MEMORY, "%zu tokens need %zu bytes of KV, but kv_memory has room for %zu tokens",
                        claim->length, pages_for(claim->length) * cache->page_bytes, cache->budget * RMT_PAGE_TOKENS);
    RMT_TRY(take_whole_pages(cache, claim, preferred, err));
    ramet_status status = take_the_rest(cache, claim, err);
    if (status != RAMET_OK) rmt_claim_release(cache, claim);
    return status;
}

void rmt_claim_advance(rmt_claim *claim, size_t stored) {
    for (; claim->stored < stored; claim->stored++) {
        rmt_page *page = claim->pages.items[claim->stored / RMT_PAGE_TOKENS];
        assert(page->writer == claim && page->filled == claim->stored % RMT_PAGE_TOKENS);
        page->tokens[page->filled++] = claim->tokens[claim->stored];
        if (page->filled == RMT_PAGE_TOKENS) page->writer = NULL;
    }
}

void rmt_claim_hold(rmt_cache *cache, const rmt_claim *claim, rmt_page_table *table) {
    hold(cache, table, &claim->pages, pages_for(claim->stored));
}

void rmt_claim_release(rmt_cache *cache, rmt_claim *claim) {
    while (claim->pages.count) {
        rmt_page *page = claim->pages.items[--claim->pages.count];
        if (page->writer == claim) page->writer = NULL;
        adjust(cache, page, 0, -1);
        if (!page->filled) rmt_free(remove_page(cache, page));
    }
}

void rmt_claim_free(rmt_claim *claim) {
    assert(!claim->pages.count);
    rmt_free(claim->pages.items);
    rmt_free(claim->memory.items);
}
