#include "text/parts/tool_rules.h"

#include "text/parts/parameters.h"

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
    static const char *const known[] = {"type", "properties", "required", "additionalProperties"};
    json_object_iter member;
    json_object_object_foreachC(schema, member) {
        if (!rmt_is_among(member.key, known, RMT_COUNT(known)) && !rmt_schema_is_annotation(member.key))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "\"%.80s\" cannot be enforced on parameters between tags",
                            member.key);
    }
    return RAMET_OK;
}

/* Makes their names the keys of `set`. */
static ramet_status gather_required(json_object *schema, json_object *set, ramet_error *err) {
    json_object *required = rmt_json_get(schema, "required");
    for (size_t i = 0; json_object_is_type(required, json_type_array) && i < json_object_array_length(required); i++) {
        const char *name = json_object_get_string(json_object_array_get_idx(required, i));
        if (!name || !json_object_object_get_ex(rmt_json_get(schema, "properties"), name, NULL))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "\"required\" names \"%.80s\", which \"properties\" lacks",
                            name ? name : "null");
        if (json_object_object_add(set, name, NULL)) return rmt_fail_memory(err);
    }
    return RAMET_OK;
}

static rmt_rule bare_word(rmt_builder *builder, json_object *value) {
    if (!json_object_is_type(value, json_type_string)) return rmt_rule_word(builder, "null");
    return rmt_rule_text(builder, json_object_get_string(value), (size_t)json_object_get_string_len(value));
}

/* Strings stand bare where the scanner reads them so. Templates teach Python's words as well as those of JSON. */
static rmt_rule parameter_value(rmt_builder *builder, const rmt_call_style *style, const rmt_tool *tool,
                                rmt_parameter parameter, json_object *schema) {
    if (parameter.intricate) return rmt_rule_schema(builder, tool->schema, schema);
    rmt_rule rule = rmt_rule_choice(builder, NULL, 0);
    if (parameter.words) {
        for (size_t i = 0; i < json_object_array_length(parameter.words); i++)
            rule = RMT_CHOICE(builder, rule, bare_word(builder, json_object_array_get_idx(parameter.words, i)));
    } else {
        rule = rmt_parameter_is_json(parameter) ? rmt_rule_schema(builder, tool->schema, schema)
                                                : any_value(builder, style);
    }
    if (parameter.types & 1U << json_type_boolean)
        rule = RMT_CHOICE(builder, rule, rmt_rule_word(builder, "True"), rmt_rule_word(builder, "False"));
    if (parameter.types & 1U << json_type_null)
        rule = RMT_CHOICE(builder, rule, rmt_rule_word(builder, "None"), bare_word(builder, NULL));
    return rule;
}

static ramet_status parameters_in_order(rmt_builder *builder, const rmt_call_style *style, const rmt_tool *tool,
                                        json_object *required, rmt_rule *rule, ramet_error *err) {
    *rule = rmt_rule_word(builder, "");
    json_object *properties = rmt_json_get(tool->schema, "properties");
    if (!json_object_is_type(properties, json_type_object)) return RAMET_OK;
    for (const struct lh_entry *entry = json_object_get_object(properties)->tail; entry; entry = entry->prev) {
        const char *key = entry->k;
        if (strlen(key) > RMT_MAX_TAGGED_KEY)
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED,
                            "the name \"%.80s\" cannot stand in a tag, where the limit is %d bytes", key,
                            RMT_MAX_TAGGED_KEY);
        if (strstr(key, style->key_close))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "the name \"%.80s\" cannot stand in a tag", key);
        rmt_parameter parameter;
        if (!rmt_tool_parameter(tool, key, &parameter)) return rmt_fail_memory(err);
        rmt_rule value = parameter_value(builder, style, tool, parameter, lh_entry_v(entry));
        value = tagged(builder, style, rmt_rule_word(builder, key), value);
        uint32_t least = (uint32_t)json_object_object_get_ex(required, key, NULL);
        *rule = RMT_SEQUENCE(builder, rmt_rule_repeat(builder, value, least, 1), *rule);
        RMT_TRY(rmt_builder_status(builder, err));
    }
    return RAMET_OK;
}

static ramet_status parameters(rmt_builder *builder, const rmt_call_style *style, const rmt_tool *tool, rmt_rule *rule,
                               ramet_error *err) {
    RMT_TRY(check_separable(tool->schema, err));
    json_object *required = json_object_new_object();
    ramet_status status = required ? gather_required(tool->schema, required, err) : rmt_fail_memory(err);
    if (status == RAMET_OK) status = parameters_in_order(builder, style, tool, required, rule, err);
    json_object_put(required);
    return status;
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
    rmt_tool copy = {.name = tool->name, .strict = tool->strict};
    ramet_status status = copy_schema(tool, &copy.schema, err);
    if (status == RAMET_OK && style->key_open) status = parameters(builder, style, &copy, rule, err);
    else if (status == RAMET_OK) *rule = rmt_rule_schema(builder, copy.schema, copy.schema);
    json_object_put(copy.schema);
    if (status == RAMET_OK) status = rmt_builder_status(builder, err);
    if (status == RAMET_OK && *rule == rmt_rule_choice(builder, NULL, 0))
        status = rmt_fail(err, RAMET_ERR_FORMAT, "no arguments can satisfy its schema");
    return rmt_within(err, status, "the tool '%s'", tool->name);
}
