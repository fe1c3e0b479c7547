#include "handlers.h"

#include "server/fields.h"
#include "server/routes.h"
#include "server/transcript.h"

#include <inttypes.h>
#include <stdlib.h>

static ramet_status get(http_exchange *exchange, store_access access, session_copy *copy, ramet_error *err) {
    return store_get(exchange, SESSION_PREFIX, exchange->parameter, access, copy, err);
}

ramet_status reply_session(const session_copy *copy, ramet_error *err) {
    size_t token_count = 0;
    json_object *messages = NULL;
    TRY(ramet_session_token_count(copy->session, &token_count, err));
    TRY(transcript_of_session(copy->session, &messages, err));
    reply_revision(copy);
    reply_json(copy->exchange, OBJECT({"id", string(copy->id.text)}, {"object", string("session")},
                                      {"model", string(copy->model->name)}, {"token_count", integer(token_count)},
                                      {"revision", integer(copy->revision)}, {"messages", messages}));
    return RAMET_OK;
}

/* The library calls a session by a number, which is not the client's name for it and counts other tenants' too. */
static ramet_status renamed(ramet_status status, const session_copy *copy, ramet_error *err) {
    SCOPED(heap) char *name = format("session %" PRIu64, copy->session.id);
    const char *found = status == RAMET_OK ? NULL : strstr(err->message, name);
    if (!found) return status;
    return fail(err, status, "%.*ssession %s%s", (int)(found - err->message), err->message, copy->id.text,
                found + strlen(name));
}

static ramet_status expect_no_fields(const http_exchange *exchange, ramet_error *err) {
    SCOPED(reader) field_reader reader = {0};
    return fields_close(fields_open(&reader, exchange->body), err);
}

ramet_status serve_session_creation(http_exchange *exchange, ramet_error *err) {
    SCOPED(reader) field_reader reader = {0};
    field body = fields_open(&reader, exchange->body);
    const char *model = as_text(at(body, "model"));
    TRY(fields_close(body, err));
    SCOPED(copy) session_copy made = {.exchange = exchange, .id = id_create(SESSION_PREFIX, NULL)};
    TRY(models_find(&exchange->server->models, model, MODEL_TO_GENERATE, &made.model, err));
    TRY(store_add(&made, NULL, err));
    return reply_session(&made, err);
}

ramet_status serve_session(http_exchange *exchange, ramet_error *err) {
    SCOPED(copy) session_copy copy = {0};
    TRY(get(exchange, STORE_TO_READ, &copy, err));
    return reply_session(&copy, err);
}

ramet_status serve_session_deletion(http_exchange *exchange, ramet_error *err) {
    TRY(store_delete(exchange, SESSION_PREFIX, exchange->parameter, err));
    reply_nothing(exchange);
    return RAMET_OK;
}

/* ---- Checkpoints ---- */

/* An id spells its checkpoint out, so nothing is stored, and it holds in forks and on any server. */
static char *checkpoint_id(ramet_checkpoint mark) {
    return format("ckpt_%" PRIu64 "_%016" PRIx64, mark.position, mark.hash);
}

static ramet_status read_checkpoint_id(const char *id, ramet_checkpoint *mark, ramet_error *err) {
    char *end = NULL;
    mark->position = strtoull(id + strcspn(id, "0123456789"), &end, 10);
    mark->hash = strtoull(end + (*end == '_'), NULL, 16);
    SCOPED(heap) char *spelled = checkpoint_id(*mark);
    return strcmp(spelled, id) == 0 ? RAMET_OK : fail(err, RAMET_ERR_NOT_FOUND, "there is no checkpoint '%.80s'", id);
}

ramet_status serve_checkpoint(http_exchange *exchange, ramet_error *err) {
    SCOPED(copy) session_copy copy = {0};
    ramet_checkpoint mark;
    TRY(get(exchange, STORE_TO_READ, &copy, err));
    TRY(expect_no_fields(exchange, err));
    TRY(ramet_session_checkpoint(copy.session, &mark, err));
    SCOPED(heap) char *id = checkpoint_id(mark);
    reply_json(exchange,
               OBJECT({"id", string(id)}, {"object", string("checkpoint")}, {"position", integer(mark.position)}));
    return RAMET_OK;
}

/* ---- Going back and branching ---- */

static ramet_status rewind_as_asked(const session_copy *copy, ramet_error *err) {
    SCOPED(reader) field_reader reader = {0};
    field body = fields_open(&reader, copy->exchange->body);
    int64_t by = as_integer(at(body, "by"), 0, INT64_MAX, -1), to = as_integer(at(body, "to"), 0, INT64_MAX, -1);
    const char *checkpoint = as_text(at(body, "checkpoint"));
    TRY(fields_close(body, err));
    if ((by >= 0) + (to >= 0) + (checkpoint != NULL) != 1)
        return fail(err, RAMET_ERR_ARGUMENT, "give exactly one of 'by', 'to' and 'checkpoint'");
    if (by >= 0) return ramet_session_rewind_by(copy->session, (size_t)by, err);
    if (!checkpoint) return ramet_session_rewind_to(copy->session, (size_t)to, err);
    ramet_checkpoint mark;
    TRY(read_checkpoint_id(checkpoint, &mark, err));
    return ramet_session_restore(copy->session, mark, err);
}

static ramet_status reset(const session_copy *copy, ramet_error *err) {
    TRY(expect_no_fields(copy->exchange, err));
    return ramet_session_reset(copy->session, err);
}

static ramet_status change(http_exchange *exchange, ramet_status (*how)(const session_copy *copy, ramet_error *err),
                           ramet_error *err) {
    SCOPED(copy) session_copy copy = {0};
    TRY(get(exchange, STORE_TO_CHANGE, &copy, err));
    TRY(renamed(how(&copy, err), &copy, err));
    TRY(store_commit(&copy, err));
    return reply_session(&copy, err);
}

ramet_status serve_rewind(http_exchange *exchange, ramet_error *err) { return change(exchange, rewind_as_asked, err); }
ramet_status serve_reset(http_exchange *exchange, ramet_error *err) { return change(exchange, reset, err); }

ramet_status serve_fork(http_exchange *exchange, ramet_error *err) {
    SCOPED(copy) session_copy parent = {0};
    TRY(get(exchange, STORE_TO_READ, &parent, err));
    SCOPED(reader) field_reader reader = {0};
    field body = fields_open(&reader, exchange->body);
    int64_t position = as_integer(at(body, "at"), 0, INT64_MAX, -1);
    TRY(fields_close(body, err));
    SCOPED(copy)
    session_copy child = {.exchange = exchange, .id = id_create(SESSION_PREFIX, &parent.id), .model = parent.model};
    size_t kept = position < 0 ? RAMET_AT_END : (size_t)position;
    TRY(renamed(ramet_session_fork(parent.session, kept, &child.session, err), &parent, err));
    TRY(store_add(&child, NULL, err));
    return reply_session(&child, err);
}
