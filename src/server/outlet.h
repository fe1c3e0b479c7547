/* The link between a handler that runs a model and its connection. libmicrohttpd pulls a reply, while a turn blocks and
 * pushes its tokens. So such a handler has a thread of its own, and the connection's thread sleeps until there is
 * something to send, a keep-alive is due, or the client hangs up. */
#ifndef SERVER_OUTLET_H
#define SERVER_OUTLET_H

#include "buffer.h"
#include "lock.h"

#include <sys/types.h>

typedef struct {
    int socket;
    bool started; /* The rest is in use only if it is. */
    pthread_t thread;
    void (*handle)(void *argument);
    void *argument;
    int wake;                /* An eventfd, by which the handler's thread rouses the connection's. */
    int keep_alive_interval; /* In milliseconds. */

    pthread_mutex_t lock;
    pthread_cond_t drained;
    byte_buffer *unsent;
    size_t sent;            /* Of its bytes. */
    const char *keep_alive; /* Not NULL once the reply is a stream. */
    bool finished, abandoned;
    const ramet_session *turns;
    size_t turn_count;
} outlet;

/* ---- For the connection's thread ---- */

/* Calls `handle` on a new thread. False if the system has none to give. */
bool outlet_start(outlet *link, void (*handle)(void *argument), void *argument);

typedef enum { OUTLET_FINISHED, OUTLET_STREAMING, OUTLET_ABANDONED } outlet_state;
outlet_state outlet_await(outlet *link);

/* Waits for the next bytes of the stream. An MHD_ContentReaderCallback. */
ssize_t outlet_read(void *link_address, uint64_t position, char *bytes, size_t capacity);

/* Cancels what still runs, and waits for the handler's thread. */
void outlet_close(outlet *link);

/* ---- For the handler's thread ---- */

/* Names the sessions whose turns are cancelled if the client leaves. */
void outlet_watch(outlet *link, const ramet_session *turns, size_t count);

/* Makes the reply a stream of server-sent events, in whose silences `keep_alive` is sent. */
void outlet_stream(outlet *link, const char *keep_alive);

/* Sends one event, whose `name` may be NULL. Blocks while the client is far behind, which pauses its turn alone. */
void outlet_send(outlet *link, const char *name, const char *data);

/* ---- For any thread ---- */

bool outlet_client_left(const outlet *link);

#endif
