#include "exchange.h"

#include <stdio.h>

const char *exchange_header(const http_exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_query(const http_exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

void reply_header(http_exchange *exchange, const char *name, const char *value) {
    put(exchange->headers, name, string(value));
}

void reply_bytes(http_exchange *exchange, const char *type, const char *bytes, size_t size) {
    if (type) reply_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    exchange->response = MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_MUST_COPY);
}

void reply_json(http_exchange *exchange, json_object *body) {
    const char *text = json_text(body);
    reply_bytes(exchange, "application/json", text, strlen(text));
    json_object_put(body);
}

void reply_nothing(http_exchange *exchange) {
    exchange->status = MHD_HTTP_NO_CONTENT;
    reply_bytes(exchange, NULL, "", 0);
}

static unsigned http_status_of(ramet_status status) {
    switch (status) {
    case RAMET_ERR_ARGUMENT:
    case RAMET_ERR_FORMAT:
    case RAMET_ERR_UNSUPPORTED:
    case RAMET_ERR_RANGE:
    case RAMET_ERR_CONTEXT:
    case RAMET_ERR_LIMIT: return MHD_HTTP_BAD_REQUEST;
    case RAMET_ERR_NOT_FOUND: return MHD_HTTP_NOT_FOUND;
    case RAMET_ERR_BUSY:
    case RAMET_ERR_STALE: return MHD_HTTP_CONFLICT;
    case RAMET_ERR_CANCELLED: return HTTP_CLIENT_LEFT;
    case RAMET_ERR_MEMORY: return MHD_HTTP_SERVICE_UNAVAILABLE;
    default: return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

problem exchange_problem(http_exchange *exchange, ramet_status status, const ramet_error *err) {
    if (!exchange->code) {
        exchange->status = http_status_of(status);
        exchange->code = status == RAMET_ERR_CONTEXT ? CODE_OVERFLOW : ramet_status_name(status);
    }
    problem found = {.status = exchange->status, .code = exchange->code, .error = *err};
    sscanf(err->message, "'%95[^']", found.field); /* A message about a field starts with its name. */
    mend_utf8(found.field); /* A message may quote any bytes of a path or a header, and be cut inside a character. */
    mend_utf8(found.error.message);
    return found;
}
