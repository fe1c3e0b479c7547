#include "store.h"

#include "folder.h"
#include "server/log.h"
#include "shelf.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MOST_NOTE_BYTES = 256 << 20 }; /* On one shelf. */

/* A slot's lock is taken before `lock`, and nothing waits for a disk under `lock`. */
typedef struct session_store {
    const http_server *server;
    bool on_disk;
    session_folder folder;
    pthread_mutex_t lock;
    pthread_cond_t released;
    size_t shelf_count;
    shelf shelves[]; /* For each tenant, its sessions and its responses. */
} session_store;

ramet_status store_open(const http_server *server, session_store **out, ramet_error *err) {
    size_t shelf_count = 2 * server->tenants.count;
    session_store *store = *out = must(calloc(1, sizeof *store + shelf_count * sizeof *store->shelves));
    store->server = server;
    store->on_disk = server->settings->session_dir;
    store->shelf_count = shelf_count;
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->released, NULL);
    for (size_t i = 0; i < shelf_count; i++) TAILQ_INIT(&store->shelves[i].entries);
    return store->on_disk ? folder_open(server->settings, &store->folder, err) : RAMET_OK;
}

void store_close(session_store *store) {
    if (!store) return;
    for (shelf *held = store->shelves; held < store->shelves + store->shelf_count; held++)
        while (held->count) shelf_remove(held, TAILQ_FIRST(&held->entries));
    pthread_cond_destroy(&store->released);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static session_store *store_of(const session_copy *copy) { return copy->exchange->server->store; }
static bool is_response(const session_copy *copy) { return starts_with(copy->id.text, RESPONSE_PREFIX); }

static shelf *shelf_of(const session_copy *copy) {
    const http_exchange *exchange = copy->exchange;
    return &store_of(copy)->shelves[2 * (exchange->tenant - exchange->server->tenants.items) + is_response(copy)];
}

static ramet_status open_slot(const session_copy *copy, slot_access access, session_slot *slot, ramet_error *err) {
    return slot_open(&store_of(copy)->folder, copy->id.text, copy->exchange->tenant->name, access, slot, err);
}

/* What follows the path in a message about a session's file. The path is for neither a client nor the log. */
static const char *cause_in(const ramet_error *err, const unique_id *id) {
    const char *rest = strstr(err->message, id->text), *cause = strstr(rest ? rest : err->message, ": ");
    return cause ? cause + strlen(": ") : err->message;
}

static ramet_status fail_on_disk(const session_copy *copy, unsigned http_status, const char *action, ramet_error *err) {
    return refuse(copy->exchange, http_status, "storage", err, "the session cannot be %s: %s", action,
                  cause_in(err, &copy->id));
}

/* ---- Metadata: the name of a session's model, and its note ---- */

static ramet_status read_metadata(ramet_session session, json_object **metadata, size_t *size, ramet_error *err) {
    SCOPED(library) void *text = NULL;
    TRY(ramet_session_metadata(session, &text, size, err));
    *metadata = json_reread(text);
    return RAMET_OK;
}

ramet_status store_note(const session_copy *copy, json_object **note, ramet_error *err) {
    SCOPED(json) json_object *metadata = NULL;
    TRY(read_metadata(copy->session, &metadata, &(size_t){0}, err));
    *note = share(member(metadata, "note"));
    return RAMET_OK;
}

/* ---- From the folder into memory ---- */

/* Puts a session on the shelf, in the place of any other revision. */
static void shelve(const session_copy *copy, shelved contents) {
    session_store *store = store_of(copy);
    shelf *held = shelf_of(copy);
    shelved *old = shelf_find(held, &copy->id);
    contents.id = copy->id;
    contents.changer = old ? old->changer : NULL;
    if (old) shelf_remove(held, old);
    shelf_add(held, &contents);
    if (store->on_disk || is_response(copy)) shelf_trim(held, store->server->settings->max_sessions, MOST_NOTE_BYTES);
}

/* With one model, any name is its name: only the tokenizer must match, as the library sees to. But a session
 * that has an adapter does not go on without it. */
static ramet_status load(const session_copy *copy, const session_slot *slot, shelved *loaded, ramet_error *err) {
    const model_list *models = &copy->exchange->server->models;
    write_error(err, "its model is not served here");
    for (const served_model *model = models->items; model < models->items + models->count; model++) {
        SCOPED(json) json_object *metadata = NULL;
        *loaded = (shelved){.model = model, .revision = slot->revision};
        ramet_session_options options = session_options(model, copy->exchange->tenant);
        if (!model->loaded.engine || slot_load(slot, model->loaded.engine, &options, &loaded->session, err) != RAMET_OK)
            continue;
        if (read_metadata(loaded->session, &metadata, &loaded->note_bytes, err) == RAMET_OK &&
            ((models->count == 1 && !member(metadata, "base")) || member_is(metadata, "model", model->name))) {
            slot_warm(slot, model->loaded.engine, &options);
            return RAMET_OK;
        }
        release_session(&loaded->session);
    }
    return fail_on_disk(copy, MHD_HTTP_CONFLICT, "loaded", err);
}

/* Makes the shelf agree with the slot. It is called with the lock, and lets go of that to read a file. */
static ramet_status refresh(const session_copy *copy, const session_slot *slot, ramet_error *err) {
    const shelved *entry = shelf_find(shelf_of(copy), &copy->id);
    if (entry && entry->revision == slot->revision) return RAMET_OK;
    shelved loaded;
    pthread_mutex_unlock(&store_of(copy)->lock);
    ramet_status status = load(copy, slot, &loaded, err);
    pthread_mutex_lock(&store_of(copy)->lock);
    if (status == RAMET_OK) shelve(copy, loaded);
    return status;
}

/* ---- Copies ---- */

static ramet_status not_found(const char *prefix, const char *id, ramet_error *err) {
    return fail(err, RAMET_ERR_NOT_FOUND, "there is no %s '%.80s'",
                strcmp(prefix, SESSION_PREFIX) ? "response" : "session", id);
}

/* A client that has left may send its request again at once, before its old turn has come to an end. */
static void await_abandoned_turn(const session_copy *copy) {
    HOLD(&store_of(copy)->lock);
    for (const shelved *entry; (entry = shelf_find(shelf_of(copy), &copy->id)) && entry->changer &&
                               outlet_client_left(&entry->changer->outlet);)
        pthread_cond_wait(&store_of(copy)->released, &store_of(copy)->lock);
}

static ramet_status check_if_match(http_exchange *exchange, uint64_t revision, ramet_error *err) {
    const char *given = exchange_header(exchange, MHD_HTTP_HEADER_IF_MATCH);
    if (!given) return RAMET_OK;
    SCOPED(heap) char *tags = format("%s", given);
    SCOPED(heap) char *current = format("%" PRIu64, revision);
    for (char *rest = tags, *tag; (tag = strsep(&rest, ", \"/"));)
        if (strcmp(tag, current) == 0 || strcmp(tag, "*") == 0) return RAMET_OK;
    return refuse(exchange, MHD_HTTP_PRECONDITION_FAILED, "stale_revision", err,
                  "If-Match is %.40s, but the session is at revision %s", given, current);
}

/* A revision of 0 is no session. */
static ramet_status check_access(const session_copy *copy, store_access access, const shelved *entry, uint64_t revision,
                                 ramet_error *err) {
    if (!revision) return not_found(is_response(copy) ? RESPONSE_PREFIX : SESSION_PREFIX, copy->id.text, err);
    if (access == STORE_TO_CHANGE && entry && entry->changer)
        return fail(err, RAMET_ERR_BUSY, "the session is busy with another turn");
    return is_response(copy) ? RAMET_OK : check_if_match(copy->exchange, revision, err);
}

void reply_revision(const session_copy *copy) {
    SCOPED(heap) char *tag = format("\"%" PRIu64 "\"", copy->revision);
    reply_header(copy->exchange, MHD_HTTP_HEADER_ETAG, tag);
}

ramet_status store_get(http_exchange *exchange, const char *prefix, const char *id, store_access access,
                       session_copy *copy, ramet_error *err) {
    session_store *store = exchange->server->store;
    copy->exchange = exchange;
    if (!id_read(prefix, id, &copy->id)) return not_found(prefix, id, err);
    if (access == STORE_TO_CHANGE) await_abandoned_turn(copy);
    SCOPED(slot) session_slot slot = {.lock = -1};
    if (store->on_disk && open_slot(copy, SLOT_TO_READ, &slot, err) != RAMET_OK)
        return fail_on_disk(copy, MHD_HTTP_SERVICE_UNAVAILABLE, "read", err);
    if (store->on_disk && !slot.revision) return not_found(prefix, id, err);
    SCOPED(descriptor) int pin = -1;
    if (store->on_disk && access == STORE_TO_CHANGE && slot_pin(&slot, &pin, err) != RAMET_OK)
        return fail_on_disk(copy, MHD_HTTP_SERVICE_UNAVAILABLE, "read", err);

    HOLD(&store->lock);
    if (store->on_disk) TRY(refresh(copy, &slot, err));
    shelved *entry = shelf_find(shelf_of(copy), &copy->id);
    if (!entry) return not_found(prefix, id, err);
    TRY(check_access(copy, access, entry, entry->revision, err));
    TRY(ramet_session_fork(entry->session, RAMET_AT_END, &copy->session, err));
    copy->model = entry->model;
    copy->revision = entry->revision;
    if ((copy->reserved = access == STORE_TO_CHANGE)) entry->changer = exchange;
    copy->pin = pin;
    pin = -1;
    return RAMET_OK;
}

static void end_reservation(session_copy *copy) {
    if (!copy->reserved) return;
    release_descriptor(&copy->pin);
    HOLD(&store_of(copy)->lock);
    shelf_find(shelf_of(copy), &copy->id)->changer = NULL;
    copy->reserved = false;
    pthread_cond_broadcast(&store_of(copy)->released);
}

void release_copy(session_copy *copy) {
    end_reservation(copy);
    release_session(&copy->session);
    copy->session = (ramet_session){0};
}

static ramet_status open_to_change(const session_copy *copy, session_slot *slot, ramet_error *err) {
    if (open_slot(copy, copy->revision ? SLOT_TO_WRITE : SLOT_TO_CREATE, slot, err) != RAMET_OK)
        return fail_on_disk(copy, MHD_HTTP_INSUFFICIENT_STORAGE, "saved", err);
    if (slot->revision == copy->revision) return RAMET_OK;
    return fail(err, RAMET_ERR_STALE, "the session was %s elsewhere while this request ran, which has changed nothing",
                slot->revision ? "changed" : "deleted");
}

static ramet_status check_room(const session_copy *copy, ramet_error *err) {
    uint32_t most = copy->exchange->server->settings->max_sessions;
    if (store_of(copy)->on_disk || copy->revision || is_response(copy) || shelf_of(copy)->count < most) return RAMET_OK;
    return refuse(copy->exchange, MHD_HTTP_TOO_MANY_REQUESTS, "too_many_sessions", err,
                  "the limit of %u sessions is reached; delete one, or serve with --session-dir", most);
}

static ramet_status commit(session_copy *copy, size_t note_bytes, ramet_error *err) {
    session_store *store = store_of(copy);
    SCOPED(session) ramet_session kept = {0};
    SCOPED(slot) session_slot slot = {.lock = -1};
    TRY(ramet_session_fork(copy->session, RAMET_AT_END, &kept, err));
    if (store->on_disk) TRY(open_to_change(copy, &slot, err));
    if (store->on_disk && slot_save(&slot, kept, err) != RAMET_OK)
        return fail_on_disk(copy, MHD_HTTP_INSUFFICIENT_STORAGE, "saved", err);
    HOLD(&store->lock);
    TRY(check_room(copy, err));
    shelve(copy, (shelved){.model = copy->model,
                           .session = kept,
                           .revision = ++copy->revision,
                           .note_bytes = note_bytes,
                           .has_new_kv = store->on_disk && !is_response(copy)});
    kept = (ramet_session){0};
    return RAMET_OK;
}

ramet_status store_commit(session_copy *copy, ramet_error *err) {
    TRY(commit(copy, 0, err));
    end_reservation(copy);
    return RAMET_OK;
}

ramet_status store_add(session_copy *copy, json_object *note, ramet_error *err) {
    ramet_session_options options = session_options(copy->model, copy->exchange->tenant);
    SCOPED(json) json_object *metadata = OBJECT({"model", string(copy->model->name)}, {"note", note});
    if (copy->model->base) put(metadata, "base", string(copy->model->base->name));
    if (!copy->session.id) TRY(ramet_session_create(copy->model->loaded.engine, &options, &copy->session, err));
    const char *text = json_text(metadata);
    TRY(ramet_session_set_metadata(copy->session, text, strlen(text), err));
    return commit(copy, strlen(text), err);
}

static ramet_status unshelve(const session_copy *copy, const session_slot *slot, ramet_error *err) {
    session_store *store = store_of(copy);
    HOLD(&store->lock);
    shelved *entry = shelf_find(shelf_of(copy), &copy->id);
    uint64_t revision = store->on_disk || !entry ? slot->revision : entry->revision;
    TRY(check_access(copy, STORE_TO_CHANGE, entry, revision, err));
    if (entry) shelf_remove(shelf_of(copy), entry);
    return RAMET_OK;
}

/* It does not load the session, so one that is damaged can be deleted too. */
ramet_status store_delete(http_exchange *exchange, const char *prefix, const char *id, ramet_error *err) {
    session_copy copy = {.exchange = exchange};
    SCOPED(slot) session_slot slot = {.lock = -1};
    if (!id_read(prefix, id, &copy.id)) return not_found(prefix, id, err);
    await_abandoned_turn(&copy);
    if (store_of(&copy)->on_disk && open_slot(&copy, SLOT_TO_WRITE, &slot, err) != RAMET_OK)
        return fail_on_disk(&copy, MHD_HTTP_SERVICE_UNAVAILABLE, "read", err);
    TRY(unshelve(&copy, &slot, err));
    if (!store_of(&copy)->on_disk || slot_delete(&slot, err) == RAMET_OK) return RAMET_OK;
    return fail_on_disk(&copy, MHD_HTTP_INSUFFICIENT_STORAGE, "deleted", err);
}

/* ---- Tending ---- */

double store_tending_interval(const session_store *store) {
    const serve_settings *settings = store->server->settings;
    return MIN(store->on_disk ? settings->session_idle : UINT32_MAX,
               settings->session_age ? settings->session_age : UINT32_MAX) /
           2.0;
}

static void expire(session_store *store, shelf *held) {
    HOLD(&store->lock);
    double oldest = seconds_now() - store->server->settings->session_age;
    for (shelved *entry = TAILQ_FIRST(&held->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (!entry->changer && entry->changed_at < oldest) shelf_remove(held, entry);
    }
}

/* Gives a fork of a session whose KV is due to be written; or false. */
static bool take_idle(session_store *store, shelf *held, double used_before, unique_id *id, ramet_session *fork) {
    HOLD(&store->lock);
    shelved *entry = NULL;
    TAILQ_FOREACH(entry, &held->entries, link) {
        if (!entry->has_new_kv || entry->changer || entry->used_at > used_before) continue;
        entry->has_new_kv = false;
        *id = entry->id;
        return ramet_session_fork(entry->session, RAMET_AT_END, fork, NULL) == RAMET_OK;
    }
    return false;
}

static void save_kv(session_store *store, const tenant *owner, const unique_id *id, ramet_session session) {
    SCOPED(slot) session_slot slot = {.lock = -1};
    ramet_error err;
    ramet_status status = slot_open(&store->folder, id->text, owner->name, SLOT_TO_READ, &slot, &err);
    slot_unlock(&slot); /* A turn need not wait for this. */
    if (status == RAMET_OK && slot.revision) status = slot_save_kv(&slot, session, &err);
    if (status != RAMET_OK) log_event(store->server, "kv_not_saved", cause_in(&err, id));
}

void store_tend(session_store *store, bool last) {
    const serve_settings *settings = store->server->settings;
    double used_before = last ? INFINITY : seconds_now() - settings->session_idle;
    for (size_t i = 0; i < store->shelf_count; i++) {
        if (settings->session_age) expire(store, &store->shelves[i]);
        unique_id id;
        for (ramet_session fork; take_idle(store, &store->shelves[i], used_before, &id, &fork); release_session(&fork))
            save_kv(store, &store->server->tenants.items[i / 2], &id, fork);
    }
    if (store->on_disk && (settings->session_age || settings->session_disk)) folder_sweep(&store->folder);
}
