/* Ctrl-C. It raises a flag, which long loops look at, and makes a system call that is waiting fail with EINTR. */
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include "common.h"

#include <pthread.h>
#include <stdatomic.h>

void interrupt_install(void);
bool interrupted(void);
void interrupt_clear(void);

/* A thread that waits for Ctrl-C and then cancels the turns of some sessions, which a signal handler may not do.
 * Declare it SCOPED(watch) and zeroed. There is one at a time. */
typedef struct {
    const ramet_session *sessions;
    size_t count;
    pthread_t thread;
    atomic_bool running;
} interrupt_watch;

ramet_status interrupt_watch_start(interrupt_watch *watch, const ramet_session *sessions, size_t count,
                                   ramet_error *err);
void release_watch(interrupt_watch *watch);

#endif
