#include "text/grammar/characters.h"

#include "text/utf8.h"

#include <stdlib.h>

void rmt_ranges_add(rmt_terms *pool, rmt_ranges *set, uint32_t low, uint32_t high) {
    if (low >= RMT_FIRST_SURROGATE && low <= RMT_LAST_SURROGATE) low = RMT_LAST_SURROGATE + 1;
    if (high >= RMT_FIRST_SURROGATE && high <= RMT_LAST_SURROGATE) high = RMT_FIRST_SURROGATE - 1;
    if (low > high || !rmt_terms_spend(pool, 1)) return;
    if (!rmt_vector_push(set, (rmt_range){low, high})) rmt_terms_out_of_memory(pool);
}

static int compare_ranges(const void *a, const void *b) {
    return (int)((const rmt_range *)a)->low - (int)((const rmt_range *)b)->low;
}

/* Sorts the ranges from `start` on, and joins those that touch. */
static void tidy(rmt_ranges *set, size_t start) {
    if (set->count == start) return;
    qsort(set->items + start, set->count - start, sizeof *set->items, compare_ranges);
    rmt_range *last = &set->items[start];
    for (size_t i = start + 1; i < set->count; i++) {
        if (set->items[i].low > last->high + 1) *++last = set->items[i];
        else if (set->items[i].high > last->high) last->high = set->items[i].high;
    }
    set->count = (size_t)(last - set->items) + 1;
}

void rmt_ranges_invert(rmt_terms *pool, rmt_ranges *set, size_t start) {
    tidy(set, start);
    size_t count = set->count;
    uint32_t next = 0;
    set->count = start;
    for (size_t i = start; i < count; i++) { /* Each gap is written over a range that has been read. */
        rmt_range range = set->items[i];
        if (range.low) rmt_ranges_add(pool, set, next, range.low - 1);
        next = range.high + 1;
    }
    rmt_ranges_add(pool, set, next, RMT_LAST_CHARACTER);
}

static rmt_term ascii_term(rmt_terms *pool, const uint64_t set[2]) {
    rmt_term_node node = {.ascii = {set[0], set[1]}};
    return set[0] | set[1] ? rmt_term_make(pool, RMT_TERM_ASCII, node.first, node.second, node.x, node.y) : RMT_NOTHING;
}

static rmt_term search_tree(rmt_terms *pool, const rmt_range *ranges, size_t count) {
    if (!count) return RMT_NOTHING;
    size_t middle = count / 2;
    rmt_term below = search_tree(pool, ranges, middle),
             above = search_tree(pool, ranges + middle + 1, count - middle - 1);
    return rmt_term_make(pool, RMT_TERM_WIDE, below, above, (uint32_t)rmt_max(ranges[middle].low, 0x80),
                         ranges[middle].high);
}

static rmt_term sorted_set(rmt_terms *pool, const rmt_range *ranges, size_t count) {
    uint64_t set[2] = {0};
    size_t narrow = 0;
    for (size_t i = 0; i < count; i++) {
        for (uint32_t code = ranges[i].low; code <= ranges[i].high && code < 0x80; code++) rmt_ascii_add(set, code);
        narrow += ranges[i].high < 0x80;
    }
    rmt_term ascii = ascii_term(pool, set);
    return narrow == count ? ascii : rmt_term_either(pool, search_tree(pool, ranges + narrow, count - narrow), ascii);
}

rmt_term rmt_term_set(rmt_terms *pool, rmt_ranges *set) {
    tidy(set, 0);
    rmt_term term = sorted_set(pool, set->items, set->count);
    rmt_free(set->items);
    return term;
}

rmt_term rmt_term_range(rmt_terms *pool, uint32_t low, uint32_t high) {
    bool surrogates = low >= RMT_FIRST_SURROGATE && high <= RMT_LAST_SURROGATE;
    return low > high || surrogates ? RMT_NOTHING : sorted_set(pool, &(rmt_range){low, high}, 1);
}

rmt_term rmt_term_one_of(rmt_terms *pool, const char *characters) {
    uint64_t set[2] = {0};
    for (; *characters; characters++) rmt_ascii_add(set, (uint8_t)*characters);
    return ascii_term(pool, set);
}

rmt_term rmt_term_text(rmt_terms *pool, const char *text, size_t size) {
    if (!rmt_utf8_is_valid(text, size)) return rmt_terms_fail(pool, RAMET_ERR_FORMAT, "a grammar's text is not UTF-8");
    rmt_term term = RMT_EMPTY;
    while (size && term) {
        size = rmt_utf8_previous(text, size);
        term = rmt_term_then(pool, rmt_term_character(pool, (uint32_t)rmt_utf8_code(text + size)), term);
    }
    return term;
}
