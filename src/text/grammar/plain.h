/* Which plain tokens (trie.h) a term allows, where its form tells that without a walk over them. */
#ifndef RMT_TEXT_GRAMMAR_PLAIN_H
#define RMT_TEXT_GRAMMAR_PLAIN_H

#include "text/grammar/term.h"

/* Whether the term, whatever follows it, allows just the plain tokens of up to *length characters. */
bool rmt_plain_length(rmt_terms *pool, rmt_term term, size_t *length);

#endif
