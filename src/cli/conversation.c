#include "conversation.h"

#include "files.h"
#include "interrupt.h"
#include "output.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

ramet_status conversation_open(const loaded_model *loaded, const char *path, ramet_session *session, ramet_error *err) {
    SCOPED(new_file) new_file trial = {0};
    if (path) TRY(new_file_open(path, &trial, err));
    if (!path || (access(path, F_OK) != 0 && errno == ENOENT))
        return ramet_session_create(loaded->engine, &loaded->sessions, session, err);
    return ramet_session_load(loaded->engine, path, 0, &loaded->sessions, session, err);
}

/* Through JSON, which keeps the fields that the accessors do not show, such as tool calls. */
static ramet_status replace_system(const ramet_messages *old, const char *system, ramet_messages **messages,
                                   ramet_error *err) {
    SCOPED(library) char *old_json = NULL;
    TRY(ramet_messages_json(old, &old_json, err));
    SCOPED(json) json_object *old_list = must(parse_json(old_json, NULL));
    SCOPED(json) json_object *list = must(json_object_new_array());
    if (*system) {
        json_object *message = report_create();
        report_text(message, "role", "system");
        report_text(message, "content", system);
        json_object_array_add(list, message);
    }
    const char *first_role = ramet_messages_role(old, 0);
    for (size_t i = first_role && strcmp(first_role, "system") == 0; i < ramet_messages_count(old); i++)
        json_object_array_add(list, json_object_get(json_object_array_get_idx(old_list, i)));
    const char *json = json_object_to_json_string(list);
    return ramet_messages_parse(json, strlen(json), messages, err);
}

ramet_status conversation_messages(ramet_session session, const char *system, ramet_messages **messages,
                                   ramet_error *err) {
    SCOPED(messages) ramet_messages *held = NULL;
    size_t tokens = 0;
    TRY(ramet_session_messages(session, &held, err));
    TRY(ramet_session_token_count(session, &tokens, err));
    if (tokens && !ramet_messages_count(held))
        return fail(err, RAMET_ERR_FORMAT, "the session holds plain text and no chat; 'run --raw' continues it");
    return system ? replace_system(held, system, messages, err) : ramet_session_messages(session, messages, err);
}

json_object *conversation_calls(const ramet_result *result) {
    json_object *calls = must(json_object_new_array());
    for (const ramet_part *part = result->parts; part < result->parts + result->part_count; part++) {
        if (!(part->flags & RAMET_PART_WHOLE)) continue;
        json_object *call = report_create();
        report_text(call, "id", part->id);
        report_text(call, "name", part->name);
        json_object_object_add(call, "arguments", must(parse_json(part->text, NULL)));
        json_object_array_add(calls, call);
    }
    return calls;
}

static void end_reasoning(bool *is_reasoning) {
    if (*is_reasoning) fputs("\n\n", stderr);
    *is_reasoning = false;
}

static bool print_token(void *is_reasoning, const ramet_token_event *event) {
    for (const ramet_part *piece = event->parts; piece < event->parts + event->part_count; piece++) {
        if (piece->kind == RAMET_PART_REASONING) *(bool *)is_reasoning = true;
        else end_reasoning(is_reasoning);
        if (!piece->name) output_text(piece->kind == RAMET_PART_TEXT ? stdout : stderr, piece->text, piece->text_size);
    }
    return output_flush() == 0 && !interrupted();
}

static void print_calls(const ramet_result *result) {
    SCOPED(json) json_object *calls = conversation_calls(result);
    if (result->text_size || !json_object_array_length(calls)) output_line(stdout, "%s", "");
    for (size_t i = 0; i < json_object_array_length(calls); i++)
        report_print(json_object_array_get_idx(calls, i), true);
}

ramet_status conversation_turn(ramet_session session, const ramet_messages *messages, const answer_terms *terms,
                               bool stream, ramet_result **result, ramet_error *err) {
    SCOPED(messages) ramet_messages *with_tools = NULL;
    if (terms->tools.bytes) TRY(terms_add_tools(terms, messages, &with_tools, err));
    SCOPED(watch) interrupt_watch watch = {0};
    TRY(interrupt_watch_start(&watch, &session, 1, err));
    bool is_reasoning = false;
    ramet_generate_options options = terms->options;
    options.on_token = stream ? print_token : NULL;
    options.user = &is_reasoning;
    TRY(messages ? ramet_session_chat(session, with_tools ? with_tools : messages, &options, result, err)
                 : ramet_session_generate(session, &options, result, err));
    end_reasoning(&is_reasoning);
    if (stream) print_calls(*result);
    return RAMET_OK;
}

char *conversation_figures(const ramet_result *result) {
    SCOPED(heap) char *guesses = format("; %zu of %zu guesses kept", result->accepted_tokens, result->proposed_tokens);
    return format("prompt: %zu tokens (%zu cached) in %.2f s\nanswer: %zu tokens at %.1f/s (%s)%s; seed %" PRId64,
                  result->prompt_tokens, result->cached_tokens, result->prefill_seconds, result->token_count,
                  result->decode_tokens_per_second, result->finish_reason, result->proposed_tokens ? guesses : "",
                  result->seed);
}
