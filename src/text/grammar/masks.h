/* The tokens that a term allows next, and the caches that make finding them quick. For one thread at a time. */
#ifndef RMT_TEXT_GRAMMAR_MASKS_H
#define RMT_TEXT_GRAMMAR_MASKS_H

#include "text/grammar/trie.h"

typedef struct rmt_masker rmt_masker;

/* Borrows both, and reports its failures to the pool. NULL without memory. */
rmt_masker *rmt_masker_create(rmt_terms *pool, const rmt_trie *trie);
void rmt_masker_free(rmt_masker *masker); /* Accepts NULL. */

size_t rmt_masker_bytes(const rmt_masker *masker);

/* Adds to the mask, of the trie's `words`, each token whose bytes leave the live term live. */
void rmt_masker_add(rmt_masker *masker, rmt_term term, uint32_t *mask);

/* Whether some token that is longer than `bytes` starts with them, and the rest of it may follow where `term` is left.
 */
bool rmt_masker_can_extend(rmt_masker *masker, const char *bytes, size_t size, rmt_term term);

/* How many bytes may come next, counting no further than two. If it is one, that is *byte. */
size_t rmt_masker_next_bytes(rmt_masker *masker, rmt_term term, char *byte);

#endif
