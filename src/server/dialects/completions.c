/* OpenAI's completions: plain text, and the log-probabilities of prompts by which models are evaluated. */
#include "openai.h"

#define KIND "text_completion"
enum { DEFAULT_TOKENS = 16 };

/* ---- Reading ---- */

static void read_prompt(field prompt, json_object *prompts) {
    push(prompts, share(is_array(prompt) ? read_token_ids(prompt) : as_string(prompt)));
}

static void read_completion(field body, model_request *request) {
    field prompt = required(at(body, "prompt")), best_of = at(body, "best_of");
    bool several = is_array(prompt) && as_length(prompt) && (is_string(item(prompt, 0)) || is_array(item(prompt, 0)));
    request->prompts = array();
    for (size_t i = 0; i < (several ? as_length(prompt) : 1); i++)
        read_prompt(several ? item(prompt, i) : prompt, request->prompts);

    ramet_generate_options *options = &request->options;
    options->max_tokens = DEFAULT_TOKENS;
    openai_read_choices(body, request);
    if (length_of(request->prompts) * request->choices > MOST_ANSWERS)
        field_refuse(prompt, "and 'n' ask for more than the limit of %d answers", MOST_ANSWERS);
    options->logprobs = (int32_t)as_integer(at(body, "logprobs"), 0, MOST_TOP_LOGPROBS, RAMET_UNSET);
    request->echo = as_flag(at(body, "echo"), false);
    if (request->echo && options->logprobs != RAMET_UNSET) options->flags |= RAMET_GENERATE_SCORE_PROMPT;
    if (as_integer(best_of, 1, MOST_CHOICES, 1) > (int64_t)request->choices)
        field_refuse(best_of, "is not supported above 'n'");
    field_only(at(body, "suffix"), "\"\"");
}

/* ---- Writing ---- */

/* Null unless they were asked for. */
static json_object *begin_logprobs(const model_answer *answer) {
    if (answer->request->options.logprobs == RAMET_UNSET) return NULL;
    return OBJECT({"tokens", array()}, {"token_logprobs", array()}, {"top_logprobs", array()},
                  {"text_offset", array()});
}

static void add_likely(const model_answer *answer, json_object *likeliest, ramet_token_value scored) {
    SCOPED(json) json_object *text = token_text(answer, scored.token);
    const char *key = json_object_get_string_len(text) == 1 && !*json_object_get_string(text)
                          ? "bytes:\\x00"
                          : json_object_get_string(text);
    if (!member(likeliest, key)) put(likeliest, key, logprob_value(scored.value));
}

static size_t characters_begun(const model_answer *answer, ramet_token token) {
    SCOPED(json) json_object *bytes = token_bytes(answer, token);
    size_t count = 0;
    for (size_t i = 0; i < length_of(bytes); i++) count += (json_object_get_int(item_of(bytes, i)) & 0xC0) != 0x80;
    return count;
}

/* A prompt's first token has a NaN, and nulls are written for it. */
static void add_logprobs(model_answer *answer, size_t index, json_object *lists, const ramet_token *ids, size_t count,
                         const float *logprobs, const ramet_token_value *top) {
    size_t top_count = (size_t)answer->request->options.logprobs, *offset = &answer->progress[index].characters;
    for (size_t i = 0; lists && i < count; i++) {
        push(member(lists, "tokens"), token_text(answer, ids[i]));
        push(member(lists, "token_logprobs"), logprob_value(logprobs[i]));
        push(member(lists, "text_offset"), integer(*offset));
        *offset += characters_begun(answer, ids[i]);
        json_object *likeliest = push(member(lists, "top_logprobs"), isnan(logprobs[i]) ? NULL : object());
        for (size_t k = 0; likeliest && k < top_count; k++) add_likely(answer, likeliest, top[i * top_count + k]);
        if (likeliest) add_likely(answer, likeliest, (ramet_token_value){ids[i], logprobs[i]});
    }
}

/* A text is echoed as it came, without any BOS that its tokens have. */
static void add_echo(const model_answer *answer, size_t index, byte_buffer *text) {
    json_object *prompt = item_of(answer->request->prompts, index / answer->request->choices);
    if (json_object_is_type(prompt, json_type_string)) {
        buffer_add(text, json_object_get_string(prompt), (size_t)json_object_get_string_len(prompt));
        return;
    }
    SCOPED(heap) ramet_token *ids = tokens_of(prompt);
    SCOPED(library) char *decoded = NULL;
    size_t size = 0;
    if (ramet_tokenizer_decode(answer->model->loaded.tokenizer, ids, length_of(prompt), 0, &decoded, &size, NULL) ==
        RAMET_OK)
        buffer_add(text, decoded, size);
}

static json_object *choice_of(size_t index, const char *text, size_t size, json_object *logprobs) {
    return OBJECT({"index", integer(index)}, {"text", string_sized(text, size)}, {"logprobs", logprobs});
}

static json_object *whole_choice(model_answer *answer, size_t index) {
    const ramet_result *result = answer->results[index];
    SCOPED(buffer) byte_buffer *text = buffer_create();
    SCOPED(library) ramet_token *history = NULL;
    json_object *logprobs = begin_logprobs(answer);
    if (answer->request->echo) add_echo(answer, index, text);
    buffer_add(text, result->text, result->text_size);
    if (result->prompt_logprobs &&
        ramet_session_tokens(answer->sessions[index], &history, &(size_t){0}, NULL) == RAMET_OK)
        add_logprobs(answer, index, logprobs, history, result->prompt_tokens, result->prompt_logprobs,
                     result->prompt_top_logprobs);
    add_logprobs(answer, index, logprobs, result->token_ids, result->token_count, result->logprobs,
                 result->top_logprobs);
    return choice_of(index, text->buf, (size_t)text->bpos, logprobs);
}

static json_object *write_whole(model_answer *answer) { return openai_whole(answer, KIND, whole_choice); }

/* A prompt's log-probabilities come first in the stream and last from the library, so all of it waits for them. */
static bool waits_for_the_end(const model_answer *answer) {
    return answer->request->options.flags & RAMET_GENERATE_SCORE_PROMPT;
}

static void open_stream(model_answer *answer) {
    for (size_t i = 0; answer->request->echo && !waits_for_the_end(answer) && i < answer->count; i++) {
        SCOPED(buffer) byte_buffer *text = buffer_create();
        add_echo(answer, i, text);
        openai_send_choice(answer, KIND, choice_of(i, text->buf, (size_t)text->bpos, NULL));
    }
}

static void write_token(model_answer *answer, const ramet_token_event *event) {
    if (waits_for_the_end(answer)) return;
    json_object *logprobs = begin_logprobs(answer);
    add_logprobs(answer, event->choice, logprobs, &event->token, 1, &event->logprob, event->top_logprobs);
    if (logprobs || event->text_size)
        openai_send_choice(answer, KIND, choice_of(event->choice, event->text, event->text_size, logprobs));
}

static json_object *last_choice(model_answer *answer, size_t index) {
    return waits_for_the_end(answer) ? whole_choice(answer, index) : choice_of(index, "", 0, NULL);
}

static void close_stream(model_answer *answer) { openai_close(answer, KIND, last_choice); }

const dialect completions_dialect = {
    .id_prefix = "cmpl",
    .read = read_completion,
    .whole = write_whole,
    .error = openai_error,
    .keep_alive = OPENAI_KEEP_ALIVE,
    .open = open_stream,
    .token = write_token,
    .close = close_stream,
    .failure = openai_failure,
};
