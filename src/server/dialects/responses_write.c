#include "responses.h"

/* ---- Output items: one for each part of the answer ---- */

static const struct {
    const char *id_prefix;
    const char *text_type; /* In the names of its events, and for text the type of its content. */
} KINDS[] = {[RAMET_PART_TEXT] = {"msg", "output_text"},
             [RAMET_PART_REASONING] = {"rs", "reasoning_text"},
             [RAMET_PART_CALL] = {"fc", "function_call_arguments"}};

static json_object *item_id(const model_answer *answer, const ramet_part *part) {
    SCOPED(heap) char *id = format("%s%s_%u", KINDS[part->kind].id_prefix, strrchr(answer->id.text, '_'), part->index);
    return string(id);
}

/* The tool that a part calls, as it was given; NULL if it was not. */
static json_object *tool_of(const model_answer *answer, const ramet_part *part) {
    return part->kind == RAMET_PART_CALL ? member(member(answer->request->dialect_state, "tools"), part->name) : NULL;
}

static bool is_custom_call(const model_answer *answer, const ramet_part *part) {
    return member_is(tool_of(answer, part), "type", "custom");
}

static json_object *content_of(const ramet_part *part, size_t size) {
    json_object *content =
        OBJECT({"type", string(KINDS[part->kind].text_type)}, {"text", string_sized(part->text, size)});
    if (part->kind == RAMET_PART_TEXT) put(content, "annotations", array());
    if (part->kind == RAMET_PART_TEXT) put(content, "logprobs", array());
    return content;
}

static json_object *call_item(const model_answer *answer, const ramet_part *part, bool whole) {
    json_object *tool = tool_of(answer, part);
    json_object *call =
        OBJECT({"type", string(is_custom_call(answer, part) ? "custom_tool_call" : "function_call")},
               {"call_id", string(part->id)}, {"name", string(tool ? member_text(tool, "name") : part->name)});
    if (member(tool, "namespace")) put(call, "namespace", share(member(tool, "namespace")));
    if (is_custom_call(answer, part)) {
        SCOPED(json) json_object *arguments = whole ? json_reread(part->text) : NULL;
        put(call, "input", member_text(arguments, "input") ? share(member(arguments, "input")) : string(""));
    } else {
        put(call, "arguments", string_sized(part->text, whole ? part->text_size : 0));
    }
    return call;
}

static bool was_cut_off(const model_answer *answer) {
    return answer->results[0] && strcmp(answer->results[0]->finish_reason, "length") == 0;
}

static json_object *output_item(const model_answer *answer, const ramet_part *part, bool whole) {
    json_object *made = part->kind == RAMET_PART_CALL ? call_item(answer, part, whole)
                        : part->kind == RAMET_PART_TEXT
                            ? OBJECT({"type", string("message")}, {"role", string("assistant")})
                            : OBJECT({"type", string("reasoning")}, {"summary", array()});
    if (part->kind != RAMET_PART_CALL)
        put(made, "content", whole ? array_of(content_of(part, part->text_size)) : array());
    bool incomplete = was_cut_off(answer) && part->index + 1 == answer->results[0]->part_count;
    put(made, "id", item_id(answer, part));
    put(made, "status", string(!whole ? "in_progress" : incomplete ? "incomplete" : "completed"));
    return made;
}

/* ---- Responses ---- */

static json_object *empty_response(const model_answer *answer, const char *status) {
    static const char *const repeated[] = {"instructions",
                                           "max_output_tokens",
                                           "metadata",
                                           "parallel_tool_calls",
                                           "previous_response_id",
                                           "reasoning",
                                           "store",
                                           "temperature",
                                           "text",
                                           "tool_choice",
                                           "tools",
                                           "top_p"};
    json_object *response = OBJECT(
        {"id", string(answer->id.text)}, {"object", string("response")}, {"created_at", integer(answer->created)},
        {"model", string(answer->model->name)}, {"status", string(status)}, {"output", array()}, {"error", NULL},
        {"incomplete_details", NULL}, {"usage", NULL}, {"parallel_tool_calls", boolean(true)},
        {"tool_choice", string("auto")}, {"tools", array()}, {"metadata", object()}, {"store", boolean(true)},
        {"text", OBJECT({"format", OBJECT({"type", string("text")})})});
    for (size_t i = 0; i < COUNT(repeated); i++) {
        json_object *given = member(answer->request->reader.body, repeated[i]);
        if (given || !member(response, repeated[i])) put(response, repeated[i], share(given));
    }
    return response;
}

static json_object *usage_of(const token_counts *tokens) {
    return OBJECT({"input_tokens", integer(tokens->prompt)}, {"output_tokens", integer(tokens->generated)},
                  {"total_tokens", integer(tokens->prompt + tokens->generated)},
                  {"input_tokens_details",
                   OBJECT({"cached_tokens", integer(tokens->cached)}, {"cache_write_tokens", integer(0)})},
                  {"output_tokens_details", OBJECT({"reasoning_tokens", integer(tokens->reasoning)})});
}

static json_object *write_whole(model_answer *answer) {
    const ramet_result *result = answer->results[0];
    json_object *response = empty_response(answer, was_cut_off(answer) ? "incomplete" : "completed");
    for (size_t i = 0; i < result->part_count; i++)
        push(member(response, "output"), output_item(answer, &result->parts[i], true));
    if (was_cut_off(answer)) put(response, "incomplete_details", OBJECT({"reason", string("max_output_tokens")}));
    put(response, "usage", usage_of(&answer->tokens));
    put(response, "ramet", answer_extras(answer));
    return response;
}

/* ---- Streams ---- */

/* Sends `event` as "response.SUBJECT" or "response.SUBJECT.STAGE". */
static void send_event(model_answer *answer, const char *subject, const char *stage, json_object *event) {
    SCOPED(heap) char *type = format("response.%s%s%s", subject, stage ? "." : "", stage ? stage : "");
    put(event, "type", string(type));
    put(event, "sequence_number", integer(answer->events));
    stream_send(answer, event);
}

static void send_item(model_answer *answer, const ramet_part *part, bool whole) {
    send_event(answer, "output_item", whole ? "done" : "added",
               OBJECT({"output_index", integer(part->index)}, {"item", output_item(answer, part, whole)}));
}

static json_object *within_item(const model_answer *answer, const ramet_part *part, const char *key,
                                json_object *value) {
    json_object *event =
        OBJECT({"item_id", item_id(answer, part)}, {"output_index", integer(part->index)}, {key, value});
    if (part->kind != RAMET_PART_CALL) put(event, "content_index", integer(0));
    return event;
}

static json_object *text_event(const model_answer *answer, const ramet_part *part, const char *key) {
    json_object *event = within_item(answer, part, key, string_sized(part->text, part->text_size));
    if (part->kind == RAMET_PART_TEXT) put(event, "logprobs", array());
    return event;
}

static void open_stream(model_answer *answer) {
    send_event(answer, "created", NULL, OBJECT({"response", empty_response(answer, "in_progress")}));
    send_event(answer, "in_progress", NULL, OBJECT({"response", empty_response(answer, "in_progress")}));
}

static void open_part(model_answer *answer, const ramet_part *part) {
    send_item(answer, part, false);
    if (part->kind != RAMET_PART_CALL)
        send_event(answer, "content_part", "added", within_item(answer, part, "part", content_of(part, 0)));
}

/* A custom call's text is inside its arguments, so it is sent only once they are whole. */
static void write_piece(model_answer *answer, const ramet_part *piece) {
    if (!is_custom_call(answer, piece))
        send_event(answer, KINDS[piece->kind].text_type, "delta", text_event(answer, piece, "delta"));
}

static void close_call(model_answer *answer, const ramet_part *part) {
    SCOPED(json) json_object *call = call_item(answer, part, true);
    json_object *input = member(call, "input");
    if (input) {
        send_event(answer, "custom_tool_call_input", "delta", within_item(answer, part, "delta", share(input)));
        send_event(answer, "custom_tool_call_input", "done", within_item(answer, part, "input", share(input)));
    } else {
        json_object *event = text_event(answer, part, "arguments");
        put(event, "name", share(member(call, "name")));
        send_event(answer, KINDS[part->kind].text_type, "done", event);
    }
}

static void close_text(model_answer *answer, const ramet_part *part) {
    send_event(answer, KINDS[part->kind].text_type, "done", text_event(answer, part, "text"));
    send_event(answer, "content_part", "done", within_item(answer, part, "part", content_of(part, part->text_size)));
}

static void close_part(model_answer *answer, const ramet_part *part) {
    if (part->kind == RAMET_PART_CALL) close_call(answer, part);
    else close_text(answer, part);
    send_item(answer, part, true);
}

static void close_stream(model_answer *answer) {
    send_event(answer, was_cut_off(answer) ? "incomplete" : "completed", NULL,
               OBJECT({"response", write_whole(answer)}));
}

/* OpenAI's client raises at the first event, and Codex reads the second. */
static void write_failure(model_answer *answer, const problem *found) {
    json_object *event = openai_error(found), *response = empty_response(answer, "failed");
    json_object *error = put(response, "error", share(member(event, "error")));
    put(event, "code", share(member(error, "code")));
    put(event, "message", share(member(error, "message")));
    put(event, "param", share(member(error, "param")));
    put(event, "type", string("error"));
    put(event, "sequence_number", integer(answer->events));
    stream_send(answer, event);
    send_event(answer, "failed", NULL, OBJECT({"response", response}));
}

const dialect responses_dialect = {
    .id_prefix = RESPONSE_PREFIX,
    .read = responses_read,
    .whole = write_whole,
    .error = openai_error,
    .keep_alive = "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n", /* Codex's idle timer ignores comments. */
    .open = open_stream,
    .token = stream_parts,
    .close = close_stream,
    .failure = write_failure,
    .streams_overflow = true,
    .open_part = open_part,
    .piece = write_piece,
    .close_part = close_part,
    .recall = responses_recall,
    .remember = responses_remember,
};
