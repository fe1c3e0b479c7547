/* Reading a body as JSON within limits, and writing JSON as expressions:
 *     OBJECT({"index", integer(0)}, {"text", string(text)}, {"logprobs", NULL})
 * Whatever is given a value takes it over, and NULL is JSON's null. */
#ifndef SERVER_JSON_H
#define SERVER_JSON_H

#include "buffer.h"
#include "cli/extent.h"

#include <time.h>

enum { JSON_MOST_DEPTH = 64 };

/* `text` has a NUL after it. */
ramet_status json_read(const char *text, size_t size, json_object **out, ramet_error *err);

/* For what we or the library wrote, which may wrap parts of a body. NULL if it is not JSON. */
json_object *json_reread(const char *text);

/* On one line, and borrowed from the value. */
const char *json_text(json_object *value);

bool is_utf8(const char *bytes, size_t size);

typedef struct {
    const char *key;
    json_object *value;
} json_member;
json_object *object_of(const json_member *members);
json_object *object(void);
#define OBJECT(...) object_of((json_member[]){__VA_ARGS__, {NULL, NULL}})

json_object *array(void);
json_object *array_of(json_object *item);
json_object *string(const char *text); /* Null for NULL. */
json_object *string_sized(const char *text, size_t size);
json_object *string_of(const byte_buffer *buffer);
json_object *date(time_t moment); /* As RFC 3339 writes it, in UTC. */
json_object *integer(uint64_t value);
json_object *real(double value); /* With a float's precision; null unless it is finite. */
json_object *boolean(bool value);
json_object *share(json_object *value); /* One more reference. */

/* Both return the value, borrowed. */
json_object *put(json_object *container, const char *key, json_object *value);
json_object *push(json_object *list, json_object *value);

/* Of an array; 0 for NULL, and NULL past the end. */
size_t length_of(const json_object *list);
json_object *item_of(const json_object *list, size_t index);

/* Whether a member is this string. */
bool member_is(const json_object *container, const char *key, const char *text);

#endif
