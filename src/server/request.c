#include "request.h"

#include "dialects/dialect.h"
#include "routes.h"
#include "transcript.h"

#include <stdlib.h>

enum { MOST_STOPS = 64, MOST_STOP_BYTES = 1024, MOST_PRIORITY = 1000, MOST_COPIED_BYTES = 16 << 20 };

void release_request(const model_request *request) {
    release_reader(&request->reader);
    json_object_put(request->messages);
    json_object_put(request->tools);
    json_object_put(request->variables);
    json_object_put(request->prompts);
    json_object_put(request->dialect_state);
    free((void *)request->options.stop);
    free((void *)request->options.logit_bias);
}

json_object *read_token_ids(field list) {
    for (size_t i = 0; i < as_length(list); i++) as_integer(item(list, i), 0, INT32_MAX, 0);
    return list.value;
}

ramet_token *tokens_of(json_object *list) {
    ramet_token *ids = must(calloc(length_of(list) + 1, sizeof *ids));
    for (size_t i = 0; i < length_of(list); i++) ids[i] = json_object_get_int(item_of(list, i));
    return ids;
}

void read_max_tokens(field limit, model_request *request) {
    request->options.max_tokens = as_integer(limit, RAMET_UNSET, INT64_MAX, request->options.max_tokens);
}

void read_stops(field stops, model_request *request) {
    size_t count = is_string(stops) ? 1 : as_length(stops);
    if (count > MOST_STOPS) {
        field_refuse(stops, "has %zu strings; the limit is %d", count, MOST_STOPS);
        return;
    }
    const char **texts = must(calloc(count + 1, sizeof *texts));
    request->options.stop = texts;
    for (size_t i = 0; i < count; i++) {
        field stop = is_string(stops) ? stops : item(stops, i);
        const char *text = as_text(stop);
        if (text && strlen(text) > MOST_STOP_BYTES)
            field_refuse(stop, "is longer than the limit of %d bytes", MOST_STOP_BYTES);
        if (text && *text) texts[request->options.stop_count++] = text;
    }
}

static void set_grammar(field asking, ramet_grammar_kind kind, const char *source, model_request *request) {
    if (!asking.value) return;
    if (request->grammar) field_refuse(asking, "is a second format for the answer; give one");
    request->grammar_kind = kind;
    request->grammar = source;
}

void read_schema(field schema, model_request *request) {
    set_grammar(schema, RAMET_GRAMMAR_SCHEMA, json_text(as_object(schema)), request);
}

void require_json_object(field asking, model_request *request) {
    set_grammar(asking, RAMET_GRAMMAR_SCHEMA, "{\"type\": \"object\"}", request);
}

void read_effort(field effort, model_request *request) {
    if (says(effort, "none")) put(request->variables, "enable_thinking", boolean(false));
    else if (as_text(effort)) put(request->variables, "reasoning_effort", share(effort.value));
}

void read_parallel_calls(bool allowed, model_request *request) {
    if (!allowed) request->options.flags |= RAMET_GENERATE_ONE_CALL;
}

static void read_bias(field bias, ramet_generate_options *options) {
    if (!as_object(bias)) return;
    ramet_token_value *values = must(calloc((size_t)json_object_object_length(bias.value) + 1, sizeof *values));
    options->logit_bias = values;
    json_object_iter entry;
    json_object_object_foreachC(bias.value, entry) {
        char *end = NULL;
        long id = strtol(entry.key, &end, 10);
        if (end == entry.key || *end || id < 0 || id > INT32_MAX)
            field_refuse(bias, "must have token ids for its keys");
        values[options->logit_bias_count++] = (ramet_token_value){(ramet_token)id, as_real(at(bias, entry.key), 0)};
    }
}

/* The library checks the ranges of the real numbers. */
static void read_sampling(field body, ramet_generate_options *options) {
    options->temperature = as_real(at(body, "temperature"), RAMET_UNSET_REAL);
    options->top_k = (int32_t)as_integer(at(body, "top_k"), RAMET_UNSET, INT32_MAX, RAMET_UNSET);
    options->top_p = as_real(at(body, "top_p"), RAMET_UNSET_REAL);
    options->min_p = as_real(at(body, "min_p"), RAMET_UNSET_REAL);
    options->typical_p = as_real(at(body, "typical_p"), RAMET_UNSET_REAL);
    options->repetition_penalty =
        as_real(either(at(body, "repetition_penalty"), at(body, "repeat_penalty")), RAMET_UNSET_REAL);
    options->frequency_penalty = as_real(at(body, "frequency_penalty"), 0);
    options->presence_penalty = as_real(at(body, "presence_penalty"), 0);
    options->seed = as_integer(at(body, "seed"), -INT64_MAX, INT64_MAX, RAMET_UNSET);
    if (options->seed != RAMET_UNSET) options->seed &= INT64_MAX; /* OpenAI's seeds may be negative. */
    if (as_flag(at(body, "ignore_eos"), false)) options->flags |= RAMET_GENERATE_IGNORE_END;
    read_bias(at(body, "logit_bias"), options);
}

static void read_grammars(field body, model_request *request) {
    field regex = at(body, "regex"), choices = at(body, "choices"), gbnf = at(body, "grammar");
    read_schema(either(at(body, "schema"), at(body, "json_schema")), request);
    set_grammar(regex, RAMET_GRAMMAR_REGEX, as_text(regex), request);
    set_grammar(choices, RAMET_GRAMMAR_CHOICES, as_length(choices) ? json_text(choices.value) : "[]", request);
    set_grammar(gbnf, RAMET_GRAMMAR_GBNF, as_text(gbnf), request);
}

static void read_variables(field given, model_request *request) {
    field_only(at(given, "messages"), "null"); /* The request's own would replace these two. */
    field_only(at(given, "tools"), "null");
    json_object_iter entry;
    if (as_object(given))
        json_object_object_foreachC(given.value, entry) put(request->variables, entry.key, share(entry.val));
}

static void read_common(field body, const http_server *server, model_request *request) {
    ramet_generate_options *options = &request->options;
    request->model = as_text(at(body, "model"));
    request->stream = as_flag(at(body, "stream"), false);
    request->append = as_flag(at(body, "append"), false);
    options->priority = (int32_t)as_integer(at(body, "priority"), -MOST_PRIORITY, MOST_PRIORITY, 0);
    if (server->tenants.count > 1 && options->priority > 0) options->priority = 0; /* None may push the others aside. */
    options->flags |= server->line->generating.flags;
    read_sampling(body, options);
    read_grammars(body, request);
    read_variables(at(body, "chat_template_kwargs"), request);
    fields_ignore(body, "metadata service_tier cache_control cache_prompt keep_alive");
}

/* The library parses the arguments of calls, which the body may hold as strings. */
static void measure_arguments(const json_object *messages, json_extent *total) {
    for (size_t i = 0; i < length_of(messages); i++) {
        json_object *calls = member(item_of(messages, i), "tool_calls");
        for (size_t k = 0; json_object_is_type(calls, json_type_array) && k < length_of(calls); k++) {
            const char *arguments = member_text(member(item_of(calls, k), "function"), "arguments");
            if (arguments) json_measure(arguments, strlen(arguments), total);
        }
    }
}

/* Each choice has a copy of its own of a conversation or an echo, so the limits of a body hold for all together. */
static ramet_status check_copies(const char *text, const json_object *messages, size_t copies, ramet_error *err) {
    const char *subject = copies > 1 ? "the prompt, counted once for each of 'n'," : "the prompt";
    size_t size = strlen(text);
    if (copies > 1 && size * copies > MOST_COPIED_BYTES)
        return fail(err, RAMET_ERR_LIMIT, "%s has %zu bytes; the limit is %d", subject, size * copies,
                    MOST_COPIED_BYTES);
    json_extent one = {0};
    json_measure(text, size, &one);
    measure_arguments(messages, &one);
    return json_check_extent((json_extent){one.containers * copies, one.values * copies}, subject, err);
}

ramet_status request_read(http_exchange *exchange, model_request *request, ramet_error *err) {
    const dialect *spoken = exchange->route->dialect;
    *request = (model_request){.messages = array(),
                               .tools = array(),
                               .variables = object(),
                               .choices = 1,
                               .options = RAMET_GENERATE_OPTIONS_INIT};
    field body = fields_open(&request->reader, exchange->body);
    spoken->read(body, request);
    read_common(body, exchange->server, request);
    TRY(fields_close(body, err));
    if (request->echo) TRY(check_copies(json_text(request->prompts), NULL, request->choices, err));
    if (spoken->recall) TRY(spoken->recall(exchange, request, err));
    join_texts(request->messages);
    if (request->prompts || length_of(request->messages)) return RAMET_OK;
    return fail(err, RAMET_ERR_ARGUMENT, "'messages' is empty, so there is nothing to answer");
}

ramet_status request_conversation(const model_request *request, json_object *earlier, ramet_messages **out,
                                  ramet_error *err) {
    json_object *messages = put(request->variables, "messages", array());
    for (size_t i = 0; i < length_of(earlier); i++) push(messages, share(item_of(earlier, i)));
    for (size_t i = 0; i < length_of(request->messages); i++) push(messages, share(item_of(request->messages, i)));
    if (length_of(request->tools)) put(request->variables, "tools", share(request->tools));
    const char *text = json_text(request->variables);
    TRY(check_copies(text, messages, request->choices, err));
    return ramet_messages_parse(text, strlen(text), out, err);
}

uint32_t request_text_flags(const model_request *request) {
    return request->options.flags & (RAMET_TEXT_ALLOW_CONTROL | RAMET_TEXT_CONTINUE);
}

ramet_status request_count_tokens(const model_request *request, const served_model *model,
                                  const ramet_messages *conversation, size_t *count, ramet_error *err) {
    SCOPED(library) ramet_token *ids = NULL;
    uint32_t flags = request_text_flags(request);
    return ramet_tokenizer_render(model->loaded.tokenizer, conversation, flags, NULL, NULL, &ids, count, err);
}
