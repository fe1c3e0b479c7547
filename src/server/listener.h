/* The server's socket. It is bound before the models load, so that a port in use is found out at once. */
#ifndef SERVER_LISTENER_H
#define SERVER_LISTENER_H

#include "cli/commands.h"

/* Declare it SCOPED(listener), with a socket of -1. */
typedef struct {
    int socket;
    char *url;
    bool on_loopback;
} listener;

ramet_status listener_bind(const serve_settings *settings, listener *bound, ramet_error *err);
void release_listener(const listener *bound);

/* Whether a host name, without its port, can only mean this machine. */
bool is_loopback(const char *host);

#endif
