#include "text/parts/tools.h"

#include <string.h>

const rmt_tool *rmt_tools_find(rmt_tools tools, const char *name, size_t size) {
    for (size_t i = 0; i < tools.count; i++)
        if (strlen(tools.items[i].name) == size && !memcmp(tools.items[i].name, name, size)) return &tools.items[i];
    return NULL;
}

/* Templates print a name as it is, inside JSON and inside tags. */
static bool is_usable_name(const char *name, size_t size) {
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)name[i] <= ' ' || strchr("\"\\<>[]", name[i])) return false;
    return size && size <= RMT_MAX_TOOL_NAME;
}

static ramet_status read_tool(json_object *json, rmt_tools earlier, rmt_tool *tool, ramet_error *err) {
    json_object *function = rmt_json_get(json, "function") ? rmt_json_get(json, "function") : json;
    *tool = (rmt_tool){.name = rmt_json_text(function, "name"), .schema = rmt_json_get(function, "parameters")};
    if (!tool->name) return rmt_fail(err, RAMET_ERR_ARGUMENT, "it has no name");
    size_t size = (size_t)json_object_get_string_len(rmt_json_get(function, "name"));
    if (!is_usable_name(tool->name, size))
        return rmt_fail(err, RAMET_ERR_ARGUMENT,
                        "the name '%.80s' must be 1 to %d bytes, without white space or any of \"\\<>[]", tool->name,
                        RMT_MAX_TOOL_NAME);
    if (rmt_tools_find(earlier, tool->name, size))
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "an earlier tool is named '%s' too", tool->name);
    json_object *strict = rmt_json_get(function, "strict");
    if (strict && !json_object_is_type(strict, json_type_boolean))
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "\"strict\" must be true or false");
    tool->strict = json_object_get_boolean(strict);
    return RAMET_OK;
}

ramet_status rmt_tools_read(const ramet_messages *messages, rmt_arena *arena, rmt_tools *tools, ramet_error *err) {
    *tools = (rmt_tools){0};
    json_object *list = rmt_json_get(messages->variables, "tools");
    if (!list) return RAMET_OK;
    if (!json_object_is_type(list, json_type_array)) return rmt_fail(err, RAMET_ERR_ARGUMENT, "\"tools\" is no array");
    size_t count = json_object_array_length(list);
    if (count > RMT_MAX_TOOLS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%zu tools; the limit is %d", count, RMT_MAX_TOOLS);
    rmt_tool *items = rmt_arena_alloc(arena, count, sizeof *items);
    if (!items) return rmt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        ramet_status status = read_tool(json_object_array_get_idx(list, i), (rmt_tools){items, i}, &items[i], err);
        RMT_TRY(rmt_within(err, status, "tools[%zu]", i));
    }
    *tools = (rmt_tools){items, count};
    return RAMET_OK;
}
