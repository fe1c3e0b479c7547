#include "server.h"

#include "grammars.h"
#include "metrics.h"
#include "sessions/store.h"

ramet_status server_open(const command_line *line, FILE *log, http_server *server, ramet_error *err) {
    *server = (http_server){.line = line, .settings = &line->serve, .log = log};
    TRY(tenants_open(server->settings, &server->tenants, err));
    TRY(store_open(server, &server->store, err));
    TRY(models_open(line, &server->models, err));
    server->grammars = grammars_create();
    server->metrics = metrics_create(server->models.count);
    return RAMET_OK;
}

void release_server(http_server *server) {
    metrics_free(server->metrics);
    grammars_free(server->grammars);
    store_close(server->store);
    models_close(&server->models);
    tenants_close(&server->tenants);
}
