#include "text/parts/tool_rules.h"

/* ---- Between tags ---- */

static rmt_rule tagged(rmt_builder *builder, const rmt_call_style *style, rmt_rule key, rmt_rule value) {
    rmt_rule line = rmt_rule_word(builder, "\n");
    return RMT_SEQUENCE(builder, rmt_rule_word(builder, style->key_open), key, rmt_rule_word(builder, style->key_close),
                        line, value, line, rmt_rule_word(builder, style->value_end), line);
}

static rmt_rule any_value(rmt_builder *builder, const rmt_call_style *style) {
    return rmt_rule_text_without(builder, &style->value_end, 1);
}

rmt_rule rmt_rule_any_arguments(rmt_builder *builder, const rmt_call_style *style) {
    static const char key[] = "[A-Za-z0-9_.-]{1,64}";
    if (!style->key_open) return rmt_rule_json_object(builder);
    rmt_rule any = tagged(builder, style, rmt_rule_regex(builder, key, sizeof key - 1), any_value(builder, style));
    return rmt_rule_repeat(builder, any, 0, RMT_UNBOUNDED);
}

/* Parameters are written one by one, so what relates them to each other cannot be enforced. */
static ramet_status check_separable(json_object *schema, ramet_error *err) {
    static const char *const known[] = {"type",  "properties",  "required", "additionalProperties", "title",
                                        "$defs", "definitions", "$schema",  "description"};
    json_object_iter member;
    json_object_object_foreachC(schema, member) {
        if (!rmt_is_among(member.key, known, RMT_COUNT(known)))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "\"%.80s\" cannot be enforced on parameters between tags",
                            member.key);
    }
    const char *text = json_object_to_json_string_ext(schema, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!text) return rmt_fail_memory(err);
    if (strstr(text, "\"$ref\":\"#\""))
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                        "a \"$ref\" to \"#\" cannot be enforced on parameters between tags");
    return RAMET_OK;
}

/* A parameter's schema as one of its own, which it changes. */
static bool json_value(rmt_builder *builder, json_object *root, json_object *schema, rmt_rule *rule) {
    static const char *const shelves[] = {"$defs", "definitions"};
    for (size_t i = 0; json_object_is_type(schema, json_type_object) && i < RMT_COUNT(shelves); i++) {
        json_object *shelf = rmt_json_get(root, shelves[i]);
        if (shelf && json_object_object_add(schema, shelves[i], shelf)) return false;
        json_object_get(shelf);
    }
    *rule = rmt_rule_schema(builder, schema);
    return true;
}

static rmt_rule bare_word(rmt_builder *builder, json_object *value) {
    if (!json_object_is_type(value, json_type_string)) return rmt_rule_word(builder, "null");
    return rmt_rule_text(builder, json_object_get_string(value), (size_t)json_object_get_string_len(value));
}

/* Strings stand bare where the scanner reads them so. Templates teach Python's words as well as those of JSON. */
static bool parameter_value(rmt_builder *builder, const rmt_call_style *style, const rmt_tool *tool, const char *key,
                            json_object *schema, rmt_rule *rule) {
    rmt_parameter parameter = rmt_tool_parameter(tool, key);
    if (parameter.intricate) return json_value(builder, tool->schema, schema, rule);
    *rule = rmt_rule_choice(builder, NULL, 0);
    if (parameter.words) {
        for (size_t i = 0; i < json_object_array_length(parameter.words); i++)
            *rule = RMT_CHOICE(builder, *rule, bare_word(builder, json_object_array_get_idx(parameter.words, i)));
    } else if (parameter.types & 1U << json_type_string) {
        *rule = any_value(builder, style);
    } else if (!json_value(builder, tool->schema, schema, rule)) {
        return false;
    }
    if (parameter.types & 1U << json_type_boolean)
        *rule = RMT_CHOICE(builder, *rule, rmt_rule_word(builder, "True"), rmt_rule_word(builder, "False"));
    if (parameter.types & 1U << json_type_null)
        *rule = RMT_CHOICE(builder, *rule, rmt_rule_word(builder, "None"), bare_word(builder, NULL));
    return true;
}

static bool is_required(json_object *schema, const char *key) {
    json_object *required = rmt_json_get(schema, "required");
    for (size_t i = 0; json_object_is_type(required, json_type_array) && i < json_object_array_length(required); i++) {
        json_object *name = json_object_array_get_idx(required, i);
        if (json_object_is_type(name, json_type_string) && !strcmp(json_object_get_string(name), key)) return true;
    }
    return false;
}

static ramet_status parameters(rmt_builder *builder, const rmt_call_style *style, const rmt_tool *tool, rmt_rule *rule,
                               ramet_error *err) {
    RMT_TRY(check_separable(tool->schema, err));
    *rule = rmt_rule_word(builder, "");
    json_object *properties = rmt_json_get(tool->schema, "properties");
    if (!json_object_is_type(properties, json_type_object)) return RAMET_OK;
    json_object_iter member;
    json_object_object_foreachC(properties, member) {
        rmt_rule value = 0;
        if (!parameter_value(builder, style, tool, member.key, member.val, &value)) return rmt_fail_memory(err);
        value = tagged(builder, style, rmt_rule_word(builder, member.key), value);
        *rule = RMT_SEQUENCE(builder, *rule, rmt_rule_repeat(builder, value, is_required(tool->schema, member.key), 1));
    }
    return RAMET_OK;
}

/* ---- In any form ---- */

/* A schema of our own, since threads share the tool's, and one that allows only objects. Put it also after a failure.
 */
static ramet_status copy_schema(const rmt_tool *tool, json_object **schema, ramet_error *err) {
    static const char nothing[] = "{\"type\": \"object\", \"properties\": {}, \"additionalProperties\": false}";
    if (!tool->schema) return rmt_json_parse(nothing, sizeof nothing - 1, schema, err);
    const char *type = rmt_json_text(tool->schema, "type");
    if (!json_object_is_type(tool->schema, json_type_object) || (type && strcmp(type, "object") != 0))
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "its parameters are not the schema of an object");
    json_object *object = json_object_new_string("object");
    if (object && !json_object_deep_copy(tool->schema, schema, NULL) &&
        !json_object_object_add(*schema, "type", object))
        return RAMET_OK;
    json_object_put(object);
    return rmt_fail_memory(err);
}

ramet_status rmt_rule_arguments(rmt_builder *builder, const rmt_call_style *style, const rmt_tool *tool, rmt_rule *rule,
                                ramet_error *err) {
    rmt_tool copy = {.name = tool->name};
    ramet_status status = copy_schema(tool, &copy.schema, err);
    if (status == RAMET_OK && style->key_open) status = parameters(builder, style, &copy, rule, err);
    else if (status == RAMET_OK) *rule = rmt_rule_schema(builder, copy.schema);
    json_object_put(copy.schema);
    if (status == RAMET_OK) status = rmt_builder_status(builder, err);
    return rmt_within(err, status, "the tool '%s'", tool->name);
}
