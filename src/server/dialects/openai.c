#include "openai.h"

json_object *openai_error(const problem *found) {
    const char *type = found->status >= MHD_HTTP_INTERNAL_SERVER_ERROR ? "server_error"
                       : found->status == MHD_HTTP_TOO_MANY_REQUESTS   ? "rate_limit_error"
                                                                       : "invalid_request_error";
    bool overflow = strcmp(found->code, CODE_OVERFLOW) == 0; /* Some clients know it by these words alone. */
    SCOPED(heap)
    char *message =
        format("%s%s", overflow ? "This model's maximum context length is exceeded: " : "", found->error.message);
    return OBJECT(
        {"error", OBJECT({"message", string(message)}, {"type", string(type)},
                         {"param", string(*found->field ? found->field : NULL)}, {"code", string(found->code)})});
}

void openai_read_format(field format, field details, model_request *request) {
    if (!format.value) return;
    field type = required(at(format, "type"));
    as_choice(type, "text, json_object, json_schema");
    if (says(type, "json_schema")) read_schema(required(at(details, "schema")), request);
    else if (says(type, "json_object") && at(format, "schema").value) read_schema(at(format, "schema"), request);
    else if (says(type, "json_object")) require_json_object(format, request);
}

void openai_read_advice(field body) {
    fields_ignore(body, "user safety_identifier prompt_cache_key prompt_cache_retention");
    field_only(at(at(body, "prompt_cache_options"), "prewarm"), "false"); /* It asks for no answer. */
}

void openai_read_choices(field body, model_request *request) {
    field response_format = at(body, "response_format");
    request->choices = (size_t)as_integer(at(body, "n"), 1, MOST_CHOICES, 1);
    request->stream_usage = as_flag(at(at(body, "stream_options"), "include_usage"), false);
    read_max_tokens(either(at(body, "max_completion_tokens"), at(body, "max_tokens")), request);
    read_stops(at(body, "stop"), request);
    openai_read_format(response_format, at(response_format, "json_schema"), request);
    openai_read_advice(body);
}

static json_object *body_of(const model_answer *answer, const char *kind, json_object *choices) {
    json_object *body =
        OBJECT({"id", string(answer->id.text)}, {"object", string(kind)}, {"created", integer(answer->created)},
               {"model", string(answer->model->name)}, {"choices", choices});
    if (answer->request->stream_usage) put(body, "usage", NULL);
    return body;
}

static json_object *usage_of(const token_counts *tokens) {
    return OBJECT({"prompt_tokens", integer(tokens->prompt)}, {"completion_tokens", integer(tokens->generated)},
                  {"total_tokens", integer(tokens->prompt + tokens->generated)},
                  {"prompt_tokens_details", OBJECT({"cached_tokens", integer(tokens->cached)})},
                  {"completion_tokens_details", OBJECT({"reasoning_tokens", integer(tokens->reasoning)})});
}

void openai_send_choice(model_answer *answer, const char *kind, json_object *choice) {
    put(choice, "finish_reason", NULL);
    stream_send(answer, body_of(answer, kind, array_of(choice)));
}

static json_object *finished_choice(model_answer *answer, size_t index, choice_writer *write) {
    json_object *choice = write(answer, index);
    put(choice, "finish_reason", string(answer->results[index]->finish_reason));
    return choice;
}

json_object *openai_whole(model_answer *answer, const char *kind, choice_writer *write) {
    json_object *choices = array(), *body = body_of(answer, kind, choices);
    for (size_t i = 0; i < answer->count; i++) push(choices, finished_choice(answer, i, write));
    put(body, "usage", usage_of(&answer->tokens));
    put(body, "ramet", answer_extras(answer));
    return body;
}

void openai_close(model_answer *answer, const char *kind, choice_writer *write_last) {
    size_t chunks = answer->count + answer->request->stream_usage;
    for (size_t i = 0; i < chunks; i++) {
        json_object *choices = array(), *chunk = body_of(answer, kind, choices);
        if (i < answer->count) push(choices, finished_choice(answer, i, write_last));
        else put(chunk, "usage", usage_of(&answer->tokens));
        if (i + 1 == chunks) put(chunk, "ramet", answer_extras(answer));
        stream_send(answer, chunk);
    }
    outlet_send(&answer->exchange->outlet, NULL, "[DONE]");
}

void openai_failure(model_answer *answer, const problem *found) { stream_send(answer, openai_error(found)); }

static char *bytes_of(const model_answer *answer, ramet_token token, size_t *size) {
    char *bytes = NULL;
    ramet_tokenizer_piece(answer->model->loaded.tokenizer, token, &bytes, size, NULL);
    return must(bytes);
}

json_object *token_text(const model_answer *answer, ramet_token token) {
    size_t size = 0;
    SCOPED(library) char *bytes = bytes_of(answer, token, &size);
    if (is_utf8(bytes, size)) return string_sized(bytes, size);
    SCOPED(buffer) byte_buffer *spelled = buffer_create();
    for (size_t i = 0; i < size; i++) sprintbuf(spelled, "%s\\x%02x", i ? "" : "bytes:", (uint8_t)bytes[i]);
    return string(spelled->buf);
}

json_object *token_bytes(const model_answer *answer, ramet_token token) {
    size_t size = 0;
    SCOPED(library) char *bytes = bytes_of(answer, token, &size);
    json_object *list = array();
    for (size_t i = 0; i < size; i++) push(list, integer((uint8_t)bytes[i]));
    return list;
}

/* JSON has no infinity, and this is what OpenAI writes for it. */
json_object *logprob_value(float logprob) { return real(logprob == -INFINITY ? -9999 : logprob); }
