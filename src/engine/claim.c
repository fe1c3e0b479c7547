#include "engine/claim.h"

#include <assert.h>

/* ---- The path of pages ---- */

static bool make_room(rmt_claim *claim, size_t tokens) {
    return rmt_vector_reserve(&claim->pages, rmt_pages_for(tokens));
}

static bool next_needs_window(const rmt_claim *claim) { return claim->pages.count >= claim->first_window; }

/* Adds a page whose blocks are claimed already. */
static void push(rmt_claim *claim, rmt_page *page, size_t tokens) {
    page->owner = page->kv.claims == 1 || page->owner == claim->owner ? claim->owner : NULL;
    claim->pages.items[claim->pages.count++] = page;
    claim->stored += tokens;
}

static void take(rmt_cache *cache, rmt_claim *claim, rmt_page *page, size_t tokens) {
    rmt_block_claim(cache, &page->kv);
    if (next_needs_window(claim)) rmt_block_claim(cache, page->window);
    push(claim, page, tokens);
}

static void keep_first(rmt_cache *cache, rmt_claim *claim, size_t pages) {
    while (claim->pages.count > pages) {
        rmt_page *page = claim->pages.items[--claim->pages.count];
        if (page->writer == claim) page->writer = NULL;
        if (next_needs_window(claim)) rmt_block_release(cache, page->window);
        rmt_block_release(cache, &page->kv);
    }
    claim->stored = rmt_min(claim->stored, pages * RMT_PAGE_TOKENS);
    claim->located = rmt_min(claim->located, pages);
}

static rmt_page_list *next_pages(rmt_cache *cache, const rmt_claim *claim) {
    return claim->pages.count ? &claim->pages.items[claim->pages.count - 1]->children : &cache->first_pages;
}

/* How many of the claim's next tokens, up to position `end`, it may read from `page`. */
static size_t match(const rmt_claim *claim, const rmt_page *page, size_t end) {
    if (!rmt_page_keys_equal(page->key, claim->key) || (page->writer && page->writer->owner != claim->owner)) return 0;
    if (next_needs_window(claim) && !page->window) return 0;
    return rmt_common_prefix(page->tokens, claim->tokens + claim->stored, rmt_min(page->filled, end - claim->stored));
}

/* Whether the claim may write on after the `matched` tokens of a page, and will then fill every block of it. */
static bool can_append(const rmt_claim *claim, const rmt_page *page, size_t matched) {
    bool is_free = !page->kv.claims || (!page->writer && page->owner == claim->owner);
    return is_free && matched == page->filled && next_needs_window(claim) == (page->window != NULL);
}

/* The child of the claim's last page that holds most of what comes next. Of equals, one that needs no copy. */
static rmt_page *best_next(rmt_cache *cache, const rmt_claim *claim, size_t end, size_t *matched) {
    rmt_page *best = NULL, *page = NULL;
    *matched = 0;
    LIST_FOREACH(page, next_pages(cache, claim), siblings) {
        size_t n = match(claim, page, end);
        if (n < *matched || !n || (n == *matched && !can_append(claim, page, n))) continue;
        best = page;
        *matched = n;
        if (n == RMT_PAGE_TOKENS) break;
    }
    return best;
}

/* Takes the whole pages that match. Gives the one that matches in part after them, if any. */
static rmt_page *take_whole_pages(rmt_cache *cache, rmt_claim *claim, size_t end, size_t *matched) {
    rmt_page *page = NULL;
    while ((page = best_next(cache, claim, end, matched)) && *matched == RMT_PAGE_TOKENS)
        take(cache, claim, page, *matched);
    return page;
}

/* ---- Where to go on from ---- */

typedef struct {
    rmt_page *page; /* The child of the claim's last page that it lies in or at the end of. NULL for none. */
    size_t position;
    rmt_block *snapshot;
} resume_point;

static rmt_block *latest_snapshot(const rmt_page *page, size_t latest) {
    rmt_block *best = NULL, *snapshot = NULL;
    LIST_FOREACH(snapshot, &page->snapshots, snapshots) {
        if (snapshot->position <= latest && (!best || snapshot->position > best->position)) best = snapshot;
    }
    return best;
}

static bool has_window(const rmt_cache *cache, const rmt_claim *claim, const resume_point *point) {
    size_t start = rmt_cache_window_start(cache, point->position);
    for (size_t i = claim->pages.count + 1; i-- > start;)
        if (!(i < claim->pages.count ? claim->pages.items[i] : point->page)->window) return false;
    return true;
}

static resume_point best_resume_point(rmt_cache *cache, const rmt_claim *claim, size_t latest) {
    resume_point best = {.position = claim->stored};
    rmt_page *page = NULL;
    LIST_FOREACH(page, next_pages(cache, claim), siblings) {
        resume_point point = {page, claim->stored + match(claim, page, latest), NULL};
        if (cache->layout.state_bytes) {
            point.snapshot = latest_snapshot(page, point.position);
            point.position = point.snapshot ? point.snapshot->position : 0;
        }
        if (point.position > best.position && has_window(cache, claim, &point)) best = point;
    }
    return best;
}

ramet_status rmt_claim_find(rmt_cache *cache, rmt_claim *claim, const rmt_page_table *preferred, size_t latest,
                            ramet_error *err) {
    assert(!claim->pages.count && !claim->state);
    claim->stored = claim->next = 0;
    claim->first_window = SIZE_MAX;
    if (!make_room(claim, latest)) return rmt_fail_memory(err);
    size_t matched = 0;
    for (size_t i = 0; i < preferred->count; i++) {
        if (!rmt_room_is_open(&preferred->items[i]->kv.room) ||
            match(claim, preferred->items[i], latest) < RMT_PAGE_TOKENS)
            break;
        take(cache, claim, preferred->items[i], RMT_PAGE_TOKENS);
    }
    take_whole_pages(cache, claim, latest, &matched);

    /* Full layers can go on from anywhere. The others may have to step back. */
    resume_point point = best_resume_point(cache, claim, latest);
    while (!point.page && claim->pages.count && rmt_cache_has_extras(cache)) {
        keep_first(cache, claim, claim->pages.count - 1);
        point = best_resume_point(cache, claim, latest);
    }
    if (point.page) take(cache, claim, point.page, point.position - claim->stored);
    if ((claim->state = point.snapshot)) rmt_block_claim(cache, claim->state);
    claim->next = claim->last_snapshot = claim->stored;
    claim->first_window = rmt_cache_window_start(cache, claim->next);
    for (size_t i = claim->first_window; i < claim->pages.count; i++)
        rmt_block_claim(cache, claim->pages.items[i]->window);
    return RAMET_OK;
}

/* ---- Room ---- */

static void slide_window(rmt_cache *cache, rmt_claim *claim) {
    for (size_t start = rmt_cache_window_start(cache, claim->next); claim->first_window < start;
         claim->first_window++) {
        if (claim->first_window < claim->pages.count)
            rmt_block_release(cache, claim->pages.items[claim->first_window]->window);
        claim->located = rmt_min(claim->located, claim->first_window);
    }
}

/* The most that running to its length can add to the claimed bytes. What it shares with others it may have to copy. */
static size_t bytes_lacking(const rmt_cache *cache, const rmt_claim *claim) {
    size_t pages = claim->pages.count;
    if (claim->stored % RMT_PAGE_TOKENS && claim->pages.items[pages - 1]->kv.claims > 1) pages--;
    size_t own = pages ? pages * claim->pages.items[0]->kv.room.bytes : 0;
    own += (pages - rmt_min(pages, claim->first_window)) * cache->window_bytes;
    if (claim->state && claim->state->claims == 1) own += claim->state->room.bytes;
    size_t needed = rmt_cache_bytes_for(cache, claim->length);
    return needed - rmt_min(needed, own);
}

static void promise(rmt_cache *cache, rmt_claim *claim, size_t bytes) {
    cache->claimed += bytes - claim->promised;
    claim->promised = bytes;
}

ramet_status rmt_claim_reserve(rmt_cache *cache, rmt_claim *claim, ramet_error *err) {
    RMT_TRY(rmt_cache_check_length(cache, claim->length, err));
    slide_window(cache, claim);
    size_t lacking = bytes_lacking(cache, claim);
    if (cache->claimed - claim->promised + lacking > cache->budget) return RAMET_ERR_BUSY;
    promise(cache, claim, lacking);
    return RAMET_OK;
}

/* ---- Steps ---- */

/* A snapshot never changes, so going on from one takes a copy. */
static ramet_status own_state(rmt_cache *cache, rmt_claim *claim, ramet_error *err) {
    rmt_block *source = claim->state;
    if (!cache->layout.state_bytes || (source && !source->page)) return RAMET_OK;
    rmt_block *state = rmt_state_create(cache);
    if (!state) return rmt_fail_memory(err);
    ramet_status status =
        rmt_room_copy(&cache->store, &state->room, source ? &source->room : NULL, state->room.bytes, err);
    if (source) rmt_block_release(cache, source);
    claim->state = state;
    rmt_cache_trim(cache);
    return status;
}

static ramet_status copy_page(const rmt_cache *cache, rmt_page *page, const rmt_page *source, size_t tokens,
                              ramet_error *err) {
    RMT_TRY(rmt_room_copy(&cache->store, &page->kv.room, &source->kv.room, cache->page_bytes, err));
    if (page->window) {
        RMT_TRY(rmt_room_copy(&cache->store, &page->window->room, &source->window->room, cache->window_bytes, err));
        page->window->is_wanted = source->window->is_wanted;
    }
    memcpy(page->tokens, source->tokens, tokens * sizeof *page->tokens);
    page->filled = tokens;
    return RAMET_OK;
}

/* Adds a page to write, which starts with the first `copied` tokens of `source`. */
static ramet_status take_new_page(rmt_cache *cache, rmt_claim *claim, const rmt_page *source, size_t copied,
                                  ramet_error *err) {
    rmt_page *page = rmt_page_create(cache, next_pages(cache, claim), next_needs_window(claim));
    if (!page) return rmt_fail_memory(err);
    ramet_status status = source ? copy_page(cache, page, source, copied, err) : RAMET_OK;
    page->key = claim->key;
    page->writer = claim;
    push(claim, page, page->filled);
    rmt_cache_trim(cache);
    return status;
}

static void forget_after(rmt_page *page, size_t tokens) {
    if (!page->kv.claims && LIST_EMPTY(&page->children) && LIST_EMPTY(&page->snapshots)) page->filled = tokens;
}

ramet_status rmt_claim_extend(rmt_cache *cache, rmt_claim *claim, size_t end, ramet_error *err) {
    assert(claim->next <= end && end <= claim->length);
    if (!make_room(claim, end)) return rmt_fail_memory(err);
    RMT_TRY(own_state(cache, claim, err));
    end = rmt_max(end, claim->stored);
    keep_first(cache, claim, claim->stored / RMT_PAGE_TOKENS); /* A sibling of its last page may hold more. */
    size_t matched = 0;
    rmt_page *partial = take_whole_pages(cache, claim, end, &matched);
    bool only_reads = partial && claim->stored + matched == end;
    if (cache->overwrites && partial && !only_reads) forget_after(partial, matched);
    bool appends = partial && !only_reads && can_append(claim, partial, matched);
    if (only_reads || appends) take(cache, claim, partial, matched);
    else if (partial) RMT_TRY(take_new_page(cache, claim, partial, matched, err));
    if (appends) partial->writer = claim;
    while (claim->pages.count < rmt_pages_for(end)) RMT_TRY(take_new_page(cache, claim, NULL, 0, err));
    promise(cache, claim, rmt_min(claim->promised, bytes_lacking(cache, claim)));
    return RAMET_OK;
}

static ramet_status locate(rmt_cache *cache, rmt_block *block, uint8_t **memory, rmt_address *address,
                           ramet_error *err) {
    if (block) RMT_TRY(rmt_block_bring(cache, block, err));
    *memory = block ? block->room.memory : NULL;
    *address = block ? block->room.address : 0;
    return RAMET_OK;
}

ramet_status rmt_claim_locate(rmt_cache *cache, rmt_claim *claim, ramet_error *err) {
    size_t count = claim->pages.count;
    if (!rmt_vector_reserve(&claim->memory, count) || !rmt_vector_reserve(&claim->window_memory, count) ||
        !rmt_vector_reserve(&claim->addresses, count) || !rmt_vector_reserve(&claim->window_addresses, count))
        return rmt_fail_memory(err);
    for (size_t i = claim->located; i < count; claim->located = ++i) {
        rmt_page *page = claim->pages.items[i];
        RMT_TRY(locate(cache, &page->kv, &claim->memory.items[i], &claim->addresses.items[i], err));
        RMT_TRY(locate(cache, i < claim->first_window ? NULL : page->window, &claim->window_memory.items[i],
                       &claim->window_addresses.items[i], err));
    }
    return claim->state ? rmt_block_bring(cache, claim->state, err) : RAMET_OK;
}

/* Hangs the claim's state on its page, unless an equal is there. Gives whichever is. */
static rmt_block *take_snapshot(rmt_claim *claim) {
    rmt_page *page = claim->pages.items[(claim->next - 1) / RMT_PAGE_TOKENS];
    claim->last_snapshot = claim->next;
    if (claim->state->page) return claim->state;
    rmt_block *snapshot = latest_snapshot(page, claim->next);
    if (snapshot && snapshot->position == claim->next) return snapshot;
    snapshot = claim->state;
    snapshot->page = page;
    snapshot->position = claim->next;
    LIST_INSERT_HEAD(&page->snapshots, snapshot, snapshots);
    return snapshot;
}

void rmt_claim_advance(rmt_cache *cache, rmt_claim *claim, size_t stored, size_t settled) {
    for (; claim->stored < stored; claim->stored++) {
        rmt_page *page = claim->pages.items[claim->stored / RMT_PAGE_TOKENS];
        assert(page->writer == claim && page->filled == claim->stored % RMT_PAGE_TOKENS);
        page->tokens[page->filled++] = claim->tokens[claim->stored];
    }
    keep_first(cache, claim, rmt_pages_for(stored));
    for (size_t i = claim->pages.count; i && claim->pages.items[i - 1]->writer == claim; i--)
        claim->pages.items[i - 1]->writer = NULL;
    claim->stored = stored;
    claim->next = claim->state ? settled : stored;
    if (claim->state && claim->next >= claim->last_snapshot + cache->snapshot_interval) take_snapshot(claim);
}

void rmt_claim_anchor(rmt_claim *claim) {
    for (size_t i = claim->first_window; i < claim->pages.count; i++) claim->pages.items[i]->window->is_wanted = true;
    if (claim->state && claim->next && take_snapshot(claim) == claim->state) claim->state->is_wanted = true;
}

void rmt_claim_hold(rmt_cache *cache, const rmt_claim *claim, rmt_page_table *table) {
    rmt_table_hold(cache, table, &claim->pages, rmt_pages_for(claim->stored));
}

void rmt_claim_release(rmt_cache *cache, rmt_claim *claim) {
    if (claim->state) rmt_block_release(cache, claim->state);
    claim->state = NULL;
    keep_first(cache, claim, 0);
    promise(cache, claim, 0);
}

void rmt_claim_free(rmt_claim *claim) {
    assert(!claim->pages.count);
    rmt_free(claim->pages.items);
    rmt_free(claim->memory.items);
    rmt_free(claim->window_memory.items);
    rmt_free(claim->addresses.items);
    rmt_free(claim->window_addresses.items);
}
