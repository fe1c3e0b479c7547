/* A conversation's tools. */
#ifndef RMT_TEXT_PARTS_TOOLS_H
#define RMT_TEXT_PARTS_TOOLS_H

#include "base/memory.h"
#include "text/messages.h"

enum { RMT_MAX_TOOLS = 1024, RMT_MAX_TOOL_NAME = 256 };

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

#endif
