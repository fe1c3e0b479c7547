/* What a tool's schema says about each parameter, for styles that write them between tags. */
#ifndef RMT_TEXT_PARTS_PARAMETERS_H
#define RMT_TEXT_PARTS_PARAMETERS_H

#include "text/parts/tools.h"

enum { RMT_MAX_TAGGED_KEY = 256 };

/* Between tags a string stands without quotes, so only the schema tells "1" from 1. */
typedef struct {
    unsigned types;     /* A bit for each json_type that it may have. */
    json_object *words; /* The "enum" that it is one of, or NULL. */
    bool intricate;     /* A strict schema says more than those two do, so even a string is written as JSON. */
} rmt_parameter;
bool rmt_tool_parameter(const rmt_tool *tool, const char *key, rmt_parameter *out); /* False without memory. */

static inline bool rmt_parameter_is_json(rmt_parameter parameter) {
    return parameter.intricate || !(parameter.types & 1U << json_type_string);
}

bool rmt_is_among(const char *word, const char *const *words, size_t count);

#endif
