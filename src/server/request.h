/* The one type of request that every dialect is read into, and the fields that they all have. */
#ifndef SERVER_REQUEST_H
#define SERVER_REQUEST_H

#include "exchange.h"
#include "fields.h"
#include "sessions/ids.h"

enum { MOST_CHOICES = 128, MOST_ANSWERS = 1024 };

/* Declare it SCOPED(request) and zeroed. Its texts are borrowed from the body, which its reader holds. */
typedef struct {
    field_reader reader;
    const char *model;

    json_object *messages, *tools; /* As in transcript.h. */
    json_object *variables;        /* For the template. */
    json_object *prompts;          /* In place of messages: a list of texts, or of lists of token ids. */
    size_t choices;                /* For each prompt. */
    bool append, echo, stream, stream_usage;

    ramet_generate_options options;
    ramet_grammar_kind grammar_kind;
    const char *grammar; /* Its source, or NULL. */

    /* Of a dialect that stores its responses. */
    const char *previous_id;
    unique_id previous;
    json_object *dialect_state;
} model_request;
void release_request(const model_request *request);

/* Reads the body in the route's dialect. */
ramet_status request_read(http_exchange *exchange, model_request *request, ramet_error *err);

/* The conversation for the library. `earlier` messages, which may be NULL, go before the request's. */
ramet_status request_conversation(const model_request *request, json_object *earlier, ramet_messages **out,
                                  ramet_error *err);
uint32_t request_text_flags(const model_request *request); /* Those of its flags that rendering takes. */
ramet_status request_count_tokens(const model_request *request, const served_model *model,
                                  const ramet_messages *conversation, size_t *count, ramet_error *err);

/* A list of token ids that read_token_ids has passed, as an array that you free. */
ramet_token *tokens_of(json_object *list);

/* ---- For dialects ---- */

json_object *read_token_ids(field list);
void read_max_tokens(field limit, model_request *request);
void read_stops(field stops, model_request *request); /* One string, or a list. */
void read_schema(field schema, model_request *request);
void require_json_object(field asking, model_request *request);
void read_effort(field effort, model_request *request); /* How hard to reason. */
void read_parallel_calls(bool allowed, model_request *request);

#endif
