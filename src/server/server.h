/* What all the requests of one server share. Each part is immutable or has a lock of its own. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "models.h"
#include "tenants.h"

#include <stdatomic.h>
#include <stdio.h>

typedef struct {
    const command_line *line;
    const serve_settings *settings;
    FILE *log;
    model_list models;
    tenant_list tenants;
    struct session_store *store;
    struct grammar_cache *grammars;
    struct metrics *metrics;
    bool on_loopback;
    atomic_bool draining;
    atomic_size_t open_exchanges;
} http_server;

/* Loads what the line asks for. Declare `server` SCOPED(server): it is to be released even if this fails. */
ramet_status server_open(const command_line *line, FILE *log, http_server *server, ramet_error *err);
void release_server(http_server *server);

#endif
