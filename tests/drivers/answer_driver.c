/* Reads answers as the engine would, from tokens that a test has chosen. Each line of input is a JSON object with a
 * "model", the text of a "chat", the answer's "ids", and optionally "tool_choice", "tool_name", "flags", "seed", a
 * "stop" string, a "regex" for the text, and whether the tokens "ran_out". Each line of output has the "prompt", the
 * "parts", each token's "pieces", the "text", the "reason" and the "messages"; or an "error" and its "status". With
 * "constrain" it says whether the turn's grammar "allows" the answer.
 *
 * It also scans the same text cut in other ways, and with "faults" fails each allocation in turn. It aborts if the
 * first gives other parts, or the second anything but RAMET_ERR_MEMORY. */
#include "support/faults.h"
#include "support/random.h"
#include "text/chat.h"
#include "text/grammar/matcher.h"
#include "text/parts/answer.h"
#include "text/parts/grammar.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs("not " #condition "\n", stderr), abort()))

static void add_text(json_object *object, const char *key, const char *text, size_t size) {
    json_object_object_add(object, key, text ? json_object_new_string_len(text, (int)size) : NULL);
}
static void add_word(json_object *object, const char *key, const char *word) {
    add_text(object, key, word, word ? strlen(word) : 0);
}

static json_object *describe(const ramet_part *parts, size_t count) {
    json_object *list = json_object_new_array();
    for (const ramet_part *part = parts; count--; part++) {
        json_object *object = json_object_new_object();
        add_word(object, "kind", (const char *[]){"text", "reasoning", "call"}[part->kind]);
        json_object_object_add(object, "index", json_object_new_int64(part->index));
        add_word(object, "id", part->id);
        add_word(object, "name", part->name);
        add_text(object, "text", part->text, part->text_size);
        json_object_array_add(list, object);
    }
    return list;
}

static bool same_parts(const rmt_parts *a, const rmt_parts *b) {
    bool same = rmt_parts_count(a) == rmt_parts_count(b);
    for (size_t i = 0; same && i < rmt_parts_count(a); i++) {
        ramet_part one = rmt_parts_view(a, i, 0), other = rmt_parts_view(b, i, 0);
        same = one.kind == other.kind && one.name == other.name && one.text_size == other.text_size &&
               !memcmp(one.text, other.text, one.text_size) && a->list.items[i].whole == b->list.items[i].whole;
    }
    return same;
}

static void check_other_cuts(const rmt_answer *answer, const ramet_generate_options *options) {
    const rmt_bytes *text = &answer->written;
    for (uint64_t longest = 1, seed = text->count; longest < 1 << 20; longest *= 3) {
        rmt_parts parts = {0};
        REQUIRE(rmt_stop_create(options->stop, options->stop_count, &parts.stops, NULL) == RAMET_OK);
        rmt_answer_scanner scanner = rmt_answer_scan_start(&answer->syntax, &parts, 0);
        for (size_t size = 0; size < text->count; size += 1 + test_random(&seed) % longest)
            if ((text->items[size] & 0xC0) != 0x80) rmt_answer_scan(&scanner, text->items, size, false);
        rmt_answer_scan(&scanner, text->items, text->count, true);
        REQUIRE(same_parts(&parts, &answer->parts));
        rmt_parts_free(&parts);
    }
}

static bool is_set(json_object *request, const char *key) {
    return json_object_get_boolean(rmt_json_get(request, key));
}

static ramet_status read_tokens(rmt_answer *answer, json_object *request, json_object *reply, ramet_error *err) {
    json_object *ids = rmt_json_get(request, "ids"), *pieces = json_object_new_array();
    json_object_object_add(reply, "pieces", pieces);
    for (size_t i = 0, count = json_object_array_length(ids); i <= count && !answer->parts.ended; i++) {
        ramet_token_event event = {0};
        RMT_TRY(i < count ? rmt_answer_push(answer, json_object_get_int(json_object_array_get_idx(ids, i)), err)
                          : rmt_answer_end(answer, err));
        if (!rmt_answer_tell(answer, &event)) return rmt_fail_memory(err);
        json_object_array_add(pieces, describe(event.parts, event.part_count));
    }
    ramet_part *parts = rmt_parts_copy(&answer->parts);
    if (!parts) return rmt_fail_memory(err);
    json_object_object_add(reply, "parts", describe(parts, rmt_parts_count(&answer->parts)));
    rmt_free(parts);
    add_text(reply, "text", answer->parts.text.items, answer->parts.text.count);
    add_word(reply, "stop", answer->parts.stop);
    add_word(reply, "reason", rmt_answer_reason(answer, is_set(request, "ran_out")));
    return RAMET_OK;
}

static ramet_status constrain(const rmt_answer *answer, rmt_question question, json_object *request, json_object *reply,
                              ramet_error *err) {
    ramet_grammar *own = NULL;
    rmt_matcher *matcher = NULL;
    RMT_TRY(rmt_turn_grammar(&answer->syntax, question.tokenizer, question.options->grammar, &own, err));
    const ramet_grammar *grammar = own ? own : question.options->grammar;
    ramet_status status = grammar ? rmt_matcher_create(grammar, false, &matcher, err) : RAMET_OK;
    json_object *ids = rmt_json_get(request, "ids");
    for (size_t i = 0; matcher && status == RAMET_OK && i < json_object_array_length(ids); i++)
        status = rmt_matcher_accept(matcher, json_object_get_int(json_object_array_get_idx(ids, i)), err);
    bool allows = status == RAMET_OK && (!matcher || rmt_matcher_is_complete(matcher));
    json_object_object_add(reply, "allows", json_object_new_boolean(allows));
    rmt_matcher_free(matcher);
    ramet_grammar_free(own);
    return status == RAMET_ERR_ARGUMENT ? RAMET_OK : status;
}

static ramet_status record(const rmt_answer *answer, json_object *reply, ramet_error *err) {
    ramet_messages *messages = NULL;
    char *json = NULL;
    RMT_TRY(ramet_messages_create(&messages, err));
    ramet_status status = ramet_messages_add(messages, "assistant", "", err);
    if (status == RAMET_OK) status = rmt_parts_record(&answer->parts, messages, err);
    if (status == RAMET_OK) status = ramet_messages_json(messages, &json, err);
    add_word(reply, "messages", json);
    ramet_free(json);
    ramet_messages_free(messages);
    return status;
}

static ramet_status run(rmt_question question, json_object *request, json_object *reply, ramet_error *err) {
    char *text = NULL;
    ramet_token *prompt = NULL;
    RMT_TRY(ramet_tokenizer_render(question.tokenizer, question.messages, 0, &text, NULL, &prompt,
                                   &question.prompt_size, err));
    add_word(reply, "prompt", text);
    question.prompt = prompt;
    rmt_answer answer = {0};
    ramet_status status = rmt_answer_open(&answer, &question, err);
    if (status == RAMET_OK && is_set(request, "constrain")) status = constrain(&answer, question, request, reply, err);
    if (status == RAMET_OK) status = read_tokens(&answer, request, reply, err);
    if (status == RAMET_OK) status = record(&answer, reply, err);
    if (status == RAMET_OK && !is_set(request, "faults")) check_other_cuts(&answer, question.options);
    rmt_answer_free(&answer);
    ramet_free(prompt);
    ramet_free(text);
    return status;
}

static ramet_status serve(json_object *request, json_object *reply, ramet_error *err) {
    const char *chat = rmt_json_text(request, "chat"), *stop = rmt_json_text(request, "stop");
    ramet_generate_options options = RAMET_GENERATE_OPTIONS_INIT;
    options.flags = (uint32_t)json_object_get_int(rmt_json_get(request, "flags"));
    options.seed = json_object_get_int64(rmt_json_get(request, "seed"));
    options.tool_choice = rmt_json_text(request, "tool_choice");
    options.tool_name = rmt_json_text(request, "tool_name");
    options.stop = &stop;
    options.stop_count = stop != NULL;

    ramet_tokenizer *tokenizer = NULL;
    ramet_messages *messages = NULL;
    ramet_status status = ramet_tokenizer_open(rmt_json_text(request, "model"), &tokenizer, err);
    if (status == RAMET_OK) status = ramet_messages_parse(chat, strlen(chat), &messages, err);
    const char *regex = rmt_json_text(request, "regex");
    ramet_grammar *grammar = NULL;
    if (status == RAMET_OK && regex)
        status = ramet_grammar_compile(tokenizer, RAMET_GRAMMAR_REGEX, regex, strlen(regex), &grammar, err);
    options.grammar = grammar;
    rmt_question question = {.tokenizer = tokenizer, .options = &options, .messages = messages};
    for (long n = 0; status == RAMET_OK; n++) {
        if (is_set(request, "faults")) test_fail_allocation(n);
        status = run(question, request, reply, err);
        if (!is_set(request, "faults") || !test_allocation_failed()) break;
        REQUIRE(status == RAMET_ERR_MEMORY);
        json_object_object_add(reply, "faults", json_object_new_int64(n + 1));
        status = RAMET_OK;
    }
    ramet_messages_free(messages);
    ramet_grammar_free(grammar);
    ramet_tokenizer_close(tokenizer);
    return status;
}

int main(void) {
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        ramet_error err;
        json_object *request = json_tokener_parse(line), *reply = json_object_new_object();
        ramet_status status = serve(request, reply, &err);
        add_word(reply, "status", ramet_status_name(status));
        add_word(reply, "error", status == RAMET_OK ? NULL : err.message);
        puts(json_object_to_json_string_ext(reply, JSON_C_TO_STRING_PLAIN));
        fflush(stdout);
        json_object_put(reply);
        json_object_put(request);
    }
    free(line);
    return 0;
}
