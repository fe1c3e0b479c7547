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

/* ---- Parameters ---- */

static unsigned type_named(json_object *name) {
    static const char *const names[] = {
        [json_type_null] = "null",     [json_type_boolean] = "boolean", [json_type_double] = "number",
        [json_type_int] = "integer",   [json_type_object] = "object",   [json_type_array] = "array",
        [json_type_string] = "string",
    };
    for (unsigned type = 0; json_object_is_type(name, json_type_string) && type < RMT_COUNT(names); type++)
        if (!strcmp(json_object_get_string(name), names[type]))
            return 1U << type | (type == json_type_double ? 1U << json_type_int : 0);
    return 0;
}

static size_t length_of(json_object *array) {
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

static json_object *follow(json_object *root, const char *reference) {
    const char *name = reference ? strrchr(reference, '/') : NULL;
    if (!name) return NULL;
    return rmt_json_get(rmt_json_get(root, strstr(reference, "$defs") ? "$defs" : "definitions"), name + 1);
}

bool rmt_is_among(const char *word, const char *const *words, size_t count) {
    while (count && strcmp(word, words[count - 1]) != 0) count--;
    return count;
}

static bool is_intricate(json_object *schema) {
    static const char *const plain[] = {"type", "enum", "anyOf", "$ref", "title", "description", "default", "examples"};
    if (!json_object_is_type(schema, json_type_object)) return true;
    json_object_iter member;
    json_object_object_foreachC(schema, member) {
        if (!rmt_is_among(member.key, plain, RMT_COUNT(plain))) return true;
    }
    return false;
}

/* `budget` ends references that go round in circles. */
static void survey(json_object *root, json_object *schema, int *budget, rmt_parameter *parameter) {
    static const char *const branches[] = {"anyOf", "oneOf", "allOf"};
    parameter->intricate |= --*budget < 0 || is_intricate(schema);
    if (*budget < 0) return;
    json_object *type = rmt_json_get(schema, "type"), *words = rmt_json_get(schema, "enum"), *constant = NULL;
    if (length_of(words)) {
        parameter->intricate |= parameter->words != NULL;
        parameter->words = words;
        type = NULL; /* It allows no more than they do. */
    }
    parameter->types |= type_named(type);
    for (size_t i = 0; i < length_of(type); i++) parameter->types |= type_named(json_object_array_get_idx(type, i));
    for (size_t i = 0; i < length_of(words); i++)
        parameter->types |= 1U << json_object_get_type(json_object_array_get_idx(words, i));
    if (json_object_object_get_ex(schema, "const", &constant)) parameter->types |= 1U << json_object_get_type(constant);
    for (size_t i = 0; i < RMT_COUNT(branches); i++) {
        json_object *list = rmt_json_get(schema, branches[i]);
        for (size_t k = 0; k < length_of(list); k++)
            survey(root, json_object_array_get_idx(list, k), budget, parameter);
    }
    const char *reference = rmt_json_text(schema, "$ref");
    if (reference) survey(root, follow(root, reference), budget, parameter);
}

rmt_parameter rmt_tool_parameter(const rmt_tool *tool, const char *key) {
    rmt_parameter parameter = {0};
    survey(tool->schema, rmt_json_get(rmt_json_get(tool->schema, "properties"), key), &(int){256}, &parameter);
    unsigned others = parameter.types & ~(1U << json_type_null | 1U << json_type_string);
    parameter.intricate |= others && (parameter.words || parameter.types & 1U << json_type_string);
    if (!parameter.types) parameter.types = ~0U;
    return parameter;
}
