/* The grammar of a whole turn: its reasoning, its calls, and the caller's grammar for its text. */
#ifndef RMT_TEXT_PARTS_GRAMMAR_H
#define RMT_TEXT_PARTS_GRAMMAR_H

#include "text/parts/syntax.h"

/* Gives a new grammar, which you free; or NULL if `text_grammar`, which may be NULL too, is all that the turn needs. */
ramet_status rmt_turn_grammar(const rmt_syntax *syntax, const ramet_tokenizer *tokenizer,
                              const ramet_grammar *text_grammar, ramet_grammar **out, ramet_error *err);

#endif
