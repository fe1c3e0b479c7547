/* libmicrohttpd's side of a request: it finds the route, runs the guards, gathers the body, calls the handler, sends
 * what that made, and logs it. Each connection has a thread. */
#ifndef SERVER_DAEMON_H
#define SERVER_DAEMON_H

#include "exchange.h"
#include "listener.h"

/* Takes the listener's socket. MHD_stop_daemon cancels what is running, and waits for it. */
ramet_status daemon_start(http_server *server, listener *bound, struct MHD_Daemon **out, ramet_error *err);

#endif
