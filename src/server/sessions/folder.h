/* --session-dir, which several servers may share. Each session has a folder in it, named ID.TENANT:
 *     lock        held shared to read a revision, and alone to replace it
 *     N.session   revision N, without KV: the truth. A turn that starts from it holds it shared, so it does not expire.
 *     kv          some revision with its KV, which only saves time
 * A writer names the revision that it started from, and is refused if that is no longer the one there.
 * Later versions must read this layout. They may add files, so those of other names are left alone. */
#ifndef SERVER_SESSIONS_FOLDER_H
#define SERVER_SESSIONS_FOLDER_H

#include "cli/commands.h"

#include <stdatomic.h>

typedef struct {
    const serve_settings *settings;
    atomic_int_least64_t bytes; /* As the last sweep found them, with our own changes since. */
} session_folder;

/* Makes the folder if need be, checks that it can be written, and sweeps it. */
ramet_status folder_open(const serve_settings *settings, session_folder *folder, ramet_error *err);

/* Deletes sessions past their age and what a crash left; then KV, oldest first, until the size is within its limit. */
void folder_sweep(session_folder *folder);

/* One session's folder, locked. Declare it SCOPED(slot), with a lock of -1. */
typedef struct {
    session_folder *folder;
    char *path;
    int lock;
    uint64_t revision; /* 0: there is no such session. */
} session_slot;

typedef enum { SLOT_TO_READ, SLOT_TO_WRITE, SLOT_TO_CREATE } slot_access;
ramet_status slot_open(session_folder *folder, const char *id, const char *tenant_name, slot_access access,
                       session_slot *slot, ramet_error *err);
void slot_unlock(session_slot *slot);
void release_slot(session_slot *slot);

/* Keeps the slot's revision from expiring, on any server, until you close the descriptor. */
ramet_status slot_pin(const session_slot *slot, int *pin, ramet_error *err);

/* Gives the slot's revision, without KV. */
ramet_status slot_load(const session_slot *slot, ramet_engine *engine, const ramet_session_options *options,
                       ramet_session *out, ramet_error *err);

/* These two are durable when they return. The first makes `session` the next revision. */
ramet_status slot_save(session_slot *slot, ramet_session session, ramet_error *err);
ramet_status slot_delete(session_slot *slot, ramet_error *err);

/* These two need no lock. The second puts whatever KV was saved into the engine's prefix cache. */
ramet_status slot_save_kv(const session_slot *slot, ramet_session session, ramet_error *err);
void slot_warm(const session_slot *slot, ramet_engine *engine, const ramet_session_options *options);

#endif
