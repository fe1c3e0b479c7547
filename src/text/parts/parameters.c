#include "text/parts/parameters.h"

#include "text/grammar/builder.h"

#include <string.h>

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
    bool takes_any_string, out_of_memory;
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
    if (!reference) return;
    json_object *target = NULL;
    s->out_of_memory |= rmt_schema_follow(s->root, reference, &target, NULL) == RAMET_ERR_MEMORY;
    visit(s, target);
}

bool rmt_tool_parameter(const rmt_tool *tool, const char *key, rmt_parameter *out) {
    survey s = {.root = tool->schema, .budget = 256};
    visit(&s, rmt_json_get(rmt_json_get(tool->schema, "properties"), key));
    rmt_parameter parameter = s.found;
    unsigned others = parameter.types & ~(1U << json_type_null | 1U << json_type_string);
    parameter.intricate |= others && (parameter.words || parameter.types & 1U << json_type_string);
    if (parameter.intricate || s.takes_any_string) parameter.words = NULL;
    /* Models were taught bare strings, whose own quotes are data. Only a strict schema is worth breaking that habit. */
    parameter.intricate &= tool->strict;
    if (!parameter.types) parameter.types = ~0U;
    *out = parameter;
    return !s.out_of_memory;
}
