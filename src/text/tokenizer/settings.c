#include "text/tokenizer/settings.h"

#include "text/utf8.h"

#include <string.h>

ramet_status rmt_settings_text(const json_object *object, const char *key, rmt_arena *arena, rmt_slice *text,
                               ramet_error *err) {
    json_object *member = rmt_json_get(object, key);
    if (!member && text->bytes) return RAMET_OK;
    const char *bytes = rmt_json_text(object, key);
    if (!bytes) return rmt_fail(err, RAMET_ERR_FORMAT, "\"%s\" is %s", key, member ? "not a string" : "missing");
    size_t size = (size_t)json_object_get_string_len(member);
    if (!rmt_utf8_is_valid(bytes, size)) return rmt_fail(err, RAMET_ERR_FORMAT, "\"%s\" is not valid UTF-8", key);
    *text = (rmt_slice){rmt_arena_text(arena, bytes, size), size};
    return text->bytes ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status rmt_settings_character(const json_object *object, const char *key, rmt_arena *arena, rmt_slice *text,
                                    ramet_error *err) {
    RMT_TRY(rmt_settings_text(object, key, arena, text, err));
    if (text->size == rmt_utf8_size(text->bytes[0])) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_FORMAT, "\"%s\" is not one character", key);
}

ramet_status rmt_settings_choice(const json_object *object, const char *key, const char *const *names, size_t count,
                                 size_t *index, ramet_error *err) {
    if (!rmt_json_get(object, key)) return RAMET_OK;
    const char *name = rmt_json_text(object, key);
    if (!name) return rmt_fail(err, RAMET_ERR_FORMAT, "\"%s\" is not a string", key);
    for (*index = 0; *index < count; ++*index)
        if (strcmp(name, names[*index]) == 0) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "the %s '%.80s' is not supported", key, name);
}

ramet_status rmt_settings_list(const json_object *object, const char *key, json_object **list, size_t *count,
                               ramet_error *err) {
    *list = rmt_json_get(object, key);
    if (!json_object_is_type(*list, json_type_array))
        return rmt_fail(err, RAMET_ERR_FORMAT, "\"%s\" is %s", key, *list ? "not a list" : "missing");
    *count = json_object_array_length(*list);
    return RAMET_OK;
}

ramet_status rmt_settings_pattern(const json_object *object, rmt_arena *arena, rmt_regex **regex, ramet_error *err) {
    const json_object *pattern = rmt_json_get(object, "pattern");
    if (!pattern) return rmt_fail(err, RAMET_ERR_FORMAT, "\"pattern\" is missing");
    bool verbatim = rmt_json_get(pattern, "String") != NULL;
    rmt_slice text = {0};
    RMT_TRY(rmt_settings_text(pattern, verbatim ? "String" : "Regex", arena, &text, err));
    return rmt_regex_compile(text.bytes, text.size, verbatim, regex, err);
}

ramet_status rmt_settings_prepend_scheme(const json_object *object, rmt_prepend_scheme *scheme, ramet_error *err) {
    static const char *const names[] = {
        [RMT_PREPEND_ALWAYS] = "always", [RMT_PREPEND_FIRST] = "first", [RMT_PREPEND_NEVER] = "never"};
    size_t index = RMT_PREPEND_ALWAYS;
    bool prepends = true;
    RMT_TRY(rmt_settings_choice(object, "prepend_scheme", names, RMT_COUNT(names), &index, err));
    RMT_TRY(rmt_json_flag(object, "add_prefix_space", &prepends, err)); /* What older files have. */
    *scheme = prepends ? (rmt_prepend_scheme)index : RMT_PREPEND_NEVER;
    return RAMET_OK;
}

/* The limit on the file's nesting bounds the recursion. */
static ramet_status read_component(const json_object *settings, const rmt_section *section, void *builder,
                                   ramet_error *err) {
    const char *type = rmt_json_text(settings, "type");
    if (!type) return rmt_fail(err, RAMET_ERR_FORMAT, "a %s has no \"type\"", section->key);
    if (strcmp(type, "Sequence") == 0) {
        json_object *list = NULL;
        size_t count = 0;
        RMT_TRY(rmt_settings_list(settings, section->sequence_key, &list, &count, err));
        for (size_t i = 0; i < count; i++)
            RMT_TRY(read_component(json_object_array_get_idx(list, i), section, builder, err));
        return RAMET_OK;
    }
    for (size_t i = 0; i < section->count; i++) {
        const rmt_component *component = &section->components[i];
        if (strcmp(type, component->type) != 0) continue;
        ramet_status status = component->read ? component->read(builder, settings, err) : RAMET_OK;
        return rmt_within(err, status, "%s %s", section->key, type);
    }
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "the %s '%.80s' is not supported", section->key, type);
}

ramet_status rmt_settings_section(const json_object *root, const rmt_section *section, void *builder,
                                  ramet_error *err) {
    const json_object *settings = rmt_json_get(root, section->key);
    return settings ? read_component(settings, section, builder, err) : RAMET_OK;
}
