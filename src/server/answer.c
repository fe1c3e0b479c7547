#include "answer.h"

#include "dialects/dialect.h"
#include "grammars.h"
#include "guards.h"
#include "routes.h"
#include "transcript.h"

#include <stdlib.h>
#include <sys/param.h>

enum { MOST_HELD_LOGPROBS = 1000000 }; /* As JSON, each takes up to a kilobyte until it is written. */

static void release_answer(model_answer *answer) {
    for (size_t i = 0; i < answer->count; i++) {
        ramet_result_free(answer->results[i]);
        release_session(&answer->sessions[i]);
    }
    free(answer->results);
    free(answer->sessions);
    free(answer->progress);
    printbuf_free(answer->open_text);
    release_copy(&answer->stored);
}

/* ---- Before the turns ---- */

static ramet_status find_model(model_answer *answer, ramet_error *err) {
    const model_request *request = answer->request;
    const char *id = exchange_header(answer->exchange, "X-Session-Id");
    TRY(models_find(&answer->exchange->server->models, request->model, MODEL_TO_GENERATE, &answer->model, err));
    if (!id)
        return request->append ? fail(err, RAMET_ERR_ARGUMENT, "'append' needs the header X-Session-Id") : RAMET_OK;
    if (request->choices > 1 || length_of(request->prompts) > 1)
        return fail(err, RAMET_ERR_ARGUMENT, "'%s' asks for several answers, and a session holds one; fork it for each",
                    request->choices > 1 ? "n" : "prompt");
    TRY(store_get(answer->exchange, SESSION_PREFIX, id, STORE_TO_CHANGE, &answer->stored, err));
    if (request->model && answer->model != answer->stored.model)
        return fail(err, RAMET_ERR_ARGUMENT, "'model' is not the session's, which is '%s'", answer->stored.model->name);
    answer->model = answer->stored.model;
    return RAMET_OK;
}

static ramet_status pose_prompt(const model_answer *answer, json_object *prompt, ramet_session session,
                                ramet_error *err) {
    bool append = answer->request->append;
    if (!json_object_is_type(prompt, json_type_string)) {
        SCOPED(heap) ramet_token *ids = tokens_of(prompt);
        return (append ? ramet_session_append : ramet_session_replace)(session, ids, length_of(prompt), err);
    }
    const char *text = json_object_get_string(prompt);
    size_t size = (size_t)json_object_get_string_len(prompt), count = 0;
    if (append) return ramet_session_append_text(session, text, size, 0, err);
    SCOPED(library) ramet_token *ids = NULL;
    TRY(ramet_tokenizer_encode(answer->model->loaded.tokenizer, text, size, 0, &ids, &count, err));
    return ramet_session_replace(session, ids, count, err);
}

static ramet_status open_prompt(const model_answer *answer, size_t index, ramet_session session, ramet_error *err) {
    size_t count = 0;
    TRY(pose_prompt(answer, item_of(answer->request->prompts, index), session, err));
    TRY(ramet_session_token_count(session, &count, err));
    return count ? RAMET_OK : fail(err, RAMET_ERR_ARGUMENT, "'prompt' is empty, so there is nothing to continue");
}

static ramet_status open_sessions(model_answer *answer, size_t count, ramet_error *err) {
    const model_request *request = answer->request;
    ramet_session_options options = session_options(answer->model, answer->exchange->tenant);
    ramet_session *sessions = answer->sessions = must(calloc(count, sizeof *sessions));
    answer->progress = must(calloc(count, sizeof *answer->progress));
    answer->results = must(calloc(count, sizeof *answer->results));
    answer->count = count;
    for (size_t i = 0; i < count; i += request->choices) {
        if (answer->stored.reserved) TRY(ramet_session_fork(answer->stored.session, RAMET_AT_END, &sessions[i], err));
        else TRY(ramet_session_create(answer->model->loaded.engine, &options, &sessions[i], err));
        if (request->prompts) TRY(open_prompt(answer, i / request->choices, sessions[i], err));
        for (size_t k = 1; k < request->choices; k++)
            TRY(ramet_session_fork(sessions[i], RAMET_AT_END, &sessions[i + k], err));
    }
    return RAMET_OK;
}

static ramet_status build_conversation(const model_answer *answer, ramet_messages **conversation, ramet_error *err) {
    SCOPED(json) json_object *earlier = NULL;
    if (answer->request->append) TRY(transcript_of_session(answer->sessions[0], &earlier, err));
    return request_conversation(answer->request, earlier, conversation, err);
}

/* ---- The turns ---- */

static bool may_go_on(model_answer *answer, size_t new_tokens) {
    const model_request *request = answer->request;
    bool held = !request->stream || request->options.flags & RAMET_GENERATE_SCORE_PROMPT;
    if (held && request->options.logprobs != RAMET_UNSET)
        answer->held_logprobs += new_tokens * ((size_t)request->options.logprobs + 1);
    return answer->held_logprobs <= MOST_HELD_LOGPROBS && !outlet_client_left(&answer->exchange->outlet);
}

static bool on_prompt(void *user, const ramet_prompt_event *event) {
    model_answer *answer = user;
    if (!answer->streaming) answer->tokens.prompt = event->prompt_tokens;
    stream_open(answer);
    bool is_scored = answer->request->options.flags & RAMET_GENERATE_SCORE_PROMPT;
    return may_go_on(answer, is_scored && !event->done_tokens ? event->prompt_tokens : 0);
}

static bool on_token(void *user, const ramet_token_event *event) {
    model_answer *answer = user;
    turn_progress *turn = &answer->progress[event->choice];
    double now = seconds_now(), since = turn->tokens ? turn->last_token_at : answer->exchange->began;
    metrics_time(answer->exchange->server, answer->model, turn->tokens ? LATENCY_NEXT_TOKEN : LATENCY_FIRST_TOKEN,
                 now - since);
    stream_open(answer);
    if (answer->streaming) answer->dialect->token(answer, event);
    turn->last_token_at = now;
    turn->tokens++;
    return may_go_on(answer, 1);
}

static ramet_status run_turns(model_answer *answer, ramet_messages *conversation, const ramet_grammar *grammar,
                              ramet_error *err) {
    ramet_generate_options options = answer->request->options;
    options.grammar = grammar;
    options.on_prompt = on_prompt;
    options.on_token = on_token;
    options.user = answer;
    SCOPED(heap) ramet_outcome *outcomes = must(calloc(answer->count, sizeof *outcomes));
    SCOPED(heap) ramet_messages **asked = must(calloc(answer->count, sizeof(ramet_messages *)));
    for (size_t i = 0; i < answer->count; i++) asked[i] = conversation;
    outlet *link = &answer->exchange->outlet;
    outlet_watch(link, answer->sessions, answer->count);
    ramet_status status =
        conversation
            ? ramet_batch_chat(answer->sessions, answer->count, asked, &options, answer->results, outcomes, err)
            : ramet_batch_generate(answer->sessions, answer->count, &options, answer->results, outcomes, err);
    outlet_watch(link, NULL, 0);
    for (size_t i = 0; status == RAMET_OK && i < answer->count; i++)
        if ((status = outcomes[i].status) != RAMET_OK) *err = outcomes[i].error;
    return status;
}

/* A prompt counts once, however many choices it has; and as cached as far as none of them computed it. */
static void count_tokens(model_answer *answer) {
    token_counts *tokens = &answer->tokens;
    *tokens = (token_counts){0};
    for (size_t first = 0; first < answer->count; first += answer->request->choices) {
        size_t cached = SIZE_MAX;
        for (size_t i = first; i < first + answer->request->choices; i++) {
            cached = MIN(cached, answer->results[i]->cached_tokens);
            tokens->generated += answer->results[i]->token_count;
            tokens->reasoning += answer->results[i]->reasoning_tokens;
            tokens->proposed += answer->results[i]->proposed_tokens;
            tokens->accepted += answer->results[i]->accepted_tokens;
        }
        tokens->prompt += answer->results[first]->prompt_tokens;
        tokens->cached += cached;
    }
    metrics_count_tokens(answer->exchange->server, answer->model, tokens);
    put(answer->exchange->record, "prompt_tokens", integer(tokens->prompt));
    put(answer->exchange->record, "cached_tokens", integer(tokens->cached));
    put(answer->exchange->record, "generated_tokens", integer(tokens->generated));
}

/* In the words from which coding agents read how much they must drop. */
static void word_overflow(const model_answer *answer, const ramet_messages *conversation, ramet_error *err) {
    size_t count = 0, most = answer->model->loaded.info->context - 1;
    if (request_count_tokens(answer->request, answer->model, conversation, &count, NULL) == RAMET_OK && count > most)
        write_error(err, "%zu tokens > %zu maximum, in a context of %zu", count, most, most + 1);
}

static ramet_status generate(model_answer *answer, ramet_error *err) {
    const model_request *request = answer->request;
    http_exchange *exchange = answer->exchange;
    SCOPED(place) queue_place place = {0};
    SCOPED(messages) ramet_messages *conversation = NULL;
    SCOPED(grammar) shared_grammar *grammar = NULL;
    size_t count = request->choices * MAX(1, length_of(request->prompts));
    TRY(guard_queue(exchange, count, &place, err));
    TRY(open_sessions(answer, count, err));
    if (!request->prompts) TRY(build_conversation(answer, &conversation, err));
    if (request->grammar)
        TRY(grammars_find(exchange, answer->model, request->grammar_kind, request->grammar, &grammar, err));
    ramet_status status = run_turns(answer, conversation, grammar ? grammar->compiled : NULL, err);
    if (status == RAMET_ERR_CONTEXT && conversation) word_overflow(answer, conversation, err);
    if (status == RAMET_OK) count_tokens(answer);
    if (answer->held_logprobs > MOST_HELD_LOGPROBS)
        return fail(err, RAMET_ERR_LIMIT,
                    "'logprobs' asks for more than the limit of %d log-probabilities in one piece", MOST_HELD_LOGPROBS);
    if (!outlet_client_left(&exchange->outlet)) return status;
    return fail(err, RAMET_ERR_CANCELLED, "the client has left");
}

/* ---- After the turns ---- */

static ramet_status commit_turn(model_answer *answer, ramet_error *err) {
    session_copy *stored = &answer->stored;
    release_session(&stored->session);
    TRY(ramet_session_fork(answer->sessions[0], RAMET_AT_END, &stored->session, err));
    TRY(store_commit(stored, err));
    if (!answer->streaming) reply_revision(stored);
    return RAMET_OK;
}

/* The response goes first: it can be taken back if the turn fails, and a turn cannot. */
static ramet_status keep(model_answer *answer, ramet_error *err) {
    const dialect *spoken = answer->dialect;
    if (spoken->remember) TRY(spoken->remember(answer, err));
    ramet_status status = answer->stored.reserved ? commit_turn(answer, err) : RAMET_OK;
    if (status != RAMET_OK && spoken->remember)
        store_delete(answer->exchange, spoken->id_prefix, answer->id.text, &(ramet_error){0});
    return status;
}

json_object *answer_extras(const model_answer *answer) {
    const ramet_result *first = answer->results[0];
    json_object *extras = OBJECT(
        {"seed", integer((uint64_t)first->seed)}, {"prefill_seconds", real(first->prefill_seconds)},
        {"decode_tokens_per_second", real(first->decode_tokens_per_second)},
        {"proposed_tokens", integer(answer->tokens.proposed)}, {"accepted_tokens", integer(answer->tokens.accepted)});
    if (answer->stored.revision)
        put(extras, "session",
            OBJECT({"id", string(answer->stored.id.text)}, {"revision", integer(answer->stored.revision)},
                   {"token_count", integer(first->prompt_tokens + first->token_count)}));
    return extras;
}

static ramet_status run(model_answer *answer, ramet_error *err) {
    TRY(find_model(answer, err));
    put(answer->exchange->record, "model", string(answer->model->name));
    TRY(generate(answer, err));
    TRY(keep(answer, err));
    if (answer->request->stream) stream_close(answer);
    else reply_json(answer->exchange, answer->dialect->whole(answer));
    return RAMET_OK;
}

ramet_status serve_answer(http_exchange *exchange, ramet_error *err) {
    const dialect *spoken = exchange->route->dialect;
    SCOPED(request) model_request request = {0};
    TRY(request_read(exchange, &request, err));
    SCOPED(answer)
    model_answer answer = {.exchange = exchange,
                           .dialect = spoken,
                           .request = &request,
                           .id = id_create(spoken->id_prefix, request.previous_id ? &request.previous : NULL),
                           .created = (uint64_t)time(NULL)};
    ramet_status status = run(&answer, err);
    if (status == RAMET_ERR_CONTEXT && spoken->streams_overflow) stream_open(&answer);
    if (status == RAMET_OK || !answer.streaming) return status;
    release_copy(&answer.stored); /* Before the client hears of it, and sends the turn again. */
    problem found = exchange_problem(exchange, status, err);
    spoken->failure(&answer, &found);
    return status;
}
