/* Running a request: its sessions, its turns, and what a dialect needs to write them out. */
#ifndef SERVER_ANSWER_H
#define SERVER_ANSWER_H

#include "metrics.h"
#include "request.h"
#include "sessions/store.h"

/* How far one turn has come. */
typedef struct {
    size_t tokens;
    double last_token_at;
    size_t parts, calls; /* That have begun. */
    size_t characters;   /* For the offsets of completions. */
} turn_progress;

typedef struct {
    http_exchange *exchange;
    const struct dialect *dialect;
    const model_request *request;
    const served_model *model;
    unique_id id;
    uint64_t created;
    session_copy stored; /* Of X-Session-Id; else zero. */

    size_t count; /* Of turns: the choices of the first prompt, then those of the next. */
    ramet_session *sessions;
    turn_progress *progress;
    ramet_result **results; /* Once all have ended well. */
    token_counts tokens;    /* `prompt` is the first turn's from the stream's start, and the rest come at the end. */
    size_t held_logprobs;   /* That wait to be written in one piece. */

    /* Of a stream. */
    bool streaming;
    size_t events;
    ramet_part open_part;   /* The last that began, with its text so far. */
    byte_buffer *open_text; /* Holds its id, its name and its text. */
} model_answer;

/* What no dialect has a place for: the seed, speeds, speculation and the session. */
json_object *answer_extras(const model_answer *answer);

#endif
