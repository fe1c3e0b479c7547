#include "text/grammar/plain.h"

#include "text/grammar/derive.h"
#include "text/grammar/trie.h"

enum { MAX_VISITS = 64 }; /* Giving up only costs a walk. */

/* Whether each plain character is a match by itself. */
static bool takes_any_one(rmt_terms *pool, rmt_term term) {
    for (size_t i = 0; term != RMT_ANY_CHARACTER && i < RMT_COUNT(rmt_plain_characters); i++)
        for (uint32_t code = rmt_plain_characters[i].low; code <= rmt_plain_characters[i].high; code++) {
            rmt_alike alike = RMT_ALL_ALIKE;
            rmt_term rest = rmt_derive(pool, term, code, &alike);
            if (!rmt_node(pool, rest)->nullable) return false;
            if (code >= 0x80) code = (uint32_t)rmt_min(alike.high, RMT_LAST_CHARACTER);
        }
    return true;
}

/* A length up to which every plain text is the start of a match. */
static size_t open_length(rmt_terms *pool, rmt_term term, size_t *visits) {
    if (++*visits > MAX_VISITS || !rmt_term_is_live(pool, term)) return 0;
    rmt_term_node node = *rmt_node(pool, term);
    size_t first = 0;
    switch (node.kind) {
    case RMT_TERM_REPEAT: return takes_any_one(pool, node.first) ? node.y : open_length(pool, node.first, visits);
    case RMT_TERM_NOT: return rmt_node(pool, node.first)->longest == RMT_UNBOUNDED ? 0 : RMT_UNBOUNDED;
    case RMT_TERM_QUOTED: return node.first == RMT_ANY_CHARACTER ? 1 : open_length(pool, node.first, visits);
    case RMT_TERM_SEQUENCE:
    case RMT_TERM_CHOICE:
        first = open_length(pool, node.first, visits);
        if (node.kind == RMT_TERM_SEQUENCE && !rmt_node(pool, node.first)->nullable) return first;
        return rmt_max(first, open_length(pool, node.second, visits));
    default: return 0;
    }
}

bool rmt_plain_length(rmt_terms *pool, rmt_term term, size_t *length) {
    *length = rmt_min(open_length(pool, term, &(size_t){0}), RMT_MAX_PLAIN);
    /* A plain token has no quote, so it cannot get out of a string. */
    const rmt_term_node *node = rmt_node(pool, term);
    return *length == RMT_MAX_PLAIN ||
           (node->kind == RMT_TERM_QUOTED && rmt_node(pool, node->first)->longest == *length);
}
