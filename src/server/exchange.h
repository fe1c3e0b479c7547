/* One HTTP request and its reply, as a route's handler sees them. */
#ifndef SERVER_EXCHANGE_H
#define SERVER_EXCHANGE_H

#include "json.h"
#include "outlet.h"
#include "server.h"

#include <microhttpd.h>

typedef struct {
    http_server *server;
    struct MHD_Connection *connection;
    const struct route *route; /* NULL if there is none for the path. */
    char *parameter;           /* The part of the path that is in braces in the route's. */
    tenant *tenant;            /* NULL on a route that needs no key. */
    byte_buffer *body;
    double began;

    unsigned status;
    const char *code; /* Names a failure, for programs. */
    json_object *headers;
    struct MHD_Response *response;
    outlet outlet;       /* For a route that runs a model. */
    json_object *record; /* What the handler adds to the request's line in the log. */
} http_exchange;

/* Borrowed, or NULL. Ask before the reply begins. */
const char *exchange_header(const http_exchange *exchange, const char *name);
const char *exchange_query(const http_exchange *exchange, const char *name);

/* A handler replies with one of these, or streams through the outlet, or fails. */
void reply_header(http_exchange *exchange, const char *name, const char *value);
void reply_bytes(http_exchange *exchange, const char *type, const char *bytes, size_t size);
void reply_json(http_exchange *exchange, json_object *body); /* Takes the body over. */
void reply_nothing(http_exchange *exchange);

/* A failure gets the HTTP status that suits its ramet_status. This is for those that need another. */
#define refuse(exchange, http_status, name, err, ...)                                                                  \
    ((exchange)->status = (http_status), (exchange)->code = (name), fail((err), RAMET_ERR_ARGUMENT, __VA_ARGS__))

/* A failure in the terms that every dialect makes its own error from. */
typedef struct {
    unsigned status;
    const char *code;
    char field[96]; /* The one that is at fault, or "". */
    ramet_error error;
} problem;
problem exchange_problem(http_exchange *exchange, ramet_status status, const ramet_error *err);

enum { HTTP_CLIENT_LEFT = 499 }; /* For the log and the metrics. */
#define CODE_OVERFLOW "context_length_exceeded"

#endif
