/* One tenant's sessions of one kind, as far as they are in memory, in the order of their last use. The store's lock
 * covers all shelves. */
#ifndef SERVER_SESSIONS_SHELF_H
#define SERVER_SESSIONS_SHELF_H

#include "ids.h"
#include "server/exchange.h"

#include <sys/queue.h>

typedef struct shelved {
    TAILQ_ENTRY(shelved) link;
    unique_id id;
    const served_model *model;
    ramet_session session;
    uint64_t revision;
    size_t note_bytes;
    const http_exchange *changer; /* The request that has reserved it, which keeps it on the shelf. */
    double used_at, changed_at;
    bool has_new_kv;
} shelved;

typedef struct {
    TAILQ_HEAD(, shelved) entries;
    size_t count, note_bytes;
} shelf;

/* NULL if it is not there. Finding it is a use. */
shelved *shelf_find(shelf *held, const unique_id *id);

/* Copies `contents` to the shelf, which takes its session over. */
shelved *shelf_add(shelf *held, const shelved *contents);
void shelf_remove(shelf *held, shelved *entry);

/* Removes those that were used longest ago, until the shelf is within both limits or only the latest is left. */
void shelf_trim(shelf *held, size_t most, size_t most_note_bytes);

#endif
