/* Terms for sets of characters, and for literal text. */
#ifndef RMT_TEXT_GRAMMAR_CHARACTERS_H
#define RMT_TEXT_GRAMMAR_CHARACTERS_H

#include "text/grammar/term.h"

typedef struct {
    uint32_t low, high; /* Both are in it. */
} rmt_range;

/* A set of characters under construction, in any order. Zeroed, it is empty. */
typedef RMT_VECTOR(rmt_range) rmt_ranges;

void rmt_ranges_add(rmt_terms *pool, rmt_ranges *set, uint32_t low, uint32_t high);

/* Replaces the ranges from index `start` on with the characters that they lack. */
void rmt_ranges_invert(rmt_terms *pool, rmt_ranges *set, size_t start);

/* One character of the set, which this frees. */
rmt_term rmt_term_set(rmt_terms *pool, rmt_ranges *set);

rmt_term rmt_term_range(rmt_terms *pool, uint32_t low, uint32_t high);
static inline rmt_term rmt_term_character(rmt_terms *pool, uint32_t code) { return rmt_term_range(pool, code, code); }

/* One of these ASCII characters. */
rmt_term rmt_term_one_of(rmt_terms *pool, const char *characters);

/* Fails for text that is not UTF-8. */
rmt_term rmt_term_text(rmt_terms *pool, const char *text, size_t size);
#define RMT_LITERAL(pool, text) rmt_term_text((pool), "" text, sizeof(text) - 1)

static inline bool rmt_ascii_has(const uint64_t set[2], uint32_t code) { return set[code / 64] >> code % 64 & 1; }
static inline void rmt_ascii_add(uint64_t set[2], uint32_t code) { set[code / 64] |= (uint64_t)1 << code % 64; }

#endif
