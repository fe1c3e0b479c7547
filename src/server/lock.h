/* HOLD(&mutex); locks it to the end of the scope. */
#ifndef SERVER_LOCK_H
#define SERVER_LOCK_H

#include "cli/common.h"

#include <pthread.h>

static inline pthread_mutex_t *locked(pthread_mutex_t *mutex) {
    pthread_mutex_lock(mutex);
    return mutex;
}
static inline void release_lock(pthread_mutex_t **mutex) { pthread_mutex_unlock(*mutex); }
#define HOLD(mutex) SCOPED(lock) __attribute__((unused)) pthread_mutex_t *held_ = locked(mutex)

#endif
