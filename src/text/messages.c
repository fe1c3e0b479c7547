/* Building, reading and copying conversations. */
#include "text/messages.h"

#include "base/memory.h"
#include "text/utf8.h"

#include <string.h>

ramet_status ramet_messages_create(ramet_messages **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = rmt_calloc(1, sizeof **out);
    if (*out && ((*out)->list = json_object_new_array())) return RAMET_OK;
    rmt_free(*out);
    *out = NULL;
    return rmt_fail_memory(err);
}

void ramet_messages_free(ramet_messages *messages) {
    if (!messages) return;
    json_object_put(messages->list);
    json_object_put(messages->variables);
    rmt_free(messages);
}

ramet_status rmt_messages_parse_json(const char *json, size_t size, json_object **out, ramet_error *err) {
    RMT_TRY(rmt_json_parse(json, size, out, err));
    return rmt_utf8_check(json, size, "the conversation", err); /* json-c lets surrogates and overlong forms pass. */
}

static ramet_status read_conversation(ramet_messages *messages, const char *json, size_t size, ramet_error *err) {
    RMT_TRY(rmt_messages_parse_json(json, size, &messages->list, err));
    if (json_object_is_type(messages->list, json_type_object)) {
        messages->variables = messages->list;
        messages->list = json_object_get(rmt_json_get(messages->variables, "messages"));
        json_object_object_del(messages->variables, "messages");
    }
    if (!json_object_is_type(messages->list, json_type_array))
        return rmt_fail(err, RAMET_ERR_FORMAT,
                        "a conversation is an array of messages, or an object with one as \"messages\"");
    for (size_t i = 0; i < ramet_messages_count(messages); i++) {
        json_object *message = json_object_array_get_idx(messages->list, i);
        if (!json_object_is_type(message, json_type_object))
            return rmt_fail(err, RAMET_ERR_FORMAT, "messages[%zu] is not an object", i);
        const char *odd = rmt_json_odd_number(message); /* Unlike the variables, messages are written out again. */
        if (odd) return rmt_fail(err, RAMET_ERR_FORMAT, "messages[%zu] holds %.60s, which is not JSON", i, odd);
    }
    return RAMET_OK;
}

ramet_status ramet_messages_parse(const char *json, size_t size, ramet_messages **out, ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    RMT_REQUIRE(json, err);
    ramet_messages *messages = rmt_calloc(1, sizeof *messages);
    if (!messages) return rmt_fail_memory(err);
    size_t mark = size >= 3 && !memcmp(json, "\xEF\xBB\xBF", 3) ? 3 : 0; /* Callers pass on files as they were saved. */
    ramet_status status = read_conversation(messages, json + mark, size - mark, err);
    if (status == RAMET_OK) *out = messages;
    else ramet_messages_free(messages);
    return status;
}

static bool add_text(json_object *object, const char *key, const char *text, size_t size) {
    json_object *string = json_object_new_string_len(text, (int)size);
    if (string && !json_object_object_add(object, key, string)) return true;
    json_object_put(string);
    return false;
}

ramet_status rmt_messages_add(ramet_messages *messages, const char *role, const char *content, size_t size,
                              ramet_error *err) {
    size_t role_size = strlen(role);
    if (role_size + size > RMT_JSON_MAX_BYTES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "a message has %zu bytes; the limit is %d", role_size + size,
                        RMT_JSON_MAX_BYTES);
    RMT_TRY(rmt_utf8_check(role, role_size, "the role", err));
    RMT_TRY(rmt_utf8_check(content, size, "the message", err));
    json_object *message = json_object_new_object();
    if (message && add_text(message, "role", role, role_size) &&
        add_text(message, "content", size ? content : "", size) && !json_object_array_add(messages->list, message))
        return RAMET_OK;
    json_object_put(message);
    return rmt_fail_memory(err);
}

ramet_status ramet_messages_add(ramet_messages *messages, const char *role, const char *content, ramet_error *err) {
    RMT_REQUIRE(messages, err);
    RMT_REQUIRE(role, err);
    RMT_REQUIRE(content, err);
    return rmt_messages_add(messages, role, content, strlen(content), err);
}

/* The content, or the text of its last part that has one. NULL if there is none. */
static json_object *last_text(const json_object *message) {
    json_object *content = rmt_json_get(message, "content"), *text = content;
    if (json_object_is_type(content, json_type_array))
        for (size_t i = json_object_array_length(content); i-- && !json_object_is_type(text, json_type_string);)
            text = rmt_json_get(json_object_array_get_idx(content, i), "text");
    return json_object_is_type(text, json_type_string) ? text : NULL;
}

ramet_status rmt_messages_extend(ramet_messages *messages, const char *more, size_t size, ramet_error *err) {
    size_t count = ramet_messages_count(messages);
    json_object *text = count ? last_text(json_object_array_get_idx(messages->list, count - 1)) : NULL;
    if (!text) return rmt_fail(err, RAMET_ERR_ARGUMENT, "the conversation ends in no text to continue");
    rmt_bytes longer = {0};
    bool ok = rmt_bytes_append(&longer, json_object_get_string(text), (size_t)json_object_get_string_len(text)) &&
              rmt_bytes_append(&longer, more, size) &&
              json_object_set_string_len(text, longer.items, (int)longer.count);
    rmt_free(longer.items);
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

size_t ramet_messages_count(const ramet_messages *messages) {
    return messages ? json_object_array_length(messages->list) : 0;
}

void ramet_messages_truncate(ramet_messages *messages, size_t count) {
    size_t had = ramet_messages_count(messages);
    if (count < had) json_object_array_del_idx(messages->list, count, had - count);
}

static const char *field(const ramet_messages *messages, size_t index, const char *key) {
    return index < ramet_messages_count(messages) ? rmt_json_text(json_object_array_get_idx(messages->list, index), key)
                                                  : NULL;
}

const char *ramet_messages_role(const ramet_messages *messages, size_t index) { return field(messages, index, "role"); }
const char *ramet_messages_content(const ramet_messages *messages, size_t index) {
    return field(messages, index, "content");
}

json_object *rmt_messages_calls(const ramet_messages *messages, size_t index) {
    json_object *calls = rmt_json_get(json_object_array_get_idx(messages->list, index), "tool_calls");
    return json_object_is_type(calls, json_type_array) ? calls : NULL;
}

ramet_status rmt_messages_copy(const ramet_messages *messages, size_t count, ramet_messages **out, ramet_error *err) {
    RMT_TRY(ramet_messages_create(out, err));
    for (size_t i = 0; i < rmt_min(count, ramet_messages_count(messages)); i++) {
        json_object *copy = NULL;
        if (!json_object_deep_copy(json_object_array_get_idx(messages->list, i), &copy, NULL) &&
            !json_object_array_add((*out)->list, copy))
            continue;
        json_object_put(copy);
        ramet_messages_free(*out);
        *out = NULL;
        return rmt_fail_memory(err);
    }
    return RAMET_OK;
}

ramet_status ramet_messages_json(const ramet_messages *messages, char **json, ramet_error *err) {
    RMT_REQUIRE(json, err);
    *json = NULL;
    RMT_REQUIRE(messages, err);
    ramet_messages *copy = NULL; /* Which this thread alone may serialise. */
    RMT_TRY(rmt_messages_copy(messages, SIZE_MAX, &copy, err));
    size_t size = 0;
    const char *text = json_object_to_json_string_length(copy->list, JSON_C_TO_STRING_NOSLASHESCAPE, &size);
    if (text) *json = rmt_copy(text, size + 1, 1);
    ramet_messages_free(copy);
    return *json ? RAMET_OK : rmt_fail_memory(err);
}
