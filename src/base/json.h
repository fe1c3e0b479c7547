/* JSON: small documents through json-c, and large ones through yajl, which streams. */
#ifndef RMT_BASE_JSON_H
#define RMT_BASE_JSON_H

#include "base/error.h"

#include <json-c/json.h>
#include <stdbool.h>
#include <yajl/yajl_parse.h>

/* json-c spends some 800 bytes on "{}", so the size of a text does not bound the memory that it takes. */
enum {
    RMT_JSON_MAX_BYTES = 64 << 20,
    RMT_JSON_MAX_DEPTH = 64,
    RMT_JSON_MAX_CONTAINERS = 300000,
    RMT_JSON_MAX_VALUES = 3000000
};

/* Both parse one whole value. Give *out to json_object_put; the JSON null is NULL. The first takes a little that is not
 * JSON, such as the Infinity that Python writes into a config or a schema. Text that is passed on needs the second. */
ramet_status rmt_json_parse(const char *text, size_t size, json_object **out, ramet_error *err);
ramet_status rmt_json_parse_strictly(const char *text, size_t size, json_object **out, ramet_error *err);

/* Of all that is not JSON, json-c writes only numbers as they came. Gives the first such in a parsed value, or NULL. */
const char *rmt_json_odd_number(json_object *value);

/* Feeds a whole text to a parser. If one of its callbacks stops it, that is no failure here. */
ramet_status rmt_json_stream(yajl_handle parser, const char *text, size_t size, ramet_error *err);

/* Read a file of a folder that is not trusted, as rmt_file_map_inside finds it. The first wants an object in it, and
 * the second an array. If it is not `required`, a missing file gives RAMET_OK and NULL. */
ramet_status rmt_json_load(const char *folder, const char *name, bool required, json_object **out, ramet_error *err);
ramet_status rmt_json_load_array(const char *folder, const char *name, bool required, json_object **out,
                                 ramet_error *err);

/* An object's member. NULL if it is absent or null, or if `object` is no object; so calls can be chained. */
json_object *rmt_json_get(const json_object *object, const char *key);

/* The member's text, or NULL if it is anything but a string. */
const char *rmt_json_text(const json_object *object, const char *key);

/* Each leaves *value as it is if the member is absent or null, and fails if it has another type or is out of range. */
ramet_status rmt_json_size(const json_object *object, const char *key, size_t max, size_t *value, ramet_error *err);
ramet_status rmt_json_real(const json_object *object, const char *key, double *value, ramet_error *err);
ramet_status rmt_json_flag(const json_object *object, const char *key, bool *value, ramet_error *err);

#endif
