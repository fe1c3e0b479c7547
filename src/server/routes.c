#include "routes.h"

#include "dialects/openai.h"

static const route routes[] = {
    {"POST", "/v1/chat/completions", serve_answer, ROUTE_RUNS_MODEL, &chat_dialect},
    {"POST", "/v1/completions", serve_answer, ROUTE_RUNS_MODEL, &completions_dialect},
    {"POST", "/v1/responses", serve_answer, ROUTE_RUNS_MODEL, &responses_dialect},
    {"POST", "/v1/responses/input_tokens", serve_token_count, 0, &responses_dialect},
    {"GET", "/v1/responses/{id}", serve_stored_response, 0, NULL},
    {"DELETE", "/v1/responses/{id}", serve_response_deletion, 0, NULL},
    {"POST", "/v1/messages", serve_answer, ROUTE_RUNS_MODEL, &anthropic_dialect},
    {"POST", "/v1/messages/count_tokens", serve_token_count, 0, &anthropic_dialect},
    {"POST", "/v1/embeddings", serve_embeddings, ROUTE_RUNS_MODEL, NULL},

    {"POST", "/v1/sessions", serve_session_creation, 0, NULL},
    {"POST", "/v1/sessions/import", serve_import, 0, NULL},
    {"POST", "/v1/sessions/{id}/checkpoints", serve_checkpoint, 0, NULL},
    {"POST", "/v1/sessions/{id}/rewind", serve_rewind, 0, NULL},
    {"POST", "/v1/sessions/{id}/reset", serve_reset, 0, NULL},
    {"POST", "/v1/sessions/{id}/fork", serve_fork, 0, NULL},
    {"GET", "/v1/sessions/{id}/export", serve_export, 0, NULL},
    {"GET", "/v1/sessions/{id}", serve_session, 0, NULL},
    {"DELETE", "/v1/sessions/{id}", serve_session_deletion, 0, NULL},

    {"GET", "/v1/models", serve_models, 0, NULL},
    {"GET", "/v1/models/{model}", serve_model, 0, NULL},
    {"POST", "/tokenize", serve_tokenize, 0, &tokenize_dialect},
    {"POST", "/detokenize", serve_detokenize, 0, NULL},
    {"GET", "/health", serve_health, ROUTE_NEEDS_NO_KEY, NULL},
    {"GET", "/metrics", serve_metrics, ROUTE_WHILE_DRAINING, NULL},
    {"GET", "/openapi.json", serve_embedded_file, 0, NULL},
    {"GET", "/", serve_embedded_file, ROUTE_NEEDS_NO_KEY, NULL},
    {"GET", "/page.js", serve_embedded_file, ROUTE_NEEDS_NO_KEY, NULL},
    {"GET", "/page.css", serve_embedded_file, ROUTE_NEEDS_NO_KEY, NULL},
};

/* Gives what stands for the pattern's parameter, which you free; or NULL if the path does not fit. */
static char *match(const char *pattern, const char *path) {
    const char *brace = strchr(pattern, '{');
    if (!brace) return strcmp(pattern, path) == 0 ? format("%s", "") : NULL;
    const char *tail = strchr(brace, '}') + 1;
    size_t head = (size_t)(brace - pattern), fixed = head + strlen(tail);
    if (strlen(path) <= fixed || strncmp(pattern, path, head) != 0 || !ends_with(path, tail)) return NULL;
    bool spans_slashes = starts_with(brace, "{model}"); /* As in "owner/name". */
    if (!spans_slashes && memchr(path + head, '/', strlen(path) - fixed)) return NULL;
    return format("%.*s", (int)(strlen(path) - fixed), path + head);
}

void routes_find(http_exchange *exchange, const char *method, const char *path) {
    if (strcmp(method, MHD_HTTP_METHOD_HEAD) == 0) method = MHD_HTTP_METHOD_GET;
    for (const route *row = routes; row < routes + COUNT(routes) && !exchange->route; row++)
        if (strcmp(row->method, method) == 0 && (exchange->parameter = match(row->path, path))) exchange->route = row;
}

ramet_status routes_refuse(http_exchange *exchange, const char *method, const char *path, ramet_error *err) {
    SCOPED(buffer) byte_buffer *methods = buffer_create();
    for (const route *row = routes; row < routes + COUNT(routes); row++) {
        SCOPED(heap) char *parameter = match(row->path, path);
        if (parameter) sprintbuf(methods, "%s%s", methods->bpos ? ", " : "", row->method);
    }
    if (!methods->bpos)
        return fail(err, RAMET_ERR_NOT_FOUND, "there is no route %.200s; /openapi.json lists them", path);
    reply_header(exchange, MHD_HTTP_HEADER_ALLOW, methods->buf);
    return refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "method_not_allowed", err, "%.200s takes %s, not %.20s", path,
                  methods->buf, method);
}

json_object *route_error(const http_exchange *exchange, const problem *found) {
    if (exchange->route && exchange->route->dialect) return exchange->route->dialect->error(found);
    return exchange_header(exchange, "Anthropic-Version") ? anthropic_dialect.error(found) : openai_error(found);
}
