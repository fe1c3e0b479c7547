#include "fields.h"

#include <float.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void release_reader(const field_reader *reader) {
    json_object_put(reader->body);
    json_object_put(reader->asked);
}

field fields_open(field_reader *reader, const byte_buffer *body) {
    reader->asked = object();
    if (body->bpos) reader->status = json_read(body->buf, (size_t)body->bpos, &reader->body, &reader->error);
    else reader->body = object();
    if (reader->status == RAMET_OK && !json_object_is_type(reader->body, json_type_object))
        reader->status = fail(&reader->error, RAMET_ERR_FORMAT, "the body must be a JSON object");
    return (field){.value = reader->status == RAMET_OK ? reader->body : NULL, .reader = reader};
}

ramet_status fields_close(field body, ramet_error *err) {
    field_reader *reader = body.reader;
    json_object_iter entry;
    if (body.value) json_object_object_foreachC(body.value, entry) {
            if (entry.val && !json_object_object_get_ex(reader->asked, entry.key, NULL))
                field_refuse(at(body, entry.key), "is not supported");
        }
    if (reader->status != RAMET_OK) *err = reader->error;
    return reader->status;
}

void field_refuse(field wrong, const char *pattern, ...) {
    if (wrong.reader->status != RAMET_OK) return;
    ramet_error complaint;
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(complaint.message, sizeof complaint.message, pattern, arguments);
    va_end(arguments);
    wrong.reader->status = fail(&wrong.reader->error, RAMET_ERR_ARGUMENT, "'%s' %s", wrong.path, complaint.message);
}

static json_object *typed(field given, json_type type, const char *name) {
    if (!given.value || json_object_is_type(given.value, type)) return given.value;
    field_refuse(given, "must be %s", name);
    return NULL;
}

field at(field parent, const char *key) {
    field child = {.value = member(as_object(parent), key), .reader = parent.reader};
    snprintf(child.path, sizeof child.path, "%.60s%s%.34s", parent.path, *parent.path ? "." : "", key);
    if (child.value && !*parent.path) put(parent.reader->asked, key, NULL);
    return child;
}

field item(field list, size_t index) {
    field child = {.value = item_of(typed(list, json_type_array, "an array"), index), .reader = list.reader};
    snprintf(child.path, sizeof child.path, "%.72s[%zu]", list.path, index);
    return required(child);
}

field either(field first, field second) { return first.value || !second.value ? first : second; }

field required(field wanted) {
    if (!wanted.value) field_refuse(wanted, "is required");
    return wanted;
}

bool is_string(field given) { return json_object_is_type(given.value, json_type_string); }
bool is_array(field given) { return json_object_is_type(given.value, json_type_array); }
bool says(field given, const char *text) {
    return is_string(given) && !strcmp(json_object_get_string(given.value), text);
}

size_t as_length(field list) { return length_of(typed(list, json_type_array, "an array")); }
json_object *as_object(field given) { return typed(given, json_type_object, "an object"); }
json_object *as_string(field given) { return typed(given, json_type_string, "a string"); }

const char *as_text(field given) {
    const char *text = json_object_get_string(as_string(given));
    if (text && strlen(text) != (size_t)json_object_get_string_len(given.value))
        field_refuse(given, "must not hold a NUL character");
    return text;
}

bool as_flag(field given, bool fallback) {
    return typed(given, json_type_boolean, "true or false") ? json_object_get_boolean(given.value) : fallback;
}

int64_t as_integer(field given, int64_t least, int64_t most, int64_t fallback) {
    if (!given.value) return fallback;
    double number = json_object_get_double(given.value);
    /* Some clients have only one type of number, and write 16.0. */
    bool whole =
        json_object_is_type(given.value, json_type_double)
            ? number == floor(number) && fabs(number) <= 0x1p53
            : json_object_is_type(given.value, json_type_int) && json_object_get_uint64(given.value) <= INT64_MAX;
    int64_t value = whole ? json_object_get_int64(given.value) : 0;
    if (whole && value >= least && value <= most) return value;
    field_refuse(given, "must be a whole number from %" PRId64 " to %" PRId64, least, most);
    return fallback;
}

float as_real(field given, float fallback) {
    if (!given.value) return fallback;
    bool is_number =
        json_object_is_type(given.value, json_type_double) || json_object_is_type(given.value, json_type_int);
    double value = json_object_get_double(given.value);
    if (is_number && fabs(value) <= FLT_MAX) return (float)value;
    field_refuse(given, "must be a finite number");
    return fallback;
}

const char *as_choice(field given, const char *choices) {
    const char *text = as_text(given);
    if (!text) return "";
    SCOPED(heap) char *all = format(", %s,", choices);
    SCOPED(heap) char *one = format(", %s,", text);
    if (!strchr(text, ',') && strstr(all, one)) return text;
    field_refuse(given, "is '%.64s', which is not supported; it may be: %s", text, choices);
    return "";
}

void fields_ignore(field parent, const char *keys) {
    SCOPED(heap) char *words = format("%s", keys);
    for (char *rest = words, *key; (key = strsep(&rest, " "));) at(parent, key);
}

void field_only(field given, const char *neutral) {
    if (given.value && strcmp(json_text(given.value), neutral) != 0)
        field_refuse(given, "is supported only as %s", neutral);
}
