/* The model step, which turns one word into tokens. This one is byte-pair encoding. */
#ifndef RMT_TEXT_TOKENIZER_BPE_H
#define RMT_TEXT_TOKENIZER_BPE_H

#include "text/tokenizer/source.h"

typedef struct {
    ramet_token left, right, merged;
} rmt_merge;

/* Zeroed, it can be freed. */
typedef struct {
    const rmt_vocabulary *vocabulary;
    rmt_merge *merges; /* By rank: the first is applied first. */
    uint32_t *by_pair; /* A hash table of ranks plus one. */
    size_t mask;
    rmt_slice prefix, suffix;     /* On every character of a word but the first, and on the last. */
    rmt_slice unknown;            /* Stands for a character that has no token. If it is empty, such a one is dropped. */
    ramet_token byte_tokens[256]; /* Tried before that. -1 where there is none, and everywhere without byte_fallback. */
    bool fuse_unknown, ignore_merges;
    rmt_arena texts;
} rmt_bpe;

ramet_status rmt_bpe_read(rmt_bpe *bpe, const rmt_tokenizer_source *source, const rmt_vocabulary *vocabulary,
                          ramet_error *err);
void rmt_bpe_free(rmt_bpe *bpe);

/* Gives the merge of two tokens, or NULL. */
const rmt_merge *rmt_bpe_find_merge(const rmt_bpe *bpe, ramet_token left, ramet_token right);

/* Gives the id of one of the model's own tokens, or -1. */
ramet_token rmt_bpe_find_token(const rmt_bpe *bpe, rmt_slice spelling);

typedef struct {
    ramet_token id;
    uint32_t offset; /* Where it starts in the word. */
    /* While merging: the neighbours, and the token that it would make with the next one, or -1. */
    uint32_t previous, next;
    ramet_token merged;
} rmt_bpe_symbol;

/* One thread's memory, kept from word to word. Zeroed, it is empty. */
typedef struct {
    RMT_VECTOR(rmt_bpe_symbol) symbols; /* The result. */
    RMT_VECTOR(uint64_t) queue;
    rmt_bytes spelling;
} rmt_bpe_scratch;

/* Takes time n log n. In a `literal` word, characters are never joined into a control token. */
ramet_status rmt_bpe_encode(const rmt_bpe *bpe, rmt_slice word, bool literal, rmt_bpe_scratch *scratch,
                            ramet_error *err);
void rmt_bpe_scratch_free(rmt_bpe_scratch *scratch);

#endif
