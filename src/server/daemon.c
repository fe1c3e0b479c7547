#include "daemon.h"

#include "guards.h"
#include "log.h"
#include "metrics.h"
#include "routes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_HEADER_BYTES = 64 << 10,
    STREAM_BLOCK = 16 << 10,
    /* A client that is still sending takes an early reply for a broken connection. So we read on, up to a point. */
    MOST_DISCARDED = 64 << 20,
};

typedef struct {
    http_exchange exchange;
    uint64_t received; /* Bytes of the body. */
    bool answered;     /* Before the body ended. */
} visit;

static void reply_failure(http_exchange *exchange, ramet_status status, const ramet_error *err) {
    problem found = exchange_problem(exchange, status, err);
    if (found.status >= MHD_HTTP_INTERNAL_SERVER_ERROR) put(exchange->record, "message", string(found.error.message));
    if (exchange->outlet.keep_alive) return; /* The stream has told of it. */
    if (found.status == MHD_HTTP_TOO_MANY_REQUESTS || found.status == MHD_HTTP_SERVICE_UNAVAILABLE)
        reply_header(exchange, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    reply_json(exchange, route_error(exchange, &found));
}

static void handle(void *argument) {
    http_exchange *exchange = argument;
    ramet_error err;
    ramet_status status = exchange->route->handle(exchange, &err);
    if (status != RAMET_OK) reply_failure(exchange, status, &err);
}

static enum MHD_Result send_response(const http_exchange *exchange, unsigned status, struct MHD_Response *response) {
    if (!response) return MHD_NO;
    json_object_iter header;
    json_object_object_foreachC(exchange->headers, header)
        MHD_add_response_header(response, header.key, json_object_get_string(header.val));
    return MHD_queue_response(exchange->connection, status, response);
}

static enum MHD_Result send_stream(http_exchange *exchange) {
    reply_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, "text/event-stream; charset=utf-8");
    reply_header(exchange, "X-Accel-Buffering", "no");
    exchange->response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, outlet_read, &exchange->outlet, NULL);
    return send_response(exchange, MHD_HTTP_OK, exchange->response);
}

static enum MHD_Result respond(visit *call) {
    http_exchange *exchange = &call->exchange;
    ramet_error err;
    if (!call->answered && !(exchange->route->flags & ROUTE_RUNS_MODEL)) {
        handle(exchange);
    } else if (!call->answered && !outlet_start(&exchange->outlet, handle, exchange)) {
        reply_failure(exchange, fail(&err, RAMET_ERR_MEMORY, "the server cannot start another thread"), &err);
    } else if (!call->answered) {
        outlet_state state = outlet_await(&exchange->outlet);
        if (state != OUTLET_FINISHED) return state == OUTLET_STREAMING ? send_stream(exchange) : MHD_NO;
    }
    return send_response(exchange, exchange->status, exchange->response);
}

static void check_size(visit *call, uint64_t size) {
    uint64_t most = call->exchange.server->settings->max_body;
    if (call->answered || size <= most) return;
    ramet_error err;
    ramet_status status = refuse(&call->exchange, MHD_HTTP_CONTENT_TOO_LARGE, "body_too_large", &err,
                                 "the body is longer than the limit of %" PRIu64 " bytes", most);
    reply_failure(&call->exchange, status, &err);
    call->answered = true;
}

static bool worth_reading(const visit *call, uint64_t size) {
    return size <= call->exchange.server->settings->max_body + MOST_DISCARDED;
}

static visit *visit_create(http_server *server, struct MHD_Connection *connection) {
    const serve_settings *settings = server->settings;
    visit *call = must(calloc(1, sizeof *call));
    call->exchange = (http_exchange){
        .server = server,
        .connection = connection,
        .body = buffer_create(),
        .began = seconds_now(),
        .status = MHD_HTTP_OK,
        .headers =
            OBJECT({MHD_HTTP_HEADER_CACHE_CONTROL, string("no-store")}, {"X-Content-Type-Options", string("nosniff")}),
        .record = object(),
        .outlet.socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        /* A stream that is silent for the idle time would be dropped as if its client had stalled. */
        .outlet.keep_alive_interval = (int)MIN(settings->keep_alive * 1000, settings->idle_timeout * 500),
    };
    server->open_exchanges++;
    return call;
}

static ramet_status admit(http_exchange *exchange, const char *method, const char *path, ramet_error *err) {
    routes_find(exchange, method, path);
    TRY(guard_site(exchange, err));
    if (guard_answers_preflight(exchange, method)) return RAMET_OK;
    TRY(guard_key(exchange, err));
    if (!exchange->route) return routes_refuse(exchange, method, path, err);
    return guard_draining(exchange, err);
}

static enum MHD_Result take_head(visit *call, const char *method, const char *path) {
    http_exchange *exchange = &call->exchange;
    ramet_error err;
    ramet_status status = admit(exchange, method, path, &err);
    if (status != RAMET_OK) reply_failure(exchange, status, &err);
    call->answered = status != RAMET_OK || exchange->response;
    const char *length = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t size = length ? strtoull(length, NULL, 10) : 0;
    check_size(call, size);
    bool client_waits = exchange_header(exchange, MHD_HTTP_HEADER_EXPECT);
    return call->answered && (client_waits || !worth_reading(call, size)) ? respond(call) : MHD_YES;
}

static enum MHD_Result take_body(visit *call, const char *bytes, size_t *size) {
    check_size(call, call->received += *size);
    if (!call->answered) buffer_add(call->exchange.body, bytes, *size);
    *size = 0;
    return worth_reading(call, call->received) ? MHD_YES : MHD_NO;
}

/* Called for the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *bytes, size_t *size, void **call) {
    (void)version;
    if (!*call) return take_head(*call = visit_create(server, connection), method, path);
    return *size ? take_body(*call, bytes, size) : respond(*call);
}

static void on_end(void *server, struct MHD_Connection *connection, void **call, enum MHD_RequestTerminationCode why) {
    (void)connection;
    if (!*call) return;
    http_exchange *exchange = &((visit *)*call)->exchange;
    outlet_close(&exchange->outlet);
    if (why != MHD_REQUEST_TERMINATED_COMPLETED_OK && !exchange->response) exchange->status = HTTP_CLIENT_LEFT;
    metrics_count_request(exchange);
    log_request(exchange);
    if (exchange->response) MHD_destroy_response(exchange->response);
    json_object_put(exchange->headers);
    json_object_put(exchange->record);
    printbuf_free(exchange->body);
    free(exchange->parameter);
    free(*call);
    *call = NULL;
    ((http_server *)server)->open_exchanges--;
}

ramet_status daemon_start(http_server *server, listener *bound, struct MHD_Daemon **out, ramet_error *err) {
    if (listen(bound->socket, SOMAXCONN) != 0) return fail_errno(err, bound->url);
    server->on_loopback = bound->on_loopback;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, bound->socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, server->settings->max_connections, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, server->settings->idle_timeout, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MOST_HEADER_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    *out = MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                            on_request, server, MHD_OPTION_ARRAY, options, MHD_OPTION_NOTIFY_COMPLETED, on_end, server,
                            MHD_OPTION_END);
    if (!*out) return fail_errno(err, bound->url);
    bound->socket = -1;
    return RAMET_OK;
}
