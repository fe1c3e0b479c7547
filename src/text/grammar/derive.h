/* Derivatives: what is left of a term after a character or a byte, and whether anything can still match it. */
#ifndef RMT_TEXT_GRAMMAR_DERIVE_H
#define RMT_TEXT_GRAMMAR_DERIVE_H

#include "text/grammar/characters.h"

#define RMT_ALL_ALIKE ((rmt_alike){{UINT64_MAX, UINT64_MAX}, 0x80, UINT32_MAX})

/* The texts that may follow the character `code`, which may be none without the term being RMT_NOTHING. Takes out of
 * *alike every character for which the answer might differ, so that one call serves a whole class. */
rmt_term rmt_derive(rmt_terms *pool, rmt_term term, uint32_t code, rmt_alike *alike);

/* Leaves in *alike only the characters that are in the ASCII set if `code` is, and not if it is not. Says which. */
static inline bool rmt_alike_split(rmt_alike *alike, const uint64_t set[2], uint32_t code) {
    bool inside = code < 0x80 && rmt_ascii_has(set, code);
    for (size_t i = 0; i < 2; i++) alike->ascii[i] &= inside ? set[i] : ~set[i];
    return inside;
}

/* Whether `code` is the given ASCII character, with *alike split to match. */
static inline bool rmt_alike_is(rmt_alike *alike, uint32_t character, uint32_t code) {
    uint64_t set[2] = {0};
    rmt_ascii_add(set, character);
    return rmt_alike_split(alike, set, code);
}

/* ---- liveness.c ---- */

/* Works out which rules match anything, and which the empty text. Call it once, when all are defined; until then the
 * functions of this file are only for terms that call none. */
void rmt_terms_settle(rmt_terms *pool);

bool rmt_term_is_live(rmt_terms *pool, rmt_term term);

static inline rmt_term rmt_term_if_live(rmt_terms *pool, rmt_term term) {
    return rmt_term_is_live(pool, term) ? term : RMT_NOTHING;
}

/* Whether a match can start with a character from `low` to `high`. */
bool rmt_term_starts_in(rmt_terms *pool, rmt_term term, uint32_t low, uint32_t high);

/* ---- bytes.c ---- */

/* Both give a live term or RMT_NOTHING. *alike is only about ASCII bytes. */
rmt_term rmt_derive_byte(rmt_terms *pool, rmt_term term, uint8_t byte, rmt_alike *alike);
rmt_term rmt_derive_bytes(rmt_terms *pool, rmt_term term, const char *bytes, size_t size);

rmt_term rmt_derive_control(rmt_terms *pool, rmt_term term, int32_t token);

/* ---- quoted.c ---- */

/* A JSON string, with its quotes, whose value matches `content`. */
rmt_term rmt_term_quoted(rmt_terms *pool, rmt_term content);

/* Makes one string of the strings among the options from `base` on the stack. A long enum is then read as a choice of
 * literals, with its escapes undone once. */
void rmt_term_merge_quoted(rmt_terms *pool, size_t base);

rmt_term rmt_derive_quoted(rmt_terms *pool, rmt_term content, uint32_t code, rmt_alike *alike);
rmt_term rmt_derive_escape(rmt_terms *pool, rmt_term_node escape, uint32_t code, rmt_alike *alike);
bool rmt_escape_is_live(rmt_terms *pool, rmt_term_node escape);

#endif
