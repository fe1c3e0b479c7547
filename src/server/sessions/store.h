/* The sessions that clients hold by id, and stored responses, which are sessions with a note and no tokens.
 *
 * A request never touches a stored session. It gets a fork, and commits that as the next revision or drops it, so
 * rolling back is doing nothing. With --session-dir the folder is the truth and memory is a cache of it. */
#ifndef SERVER_SESSIONS_STORE_H
#define SERVER_SESSIONS_STORE_H

#include "ids.h"
#include "server/exchange.h"

ramet_status store_open(const http_server *server, struct session_store **out, ramet_error *err);
void store_close(struct session_store *store); /* Accepts NULL. */

/* Call this once in each interval, of so many seconds. It applies the age limit, and writes the KV of sessions that
 * have gone idle, or at the `last` of all. */
double store_tending_interval(const struct session_store *store);
void store_tend(struct session_store *store, bool last);

/* Declare it SCOPED(copy) and zeroed. */
typedef struct {
    http_exchange *exchange;
    unique_id id;
    const served_model *model;
    ramet_session session; /* Yours to change. */
    uint64_t revision;     /* That it was made from; 0 for a new one. */
    bool reserved;
    int pin; /* While it is reserved: see slot_pin. */
} session_copy;
void release_copy(session_copy *copy);

/* A copy to change keeps others who would change it out, with RAMET_ERR_BUSY, until it is committed or released.
 * Both check If-Match. `prefix` tells which kind of id is meant. */
typedef enum { STORE_TO_READ, STORE_TO_CHANGE } store_access;
ramet_status store_get(http_exchange *exchange, const char *prefix, const char *id, store_access access,
                       session_copy *copy, ramet_error *err);

/* Makes the copy the stored session, durably, and counts its revision up. */
ramet_status store_commit(session_copy *copy, ramet_error *err);

ramet_status store_delete(http_exchange *exchange, const char *prefix, const char *id, ramet_error *err);

/* Names the copy's revision in the reply's ETag. */
void reply_revision(const session_copy *copy);

/* Commits a copy that you have given an exchange, a new id, a model and, unless it is to be empty, a session.
 * Takes over `note`, which may be NULL. */
ramet_status store_add(session_copy *copy, json_object *note, ramet_error *err);
ramet_status store_note(const session_copy *copy, json_object **note, ramet_error *err);

#endif
