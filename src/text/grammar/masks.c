/* A term that a walk over the trie reaches becomes a state of a DFA, whose row of 256 moves is filled on demand.
 *
 * A whole term seldom comes twice, since it holds all that must follow. Its head does: the inside of a string, a
 * number, whitespace. So what a head allows by itself is found once, with the places in the trie where a token leaves
 * it, and only from those is the tail walked. */
#include "text/grammar/masks.h"

#include "text/grammar/derive.h"
#include "text/grammar/plain.h"

#include <string.h>

/* A move is one of these, or the offset of a state's row, with the lowest bit set if its term is nullable. */
enum { UNKNOWN, REFUSED, ROW = 256 };

/* A term is taken apart into at most so many pieces, at choices of at most so many options. */
enum { MAX_PIECES = 24, MAX_OPTIONS = 4 };

typedef struct {
    const uint32_t *mask; /* Or NULL. */
    const ramet_token *tokens;
    const uint32_t *exits; /* Nodes before which the head may end, and below which it refuses some token. */
    size_t token_count, exit_count;
} summary;

typedef struct {
    rmt_term term;
    const summary *summary; /* Or NULL. */
} state;

typedef struct {
    uint32_t from, node;
} path_step;

struct rmt_masker {
    rmt_terms *pool;
    const rmt_trie *trie;
    RMT_VECTOR(uint32_t) moves;
    RMT_VECTOR(state) states;
    rmt_arena summaries;
    /* A walk's place, by depth, and what it found. */
    path_step *path;
    ramet_token *tokens;
    size_t token_count;
    RMT_VECTOR(uint32_t) exits;
};

rmt_masker *rmt_masker_create(rmt_terms *pool, const rmt_trie *trie) {
    rmt_masker *masker = rmt_calloc(1, sizeof *masker);
    if (!masker) return NULL;
    masker->pool = pool;
    masker->trie = trie;
    masker->path = rmt_malloc(trie->longest + 1, sizeof *masker->path);
    masker->tokens = rmt_malloc(trie->token_count + 1, sizeof *masker->tokens);
    if (masker->path && masker->tokens && rmt_vector_push(&masker->states, (state){0})) return masker;
    rmt_masker_free(masker);
    return NULL;
}

void rmt_masker_free(rmt_masker *masker) {
    if (!masker) return;
    rmt_free(masker->moves.items);
    rmt_free(masker->states.items);
    rmt_arena_free(&masker->summaries);
    rmt_free(masker->path);
    rmt_free(masker->tokens);
    rmt_free(masker->exits.items);
    rmt_free(masker);
}

size_t rmt_masker_bytes(const rmt_masker *masker) {
    return masker->states.count * ROW * sizeof(uint32_t) + masker->summaries.bytes;
}

/* ---- The DFA ---- */

static uint32_t move_to(rmt_masker *masker, rmt_term term) {
    rmt_term_node *node = rmt_node(masker->pool, term);
    if (!term || node->state) return term ? node->state : REFUSED;
    size_t row = masker->states.count * ROW;
    if (!rmt_terms_spend(masker->pool, ROW / 8)) return REFUSED;
    if (!rmt_vector_reserve(&masker->moves, row + ROW) || !rmt_vector_push(&masker->states, (state){.term = term})) {
        rmt_terms_out_of_memory(masker->pool);
        return REFUSED;
    }
    memset(masker->moves.items + row, UNKNOWN, ROW * sizeof(uint32_t));
    return node->state = (uint32_t)row | node->nullable;
}

static uint32_t learn_move(rmt_masker *masker, uint32_t from, uint8_t byte) {
    rmt_terms *pool = masker->pool;
    rmt_term term = masker->states.items[from / ROW].term;
    rmt_alike alike = RMT_ALL_ALIKE;
    bool only_ascii = byte >= 0x80 && rmt_node(pool, term)->kind != RMT_TERM_PARTIAL &&
                      !rmt_term_starts_in(pool, term, 0x80, RMT_LAST_CHARACTER);
    uint32_t to = only_ascii ? REFUSED : move_to(masker, rmt_derive_byte(pool, term, byte, &alike));
    if (!rmt_terms_ok(pool)) return REFUSED;
    uint32_t *row = masker->moves.items + (from & ~1U);
    if (byte < 0x80 || only_ascii)
        for (uint32_t code = 0; code < 0x80; code++)
            if (rmt_ascii_has(alike.ascii, code)) row[(byte & 0x80U) + code] = to;
    return row[byte] = to;
}

static inline uint32_t move(rmt_masker *masker, uint32_t from, uint8_t byte) {
    uint32_t to = masker->moves.items[(from & ~1U) + byte];
    return to == UNKNOWN ? learn_move(masker, from, byte) : to;
}

/* ---- Walks ---- */

/* Notes the nodes of the path, from depth `first` to `last`, that come after a whole match. */
static void note_exits(rmt_masker *masker, size_t first, size_t last) {
    for (size_t depth = rmt_max(first, 1); depth <= last; depth++)
        if (masker->path[depth].from & 1 && !rmt_vector_push(&masker->exits, masker->path[depth].node))
            rmt_terms_out_of_memory(masker->pool);
}

/* Lists the tokens that can be read from a state, in a run of sibling nodes with their descendants. */
static inline void walk(rmt_masker *masker, uint32_t from, rmt_span span, bool with_exits) {
    masker->token_count = 0;
    if (from == REFUSED || span.begin == span.end) return;
    const rmt_trie_node *nodes = masker->trie->nodes.items;
    path_step *path = masker->path;
    ramet_token *found = masker->tokens;
    size_t noted = 0; /* The path's nodes above this depth have been. */
    path[nodes[span.begin].depth].from = from;
    for (size_t at = span.begin; at < span.end;) {
        rmt_trie_node node = nodes[at];
        uint32_t to = move(masker, path[node.depth].from, node.byte);
        if (with_exits) path[node.depth].node = (uint32_t)at, noted = rmt_min(noted, node.depth);
        if (to == REFUSED) {
            if (with_exits) note_exits(masker, noted, node.depth), noted = node.depth;
            at = node.end;
        } else {
            path[node.depth + 1].from = to;
            *found = node.token;
            found += node.token >= 0;
            at++;
        }
    }
    masker->token_count = (size_t)(found - masker->tokens);
}

static void allow_tokens(uint32_t *mask, const ramet_token *tokens, size_t count) {
    for (size_t i = 0; i < count; i++) rmt_mask_allow(mask, tokens[i]);
}

static void allow_mask(uint32_t *restrict mask, const uint32_t *restrict other, size_t words) {
    for (size_t i = 0; other && i < words; i++) mask[i] |= other[i];
}

/* ---- Summaries of heads ---- */

/* Room for `count` words, with a copy of `items` unless that is NULL. */
static void *keep(rmt_masker *masker, const void *items, size_t count) {
    void *kept = rmt_arena_alloc(&masker->summaries, count, sizeof(uint32_t));
    if (!kept) rmt_terms_out_of_memory(masker->pool);
    else if (items) memcpy(kept, items, count * sizeof(uint32_t));
    return kept;
}

static const summary *summarize(rmt_masker *masker, rmt_term head) {
    const rmt_trie *trie = masker->trie;
    uint32_t from = move_to(masker, head);
    if (from == REFUSED || masker->states.items[from / ROW].summary) return masker->states.items[from / ROW].summary;
    summary *made = keep(masker, NULL, sizeof *made / sizeof(uint32_t));
    if (!made) return NULL;
    size_t length = 0;
    if (rmt_plain_length(masker->pool, head, &length)) made->mask = trie->plain_masks + length * trie->words;
    masker->exits.count = 0;
    walk(masker, from, (rmt_span){made->mask ? trie->plain_end : 0, trie->nodes.count}, true);
    made->exits = keep(masker, masker->exits.items, made->exit_count = masker->exits.count);
    if (masker->token_count <= trie->words) {
        made->tokens = keep(masker, masker->tokens, made->token_count = masker->token_count);
    } else {
        uint32_t *mask = keep(masker, made->mask, trie->words);
        if (mask) allow_tokens(mask, masker->tokens, masker->token_count);
        made->mask = mask;
    }
    return rmt_terms_ok(masker->pool) ? (masker->states.items[from / ROW].summary = made) : NULL;
}

/* Adds the tokens that start inside the head. */
static void add_piece(rmt_masker *masker, rmt_term head, rmt_term tail, uint32_t *mask) {
    const summary *known = summarize(masker, head);
    if (!known) return;
    allow_mask(mask, known->mask, masker->trie->words);
    allow_tokens(mask, known->tokens, known->token_count);
    uint32_t from = known->exit_count && tail != RMT_EMPTY ? move_to(masker, tail) : REFUSED;
    for (size_t i = 0; from != REFUSED && i < known->exit_count; i++) {
        const rmt_trie_node *node = &masker->trie->nodes.items[known->exits[i]];
        if (move(masker, from, node->byte) == REFUSED) continue;
        walk(masker, from, (rmt_span){known->exits[i], node->end}, false);
        allow_tokens(mask, masker->tokens, masker->token_count);
    }
}

static bool is_short_choice(const rmt_terms *pool, rmt_term term) {
    size_t count = 0;
    for (; term && count < MAX_OPTIONS; count++) rmt_term_take_option(pool, &term);
    return count > 1 && !term;
}

static void add_pieces(rmt_masker *masker, rmt_term term, uint32_t *mask, size_t *pieces) {
    rmt_terms *pool = masker->pool;
    if (term == RMT_EMPTY || !rmt_term_is_live(pool, term)) return;
    if (++*pieces > MAX_PIECES) {
        add_piece(masker, term, RMT_EMPTY, mask);
        return;
    }
    rmt_term head = rmt_term_take_head(pool, &term);
    if (is_short_choice(pool, head)) {
        while (head) add_pieces(masker, rmt_term_then(pool, rmt_term_take_option(pool, &head), term), mask, pieces);
    } else {
        add_piece(masker, head, term, mask);
        if (rmt_node(pool, head)->nullable) add_pieces(masker, term, mask, pieces);
    }
}

void rmt_masker_add(rmt_masker *masker, rmt_term term, uint32_t *mask) { add_pieces(masker, term, mask, &(size_t){0}); }

/* ---- For forced text ---- */

bool rmt_masker_can_extend(rmt_masker *masker, const char *bytes, size_t size, rmt_term term) {
    const rmt_trie *trie = masker->trie;
    const rmt_span trees[] = {{0, trie->plain_end}, {trie->plain_end, trie->nodes.count}};
    for (size_t i = 0; i < RMT_COUNT(trees); i++) {
        walk(masker, move_to(masker, term), rmt_trie_below(trie, trees[i], bytes, size), false);
        if (masker->token_count) return true;
    }
    return false;
}

size_t rmt_masker_next_bytes(rmt_masker *masker, rmt_term term, char *byte) {
    size_t count = 0;
    uint32_t from = move_to(masker, term);
    for (size_t next = 0; from != REFUSED && next < ROW && count < 2; next++)
        if (move(masker, from, (uint8_t)next) != REFUSED) *byte = (char)next, count++;
    return count;
}
