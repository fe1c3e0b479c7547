/* A dialect translates: a body into a request, and an answer into a body or a stream of events. It runs nothing. */
#ifndef SERVER_DIALECTS_DIALECT_H
#define SERVER_DIALECTS_DIALECT_H

#include "server/stream.h"

typedef struct dialect {
    const char *id_prefix;
    void (*read)(field body, model_request *request); /* Its own fields. Those that all share are read after them. */
    json_object *(*whole)(model_answer *answer);
    json_object *(*error)(const problem *found);

    /* A stream is `open`, `token` for each, and `close` or `failure`. Only `close` sees the results. */
    const char *keep_alive;
    void (*open)(model_answer *answer);
    void (*token)(model_answer *answer, const ramet_token_event *event);
    void (*close)(model_answer *answer);
    void (*failure)(model_answer *answer, const problem *found);
    bool streams_overflow; /* Its clients look for that error in the stream, and not in the HTTP status. */

    /* Where `token` is stream_parts: each part begins, has pieces, and is then given whole. */
    void (*open_part)(model_answer *answer, const ramet_part *part);
    void (*piece)(model_answer *answer, const ramet_part *piece);
    void (*close_part)(model_answer *answer, const ramet_part *part);

    /* Where responses are stored: after reading a request, and before the last word of its answer. */
    ramet_status (*recall)(http_exchange *exchange, model_request *request, ramet_error *err);
    ramet_status (*remember)(model_answer *answer, ramet_error *err);
} dialect;

extern const dialect chat_dialect, completions_dialect, responses_dialect, anthropic_dialect, tokenize_dialect;

#endif
