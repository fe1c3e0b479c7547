/* A matcher's place is a term: what may follow the tokens that it took. */
#include "text/grammar/matcher.h"

#include "text/chat.h"
#include "text/grammar/derive.h"
#include "text/grammar/grammar.h"
#include "text/grammar/masks.h"
#include "text/utf8.h"

#include <string.h>

enum {
    CACHE_BYTES = 16 << 20, /* How far the caches may grow past twice what the tokens so far need. */
    MAX_FORCED = 256,       /* Bytes in one run. */
};

struct rmt_matcher {
    const ramet_grammar *grammar;
    bool drops_space;
    rmt_terms *pool;
    rmt_masker *masker;
    size_t budget; /* For the two, in bytes. */
    rmt_term place;
    rmt_tokens taken;
    uint32_t *mask; /* For a caller whose own is shorter than the vocabulary. */
};

const ramet_tokenizer *rmt_grammar_tokenizer(const ramet_grammar *grammar) { return grammar->tokenizer; }

static rmt_term after_token(rmt_matcher *matcher, rmt_term term, ramet_token token) {
    const rmt_trie *trie = matcher->grammar->trie;
    if (token < 0 || (size_t)token >= trie->token_count) return RMT_NOTHING;
    size_t size = 0;
    const char *bytes = rmt_trie_bytes(trie, token, &size);
    return size ? rmt_derive_bytes(matcher->pool, term, bytes, size) : rmt_derive_control(matcher->pool, term, token);
}

/* ---- Starting, and starting afresh ---- */

static size_t bytes_used(const rmt_matcher *matcher) {
    return matcher->pool->nodes.count * sizeof(rmt_term_node) + matcher->pool->edges.count * sizeof(rmt_term_edge) +
           rmt_masker_bytes(matcher->masker);
}

static ramet_status set_up(rmt_matcher *matcher, ramet_error *err) {
    const ramet_grammar *grammar = matcher->grammar;
    rmt_terms *pool = matcher->pool = rmt_calloc(1, sizeof *pool);
    matcher->masker = rmt_masker_create(pool, grammar->trie);
    matcher->mask = rmt_malloc(grammar->trie->words, sizeof *matcher->mask);
    if (!pool || !matcher->masker || !matcher->mask) return rmt_fail_memory(err);
    rmt_terms_clone(pool, &grammar->pool);
    matcher->place =
        matcher->drops_space ? rmt_term_make(pool, RMT_TERM_OPENING, grammar->root, 0, 0, 0) : grammar->root;
    matcher->budget = 2 * bytes_used(matcher) + CACHE_BYTES;
    return rmt_terms_status(pool, err);
}

ramet_status rmt_matcher_create(const ramet_grammar *grammar, bool continues, rmt_matcher **out, ramet_error *err) {
    *out = NULL;
    rmt_matcher *matcher = rmt_calloc(1, sizeof *matcher);
    if (!matcher) return rmt_fail_memory(err);
    matcher->grammar = grammar;
    matcher->drops_space = !continues && rmt_tokenizer_strips_space(rmt_chat_tokenizer(grammar->tokenizer));
    ramet_status status = set_up(matcher, err);
    if (status == RAMET_OK) *out = matcher;
    else rmt_matcher_free(matcher);
    return status;
}

void rmt_matcher_free(rmt_matcher *matcher) {
    if (!matcher) return;
    if (matcher->pool) rmt_terms_free(matcher->pool);
    rmt_free(matcher->pool);
    rmt_masker_free(matcher->masker);
    rmt_free(matcher->taken.items);
    rmt_free(matcher->mask);
    rmt_free(matcher);
}

static ramet_status take(rmt_matcher *matcher, ramet_token token, ramet_error *err) {
    matcher->pool->work = 0;
    rmt_term after = after_token(matcher, matcher->place, token);
    RMT_TRY(rmt_terms_status(matcher->pool, err));
    if (!after) return rmt_fail(err, RAMET_ERR_ARGUMENT, "the grammar does not allow token %d here", token);
    if (!rmt_vector_push(&matcher->taken, token)) return rmt_fail_memory(err);
    matcher->place = after;
    return RAMET_OK;
}

/* Drops the caches, and every term that only they needed, by taking the same tokens in a new matcher. */
static ramet_status start_afresh(rmt_matcher *matcher, ramet_error *err) {
    rmt_matcher *fresh = NULL;
    ramet_status status = rmt_matcher_create(matcher->grammar, !matcher->drops_space, &fresh, err);
    for (size_t i = 0; status == RAMET_OK && i < matcher->taken.count; i++)
        status = take(fresh, matcher->taken.items[i], err);
    if (status == RAMET_OK) {
        rmt_matcher old = *matcher;
        *matcher = *fresh;
        *fresh = old;
        matcher->budget = 2 * bytes_used(matcher) + CACHE_BYTES;
    }
    rmt_matcher_free(fresh);
    return status;
}

static ramet_status begin_call(rmt_matcher *matcher, ramet_error *err) {
    if (bytes_used(matcher) > matcher->budget) RMT_TRY(start_afresh(matcher, err));
    matcher->pool->status = RAMET_OK; /* A failure cached nothing, so the pool is as good as before it. */
    matcher->pool->work = 0;
    return RAMET_OK;
}

/* ---- Tokens ---- */

ramet_status rmt_matcher_mask(rmt_matcher *matcher, uint32_t *mask, size_t words, ramet_error *err) {
    RMT_TRY(begin_call(matcher, err));
    const ramet_grammar *grammar = matcher->grammar;
    uint32_t *whole = words < grammar->trie->words ? matcher->mask : mask;
    memset(whole, 0, rmt_max(words, grammar->trie->words) * sizeof *whole);
    rmt_masker_add(matcher->masker, matcher->place, whole);
    for (size_t i = 0; i < grammar->controls.count; i++)
        if (after_token(matcher, matcher->place, grammar->controls.items[i]))
            rmt_mask_allow(whole, grammar->controls.items[i]);
    if (whole != mask) memcpy(mask, whole, words * sizeof *mask);
    return rmt_terms_status(matcher->pool, err);
}

ramet_status rmt_matcher_accept(rmt_matcher *matcher, ramet_token token, ramet_error *err) {
    RMT_TRY(begin_call(matcher, err));
    return take(matcher, token, err);
}

bool rmt_matcher_is_complete(const rmt_matcher *matcher) { return rmt_node(matcher->pool, matcher->place)->nullable; }

ramet_status rmt_matcher_try(rmt_matcher *matcher, const ramet_token *tokens, size_t count, size_t *allowed,
                             ramet_error *err) {
    *allowed = 0;
    RMT_TRY(begin_call(matcher, err));
    size_t taken = 0;
    for (rmt_term term = matcher->place; taken < count && (term = after_token(matcher, term, tokens[taken]));) taken++;
    RMT_TRY(rmt_terms_status(matcher->pool, err));
    *allowed = taken;
    return RAMET_OK;
}

/* ---- Forced text ---- */

/* Whether exactly one thing may come next: a byte, with *control set to -1, or a control token. */
static bool only_way(rmt_matcher *matcher, rmt_term term, char *byte, ramet_token *control) {
    const rmt_tokens *controls = &matcher->grammar->controls;
    size_t ways = rmt_node(matcher->pool, term)->nullable + rmt_masker_next_bytes(matcher->masker, term, byte);
    *control = -1;
    for (size_t i = 0; i < controls->count; i++)
        if (after_token(matcher, term, controls->items[i])) *control = controls->items[i], ways++;
    return ways == 1 && !rmt_node(matcher->pool, term)->nullable;
}

/* Appends the tokens for a run of text, after which the grammar is at `after`. Says whether they spell all of it. */
static ramet_status spell(rmt_matcher *matcher, const char *text, size_t size, rmt_term after, rmt_tokens *ids,
                          bool *whole, ramet_error *err) {
    size_t valid = rmt_utf8_valid_size(text, size), kept = ids->count, at = 0;
    rmt_encode_request request = {
        .text = text, .size = valid, .continues = true, .literal = &(rmt_span){0, valid}, .literal_count = 1};
    if (valid) RMT_TRY(rmt_tokenizer_encode(rmt_chat_tokenizer(matcher->grammar->tokenizer), &request, ids, err));
    for (; kept < ids->count; kept++) {
        size_t length = 0;
        const char *bytes = rmt_trie_bytes(matcher->grammar->trie, ids->items[kept], &length);
        bool normalized = !length || length > size - at || memcmp(bytes, text + at, length) != 0;
        if (normalized || rmt_masker_can_extend(matcher->masker, text + at, size - at, after)) break;
        at += length;
    }
    ids->count = kept;
    *whole = at == size;
    return RAMET_OK;
}

static ramet_status find_forced(rmt_matcher *matcher, size_t capacity, rmt_tokens *ids, ramet_error *err) {
    for (rmt_term term = matcher->place; ids->count < capacity;) {
        char text[MAX_FORCED];
        size_t size = 0;
        ramet_token control = -1;
        bool forced = false, whole = false;
        while (size < MAX_FORCED && (forced = only_way(matcher, term, &text[size], &control)) && control < 0)
            term = rmt_derive_bytes(matcher->pool, term, &text[size++], 1);
        RMT_TRY(spell(matcher, text, size, term, ids, &whole, err));
        if (!forced || !whole || control < 0) break;
        if (!rmt_vector_push(ids, control)) return rmt_fail_memory(err);
        term = after_token(matcher, term, control);
    }
    return rmt_terms_status(matcher->pool, err);
}

ramet_status rmt_matcher_forced(rmt_matcher *matcher, ramet_token *tokens, size_t capacity, size_t *count,
                                ramet_error *err) {
    *count = 0;
    RMT_TRY(begin_call(matcher, err));
    rmt_tokens ids = {0};
    ramet_status status = find_forced(matcher, capacity, &ids, err);
    if (status == RAMET_OK) *count = rmt_min(ids.count, capacity);
    if (*count) memcpy(tokens, ids.items, *count * sizeof *tokens);
    rmt_free(ids.items);
    return status;
}
