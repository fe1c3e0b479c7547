/* A tokenizer's tokens by their bytes, for walking over all of them at once. Immutable.
 *
 * Most tokens are short runs of "plain" characters, which a JSON string holds as they are. Free text allows them all,
 * so they have a tree of their own, and ready-made masks with which a walk can pass that tree by. */
#ifndef RMT_TEXT_GRAMMAR_TRIE_H
#define RMT_TEXT_GRAMMAR_TRIE_H

#include "text/grammar/characters.h"
#include "text/tokenizer.h"

enum {
    RMT_MAX_PLAIN = 32,            /* Characters in a plain token, counting one that it leaves unfinished. */
    RMT_TRIE_MAX_BYTES = 16 << 20, /* Of all tokens together, which keeps a node's depth within its bits. */
};

extern const rmt_range rmt_plain_characters[6];

/* Nodes are in depth-first order. Of tokens with the same bytes, all but the last are leaves beside its node. */
typedef struct {
    uint32_t end;      /* The index after its descendants. */
    ramet_token token; /* That ends here, or -1. */
    uint32_t depth : 24, byte : 8;
} rmt_trie_node;

typedef struct {
    RMT_VECTOR(rmt_trie_node) nodes;
    size_t plain_end; /* The plain tokens' nodes come first. */
    size_t longest;   /* Token, in bytes. */
    size_t token_count, words;
    uint32_t *plain_masks; /* Row n has the plain tokens of at most n characters. */
    rmt_bytes bytes;
    size_t *offsets; /* Of each token's bytes, and of their end. A control token has none. */
} rmt_trie;

/* The tokenizer owns it, and builds it when it is first asked. */
ramet_status rmt_trie_of(const rmt_tokenizer *tokenizer, const rmt_trie **out, ramet_error *err);

static inline const char *rmt_trie_bytes(const rmt_trie *trie, ramet_token token, size_t *size) {
    *size = trie->offsets[token + 1] - trie->offsets[token];
    return trie->bytes.items + trie->offsets[token];
}

/* Narrows a run of sibling nodes, with their descendants, to the descendants of the one that `bytes` lead to. */
rmt_span rmt_trie_below(const rmt_trie *trie, rmt_span nodes, const char *bytes, size_t size);

static inline void rmt_mask_allow(uint32_t *mask, ramet_token token) { mask[token / 32] |= 1U << token % 32; }

#endif
