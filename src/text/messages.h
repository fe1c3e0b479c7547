/* A conversation, as templates read it. */
#ifndef RMT_TEXT_MESSAGES_H
#define RMT_TEXT_MESSAGES_H

#include "base/json.h"
#include "ramet/text.h"

/* Every string in it is valid UTF-8. Threads share it, so readers must neither serialise these objects nor take a
 * reference to one: json-c writes to an object for both. */
struct ramet_messages {
    json_object *list;      /* An array of objects. */
    json_object *variables; /* An object, or NULL. */
};

#endif
