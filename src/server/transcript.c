#include "transcript.h"

static void join(byte_buffer *joined, json_object *text) {
    size_t size = (size_t)json_object_get_string_len(text);
    if (joined->bpos && size) buffer_add(joined, "\n", 1);
    buffer_add(joined, json_object_get_string(text), size);
}

json_object *read_content(field content) {
    if (!is_array(content)) return share(as_string(content));
    SCOPED(buffer) byte_buffer *joined = buffer_create();
    for (size_t i = 0; i < as_length(content); i++) {
        field part = item(content, i);
        const char *type =
            as_choice(required(at(part, "type")), "text, input_text, output_text, reasoning_text, refusal");
        join(joined, as_string(required(at(part, strcmp(type, "refusal") == 0 ? "refusal" : "text"))));
    }
    return string_of(joined);
}

json_object *add_message(json_object *messages, const char *role, json_object *content) {
    if (strcmp(role, "developer") == 0) role = "system";
    return push(messages, OBJECT({"role", string(role)}, {"content", content ? content : string("")}));
}

json_object *continue_message(json_object *messages, const char *role) {
    json_object *last = item_of(messages, length_of(messages) - 1);
    return member_is(last, "role", role) ? last : add_message(messages, role, NULL);
}

void extend_text(json_object *message, const char *key, json_object *text) {
    json_object *before = member(message, key);
    if (json_object_is_type(before, json_type_array)) push(before, text);
    else push(put(message, key, array_of(share(before))), text);
}

/* Once, at the end: joining each piece as it came would take quadratic time. */
void join_texts(json_object *messages) {
    static const char *const keys[] = {"content", "reasoning_content"};
    for (size_t i = 0; i < length_of(messages) * COUNT(keys); i++) {
        json_object *message = item_of(messages, i / COUNT(keys)), *pieces = member(message, keys[i % COUNT(keys)]);
        if (!json_object_is_type(pieces, json_type_array)) continue;
        SCOPED(buffer) byte_buffer *joined = buffer_create();
        for (size_t k = 0; k < length_of(pieces); k++) join(joined, item_of(pieces, k));
        put(message, keys[i % COUNT(keys)], string_of(joined));
    }
}

void add_call(json_object *message, const char *id, const char *name, json_object *arguments) {
    json_object *calls = member(message, "tool_calls");
    push(calls ? calls : put(message, "tool_calls", array()),
         OBJECT({"id", string(id)}, {"type", string("function")},
                {"function", OBJECT({"name", string(name)}, {"arguments", arguments ? arguments : object()})}));
}

void add_call_result(json_object *messages, const char *id, json_object *content) {
    put(add_message(messages, "tool", content), "tool_call_id", string(id));
}

void add_tool(json_object *tools, const char *name, field tool, json_object *parameters) {
    field callers = at(tool, "allowed_callers");
    bool is_direct = !callers.value;
    for (size_t i = 0; i < as_length(callers); i++) is_direct |= says(item(callers, i), "direct");
    if (!is_direct) field_refuse(callers, "must include 'direct', since no code runs here");
    json_object *function = OBJECT({"name", string(name)});
    json_object *description = as_string(at(tool, "description"));
    if (description) put(function, "description", share(description));
    put(function, "parameters", parameters ? parameters : OBJECT({"type", string("object")}, {"properties", object()}));
    if (as_flag(at(tool, "strict"), false)) put(function, "strict", boolean(true));
    push(tools, OBJECT({"type", string("function")}, {"function", function}));
}

ramet_status transcript_of_session(ramet_session session, json_object **messages, ramet_error *err) {
    SCOPED(messages) ramet_messages *held = NULL;
    SCOPED(library) char *text = NULL;
    TRY(ramet_session_messages(session, &held, err));
    TRY(ramet_messages_json(held, &text, err));
    *messages = json_reread(text);
    return RAMET_OK;
}
