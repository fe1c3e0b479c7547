/* The turns that add to a history: generation and chat, alone or in a batch. Each works on its draft, and commits only
 * once nothing is left that can fail. */
#include "engine/reply.h"
#include "engine/scheduler.h"

typedef struct {
    rmt_goal *goal;
    rmt_drawing drawing;
    rmt_reply reply;
    const ramet_messages *messages; /* Of a chat, else NULL. */
    rmt_span *spans;                /* With one more place, for the reply. */
    size_t reported;                /* How much of the prompt the caller knows to be done. */
} generation;

/* ---- Beginning ---- */

static ramet_status render(generation *g, rmt_conversation *draft, ramet_error *err) {
    const ramet_model *model = g->reply.model;
    if (!(g->spans = rmt_calloc(ramet_messages_count(g->messages) + 1, sizeof *g->spans))) return rmt_fail_memory(err);
    rmt_tokens ids = {0};
    uint32_t flags = g->reply.options->flags & (RAMET_TEXT_ALLOW_CONTROL | RAMET_TEXT_CONTINUE);
    ramet_status status = rmt_chat_render(model->tokenizer, g->messages, flags, &ids, g->spans, err);
    if (status == RAMET_OK) status = rmt_model_check_tokens(model, 0, ids.items, ids.count, err);
    if (status == RAMET_OK) status = rmt_conversation_replace(draft, ids.items, ids.count, err);
    rmt_free(ids.items);
    return status;
}

/* The KV budget ends an answer as the context does. */
static ramet_status limit_answer(const ramet_engine *engine, size_t prompt, int64_t asked, size_t *most,
                                 ramet_error *err) {
    size_t context = engine->model->info.context;
    if (prompt == context && asked)
        return rmt_fail(err, RAMET_ERR_CONTEXT, "the conversation has %zu tokens, which fill the context of %zu",
                        prompt, context);
    RMT_TRY(rmt_cache_check_length(&engine->cache, prompt, err));
    size_t room = rmt_min(context - prompt, rmt_max(1, engine->cache.capacity - prompt));
    *most = asked < 0 ? room : rmt_min(room, (size_t)asked);
    return RAMET_OK;
}

/* False if the caller wants no more. */
static bool report_prompt(generation *g, size_t done) {
    const ramet_generate_options *options = g->reply.options;
    ramet_prompt_event event = {sizeof event, g->reply.choice, g->drawing.prompt_tokens, g->reported = done};
    return !options->on_prompt || options->on_prompt(options->user, &event);
}

static ramet_status prepare(generation *g, ramet_error *err) {
    rmt_goal *goal = g->goal;
    if (g->messages) RMT_TRY(render(g, &goal->turn.draft, err));
    rmt_goal_aim(goal);
    RMT_TRY(goal->outcome->status);
    RMT_TRY(limit_answer(goal->turn.engine, goal->known, g->reply.options->max_tokens, &g->drawing.most_tokens, err));
    RMT_TRY(rmt_reply_open(&g->reply, g->messages, &goal->turn.draft, err));
    RMT_TRY(rmt_drawing_open(&g->drawing, goal, g->reply.grammar,
                             !g->messages || g->reply.options->flags & RAMET_TEXT_CONTINUE, err));
    return report_prompt(g, 0) ? RAMET_OK : RAMET_ERR_CANCELLED;
}

/* ---- Going on ---- */

/* Takes in the goal's news. */
static ramet_status follow(generation *g, ramet_error *err) {
    const rmt_goal *goal = g->goal;
    rmt_reply *reply = &g->reply;
    rmt_conversation *draft = &g->goal->turn.draft;
    size_t done = rmt_min(goal->news.reached, g->drawing.prompt_tokens);
    if (done > g->reported && !report_prompt(g, done)) return rmt_reply_cancel(reply, err);
    while (draft->length < goal->news.length && !reply->finish_reason) {
        if (goal->turn.session->cancelled) return rmt_reply_cancel(reply, err);
        rmt_drawn drawn = rmt_drawing_at(&g->drawing, reply->model, draft->length);
        if (!rmt_conversation_append(draft, &drawn.token, 1)) return rmt_fail_memory(err);
        RMT_TRY(rmt_reply_deliver(reply, &drawn, err));
    }
    if (reply->finish_reason || !goal->news.is_done) return RAMET_OK;
    if (goal->outcome->status == RAMET_ERR_CANCELLED) return rmt_reply_cancel(reply, err);
    reply->finish_reason = "length"; /* It was asked for no tokens, unless it failed. */
    return rmt_outcome_status(goal->outcome, err);
}

/* ---- Ending ---- */

static ramet_status record_messages(const generation *g, rmt_conversation *draft, ramet_error *err) {
    size_t count = ramet_messages_count(g->messages);
    ramet_messages *messages = NULL;
    ramet_status status = rmt_messages_copy(g->messages, count, &messages, err);
    if (status == RAMET_OK && g->reply.tokens.count) status = rmt_reply_record(&g->reply, messages, err);
    if (status != RAMET_OK) {
        ramet_messages_free(messages);
        return status;
    }
    g->spans[count].begin = g->drawing.prompt_tokens;
    if (g->reply.tokens.count)
        g->spans[ramet_messages_count(messages) - 1].end = draft->length; /* It may go on with the last one. */
    return rmt_conversation_set_messages(draft, messages, g->spans) ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status conclude(generation *g, ramet_result **out, ramet_error *err) {
    rmt_drawing *drawing = &g->drawing;
    if (g->messages) RMT_TRY(record_messages(g, &g->goal->turn.draft, err));
    ramet_result *result = *out = rmt_reply_result(&g->reply);
    if (!result) return rmt_fail_memory(err);
    result->prompt_tokens = drawing->prompt_tokens;
    result->cached_tokens = g->goal->news.skipped;
    result->proposed_tokens = drawing->proposed_tokens;
    result->accepted_tokens = drawing->accepted_tokens;
    if (g->reported == drawing->prompt_tokens) {
        result->prompt_logprobs = drawing->prompt.own;
        result->prompt_top_logprobs = drawing->prompt.top;
        drawing->prompt = (rmt_logprobs){0};
    }
    return RAMET_OK;
}

/* Ends each turn as soon as it is over, so that its session is free while the rest of its batch goes on. */
static void run(ramet_engine *engine, generation *generations, rmt_goal *goals, size_t count, ramet_result **results) {
    rmt_caller caller;
    rmt_caller_join(&caller, engine, goals, count);
    for (bool going = true; going;) {
        going = rmt_caller_wait(&caller);
        for (size_t i = 0; i < count; i++) {
            if (!goals[i].turn.session) continue;
            generation *g = &generations[i];
            ramet_outcome outcome;
            outcome.status = follow(g, &outcome.error);
            if (outcome.status == RAMET_OK && !g->reply.finish_reason) continue;
            if (!goals[i].news.is_done) rmt_caller_withdraw(&caller, &goals[i]);
            if (outcome.status == RAMET_OK) outcome.status = conclude(g, &results[i], &outcome.error);
            goals[i].outcome->status = rmt_outcome_status(&outcome, &goals[i].outcome->error);
            rmt_goal_end(&goals[i], outcome.status == RAMET_OK);
            rmt_drawing_free(&g->drawing); /* It may borrow the reply's grammar. */
            rmt_reply_free(&g->reply);
            rmt_free(g->spans);
        }
    }
    rmt_caller_leave(&caller);
}

/* `conversations` has one for each session, or is NULL if these are no chats. */
static ramet_status generate(const ramet_session *sessions, size_t count, const ramet_messages *const *conversations,
                             const ramet_generate_options *options, ramet_result **results, ramet_outcome *outcomes,
                             ramet_error *err) {
    if (!count) return RAMET_OK;
    RMT_TRY(rmt_batch_check(sessions, count, outcomes, err));
    ramet_engine *engine = sessions[0].engine;
    ramet_generate_options resolved = RAMET_GENERATE_OPTIONS_INIT;
    RMT_TRY(rmt_options_copy(&resolved, sizeof resolved, options, err));
    RMT_TRY(rmt_sampling_resolve(&resolved, &engine->model->info, err));

    rmt_goal *goals = rmt_calloc(count, sizeof *goals);
    generation *generations = rmt_calloc(count, sizeof *generations);
    bool ok = goals && generations;
    for (uint32_t i = 0; ok && i < count; i++) {
        generations[i] =
            (generation){.goal = &goals[i],
                         .drawing = {.options = &resolved, .choice = i},
                         .reply = {.model = engine->model, .options = &resolved, .choice = i, .started = rmt_seconds()},
                         .messages = conversations ? conversations[i] : NULL};
        rmt_goal_begin(&goals[i], sessions[i], &outcomes[i]);
        if (rmt_goal_is_live(&goals[i])) outcomes[i].status = prepare(&generations[i], &outcomes[i].error);
    }
    if (ok) run(engine, generations, goals, count, results);
    rmt_free(goals);
    rmt_free(generations);
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status generate_one(ramet_session session, const ramet_messages *messages,
                                 const ramet_generate_options *options, ramet_result **out, ramet_error *err) {
    ramet_outcome outcome = {0};
    ramet_result *result = NULL;
    ramet_status status = generate(&session, 1, messages ? &messages : NULL, options, &result, &outcome, err);
    if (out) *out = result;
    else ramet_result_free(result);
    return status == RAMET_OK ? rmt_outcome_status(&outcome, err) : status;
}

ramet_status ramet_session_generate(ramet_session session, const ramet_generate_options *options, ramet_result **out,
                                    ramet_error *err) {
    return generate_one(session, NULL, options, out, err);
}

ramet_status ramet_session_chat(ramet_session session, const ramet_messages *messages,
                                const ramet_generate_options *options, ramet_result **out, ramet_error *err) {
    if (out) *out = NULL;
    RMT_REQUIRE(messages, err);
    return generate_one(session, messages, options, out, err);
}

static ramet_status clear_results(ramet_result **results, size_t count, ramet_error *err) {
    if (count) RMT_REQUIRE(results, err);
    for (size_t i = 0; i < count; i++) results[i] = NULL;
    return RAMET_OK;
}

ramet_status ramet_batch_chat(const ramet_session *sessions, size_t count, ramet_messages *const *conversations,
                              const ramet_generate_options *options, ramet_result **results, ramet_outcome *outcomes,
                              ramet_error *err) {
    RMT_TRY(clear_results(results, count, err));
    if (count) RMT_REQUIRE(conversations, err);
    for (size_t i = 0; i < count; i++)
        if (!conversations[i]) return rmt_fail(err, RAMET_ERR_ARGUMENT, "conversation %zu is NULL", i);
    return generate(sessions, count, (const ramet_messages *const *)conversations, options, results, outcomes, err);
}

ramet_status ramet_batch_generate(const ramet_session *sessions, size_t count, const ramet_generate_options *options,
                                  ramet_result **results, ramet_outcome *outcomes, ramet_error *err) {
    RMT_TRY(clear_results(results, count, err));
    return generate(sessions, count, NULL, options, results, outcomes, err);
}
