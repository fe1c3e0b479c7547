#include "outlet.h"

#include <microhttpd.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_UNSENT = 64 << 10 };

static void *run_handler(void *argument) {
    outlet *link = argument;
    link->handle(link->argument);
    HOLD(&link->lock);
    link->finished = true;
    eventfd_write(link->wake, 1);
    return NULL;
}

static void free_parts(outlet *link) {
    close(link->wake);
    printbuf_free(link->unsent);
    pthread_cond_destroy(&link->drained);
    pthread_mutex_destroy(&link->lock);
}

bool outlet_start(outlet *link, void (*handle)(void *argument), void *argument) {
    if ((link->wake = eventfd(0, EFD_CLOEXEC)) < 0) return false;
    link->handle = handle;
    link->argument = argument;
    link->unsent = buffer_create();
    pthread_mutex_init(&link->lock, NULL);
    pthread_cond_init(&link->drained, NULL);
    link->started = pthread_create(&link->thread, NULL, run_handler, link) == 0;
    if (!link->started) free_parts(link);
    return link->started;
}

/* A turn that is only about to start misses this, but then asks outlet_client_left in its first callback. */
static void abandon(outlet *link) {
    link->abandoned = true;
    if (!link->finished) shutdown(link->socket, SHUT_RDWR); /* If it is we who gave up, it looks the same. */
    for (size_t i = 0; i < link->turn_count; i++) ramet_session_cancel(link->turns[i], NULL);
    pthread_cond_signal(&link->drained);
}

/* Sleeps without the lock. False if the time ran out. */
static bool sleep_until_roused(outlet *link, int milliseconds) {
    struct pollfd sources[] = {{link->socket, POLLRDHUP, 0}, {link->wake, POLLIN, 0}};
    pthread_mutex_unlock(&link->lock);
    int ready = poll(sources, COUNT(sources), milliseconds);
    if (sources[1].revents) eventfd_read(link->wake, &(eventfd_t){0});
    pthread_mutex_lock(&link->lock);
    if (sources[0].revents) abandon(link);
    return ready != 0;
}

outlet_state outlet_await(outlet *link) {
    HOLD(&link->lock);
    while (!link->abandoned && !link->keep_alive && !link->finished) sleep_until_roused(link, -1);
    return link->abandoned ? OUTLET_ABANDONED : link->keep_alive ? OUTLET_STREAMING : OUTLET_FINISHED;
}

static void add_text(outlet *link, const char *text) { buffer_add(link->unsent, text, strlen(text)); }

ssize_t outlet_read(void *link_address, uint64_t position, char *bytes, size_t capacity) {
    (void)position;
    outlet *link = link_address;
    HOLD(&link->lock);
    while (!link->unsent->bpos) {
        if (link->finished) return MHD_CONTENT_READER_END_OF_STREAM;
        if (link->abandoned) return MHD_CONTENT_READER_END_WITH_ERROR;
        if (!sleep_until_roused(link, link->keep_alive_interval)) add_text(link, link->keep_alive);
    }
    size_t size = MIN(capacity, (size_t)link->unsent->bpos - link->sent);
    memcpy(bytes, link->unsent->buf + link->sent, size);
    if ((link->sent += size) == (size_t)link->unsent->bpos) {
        printbuf_reset(link->unsent);
        link->sent = 0;
        pthread_cond_signal(&link->drained);
    }
    return (ssize_t)size;
}

void outlet_close(outlet *link) {
    if (!link->started) return;
    pthread_mutex_lock(&link->lock);
    abandon(link);
    pthread_mutex_unlock(&link->lock);
    pthread_join(link->thread, NULL);
    free_parts(link);
}

void outlet_watch(outlet *link, const ramet_session *turns, size_t count) {
    HOLD(&link->lock);
    link->turns = turns;
    link->turn_count = count;
}

void outlet_stream(outlet *link, const char *keep_alive) {
    HOLD(&link->lock);
    link->keep_alive = keep_alive;
    eventfd_write(link->wake, 1);
}

void outlet_send(outlet *link, const char *name, const char *data) {
    SCOPED(heap) char *event = name ? format("event: %s\ndata: %s\n\n", name, data) : format("data: %s\n\n", data);
    pthread_mutex_lock(&link->lock);
    while (!link->abandoned && link->unsent->bpos > MOST_UNSENT) pthread_cond_wait(&link->drained, &link->lock);
    if (!link->abandoned) add_text(link, event);
    pthread_mutex_unlock(&link->lock);
    eventfd_write(link->wake, 1);
}

bool outlet_client_left(const outlet *link) { return poll(&(struct pollfd){link->socket, POLLRDHUP, 0}, 1, 0) > 0; }
