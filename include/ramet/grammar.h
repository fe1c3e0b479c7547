/* Structured output: grammars that an answer must follow. Give one to a turn in ramet_generate_options. */
#ifndef RAMET_GRAMMAR_H
#define RAMET_GRAMMAR_H

#include "ramet/text.h"

/* Compiled for one tokenizer. Any number of turns may use it at once, and it must outlive them. */
typedef struct ramet_grammar ramet_grammar;

typedef enum {
    RAMET_GRAMMAR_JSON = 0,    /* Any JSON value. There is no source. */
    RAMET_GRAMMAR_SCHEMA = 1,  /* A JSON Schema. */
    RAMET_GRAMMAR_REGEX = 2,   /* A regular expression that the whole answer matches. */
    RAMET_GRAMMAR_CHOICES = 3, /* A JSON array of strings, of which the answer is one. */
    RAMET_GRAMMAR_GBNF = 4,    /* A context-free grammar in GBNF, which starts at the rule "root". */
} ramet_grammar_kind;

/* Borrows `source` for this call, and `tokenizer` for the grammar's life. What cannot be enforced, such as an unknown
 * keyword of a schema, is RAMET_ERR_UNSUPPORTED, and the message names it. */
RAMET_API ramet_status ramet_grammar_compile(const ramet_tokenizer *tokenizer, ramet_grammar_kind kind,
                                             const char *source, size_t size, ramet_grammar **out, ramet_error *err);
RAMET_API void ramet_grammar_free(ramet_grammar *grammar); /* Accepts NULL. */

#endif
