#include "base/json.h"

#include "base/inside.h"
#include "base/long_integers.h"

#include <json-c/json_visit.h>
#include <math.h>
#include <string.h>

static ramet_status check_extent(const char *text, size_t size, ramet_error *err) {
    if (size > RMT_JSON_MAX_BYTES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%zu bytes of JSON; the limit is %d", size, RMT_JSON_MAX_BYTES);
    size_t containers = 0, values = 1;
    char quote = 0;
    for (size_t at = 0; at < size; at++) {
        if (quote && text[at] == quote) quote = 0;
        else if (quote) at += text[at] == '\\';
        else if (text[at] == '"' || text[at] == '\'') quote = text[at]; /* Even strict json-c takes 'key'. */
        else if (text[at] == ',') values++;
        else containers += text[at] == '{' || text[at] == '[';
    }
    if (containers > RMT_JSON_MAX_CONTAINERS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%zu JSON objects and arrays; the limit is %d", containers,
                        RMT_JSON_MAX_CONTAINERS);
    if (values > RMT_JSON_MAX_VALUES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%zu JSON values; the limit is %d", values, RMT_JSON_MAX_VALUES);
    return RAMET_OK;
}

ramet_status rmt_json_parse(const char *text, size_t size, json_object **out, ramet_error *err) {
    *out = NULL;
    RMT_TRY(check_extent(text, size, err));
    json_tokener *parser = json_tokener_new_ex(RMT_JSON_MAX_DEPTH);
    if (!parser) return rmt_fail_memory(err);
    json_tokener_set_flags(parser, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    size_t end = 0;
    json_object *value = rmt_json_parse_keeping_digits(parser, text, size, &end);
    enum json_tokener_error fault = json_tokener_get_error(parser);
    json_tokener_free(parser);
    if (fault == json_tokener_success && end < size) fault = json_tokener_error_parse_unexpected; /* A NUL. */
    if (fault == json_tokener_error_depth)
        return rmt_fail(err, RAMET_ERR_LIMIT, "JSON nested more than %d deep", RMT_JSON_MAX_DEPTH);
    if (fault != json_tokener_success) {
        json_object_put(value);
        return rmt_fail(err, RAMET_ERR_FORMAT, "invalid JSON at byte %zu: %s", end, json_tokener_error_desc(fault));
    }
    *out = value;
    return RAMET_OK;
}

ramet_status rmt_json_stream(yajl_handle parser, const char *text, size_t size, ramet_error *err) {
    yajl_status outcome = yajl_parse(parser, (const unsigned char *)text, size);
    if (outcome == yajl_status_ok && yajl_complete_parse(parser) != yajl_status_ok)
        return rmt_fail(err, RAMET_ERR_FORMAT, "invalid JSON at byte %zu: it is cut short", size);
    if (outcome != yajl_status_error) return RAMET_OK;
    char *cause = (char *)yajl_get_error(parser, 0, NULL, 0);
    if (!cause) return rmt_fail_memory(err);
    rmt_error_write(err, "invalid JSON at byte %zu: %.*s", yajl_get_bytes_consumed(parser), (int)strcspn(cause, "\n"),
                    cause);
    yajl_free_error(parser, (unsigned char *)cause);
    return RAMET_ERR_FORMAT;
}

ramet_status rmt_json_parse_strictly(const char *text, size_t size, json_object **out, ramet_error *err) {
    RMT_TRY(rmt_json_parse(text, size, out, err));
    yajl_handle parser = yajl_alloc(NULL, NULL, NULL);
    ramet_status status = parser ? rmt_json_stream(parser, text, size, err) : rmt_fail_memory(err);
    if (parser) yajl_free(parser);
    if (status == RAMET_OK) return RAMET_OK;
    json_object_put(*out);
    *out = NULL;
    return status;
}

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

static int find_odd_number(json_object *value, int flags, json_object *parent, const char *key, size_t *index,
                           void *found) {
    (void)flags, (void)parent, (void)key, (void)index;
    if (!json_object_is_type(value, json_type_double)) return JSON_C_VISIT_RETURN_CONTINUE;
    const char *text = json_object_get_userdata(value);
    if (!text) text = isnan(json_object_get_double(value)) ? "NaN" : "Infinity";
    const char *digits = text + (*text == '-'), *point = strchr(text, '.');
    if (is_digit(*digits) && !(*digits == '0' && is_digit(digits[1])) && (!point || is_digit(point[1])) &&
        is_digit(text[strlen(text) - 1]))
        return JSON_C_VISIT_RETURN_CONTINUE;
    *(const char **)found = text;
    return JSON_C_VISIT_RETURN_STOP;
}

const char *rmt_json_odd_number(json_object *value) {
    const char *found = NULL;
    json_c_visit(value, 0, find_odd_number, &found);
    return found;
}

static ramet_status load(const char *folder, const char *name, bool required, json_type type, json_object **out,
                         ramet_error *err) {
    *out = NULL;
    rmt_file file;
    RMT_TRY(rmt_file_map_inside(folder, name, required, &file, err));
    if (!file.data) return RAMET_OK;
    size_t size = 0;
    const char *text = rmt_file_text(&file, &size);
    ramet_status status = rmt_json_parse(text, size, out, err);
    if (status == RAMET_OK && !json_object_is_type(*out, type)) {
        json_object_put(*out);
        *out = NULL;
        status = rmt_fail(err, RAMET_ERR_FORMAT, "not a JSON %s", json_type_to_name(type));
    }
    status = rmt_within(err, status, "%s", file.path);
    rmt_file_close(&file);
    return status;
}

ramet_status rmt_json_load(const char *folder, const char *name, bool required, json_object **out, ramet_error *err) {
    return load(folder, name, required, json_type_object, out, err);
}

ramet_status rmt_json_load_array(const char *folder, const char *name, bool required, json_object **out,
                                 ramet_error *err) {
    return load(folder, name, required, json_type_array, out, err);
}

json_object *rmt_json_get(const json_object *object, const char *key) {
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return member;
}

const char *rmt_json_text(const json_object *object, const char *key) {
    json_object *member = rmt_json_get(object, key);
    return json_object_is_type(member, json_type_string) ? json_object_get_string(member) : NULL;
}

static ramet_status fail_member(ramet_error *err, const char *key, json_object *member, const char *wanted) {
    return rmt_fail(err, RAMET_ERR_FORMAT, "\"%s\" is %.60s, not %s", key, json_object_to_json_string(member), wanted);
}

ramet_status rmt_json_size(const json_object *object, const char *key, size_t max, size_t *value, ramet_error *err) {
    json_object *member = rmt_json_get(object, key);
    if (!member) return RAMET_OK;
    int64_t number = json_object_get_int64(member);
    if (!json_object_is_type(member, json_type_int) || number < 0) return fail_member(err, key, member, "a count");
    if ((uint64_t)number > max)
        return rmt_fail(err, RAMET_ERR_LIMIT, "\"%s\" is %lld; the limit is %zu", key, (long long)number, max);
    *value = (size_t)number;
    return RAMET_OK;
}

ramet_status rmt_json_real(const json_object *object, const char *key, double *value, ramet_error *err) {
    json_object *member = rmt_json_get(object, key);
    if (!member) return RAMET_OK;
    bool number = json_object_is_type(member, json_type_double) || json_object_is_type(member, json_type_int);
    if (!number || !isfinite(json_object_get_double(member))) return fail_member(err, key, member, "a number");
    *value = json_object_get_double(member);
    return RAMET_OK;
}

ramet_status rmt_json_flag(const json_object *object, const char *key, bool *value, ramet_error *err) {
    json_object *member = rmt_json_get(object, key);
    if (!member) return RAMET_OK;
    if (!json_object_is_type(member, json_type_boolean)) return fail_member(err, key, member, "true or false");
    *value = json_object_get_boolean(member);
    return RAMET_OK;
}
