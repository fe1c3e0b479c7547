/* An answer as a message of its conversation. */
#include "text/messages.h"
#include "text/parts/parts.h"

#include <string.h>

/* Gives a new member, which the object owns; or NULL without memory. */
static json_object *add(json_object *object, const char *key, json_object *member) {
    if (object && member && !json_object_object_add(object, key, member)) return member;
    json_object_put(member);
    return NULL;
}

static json_object *push_object(json_object *array) {
    json_object *object = array ? json_object_new_object() : NULL;
    if (object && !json_object_array_add(array, object)) return object;
    json_object_put(object);
    return NULL;
}

static bool add_text(json_object *object, const char *key, const char *text, size_t size) {
    return add(object, key, json_object_new_string_len(size ? text : "", (int)size));
}

static bool add_word(json_object *object, const char *key, const char *word) {
    return add_text(object, key, word, strlen(word));
}

static bool add_call(json_object *message, const rmt_part *part) {
    json_object *calls = rmt_json_get(message, "tool_calls");
    json_object *call = push_object(calls ? calls : add(message, "tool_calls", json_object_new_array()));
    if (!add_word(call, "id", part->id) || !add_word(call, "type", "function")) return false;
    json_object *function = add(call, "function", json_object_new_object());
    return add_word(function, "name", part->name) && add_text(function, "arguments", part->text.items, part->settled);
}

ramet_status rmt_parts_record(const rmt_parts *parts, ramet_messages *messages, ramet_error *err) {
    RMT_TRY(rmt_messages_extend(messages, parts->text.items, parts->text.count, err));
    json_object *message = json_object_array_get_idx(messages->list, ramet_messages_count(messages) - 1);
    const char *earlier = rmt_json_text(message, "reasoning_content");
    rmt_bytes reasoning = {0};
    bool stored = !earlier || rmt_bytes_append(&reasoning, earlier, strlen(earlier));
    for (size_t i = 0; stored && i < parts->list.count; i++) {
        const rmt_part *part = &parts->list.items[i];
        if (part->kind == RAMET_PART_REASONING) stored = rmt_bytes_append(&reasoning, part->text.items, part->settled);
        if (part->whole) stored = add_call(message, part);
    }
    if (stored && reasoning.count) stored = add_text(message, "reasoning_content", reasoning.items, reasoning.count);
    rmt_free(reasoning.items);
    return stored ? RAMET_OK : rmt_fail_memory(err);
}
