#include "guards.h"

#include "listener.h"
#include "routes.h"

#include <strings.h>

static bool is_listed(const word_list *list, const char *word) {
    for (size_t i = 0; i < list->count; i++)
        if (strcasecmp(list->items[i], word) == 0 || strcmp(list->items[i], "*") == 0) return true;
    return false;
}

static bool is_our_host(const http_server *server, const char *host) {
    SCOPED(heap) char *name = format("%s", host);
    char *colon = strrchr(name, ':');
    if (colon && !strchr(colon, ']')) *colon = '\0';
    return is_loopback(name) || strcasecmp(name, server->settings->host) == 0 ||
           is_listed(&server->settings->allowed_hosts, name);
}

static bool is_our_page(const char *origin, const char *host) {
    const char *separator = strstr(origin, "://");
    return host && separator && strcasecmp(separator + strlen("://"), host) == 0;
}

ramet_status guard_site(http_exchange *exchange, ramet_error *err) {
    const http_server *server = exchange->server;
    const char *host = exchange_header(exchange, MHD_HTTP_HEADER_HOST);
    const char *origin = exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN);
    if (server->on_loopback && host && !is_our_host(server, host))
        return refuse(exchange, MHD_HTTP_FORBIDDEN, "foreign_host", err,
                      "the Host '%.200s' is not this machine; --allow-host lets a name in", host);
    if (!origin || is_our_page(origin, host)) return RAMET_OK;
    if (!is_listed(&server->settings->allowed_origins, origin))
        return refuse(exchange, MHD_HTTP_FORBIDDEN, "foreign_origin", err,
                      "the Origin '%.200s' is another site; --allow-origin lets one in", origin);
    reply_header(exchange, MHD_HTTP_HEADER_ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    reply_header(exchange, "Access-Control-Expose-Headers", "ETag, Retry-After");
    return RAMET_OK;
}

bool guard_answers_preflight(http_exchange *exchange, const char *method) {
    if (strcmp(method, MHD_HTTP_METHOD_OPTIONS) != 0 || !exchange_header(exchange, MHD_HTTP_HEADER_ORIGIN))
        return false;
    const char *headers = exchange_header(exchange, "Access-Control-Request-Headers");
    reply_header(exchange, "Access-Control-Allow-Methods", "GET, POST, DELETE");
    if (headers) reply_header(exchange, "Access-Control-Allow-Headers", headers);
    reply_nothing(exchange);
    return true;
}

ramet_status guard_key(http_exchange *exchange, ramet_error *err) {
    static const char scheme[] = "Bearer ";
    if (exchange->route && exchange->route->flags & ROUTE_NEEDS_NO_KEY) return RAMET_OK;
    const tenant_list *tenants = &exchange->server->tenants;
    const char *authorization = exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION);
    if (authorization && strncasecmp(authorization, scheme, strlen(scheme)) == 0)
        exchange->tenant = tenants_find(tenants, authorization + strlen(scheme));
    if (!exchange->tenant) exchange->tenant = tenants_find(tenants, exchange_header(exchange, "X-Api-Key"));
    if (exchange->tenant) return RAMET_OK;
    reply_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    return refuse(exchange, MHD_HTTP_UNAUTHORIZED, "invalid_api_key", err,
                  "the API key is missing or wrong; send it as 'Authorization: Bearer KEY' or 'X-Api-Key: KEY'");
}

ramet_status guard_draining(http_exchange *exchange, ramet_error *err) {
    if (!exchange->server->draining || exchange->route->flags & ROUTE_WHILE_DRAINING) return RAMET_OK;
    reply_header(exchange, MHD_HTTP_HEADER_CONNECTION, "close");
    return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "draining", err, "the server is shutting down");
}

ramet_status guard_queue(http_exchange *exchange, size_t answers, queue_place *place, ramet_error *err) {
    if (queue_enter(&exchange->server->tenants, exchange->tenant, answers, place)) return RAMET_OK;
    return refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS, "queue_full", err, "the queue is full; try again shortly");
}
