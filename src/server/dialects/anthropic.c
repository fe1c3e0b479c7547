/* Anthropic's messages. */
#include "dialect.h"
#include "server/transcript.h"

/* ---- Reading ---- */

/* Claude Code starts with a block for Anthropic's billing. It differs each time, and would defeat the prefix cache. */
static void read_system(field system, json_object *messages) {
    if (!is_array(system) && as_string(system)) add_message(messages, "system", share(system.value));
    for (size_t i = 0; is_array(system) && i < as_length(system); i++) {
        json_object *text = as_string(required(at(item(system, i), "text")));
        if (text && !starts_with(json_object_get_string(text), "x-anthropic-billing-header:"))
            extend_text(continue_message(messages, "system"), "content", share(text));
    }
}

/* Templates have no place for a failure, so the result's text tells of it. */
static void read_result(field block, json_object *messages) {
    field status = at(block, "status");
    as_choice(status, "completed, failed");
    bool failed = as_flag(at(block, "is_error"), false) || says(status, "failed");
    add_call_result(messages, as_text(required(at(block, "tool_use_id"))), failed ? string("Error:") : NULL);
    extend_text(continue_message(messages, "tool"), "content", read_content(at(block, "content")));
}

static void read_block(field block, const char *role, json_object *messages) {
    field type = required(at(block, "type"));
    as_choice(type,
              strcmp(role, "assistant") == 0 ? "text, thinking, redacted_thinking, tool_use" : "text, tool_result");
    if (says(type, "text"))
        extend_text(continue_message(messages, role), "content", share(as_string(required(at(block, "text")))));
    else if (says(type, "thinking"))
        extend_text(continue_message(messages, role), "reasoning_content", share(as_string(at(block, "thinking"))));
    else if (says(type, "tool_use"))
        add_call(continue_message(messages, role), as_text(required(at(block, "id"))),
                 as_text(required(at(block, "name"))), share(as_object(at(block, "input"))));
    else if (says(type, "tool_result")) read_result(block, messages);
}

/* Messages in a row with one role are one turn. */
static void read_message(field given, json_object *messages) {
    const char *role = as_choice(required(at(given, "role")), "user, assistant, system");
    field content = required(at(given, "content"));
    if (is_string(content)) extend_text(continue_message(messages, role), "content", share(content.value));
    for (size_t i = 0; !is_string(content) && i < as_length(content); i++) read_block(item(content, i), role, messages);
}

/* A system message may be meant only until the user's next, and may set the effort. */
static void read_messages(field given, model_request *request) {
    size_t count = as_length(given), last_of_user = 0;
    if (!count) field_refuse(given, "is empty");
    for (size_t i = 0; i < count; i++)
        if (says(at(item(given, i), "role"), "user")) last_of_user = i;
    for (size_t i = 0; i < count; i++) {
        field message = item(given, i), clear_at = at(message, "clear_at"), output = at(message, "output_config");
        as_choice(clear_at, "never, next_user_message");
        read_effort(at(output, "effort"), request);
        bool is_cleared = says(clear_at, "next_user_message") && i < last_of_user;
        if (!is_cleared && (at(message, "content").value || !output.value)) read_message(message, request->messages);
    }
}

/* Examples reach the model where JSON Schema has them. */
static json_object *parameters_of(field tool) {
    json_object *schema = as_object(at(tool, "input_schema"));
    field examples = at(tool, "input_examples");
    if (as_length(examples) && schema) put(schema, "examples", share(examples.value));
    return share(schema);
}

static void read_tools(field body, model_request *request) {
    field tools = at(body, "tools"), choice = at(body, "tool_choice"), type = at(choice, "type");
    for (size_t i = 0; i < as_length(tools); i++) {
        field tool = item(tools, i);
        as_choice(at(tool, "type"), "custom");
        add_tool(request->tools, as_text(required(at(tool, "name"))), tool, parameters_of(tool));
    }
    as_choice(type, "auto, any, tool, none");
    if (says(type, "tool")) request->options.tool_name = as_text(required(at(choice, "name")));
    else request->options.tool_choice = says(type, "any") ? "required" : as_text(type);
    read_parallel_calls(!as_flag(at(choice, "disable_parallel_tool_use"), false), request);
}

static void read_request(field body, model_request *request) {
    field messages = required(at(body, "messages")), thinking = at(at(body, "thinking"), "type");
    field output = at(body, "output_config"), form = either(at(output, "format"), at(body, "output_format"));
    read_system(at(body, "system"), request->messages);
    read_effort(at(output, "effort"), request);
    read_messages(messages, request);
    json_object *last = item_of(request->messages, length_of(request->messages) - 1);
    if (member_is(last, "role", "assistant") && !member(last, "tool_calls"))
        request->options.flags |= RAMET_TEXT_CONTINUE;
    read_tools(body, request);
    read_max_tokens(at(body, "max_tokens"), request);
    read_stops(at(body, "stop_sequences"), request);
    as_choice(thinking, "enabled, adaptive, between_tools, disabled");
    if (thinking.value) put(request->variables, "enable_thinking", boolean(!says(thinking, "disabled")));
    as_choice(at(form, "type"), "json_schema");
    if (form.value) read_schema(required(at(form, "schema")), request);
    field_only(at(body, "mcp_servers"), "[]");
    fields_ignore(body, "context_management speed inference_geo diagnostics billing_policy fallbacks anthropic_version "
                        "anthropic_beta server_timeout_minutes");
}

/* ---- Writing ---- */

static const char *error_type(unsigned status) {
    switch (status) {
    case MHD_HTTP_UNAUTHORIZED: return "authentication_error";
    case MHD_HTTP_FORBIDDEN: return "permission_error";
    case MHD_HTTP_NOT_FOUND: return "not_found_error";
    case MHD_HTTP_CONFLICT: return "conflict_error";
    case MHD_HTTP_CONTENT_TOO_LARGE: return "request_too_large";
    case MHD_HTTP_TOO_MANY_REQUESTS: return "rate_limit_error";
    case MHD_HTTP_SERVICE_UNAVAILABLE: return "overloaded_error";
    default: return status >= MHD_HTTP_INTERNAL_SERVER_ERROR ? "api_error" : "invalid_request_error";
    }
}

static json_object *write_error_body(const problem *found) {
    bool overflow = strcmp(found->code, CODE_OVERFLOW) == 0; /* Clients know it by these words. */
    SCOPED(heap) char *message = format("%s%s", overflow ? "prompt is too long: " : "", found->error.message);
    return OBJECT({"type", string("error")},
                  {"error", OBJECT({"type", string(error_type(found->status))}, {"message", string(message)})});
}

/* With the first `size` bytes of the part's text. A call that is not whole has no input. */
static json_object *block_of(const ramet_part *part, size_t size) {
    if (part->kind == RAMET_PART_TEXT)
        return OBJECT({"type", string("text")}, {"text", string_sized(part->text, size)});
    if (part->kind == RAMET_PART_REASONING)
        return OBJECT({"type", string("thinking")}, {"thinking", string_sized(part->text, size)},
                      {"signature", string("")});
    return OBJECT({"type", string("tool_use")}, {"id", string(part->id)}, {"name", string(part->name)},
                  {"input", part->flags & RAMET_PART_WHOLE ? json_reread(part->text) : object()});
}

static json_object *usage_of(const token_counts *tokens) {
    return OBJECT({"input_tokens", integer(tokens->prompt - tokens->cached)},
                  {"cache_creation_input_tokens", integer(0)}, {"cache_read_input_tokens", integer(tokens->cached)},
                  {"output_tokens", integer(tokens->generated)},
                  {"output_tokens_details", OBJECT({"thinking_tokens", integer(tokens->reasoning)})});
}

static json_object *add_stop(json_object *into, const model_answer *answer) {
    const ramet_result *result = answer->results[0];
    const char *reason = result->stop ? "stop_sequence" : "end_turn";
    if (strcmp(result->finish_reason, "tool_calls") == 0) reason = "tool_use";
    if (strcmp(result->finish_reason, "length") == 0)
        reason = (int64_t)result->token_count == answer->request->options.max_tokens ? "max_tokens"
                                                                                     : "model_context_window_exceeded";
    put(into, "stop_reason", string(reason));
    put(into, "stop_sequence", string(result->stop));
    return into;
}

static json_object *empty_message(const model_answer *answer) {
    return OBJECT({"id", string(answer->id.text)}, {"type", string("message")}, {"role", string("assistant")},
                  {"model", string(answer->model->name)}, {"content", array()}, {"stop_reason", NULL},
                  {"stop_sequence", NULL}, {"usage", usage_of(&answer->tokens)});
}

static json_object *write_whole(model_answer *answer) {
    const ramet_result *result = answer->results[0];
    json_object *message = add_stop(empty_message(answer), answer);
    for (size_t i = 0; i < result->part_count; i++)
        push(member(message, "content"), block_of(&result->parts[i], result->parts[i].text_size));
    put(message, "ramet", answer_extras(answer));
    return message;
}

static void open_stream(model_answer *answer) {
    stream_send(answer, OBJECT({"type", string("message_start")}, {"message", empty_message(answer)}));
}

static void open_part(model_answer *answer, const ramet_part *part) {
    stream_send(answer, OBJECT({"type", string("content_block_start")}, {"index", integer(part->index)},
                               {"content_block", block_of(part, 0)}));
}

static void write_piece(model_answer *answer, const ramet_part *piece) {
    static const struct {
        const char *type, *key;
    } deltas[] = {[RAMET_PART_TEXT] = {"text_delta", "text"},
                  [RAMET_PART_REASONING] = {"thinking_delta", "thinking"},
                  [RAMET_PART_CALL] = {"input_json_delta", "partial_json"}};
    json_object *delta = OBJECT({"type", string(deltas[piece->kind].type)},
                                {deltas[piece->kind].key, string_sized(piece->text, piece->text_size)});
    stream_send(answer,
                OBJECT({"type", string("content_block_delta")}, {"index", integer(piece->index)}, {"delta", delta}));
}

static void close_part(model_answer *answer, const ramet_part *part) {
    stream_send(answer, OBJECT({"type", string("content_block_stop")}, {"index", integer(part->index)}));
}

static void close_stream(model_answer *answer) {
    stream_send(answer, OBJECT({"type", string("message_delta")}, {"delta", add_stop(object(), answer)},
                               {"usage", usage_of(&answer->tokens)}, {"ramet", answer_extras(answer)}));
    stream_send(answer, OBJECT({"type", string("message_stop")}));
}

static void write_failure(model_answer *answer, const problem *found) { stream_send(answer, write_error_body(found)); }

const dialect anthropic_dialect = {
    .id_prefix = "msg",
    .read = read_request,
    .whole = write_whole,
    .error = write_error_body,
    .keep_alive = "event: ping\ndata: {\"type\":\"ping\"}\n\n",
    .open = open_stream,
    .token = stream_parts,
    .close = close_stream,
    .failure = write_failure,
    .open_part = open_part,
    .piece = write_piece,
    .close_part = close_part,
};
