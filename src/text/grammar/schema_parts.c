/* Gathering the schemas that apply to one value, and checking their keywords. */
#include "text/grammar/schema.h"

#include <math.h>
#include <string.h>

/* ---- Keywords ---- */

enum {
    FLAG = 1 << json_type_boolean,
    NUMBER = 1 << json_type_int | 1 << json_type_double,
    TEXT = 1 << json_type_string,
    LIST = 1 << json_type_array,
    MAP = 1 << json_type_object,
    SCHEMA = FLAG | MAP,
    VALUE = FLAG | NUMBER | TEXT | LIST | MAP | 1 << json_type_null,
};

static const struct {
    const char *name;
    unsigned types;
} keywords[] = {
    {"type", TEXT | LIST},
    {"enum", LIST},
    {"const", VALUE},
    {"$ref", TEXT},
    {"allOf", LIST},
    {"anyOf", LIST},
    {"oneOf", LIST},
    {"not", SCHEMA},
    {"properties", MAP},
    {"required", LIST},
    {"additionalProperties", SCHEMA},
    {"patternProperties", MAP},
    {"propertyNames", SCHEMA},
    {"minProperties", NUMBER},
    {"maxProperties", NUMBER},
    {"items", SCHEMA | LIST},
    {"prefixItems", LIST},
    {"additionalItems", SCHEMA},
    {"minItems", NUMBER},
    {"maxItems", NUMBER},
    {"uniqueItems", FLAG},
    {"pattern", TEXT},
    {"format", TEXT},
    {"minLength", NUMBER},
    {"maxLength", NUMBER},
    {"minimum", NUMBER},
    {"maximum", NUMBER},
    {"exclusiveMinimum", NUMBER | FLAG},
    {"exclusiveMaximum", NUMBER | FLAG},
    {"multipleOf", NUMBER},
};

/* The standard's, and those of OpenAPI and of editors. */
static const char *const annotations[] = {
    "title",
    "description",
    "default",
    "examples",
    "$schema",
    "$id",
    "id",
    "$defs",
    "definitions",
    "$comment",
    "$anchor",
    "deprecated",
    "readOnly",
    "writeOnly",
    "contentEncoding",
    "contentMediaType",
    "contentSchema",
    "discriminator",
    "example",
    "externalDocs",
    "nullable",
    "xml",
    "propertyOrdering",
    "enumNames",
    "markdownDescription",
};

bool rmt_schema_is_annotation(const char *name) {
    for (size_t i = 0; i < RMT_COUNT(annotations); i++)
        if (strcmp(name, annotations[i]) == 0) return true;
    return strncmp(name, "x-", 2) == 0;
}

/* Gives whether the keyword constrains a value by itself. */
static bool check_keyword(rmt_terms *pool, const char *name, json_object *value) {
    for (size_t i = 0; i < RMT_COUNT(keywords); i++) {
        if (strcmp(name, keywords[i].name) != 0) continue;
        if (!(keywords[i].types >> json_object_get_type(value) & 1))
            (void)rmt_terms_fail(pool, RAMET_ERR_FORMAT, "the schema keyword \"%s\" cannot have a value of type %s",
                                 name, json_type_to_name(json_object_get_type(value)));
        return strcmp(name, "$ref") != 0 && strcmp(name, "allOf") != 0;
    }
    if (!rmt_schema_is_annotation(name))
        (void)rmt_terms_fail(pool, RAMET_ERR_UNSUPPORTED, "the schema keyword \"%.100s\" cannot be enforced", name);
    return false;
}

/* Gives whether any of them does. */
static bool check_keywords(rmt_terms *pool, json_object *schema) {
    bool constrains = false;
    json_object_object_foreach(schema, name, value) {
        if (rmt_terms_spend(pool, 4)) constrains |= check_keyword(pool, name, value);
    }
    return constrains;
}

static uint32_t read_count(rmt_terms *pool, const rmt_schema_part *part, const char *keyword, uint32_t otherwise) {
    json_object *given = rmt_part_get(part, keyword);
    if (!given) return otherwise;
    double count = json_object_get_double(given);
    if (!(count >= 0) || count != floor(count))
        return rmt_terms_fail(pool, RAMET_ERR_FORMAT, "the schema keyword \"%s\" must be a count", keyword);
    if (count <= RMT_GRAMMAR_MAX_REPEAT) return (uint32_t)count;
    /* No answer is as long as a maximum that large. */
    return otherwise ? otherwise
                     : rmt_terms_fail(pool, RAMET_ERR_LIMIT, "\"%s\" is past the limit of %d", keyword,
                                      RMT_GRAMMAR_MAX_REPEAT);
}

rmt_range rmt_conjunction_counts(rmt_schema_compiler *c, const rmt_conjunction *all, const char *min, const char *max) {
    rmt_range counts = {0, RMT_UNBOUNDED};
    for (size_t i = 0; i < all->count; i++) {
        counts.low = (uint32_t)rmt_max(counts.low, read_count(c->pool, &all->parts[i], min, 0));
        counts.high = (uint32_t)rmt_min(counts.high, read_count(c->pool, &all->parts[i], max, RMT_UNBOUNDED));
    }
    return counts;
}

/* ---- References ---- */

static int hex_value(char digit) {
    const char *digits = "0123456789abcdef", *found = digit ? strchr(digits, digit | 0x20) : NULL;
    return found ? (int)(found - digits) : -1;
}

static void undo_percent_escapes(char *text) {
    char *out = text;
    for (; *text; text++) {
        bool escaped = *text == '%' && hex_value(text[1]) >= 0 && hex_value(text[2]) >= 0;
        *out++ = escaped ? (char)(hex_value(text[1]) * 16 + hex_value(text[2])) : *text;
        if (escaped) text += 2;
    }
    *out = '\0';
}

ramet_status rmt_schema_follow(json_object *root, const char *reference, json_object **target, ramet_error *err) {
    *target = NULL;
    if (reference[0] != '#' || (reference[1] && reference[1] != '/'))
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "\"$ref\" is \"%.200s\", not a #/ pointer into the schema",
                        reference);
    char *pointer = rmt_format("%s", reference + 1);
    if (!pointer) return rmt_fail_memory(err);
    undo_percent_escapes(pointer);
    bool found = json_pointer_get(root, pointer, target) == 0;
    rmt_free(pointer);
    return found ? RAMET_OK
                 : rmt_fail(err, RAMET_ERR_FORMAT, "\"$ref\" is \"%.200s\", which the schema lacks", reference);
}

static json_object *follow(rmt_schema_compiler *c, const char *reference) {
    json_object *target = NULL;
    if (rmt_terms_spend(c->pool, strlen(reference) / 8))
        c->pool->status = rmt_schema_follow(c->root, reference, &target, &c->pool->error);
    return target;
}

/* ---- Conjunctions ---- */

static bool append(rmt_terms *pool, rmt_conjunction *all, rmt_schema_part part) {
    if (all->count == RMT_SCHEMA_MAX_PARTS)
        (void)rmt_terms_fail(pool, RAMET_ERR_LIMIT, "too many schemas apply to one value; the limit is %d",
                             RMT_SCHEMA_MAX_PARTS);
    if (!rmt_terms_spend(pool, 1)) return false;
    all->parts[all->count++] = part;
    return true;
}

void rmt_conjunction_add_constant(rmt_schema_compiler *c, rmt_conjunction *all, json_object *value) {
    append(c->pool, all, (rmt_schema_part){.json = value, .constant = true, .parent = -1});
}

static bool is_present(rmt_terms *pool, const rmt_conjunction *all, json_object *schema, int parent) {
    for (; parent >= 0; parent = all->parts[parent].parent)
        if (all->parts[parent].json == schema)
            (void)rmt_terms_fail(pool, RAMET_ERR_FORMAT, "\"$ref\" leads a schema back to itself for the same value");
    for (size_t i = 0; i < all->count; i++)
        if (all->parts[i].json == schema && !all->parts[i].constant) return true;
    return false;
}

/* Only "not anything" and "not nothing" can be enforced. */
static void add_negation(rmt_terms *pool, rmt_conjunction *all, json_object *negated) {
    if (json_object_is_type(negated, json_type_boolean)) all->impossible |= json_object_get_boolean(negated);
    else if (json_object_object_length(negated) == 0) all->impossible = true;
    else (void)rmt_terms_fail(pool, RAMET_ERR_UNSUPPORTED, "the schema keyword \"not\" cannot be enforced");
}

void rmt_conjunction_add(rmt_schema_compiler *c, rmt_conjunction *all, json_object *schema, int parent) {
    if (!rmt_terms_spend(c->pool, 1)) return;
    if (json_object_is_type(schema, json_type_boolean)) {
        all->impossible |= !json_object_get_boolean(schema);
        return;
    }
    if (!json_object_is_type(schema, json_type_object))
        (void)rmt_terms_fail(c->pool, RAMET_ERR_FORMAT, "a schema must be an object or a boolean, not of type %s",
                             json_type_to_name(json_object_get_type(schema)));
    if (!rmt_terms_ok(c->pool) || is_present(c->pool, all, schema, parent)) return;
    int index = (int)all->count;
    rmt_schema_part part = {.json = schema, .inert = !check_keywords(c->pool, schema), .parent = parent};
    if (!append(c->pool, all, part)) return;

    json_object *value = NULL, *list = rmt_json_get(schema, "allOf");
    if (json_object_object_get_ex(schema, "const", &value)) rmt_conjunction_add_constant(c, all, value);
    if (json_object_object_get_ex(schema, "not", &value)) add_negation(c->pool, all, value);
    const char *reference = rmt_json_text(schema, "$ref");
    if (reference) rmt_conjunction_add(c, all, follow(c, reference), index);
    for (size_t i = 0; list && i < json_object_array_length(list); i++)
        rmt_conjunction_add(c, all, json_object_array_get_idx(list, i), index);
}
