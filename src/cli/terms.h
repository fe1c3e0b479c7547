/* What `run` and the chat ask of an answer besides its sampling: the grammar that it follows, and the tools that it may
 * call. */
#ifndef CLI_TERMS_H
#define CLI_TERMS_H

#include "commands.h"
#include "files.h"

/* Declare it SCOPED(terms) and zeroed, after the model. */
typedef struct {
    ramet_generate_options options;
    text_buffer tools; /* A JSON array, if there are any. */
    ramet_grammar *grammar;
} answer_terms;

/* Refuses flags that do not go together, which needs no model. */
ramet_status terms_check(const command_line *line, ramet_error *err);

ramet_status terms_open(const command_line *line, const ramet_tokenizer *tokenizer, answer_terms *terms,
                        ramet_error *err);
void release_terms(const answer_terms *terms);

/* A copy of `messages` with the tools, which you free. */
ramet_status terms_add_tools(const answer_terms *terms, const ramet_messages *messages, ramet_messages **out,
                             ramet_error *err);

#endif
