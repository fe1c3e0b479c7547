/* The log: a line for each request, as key=value pairs or, with --json, as an object.
 * It has the route's pattern in place of the path, so it holds no prompt, key or session id. */
#ifndef SERVER_LOG_H
#define SERVER_LOG_H

#include "exchange.h"

void log_request(const http_exchange *exchange);

/* For what happens outside any request. */
void log_event(const http_server *server, const char *event, const char *message);

#endif
