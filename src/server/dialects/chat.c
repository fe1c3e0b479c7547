/* OpenAI's chat completions. */
#include "openai.h"
#include "server/transcript.h"

#define CHUNK "chat.completion.chunk"

/* ---- Reading ---- */

static void read_message(field given, json_object *messages) {
    const char *role = as_choice(required(at(given, "role")), "system, developer, user, assistant, tool");
    field content = at(given, "content"), calls = at(given, "tool_calls");
    json_object *message = add_message(
        messages, role,
        read_content(strcmp(role, "assistant") ? required(content) : either(content, at(given, "refusal"))));
    json_object *reasoning = as_string(either(at(given, "reasoning_content"), at(given, "reasoning")));
    if (reasoning) put(message, "reasoning_content", share(reasoning));
    if (as_text(at(given, "name"))) put(message, "name", share(at(given, "name").value));
    if (as_text(at(given, "tool_call_id"))) put(message, "tool_call_id", share(at(given, "tool_call_id").value));
    field_only(at(given, "function_call"), "null");
    field_only(at(given, "audio"), "null");
    for (size_t i = 0; i < as_length(calls); i++) {
        field call = item(calls, i), function = required(at(call, "function"));
        add_call(message, as_text(at(call, "id")), as_text(required(at(function, "name"))),
                 share(at(function, "arguments").value));
    }
}

static void read_tools(field body, model_request *request) {
    field tools = at(body, "tools"), choice = at(body, "tool_choice");
    for (size_t i = 0; i < as_length(tools); i++) {
        as_choice(at(item(tools, i), "type"), "function");
        field function = required(at(item(tools, i), "function"));
        add_tool(request->tools, as_text(required(at(function, "name"))), function,
                 share(as_object(at(function, "parameters"))));
    }
    if (is_string(choice)) {
        request->options.tool_choice = as_choice(choice, "auto, none, required");
    } else if (choice.value) {
        as_choice(at(choice, "type"), "function");
        request->options.tool_name = as_text(required(at(at(choice, "function"), "name")));
    }
    read_parallel_calls(as_flag(at(body, "parallel_tool_calls"), true), request);
}

static void read_chat(field body, model_request *request) {
    field messages = required(at(body, "messages")), top = at(body, "top_logprobs");
    for (size_t i = 0; i < as_length(messages); i++) read_message(item(messages, i), request->messages);
    if (as_flag(at(body, "continue_final_message"), false)) request->options.flags |= RAMET_TEXT_CONTINUE;
    read_tools(body, request);
    openai_read_choices(body, request);
    read_effort(at(body, "reasoning_effort"), request);
    int32_t top_count = (int32_t)as_integer(top, 0, MOST_TOP_LOGPROBS, 0);
    if (as_flag(at(body, "logprobs"), false)) request->options.logprobs = top_count;
    else if (top_count) field_refuse(top, "needs 'logprobs' to be true");
    field_only(at(body, "modalities"), "[\"text\"]");
    fields_ignore(body, "store prediction verbosity");
}

/* ---- Writing ---- */

static json_object *scored_token(const model_answer *answer, ramet_token token, float logprob) {
    return OBJECT({"token", token_text(answer, token)}, {"logprob", logprob_value(logprob)},
                  {"bytes", token_bytes(answer, token)});
}

/* Of some tokens in a row; null unless they were asked for. */
static json_object *logprobs_of(const model_answer *answer, const ramet_token *ids, size_t count, const float *logprobs,
                                const ramet_token_value *top) {
    if (answer->request->options.logprobs == RAMET_UNSET) return NULL;
    json_object *content = array();
    for (size_t i = 0; i < count; i++) {
        json_object *likeliest = put(push(content, scored_token(answer, ids[i], logprobs[i])), "top_logprobs", array());
        for (int32_t k = 0; k < answer->request->options.logprobs; k++, top++)
            push(likeliest, scored_token(answer, top->token, top->value));
    }
    return OBJECT({"content", content}, {"refusal", NULL});
}

static void add_text_of_kind(json_object *message, const char *key, ramet_part_kind kind, const ramet_part *parts,
                             size_t count) {
    SCOPED(buffer) byte_buffer *text = buffer_create();
    for (size_t i = 0; i < count; i++)
        if (parts[i].kind == kind) buffer_add(text, parts[i].text, parts[i].text_size);
    if (text->bpos) put(message, key, string_of(text));
}

static json_object *whole_choice(model_answer *answer, size_t index) {
    const ramet_result *result = answer->results[index];
    json_object *message = OBJECT({"role", string("assistant")},
                                  {"content", string_sized(result->text, result->text_size)}, {"refusal", NULL});
    add_text_of_kind(message, "reasoning_content", RAMET_PART_REASONING, result->parts, result->part_count);
    for (size_t i = 0; i < result->part_count; i++) {
        const ramet_part *part = &result->parts[i];
        if (part->kind == RAMET_PART_CALL)
            add_call(message, part->id, part->name, string_sized(part->text, part->text_size));
    }
    if (!result->text_size && member(message, "tool_calls")) put(message, "content", NULL);
    return OBJECT({"index", integer(index)}, {"message", message},
                  {"logprobs", logprobs_of(answer, result->token_ids, result->token_count, result->logprobs,
                                           result->top_logprobs)});
}

static json_object *write_whole(model_answer *answer) { return openai_whole(answer, "chat.completion", whole_choice); }

static json_object *delta_choice(size_t index, json_object *delta, json_object *logprobs) {
    return OBJECT({"index", integer(index)}, {"delta", delta}, {"logprobs", logprobs});
}

static void open_stream(model_answer *answer) {
    for (size_t i = 0; i < answer->count; i++)
        openai_send_choice(answer, CHUNK,
                           delta_choice(i, OBJECT({"role", string("assistant")}, {"content", string("")}), NULL));
}

/* Clients join every string of a call's pieces, so only the first has its id and its name. */
static void add_call_piece(json_object *delta, turn_progress *turn, const ramet_part *piece) {
    json_object *function = OBJECT({"arguments", string_sized(piece->text, piece->text_size)});
    json_object *call = OBJECT({"function", function}), *calls = member(delta, "tool_calls");
    if (piece->index >= turn->parts) {
        turn->parts = piece->index + 1;
        turn->calls++;
        put(call, "id", string(piece->id));
        put(call, "type", string("function"));
        put(function, "name", string(piece->name));
    }
    put(call, "index", integer(turn->calls - 1));
    push(calls ? calls : put(delta, "tool_calls", array()), call);
}

static void write_token(model_answer *answer, const ramet_token_event *event) {
    SCOPED(json) json_object *delta = object();
    add_text_of_kind(delta, "reasoning_content", RAMET_PART_REASONING, event->parts, event->part_count);
    if (event->text_size) put(delta, "content", string_sized(event->text, event->text_size));
    for (size_t i = 0; i < event->part_count; i++)
        if (event->parts[i].kind == RAMET_PART_CALL)
            add_call_piece(delta, &answer->progress[event->choice], &event->parts[i]);
    json_object *logprobs = logprobs_of(answer, &event->token, 1, &event->logprob, event->top_logprobs);
    if (logprobs || json_object_object_length(delta))
        openai_send_choice(answer, CHUNK, delta_choice(event->choice, share(delta), logprobs));
}

static json_object *last_choice(model_answer *answer, size_t index) {
    (void)answer;
    return delta_choice(index, object(), NULL);
}

static void close_stream(model_answer *answer) { openai_close(answer, CHUNK, last_choice); }

const dialect chat_dialect = {
    .id_prefix = "chatcmpl",
    .read = read_chat,
    .whole = write_whole,
    .error = openai_error,
    .keep_alive = OPENAI_KEEP_ALIVE,
    .open = open_stream,
    .token = write_token,
    .close = close_stream,
    .failure = openai_failure,
};
