/* A conversation's tools, and what their schemas say about each parameter. */
#ifndef RMT_TEXT_PARTS_TOOLS_H
#define RMT_TEXT_PARTS_TOOLS_H

#include "base/memory.h"
#include "text/messages.h"

enum { RMT_MAX_TOOLS = 1024, RMT_MAX_TOOL_NAME = 256, RMT_MAX_TAGGED_KEY = 256 };

/* It borrows from the conversation. */
typedef struct {
    const char *name;
    json_object *schema; /* Of its arguments, or NULL. */
    bool strict;
} rmt_tool;

typedef struct {
    const rmt_tool *items;
    size_t count;
} rmt_tools;

/* Reads the variable "tools" into the arena. Each is {"type": "function", "function": {...}}, or only the inner object.
 * A missing, unusable or repeated name is RAMET_ERR_ARGUMENT. */
ramet_status rmt_tools_read(const ramet_messages *messages, rmt_arena *arena, rmt_tools *tools, ramet_error *err);
const rmt_tool *rmt_tools_find(rmt_tools tools, const char *name, size_t size); /* Or NULL. */

/* Between tags a string stands without quotes, so only the schema tells "1" from 1. */
typedef struct {
    unsigned types;     /* A bit for each json_type that it may have. */
    json_object *words; /* The "enum" that it is one of, or NULL. */
    bool intricate;     /* A strict schema says more than those two do, so even a string is written as JSON. */
} rmt_parameter;
rmt_parameter rmt_tool_parameter(const rmt_tool *tool, const char *key);

static inline bool rmt_parameter_is_json(rmt_parameter parameter) {
    return parameter.intricate || !(parameter.types & 1U << json_type_string);
}

bool rmt_is_among(const char *word, const char *const *words, size_t count);

#endif
