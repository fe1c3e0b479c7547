/* What a request must pass. All but the last go by its headers alone, before its body is kept. */
#ifndef SERVER_GUARDS_H
#define SERVER_GUARDS_H

#include "exchange.h"

/* Keeps other sites' pages out. Such a page gives itself away by its Origin; or, if its site's name has been pointed at
 * loopback, by its Host. */
ramet_status guard_site(http_exchange *exchange, ramet_error *err);

/* Replies if this is a browser that asks what an allowed page may send. */
bool guard_answers_preflight(http_exchange *exchange, const char *method);

/* Sets the exchange's tenant. */
ramet_status guard_key(http_exchange *exchange, ramet_error *err);

ramet_status guard_draining(http_exchange *exchange, ramet_error *err);

/* Takes a place in the queue for so many answers. */
ramet_status guard_queue(http_exchange *exchange, size_t answers, queue_place *place, ramet_error *err);

#endif
