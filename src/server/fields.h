/* Typed reading of a request's fields. A reader keeps the first fault, which names its field, and reading goes on
 * harmlessly after it. So a dialect reads straight through, and the outcome is looked at once.
 * A field that is null is absent. Every value is borrowed from the body. */
#ifndef SERVER_FIELDS_H
#define SERVER_FIELDS_H

#include "json.h"

/* Declare it SCOPED(reader) and zeroed. */
typedef struct {
    json_object *body;
    json_object *asked; /* The keys of the body that were looked at. */
    ramet_status status;
    ramet_error error;
} field_reader;
void release_reader(const field_reader *reader);

typedef struct {
    json_object *value;
    field_reader *reader;
    char path[96]; /* Such as "messages[2].content". */
} field;

/* Parses a body, which is an object or empty. */
field fields_open(field_reader *reader, const byte_buffer *body);

/* Gives the first fault, or refuses a key of the body that nobody looked at: it might have changed the result. */
ramet_status fields_close(field body, ramet_error *err);

field at(field parent, const char *key);
field item(field list, size_t index);
field either(field first, field second); /* The first, if it is present. */
field required(field wanted);

void field_refuse(field wrong, const char *pattern, ...) __attribute__((format(printf, 2, 3)));

bool is_string(field given);
bool is_array(field given);
bool says(field given, const char *text); /* Whether it is this string. */

/* These give the fallback, or 0 or NULL, for a field that is absent or wrong. */
size_t as_length(field list);
json_object *as_object(field given);
json_object *as_string(field given);
const char *as_text(field given); /* A string without a NUL in it. */
bool as_flag(field given, bool fallback);
int64_t as_integer(field given, int64_t least, int64_t most, int64_t fallback);
float as_real(field given, float fallback);

/* One of the words in `choices`, such as "auto, none, required"; else "". */
const char *as_choice(field given, const char *choices);

/* Passes over members that cannot change the result. `keys` are separated by spaces. */
void fields_ignore(field parent, const char *keys);

/* Refuses a field unless it is absent or has this JSON text: the value with which it asks for nothing. */
void field_only(field given, const char *neutral);

#endif
