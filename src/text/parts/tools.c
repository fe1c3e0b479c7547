#include "text/parts/tools.h"

#include "text/grammar/builder.h"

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

static unsigned types_named(json_object *names) {
    unsigned types = type_named(names);
    for (size_t i = 0; i < length_of(names); i++) types |= type_named(json_object_array_get_idx(names, i));
    return types;
}

static unsigned types_among(json_object *values) {
    unsigned types = 0;
    for (size_t i = 0; i < length_of(values); i++)
        types |= 1U << json_object_get_type(json_object_array_get_idx(values, i));
    return types;
}

static json_object *follow(json_object *root, const char *reference) {
    json_object *target = NULL;
    return *reference == '#' && !json_pointer_get(root, reference + 1, &target) ? target : NULL;
}

bool rmt_is_among(const char *word, const char *const *words, size_t count) {
    while (count && strcmp(word, words[count - 1]) != 0) count--;
    return count;
}

/* Whether it is just a union: of types, of some values of those types, or of other schemas. */
static bool is_plain(json_object *schema) {
    static const char *const unions[] = {"type", "enum", "anyOf", "$ref"};
    if (!json_object_is_type(schema, json_type_object)) return false;
    size_t count = 0;
    json_object_iter member;
    json_object_object_foreachC(schema, member) {
        if (rmt_is_among(member.key, unions, RMT_COUNT(unions))) count++;
        else if (!rmt_schema_is_annotation(member.key)) return false;
    }
    json_object *words = rmt_json_get(schema, "enum");
    if (words && !length_of(words)) return false;
    return count < 2 || (count == 2 && words && !(types_among(words) & ~types_named(rmt_json_get(schema, "type"))));
}

typedef struct {
    json_object *root;
    int budget; /* Of schemas to visit, which ends references that go round in circles. */
    bool takes_any_string;
    rmt_parameter found;
} survey;

static void visit(survey *s, json_object *schema) {
    static const char *const branches[] = {"anyOf", "oneOf", "allOf"};
    s->found.intricate |= --s->budget < 0 || !is_plain(schema);
    if (s->budget < 0) return;
    json_object *words = rmt_json_get(schema, "enum"), *constant = NULL;
    unsigned types = length_of(words) ? types_among(words) : types_named(rmt_json_get(schema, "type"));
    if (length_of(words)) {
        s->found.intricate |= s->found.words != NULL;
        s->found.words = words;
    } else if (types & 1U << json_type_string) {
        s->takes_any_string = true;
    }
    if (json_object_object_get_ex(schema, "const", &constant)) types |= 1U << json_object_get_type(constant);
    s->found.types |= types;
    for (size_t i = 0; i < RMT_COUNT(branches); i++) {
        json_object *list = rmt_json_get(schema, branches[i]);
        for (size_t k = 0; k < length_of(list) && s->budget >= 0; k++) visit(s, json_object_array_get_idx(list, k));
    }
    const char *reference = rmt_json_text(schema, "$ref");
    if (reference) visit(s, follow(s->root, reference));
}

rmt_parameter rmt_tool_parameter(const rmt_tool *tool, const char *key) {
    survey s = {.root = tool->schema, .budget = 256};
    visit(&s, rmt_json_get(rmt_json_get(tool->schema, "properties"), key));
    rmt_parameter parameter = s.found;
    unsigned others = parameter.types & ~(1U << json_type_null | 1U << json_type_string);
    parameter.intricate |= others && (parameter.words || parameter.types & 1U << json_type_string);
    if (parameter.intricate || s.takes_any_string) parameter.words = NULL;
    /* Models were taught bare strings, whose own quotes are data. Only a strict schema is worth breaking that habit. */
    parameter.intricate &= tool->strict;
    if (!parameter.types) parameter.types = ~0U;
    return parameter;
}
