/* One answer's way through a grammar: which tokens may come next.
 *
 * One thread at a time uses a matcher, and any number of matchers share a grammar. What a matcher says depends only on
 * the grammar and the tokens that it took. A call that fails leaves it where it was. */
#ifndef RMT_TEXT_GRAMMAR_MATCHER_H
#define RMT_TEXT_GRAMMAR_MATCHER_H

#include "ramet/grammar.h"
#include "text/tokenizer.h"

typedef struct rmt_matcher rmt_matcher;

const ramet_tokenizer *rmt_grammar_tokenizer(const ramet_grammar *grammar);

/* Borrows the grammar for the matcher's life. `continues` is as for the rmt_decoder that will read the tokens. */
ramet_status rmt_matcher_create(const ramet_grammar *grammar, bool continues, rmt_matcher **out, ramet_error *err);
void rmt_matcher_free(rmt_matcher *matcher); /* Accepts NULL. */

/* Fills `words` words, of which bit i % 32 of word i / 32 says whether token i may come next. Ids that the tokenizer
 * lacks may not, and a control token may only where the grammar names it. So ending the answer is the caller's to
 * allow, when the text is complete; and the mask is empty only then, if the vocabulary can spell every byte. */
ramet_status rmt_matcher_mask(rmt_matcher *matcher, uint32_t *mask, size_t words, ramet_error *err);

/* Takes a token. One that the mask lacks is RAMET_ERR_ARGUMENT. */
ramet_status rmt_matcher_accept(rmt_matcher *matcher, ramet_token token, ramet_error *err);

/* Whether the answer may end here. */
bool rmt_matcher_is_complete(const rmt_matcher *matcher);

/* The tokens for the text that must come next, as the tokenizer would write it, less any at the end that could merge
 * with what follows. The mask allows each in its turn, and may allow other spellings too. It takes none of them. */
ramet_status rmt_matcher_forced(rmt_matcher *matcher, ramet_token *tokens, size_t capacity, size_t *count,
                                ramet_error *err);

/* How many tokens from the start of the list could be taken one after another. It takes none of them. */
ramet_status rmt_matcher_try(rmt_matcher *matcher, const ramet_token *tokens, size_t count, size_t *allowed,
                             ramet_error *err);

#endif
