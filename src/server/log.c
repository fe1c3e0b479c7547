#include "log.h"

#include "routes.h"

static json_object *begin_line(void) { return OBJECT({"time", date(time(NULL))}); }

/* Values are JSON in both forms, which keeps any text on its line. */
static void write_line(const http_server *server, json_object *fields) {
    SCOPED(buffer) byte_buffer *pairs = buffer_create();
    json_object_iter entry;
    json_object_object_foreachC(fields, entry) sprintbuf(pairs, " %s=%s", entry.key, json_text(entry.val));
    fprintf(server->log, "%s\n", server->line->json ? json_text(fields) : pairs->buf + 1);
}

void log_request(const http_exchange *exchange) {
    SCOPED(json) json_object *line = begin_line();
    put(line, "method", string(exchange->route ? exchange->route->method : NULL));
    put(line, "route", string(exchange->route ? exchange->route->path : NULL));
    put(line, "status", integer(exchange->status));
    if (exchange->code) put(line, "code", string(exchange->code));
    if (exchange->tenant && exchange->server->tenants.keyed) put(line, "tenant", string(exchange->tenant->name));
    put(line, "milliseconds", integer((uint64_t)((seconds_now() - exchange->began) * 1000)));
    json_object_iter entry;
    json_object_object_foreachC(exchange->record, entry) put(line, entry.key, share(entry.val));
    write_line(exchange->server, line);
}

void log_event(const http_server *server, const char *event, const char *message) {
    SCOPED(json) json_object *line = begin_line();
    put(line, "event", string(event));
    put(line, "message", string(message));
    write_line(server, line);
}
