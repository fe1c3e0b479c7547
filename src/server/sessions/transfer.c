/* Export and import. The library reads and writes a session by its path, so each goes through a temporary file. */
#include "handlers.h"
#include "server/routes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void release_scratch(char **path) {
    if (*path) unlink(*path);
    free(*path);
}

static ramet_status fail_scratch(http_exchange *exchange, ramet_error *err) {
    return refuse(exchange, MHD_HTTP_INSUFFICIENT_STORAGE, "storage", err, "no temporary file can be written: %s",
                  err->message);
}

static ramet_status write_scratch(const byte_buffer *contents, char **path, ramet_error *err) {
    *path = format("%s/ramet-session-XXXXXX", variable("TMPDIR") ? variable("TMPDIR") : P_tmpdir);
    SCOPED(descriptor) int file = mkostemp(*path, O_CLOEXEC);
    ssize_t size = 0;
    for (ssize_t done = 0; file >= 0 && size >= 0 && done < contents->bpos; done += size)
        size = write(file, contents->buf + done, (size_t)(contents->bpos - done));
    return file >= 0 && size >= 0 ? RAMET_OK : fail_errno(err, *path);
}

ramet_status serve_export(http_exchange *exchange, ramet_error *err) {
    SCOPED(copy) session_copy copy = {0};
    SCOPED(scratch) char *path = NULL;
    TRY(store_get(exchange, SESSION_PREFIX, exchange->parameter, STORE_TO_READ, &copy, err));
    if (write_scratch(&(byte_buffer){0}, &path, err) != RAMET_OK ||
        ramet_session_save(copy.session, path, RAMET_FILE_NO_KV, err) != RAMET_OK)
        return fail_scratch(exchange, err);
    struct stat facts;
    int file = stat(path, &facts) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return fail_errno(err, path);
    reply_revision(&copy);
    reply_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, "application/octet-stream");
    exchange->response = must(MHD_create_response_from_fd64((uint64_t)facts.st_size, file));
    return RAMET_OK;
}

/* A client's KV could be anything, and would enter the prefix cache. So only its tokens and messages are taken. */
ramet_status serve_import(http_exchange *exchange, ramet_error *err) {
    SCOPED(copy) session_copy made = {.exchange = exchange, .id = id_create(SESSION_PREFIX, NULL)};
    SCOPED(scratch) char *path = NULL;
    TRY(models_find(&exchange->server->models, exchange_query(exchange, "model"), MODEL_TO_GENERATE, &made.model, err));
    if (write_scratch(exchange->body, &path, err) != RAMET_OK) return fail_scratch(exchange, err);
    ramet_session_options options = session_options(made.model, exchange->tenant);
    ramet_status status =
        ramet_session_load(made.model->loaded.engine, path, RAMET_FILE_NO_KV, &options, &made.session, err);
    if (status != RAMET_OK)
        return starts_with(err->message, path) ? fail(err, status, "the body%s", err->message + strlen(path)) : status;
    TRY(store_add(&made, NULL, err));
    return reply_session(&made, err);
}
