/* How far into a text a token could reach. It does a trie's job in a few bits for each token: a filter holds the hash
 * of every start of every spelling, so it may say too much, and never too little. */
#ifndef RMT_TEXT_TOKENIZER_STEMS_H
#define RMT_TEXT_TOKENIZER_STEMS_H

#include "text/tokenizer/vocabulary.h"

/* A search looks up each length that is in reach, so this bounds its work for one character. */
enum { RMT_STEMS_MAX_SPELLING = 512 };

typedef struct {
    uint8_t *bits;
    unsigned shift; /* From a hash to its bit. */
    size_t longest;
} rmt_stems;

ramet_status rmt_stems_build(rmt_stems *stems, const rmt_vocabulary *vocabulary, ramet_error *err);

/* No token is spelt as `prefix` and then more bytes of `text` than this. They are whole characters. */
size_t rmt_stems_reach(const rmt_stems *stems, rmt_slice prefix, rmt_slice text);

#endif
