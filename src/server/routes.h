/* The one table of routes. A new route is a row there, its handler, and an entry in openapi.json. */
#ifndef SERVER_ROUTES_H
#define SERVER_ROUTES_H

#include "exchange.h"

enum {
    ROUTE_NEEDS_NO_KEY = 1 << 0,
    ROUTE_RUNS_MODEL = 1 << 1, /* Its handler has an outlet, and a thread of its own. */
    ROUTE_WHILE_DRAINING = 1 << 2,
};

typedef ramet_status route_handler(http_exchange *exchange, ramet_error *err);

typedef struct route {
    const char *method;
    const char *path; /* It may have one "{parameter}". */
    route_handler *handle;
    unsigned flags;
    const struct dialect *dialect; /* Of its requests and errors. NULL: its errors look like OpenAI's. */
} route;

/* Sets the exchange's route and parameter, if there is such a route. */
void routes_find(http_exchange *exchange, const char *method, const char *path);

/* Says why there is none. */
ramet_status routes_refuse(http_exchange *exchange, const char *method, const char *path, ramet_error *err);

/* The body of an error reply. */
json_object *route_error(const http_exchange *exchange, const problem *found);

/* ---- The handlers ---- */

route_handler serve_answer;                                        /* answer.c */
route_handler serve_embedded_file;                                 /* embedded.c */
route_handler serve_embeddings;                                    /* embeddings.c */
route_handler serve_health, serve_models, serve_model;             /* info.c */
route_handler serve_metrics;                                       /* metrics.c */
route_handler serve_tokenize, serve_detokenize, serve_token_count; /* tokens.c */
route_handler serve_stored_response, serve_response_deletion;      /* dialects/responses_store.c */
route_handler serve_session_creation, serve_session, serve_session_deletion, serve_checkpoint, serve_rewind,
    serve_reset, serve_fork;              /* sessions/handlers.c */
route_handler serve_export, serve_import; /* sessions/transfer.c */

#endif
