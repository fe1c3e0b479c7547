#include "interrupt.h"

#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <time.h>

/* A signal handler has no argument to find these through. */
static atomic_bool raised;
static sem_t wake;

static void on_interrupt(int number) {
    (void)number;
    raised = true;
    sem_post(&wake);
}

void interrupt_install(void) {
    sem_init(&wake, 0, 0);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
}

bool interrupted(void) { return raised; }
void interrupt_clear(void) { raised = false; }

static void *watch_sessions(void *argument) {
    interrupt_watch *watch = argument;
    while (watch->running && !raised) sem_wait(&wake);
    /* Again and again, because cancelling does nothing to a turn that is only about to start. */
    while (watch->running) {
        for (size_t i = 0; i < watch->count; i++) ramet_session_cancel(watch->sessions[i], NULL);
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    return NULL;
}

ramet_status interrupt_watch_start(interrupt_watch *watch, const ramet_session *sessions, size_t count,
                                   ramet_error *err) {
    watch->sessions = sessions;
    watch->count = count;
    watch->running = true;
    int failure = pthread_create(&watch->thread, NULL, watch_sessions, watch);
    if (!failure) return RAMET_OK;
    watch->running = false;
    return fail(err, RAMET_ERR_MEMORY, "cannot start a thread: %s", strerror(failure));
}

void release_watch(interrupt_watch *watch) {
    if (!atomic_exchange(&watch->running, false)) return;
    sem_post(&wake);
    pthread_join(watch->thread, NULL);
}
