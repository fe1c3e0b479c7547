/* What OpenAI's dialects have in common. */
#ifndef SERVER_DIALECTS_OPENAI_H
#define SERVER_DIALECTS_OPENAI_H

#include "dialect.h"

json_object *openai_error(const problem *found);

/* A response_format, or a text.format. `details` is where it has its "schema". */
void openai_read_format(field format, field details, model_request *request);
void openai_read_advice(field body); /* Passes over the fields that change no result. */

/* ---- Chat completions and completions, whose bodies are lists of choices ---- */

enum { MOST_TOP_LOGPROBS = 20 };
#define OPENAI_KEEP_ALIVE ": keep-alive\n\n"
void openai_read_choices(field body, model_request *request);

/* `kind` is the body's "object". These take `choice` over. */
void openai_send_choice(model_answer *answer, const char *kind, json_object *choice);
typedef json_object *choice_writer(model_answer *answer, size_t index);
json_object *openai_whole(model_answer *answer, const char *kind, choice_writer *write);
void openai_close(model_answer *answer, const char *kind, choice_writer *write_last);
void openai_failure(model_answer *answer, const problem *found);

/* A token's own text; or, if that is only a part of a character, its bytes spelled as "bytes:\xe2\x80". */
json_object *token_text(const model_answer *answer, ramet_token token);
json_object *token_bytes(const model_answer *answer, ramet_token token);
json_object *logprob_value(float logprob);

#endif
