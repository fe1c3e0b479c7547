/* Finds the chat template and the special tokens among a model's files, with the priorities of `transformers`.
 * add_bos_token and add_eos_token are not read: it ignores them wherever there is a tokenizer.json. */
#include "text/template.h"

#include "base/inside.h"
#include "text/utf8.h"

static bool add_special_tokens(json_object *tokens, json_object *config, const char *suffix) {
    if (!json_object_is_type(config, json_type_object)) return true;
    json_object_iter member;
    json_object_object_foreachC(config, member) {
        json_object *token =
            json_object_is_type(member.val, json_type_object) ? rmt_json_get(member.val, "content") : member.val;
        if (!rmt_path_ends_with(member.key, suffix) || !json_object_is_type(token, json_type_string)) continue;
        if (json_object_object_add(tokens, member.key, token)) return false;
        json_object_get(token);
    }
    return true;
}

static ramet_status read_special_tokens(const char *folder, json_object *config, json_object **out, ramet_error *err) {
    json_object *map = NULL;
    RMT_TRY(rmt_json_load(folder, "special_tokens_map.json", false, &map, err));
    bool config_wins = rmt_json_get(config, "added_tokens_decoder"); /* Which marks the newer layout. */
    json_object *const sources[] = {config_wins ? map : config, config_wins ? config : map};
    bool stored = (*out = json_object_new_object());
    for (size_t i = 0; stored && i < RMT_COUNT(sources); i++)
        stored = add_special_tokens(*out, sources[i], "_token") &&
                 add_special_tokens(*out, rmt_json_get(sources[i], "extra_special_tokens"), "");
    json_object_put(map);
    if (!stored) return rmt_fail_memory(err);
    json_object_iter member;
    json_object_object_foreachC(*out, member) {
        RMT_TRY(rmt_utf8_check(json_object_get_string(member.val), (size_t)json_object_get_string_len(member.val),
                               member.key, err));
    }
    return RAMET_OK;
}

static void compile(rmt_template_variant *variant, const char *file, const char *source, size_t size) {
    rmt_bytes copy = {0};
    variant->file = file;
    if (size <= JINJA_MAX_SOURCE && rmt_utf8_is_valid(source, size) && !rmt_bytes_append(&copy, source, size)) {
        variant->status = rmt_fail_memory(&variant->error);
        return;
    }
    variant->source = copy.items;
    variant->status = rmt_jinja_compile(source, size, &variant->compiled, &variant->error);
    variant->status = rmt_within(&variant->error, variant->status, "the chat template in %s", file);
}

/* A file that cannot be read fails the model. Left for later, it would pass for the lack of a template. */
static ramet_status read_file(rmt_template_variant *variant, const char *folder, const char *name, ramet_error *err) {
    rmt_file file;
    RMT_TRY(rmt_file_map_inside(folder, name, false, &file, err));
    if (!file.data) return RAMET_OK;
    size_t size = 0;
    const char *source = rmt_file_text(&file, &size);
    variant->file = name;
    if (size) compile(variant, name, source, size);
    else variant->status = rmt_fail(&variant->error, RAMET_ERR_FORMAT, "%s is empty", file.path);
    rmt_file_close(&file);
    return RAMET_OK;
}

static void read_string(rmt_template_variant *variant, json_object *source, const char *file) {
    if (!source || rmt_template_exists(variant)) return;
    variant->file = file;
    if (json_object_is_type(source, json_type_string))
        compile(variant, file, json_object_get_string(source), (size_t)json_object_get_string_len(source));
    else variant->status = rmt_fail(&variant->error, RAMET_ERR_FORMAT, "the chat template in %s is not a string", file);
}

/* "chat_template" is a string, or a list of objects with a "name" and a "template". */
static void read_config(rmt_template *template, json_object *config, const char *file) {
    json_object *entry = rmt_json_get(config, "chat_template");
    if (!json_object_is_type(entry, json_type_array)) {
        read_string(&template->usual, entry, file);
        return;
    }
    for (size_t i = 0; i < json_object_array_length(entry); i++) {
        json_object *named = json_object_array_get_idx(entry, i), *source = rmt_json_get(named, "template");
        const char *name = rmt_json_text(named, "name");
        if (name && !strcmp(name, "default")) read_string(&template->usual, source, file);
        if (name && !strcmp(name, "tool_use")) read_string(&template->for_tools, source, file);
    }
    template->usual.file = file;
    if (!rmt_template_exists(&template->usual))
        template->usual.status = rmt_fail(&template->usual.error, RAMET_ERR_UNSUPPORTED,
                                          "no chat template in %s is named \"default\"", file);
}

static ramet_status read_templates(rmt_template *template, const char *folder, json_object *config, ramet_error *err) {
    rmt_template_variant *usual = &template->usual;
    RMT_TRY(read_file(usual, folder, "chat_template.jinja", err));
    RMT_TRY(read_file(&template->for_tools, folder, "additional_chat_templates/tool_use.jinja", err));
    if (!rmt_template_exists(usual)) read_config(template, config, "tokenizer_config.json");
    if (rmt_template_exists(usual)) return RAMET_OK;
    json_object *legacy = NULL;
    RMT_TRY(rmt_json_load(folder, "chat_template.json", false, &legacy, err));
    read_config(template, legacy, "chat_template.json");
    json_object_put(legacy);
    return RAMET_OK;
}

static ramet_status finish(rmt_template *template, ramet_error *err) {
    if (!rmt_template_exists(&template->usual))
        template->usual.status = rmt_fail(&template->usual.error, RAMET_ERR_UNSUPPORTED,
                                          "the model has no chat template; give it raw text instead of messages");
    /* That is no fault of the template, and must not be remembered as one. */
    if (template->usual.status == RAMET_ERR_MEMORY || template->for_tools.status == RAMET_ERR_MEMORY)
        return rmt_fail_memory(err);
    return RAMET_OK;
}

ramet_status rmt_template_load(const char *folder, rmt_template *template, ramet_error *err) {
    json_object *config = NULL;
    RMT_TRY(rmt_json_load(folder, "tokenizer_config.json", false, &config, err));
    ramet_status status = read_special_tokens(folder, config, &template->special_tokens, err);
    if (status == RAMET_OK) status = read_templates(template, folder, config, err);
    json_object_put(config);
    return status == RAMET_OK ? finish(template, err) : status;
}

static ramet_status add_gguf_token(json_object *tokens, const char *name, const rmt_gguf *gguf, const char *key,
                                   const rmt_tokenizer *tokenizer, ramet_error *err) {
    const rmt_gguf_value *value = NULL;
    RMT_TRY(rmt_gguf_get(gguf, key, RMT_GGUF_INTEGER, false, &value, err));
    int64_t id = value ? rmt_gguf_integer(value, 0) : -1;
    size_t size = 0;
    const char *spelling = id == (ramet_token)id ? rmt_tokenizer_spelling(tokenizer, (ramet_token)id, &size) : NULL;
    if (!spelling) return RAMET_OK;
    json_object *token = json_object_new_string_len(spelling, (int)size);
    if (token && json_object_object_add(tokens, name, token) == 0) return RAMET_OK;
    json_object_put(token);
    return rmt_fail_memory(err);
}

static void read_gguf_template(rmt_template_variant *variant, const rmt_gguf *gguf, const char *key) {
    rmt_gguf_text source = rmt_gguf_find_text(gguf, key);
    if (source.size) compile(variant, key, source.data, source.size);
}

ramet_status rmt_template_from_gguf(const rmt_gguf *gguf, const rmt_tokenizer *tokenizer, rmt_template *template,
                                    ramet_error *err) {
    static const char *const tokens[][2] = {
        {"bos_token", "tokenizer.ggml.bos_token_id"},
        {"eos_token", "tokenizer.ggml.eos_token_id"},
        {"unk_token", "tokenizer.ggml.unknown_token_id"},
        {"pad_token", "tokenizer.ggml.padding_token_id"},
    };
    if (!(template->special_tokens = json_object_new_object())) return rmt_fail_memory(err);
    for (size_t i = 0; i < RMT_COUNT(tokens); i++)
        RMT_TRY(add_gguf_token(template->special_tokens, tokens[i][0], gguf, tokens[i][1], tokenizer, err));
    read_gguf_template(&template->usual, gguf, "tokenizer.chat_template");
    read_gguf_template(&template->for_tools, gguf, "tokenizer.chat_template.tool_use");
    return finish(template, err);
}

static void free_variant(rmt_template_variant *variant) {
    rmt_free(variant->source);
    rmt_jinja_free(variant->compiled);
}

void rmt_template_free(rmt_template *template) {
    json_object_put(template->special_tokens);
    free_variant(&template->usual);
    free_variant(&template->for_tools);
}
