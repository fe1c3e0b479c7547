/* GET requests to the hub, through libcurl, with the user's token and with failures put in a user's words. */
#ifndef CLI_HTTP_H
#define CLI_HTTP_H

#include "progress.h"

#include <stdio.h>

typedef struct http_connection http_connection;
http_connection *http_open(void);
void http_close(http_connection *connection); /* Accepts NULL. */

typedef struct {
    const char *path;  /* On the hub, from its first slash, escaped. */
    FILE *body;        /* Gets the body of a successful reply. */
    uint64_t offset;   /* Bytes that `body` holds already. They are skipped, whether or not the server can. */
    uint64_t limit;    /* The most bytes that `body` may come to hold. */
    progress_bar *bar; /* May be NULL. Full at `limit`. */
} http_request;

/* A failure's message is the cause alone, for the caller to say what it was about. If `body` could not be written,
 * its error indicator is set. */
ramet_status http_get(http_connection *connection, const http_request *request, ramet_error *err);

/* A header of the last reply, borrowed until the next call; or NULL. */
const char *http_header(http_connection *connection, const char *name);

/* `text` escaped for a URL, with the characters in `keep` left as they are. You free it. */
char *http_escape(const char *text, const char *keep);

#endif
