/* The routes under /v1/sessions, whose handlers routes.h declares. */
#ifndef SERVER_SESSIONS_HANDLERS_H
#define SERVER_SESSIONS_HANDLERS_H

#include "store.h"

ramet_status reply_session(const session_copy *copy, ramet_error *err);

#endif
