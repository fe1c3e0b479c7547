/* The ids of sessions, answers and stored responses: PREFIX_FAMILY_SECRET, with 32 and 128 random bits in hex.
 * A fork keeps its parent's family, so a router that hashes that part sends it to the server that has its pages. */
#ifndef SERVER_SESSIONS_IDS_H
#define SERVER_SESSIONS_IDS_H

#include <stdbool.h>

#define SESSION_PREFIX "sess"
#define RESPONSE_PREFIX "resp"

typedef struct {
    char text[56];
} unique_id;

/* `parent` may be NULL. */
unique_id id_create(const char *prefix, const unique_id *parent);

/* False unless `text` is an id with this prefix. One that is, is safe in a path. */
bool id_read(const char *prefix, const char *text, unique_id *id);

#endif
