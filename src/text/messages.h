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

/* A copy of the first `count` messages, without tools or variables. */
ramet_status rmt_messages_copy(const ramet_messages *messages, size_t count, ramet_messages **out, ramet_error *err);

/* As ramet_messages_add, for content that may hold a NUL. */
ramet_status rmt_messages_add(ramet_messages *messages, const char *role, const char *content, size_t size,
                              ramet_error *err);

/* Adds to the text that the last message ends in. RAMET_ERR_ARGUMENT if there is none. */
ramet_status rmt_messages_extend(ramet_messages *messages, const char *more, size_t size, ramet_error *err);

/* A message's "tool_calls" if that is an array, else NULL. */
json_object *rmt_messages_calls(const ramet_messages *messages, size_t index);

/* As rmt_json_parse, but every string is valid UTF-8. Put *out also after a failure. */
ramet_status rmt_messages_parse_json(const char *json, size_t size, json_object **out, ramet_error *err);

#endif
