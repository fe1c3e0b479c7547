#include "json.h"

#include "cli/long_integers.h"

#include <utf8proc.h>
#include <yajl/yajl_parse.h>

bool is_utf8(const char *bytes, size_t size) {
    return utf8proc_decompose((const uint8_t *)bytes, (ssize_t)size, NULL, 0, 0) >= 0;
}

/* json-c takes what is not JSON, such as NaN or "1.", and writes it out as it came, which would spoil a reply. */
static ramet_status check_syntax(const char *text, size_t size, ramet_error *err) {
    yajl_handle parser = must(yajl_alloc(NULL, NULL, NULL));
    bool is_sound = yajl_parse(parser, (const uint8_t *)text, size) == yajl_status_ok;
    size_t end = is_sound ? size : yajl_get_bytes_consumed(parser);
    is_sound = is_sound && yajl_complete_parse(parser) == yajl_status_ok;
    SCOPED(heap) char *cause = is_sound ? NULL : must(yajl_get_error(parser, 0, NULL, 0));
    yajl_free(parser);
    if (is_sound) return RAMET_OK;
    return fail(err, RAMET_ERR_FORMAT, "the body is not JSON at byte %zu: %.*s", end, (int)strcspn(cause, "\n"), cause);
}

ramet_status json_read(const char *text, size_t size, json_object **out, ramet_error *err) {
    json_extent extent = {0};
    json_measure(text, size, &extent);
    TRY(json_check_extent(extent, "the body", err));
    if (!is_utf8(text, size)) return fail(err, RAMET_ERR_FORMAT, "the body is not UTF-8");
    size_t mark = starts_with(text, "\uFEFF") ? strlen("\uFEFF") : 0; /* People send files as they saved them. */
    TRY(check_syntax(text + mark, size - mark, err));
    json_tokener *parser = must(json_tokener_new_ex(JSON_MOST_DEPTH));
    *out = parse_keeping_digits(parser, text + mark);
    enum json_tokener_error error = json_tokener_get_error(parser);
    json_tokener_free(parser);
    if (error == json_tokener_error_depth)
        return fail(err, RAMET_ERR_LIMIT, "the body is nested deeper than the limit of %d", JSON_MOST_DEPTH);
    return error ? fail(err, RAMET_ERR_FORMAT, "the body is not JSON: %s", json_tokener_error_desc(error)) : RAMET_OK;
}

json_object *json_reread(const char *text) {
    json_tokener *parser = must(json_tokener_new_ex(8 * JSON_MOST_DEPTH));
    json_object *value = parse_keeping_digits(parser, text);
    json_tokener_free(parser);
    return value;
}

const char *json_text(json_object *value) {
    return must((void *)json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
}

json_object *object(void) { return must(json_object_new_object()); }

json_object *object_of(const json_member *members) {
    json_object *made = object();
    for (; members->key; members++) put(made, members->key, members->value);
    return made;
}

json_object *array(void) { return must(json_object_new_array_ext(1)); }

json_object *array_of(json_object *item) {
    json_object *list = array();
    push(list, item);
    return list;
}

json_object *string(const char *text) { return text ? string_sized(text, strlen(text)) : NULL; }

json_object *string_sized(const char *text, size_t size) {
    return must(json_object_new_string_len(size ? text : "", (int)size));
}

json_object *string_of(const byte_buffer *buffer) { return string_sized(buffer->buf, (size_t)buffer->bpos); }

json_object *date(time_t moment) {
    char text[32];
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&moment, &(struct tm){0}));
    return string(text);
}

json_object *integer(uint64_t value) { return must(json_object_new_uint64(value)); }
json_object *boolean(bool value) { return must(json_object_new_boolean(value)); }
json_object *share(json_object *value) { return json_object_get(value); }

json_object *real(double value) {
    SCOPED(heap) char *digits = format("%.9g", value);
    return isfinite(value) ? must(json_object_new_double_s(value, digits)) : NULL;
}

json_object *put(json_object *container, const char *key, json_object *value) {
    if (json_object_object_add(container, key, value) != 0) must(NULL);
    return value;
}

json_object *push(json_object *list, json_object *value) {
    if (json_object_array_add(list, value) != 0) must(NULL);
    return value;
}

size_t length_of(const json_object *list) { return list ? json_object_array_length(list) : 0; }

json_object *item_of(const json_object *list, size_t index) {
    return index < length_of(list) ? json_object_array_get_idx(list, index) : NULL;
}

bool member_is(const json_object *container, const char *key, const char *text) {
    const char *found = member_text(container, key);
    return found && strcmp(found, text) == 0;
}
