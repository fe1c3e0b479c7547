/* What all the requests of one server share. Each part is immutable or has a lock of its own. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "models.h"
#include "tenants.h"

#include <stdatomic.h>

typedef struct {
    const command_line *line;
    const serve_settings *settings;
    model_list models;
    tenant_list tenants;
    struct session_store *store;
    struct grammar_cache *grammars;
    struct metrics *metrics;
    bool on_loopback;
    atomic_bool draining;
    atomic_size_t open_exchanges;
} http_server;

/* HOLD(&mutex); locks it to the end of the scope. */
static inline pthread_mutex_t *locked(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}
static inline void release_lock(pthread_mutex_t **mutex) { pthread_mutex_unlock(*mutex); }
#define HOLD(mutex) SCOPED(lock) __attribute__((unused)) pthread_mutex_t *held_ = locked(mutex)

#endif
