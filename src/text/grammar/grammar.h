/* A compiled grammar, and one under construction. */
#ifndef RMT_TEXT_GRAMMAR_GRAMMAR_H
#define RMT_TEXT_GRAMMAR_GRAMMAR_H

#include "ramet/grammar.h"
#include "text/grammar/trie.h"

/* Immutable: each matcher works in a clone of the pool. */
struct ramet_grammar {
    const ramet_tokenizer *tokenizer;
    const rmt_trie *trie;
    rmt_terms pool;
    rmt_term root;
    rmt_tokens controls; /* The control tokens that it names. */
};

struct rmt_builder {
    ramet_grammar grammar;
};

#endif
