/* The turns that add to a history: generation and chat, alone or in a batch. Each works on its draft, and commits only
 * once nothing is left that can fail. */
#include "engine/reply.h"
#include "engine/scheduler.h"

typedef struct {
    rmt_reply reply;
    size_t prompt_tokens, cached_tokens;
    const ramet_messages *messages; /* Of a chat, else NULL. */
    rmt_span *spans;                /* With one more place, for the reply. */
} generation;

static ramet_status draw(rmt_goal *goal, size_t row, const float *logits, rmt_sampler *sampler) {
    (void)row;
    generation *g = goal->user;
    const rmt_conversation *draft = &goal->turn.draft;
    return rmt_reply_draw(&g->reply, draft->tokens, draft->length, logits, sampler, &goal->outcome->error);
}

static ramet_status render(generation *g, rmt_conversation *draft, ramet_error *err) {
    const ramet_model *model = g->reply.model;
    if (!(g->spans = rmt_calloc(ramet_messages_count(g->messages) + 1, sizeof *g->spans))) return rmt_fail_memory(err);
    rmt_tokens ids = {0};
    uint32_t flags = g->reply.options->flags & RAMET_TEXT_ALLOW_CONTROL;
    ramet_status status = rmt_chat_render(model->tokenizer, g->messages, flags, &ids, g->spans, err);
    if (status == RAMET_OK) status = rmt_model_check_tokens(model, 0, ids.items, ids.count, err);
    if (status == RAMET_OK) status = rmt_conversation_replace(draft, ids.items, ids.count, err);
    rmt_free(ids.items);
    return status;
}

static ramet_status prepare(rmt_goal *goal, generation *g, ramet_error *err) {
    RMT_TRY(rmt_reply_open(&g->reply, !g->messages, err));
    if (g->messages) RMT_TRY(render(g, &goal->turn.draft, err));
    g->prompt_tokens = goal->turn.draft.length;
    size_t context = g->reply.model->info.context, room = context - g->prompt_tokens;
    int64_t asked = g->reply.options->max_tokens;
    if (!room && asked)
        return rmt_fail(err, RAMET_ERR_CONTEXT, "the conversation has %zu tokens, which fill the context of %zu",
                        g->prompt_tokens, context);
    size_t budget = goal->turn.engine->cache.budget * RMT_PAGE_TOKENS; /* It ends an answer as the context does. */
    if (budget >= g->prompt_tokens) room = rmt_min(room, rmt_max(1, budget - g->prompt_tokens));
    g->reply.most_tokens = asked < 0 ? room : rmt_min(room, (size_t)asked);
    goal->logit_rows = g->reply.most_tokens > 0; /* Asking for no tokens only warms the cache. */
    return RAMET_OK;
}

/* Takes in what the last rmt_reach did for a goal. */
static ramet_status step(rmt_goal *goal, generation *g, ramet_error *err) {
    rmt_reply *reply = &g->reply;
    if (goal->turn.draft.length == g->prompt_tokens) g->cached_tokens = goal->skipped;
    if (goal->outcome->status == RAMET_ERR_CANCELLED) return rmt_reply_cancel(reply, err);
    RMT_TRY(goal->outcome->status);
    if (!reply->most_tokens) {
        reply->finish_reason = "length";
        return RAMET_OK;
    }
    if (!rmt_conversation_append(&goal->turn.draft, &reply->tokens.items[reply->tokens.count - 1], 1))
        return rmt_fail_memory(err);
    return rmt_reply_deliver(reply, err);
}

static ramet_status record_messages(const generation *g, rmt_conversation *draft, ramet_error *err) {
    size_t count = ramet_messages_count(g->messages);
    ramet_messages *messages = NULL;
    ramet_status status = rmt_messages_copy(g->messages, count, &messages, err);
    if (status == RAMET_OK && g->reply.tokens.count)
        status = rmt_messages_add(messages, "assistant", g->reply.text.items, g->reply.settled, err);
    if (status != RAMET_OK) {
        ramet_messages_free(messages);
        return status;
    }
    g->spans[count] = (rmt_span){g->prompt_tokens, draft->length};
    return rmt_conversation_set_messages(draft, messages, g->spans) ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status conclude(rmt_goal *goal, generation *g, ramet_result **result, ramet_error *err) {
    if (g->messages) RMT_TRY(record_messages(g, &goal->turn.draft, err));
    *result = rmt_reply_result(&g->reply, g->prompt_tokens, g->cached_tokens);
    return *result ? RAMET_OK : rmt_fail_memory(err);
}

/* Runs begun turns, a token for each in every round, and ends each as soon as it is over. Those that do not fit the
 * budget beside the ones before them wait until one of those ends. */
static void run(rmt_goal *goals, size_t count, ramet_result **results) {
    for (bool going = true; going;) {
        going = rmt_reach(goals, count);
        for (size_t i = 0; i < count; i++) {
            if (!goals[i].turn.session || goals[i].state != RMT_GOAL_DONE) continue;
            generation *g = goals[i].user;
            ramet_outcome *outcome = goals[i].outcome;
            outcome->status = step(&goals[i], g, &outcome->error);
            if (outcome->status == RAMET_OK && !g->reply.finish_reason) {
                goals[i].state = RMT_GOAL_WAITING;
                continue;
            }
            if (outcome->status == RAMET_OK) outcome->status = conclude(&goals[i], g, &results[i], &outcome->error);
            rmt_goal_end(&goals[i], outcome->status == RAMET_OK);
            rmt_reply_free(&g->reply);
            rmt_free(g->spans);
        }
    }
}

static ramet_status generate(const ramet_session *sessions, size_t count, const ramet_messages *messages,
                             const ramet_generate_options *options, ramet_result **results, ramet_outcome *outcomes,
                             ramet_error *err) {
    if (!count) return RAMET_OK;
    RMT_TRY(rmt_batch_check(sessions, count, outcomes, err));
    const ramet_model *model = sessions[0].engine->model;
    ramet_generate_options resolved = RAMET_GENERATE_OPTIONS_INIT;
    RMT_TRY(rmt_options_copy(&resolved, sizeof resolved, options, err));
    RMT_TRY(rmt_sampling_resolve(&resolved, &model->info, err));

    rmt_goal *goals = rmt_calloc(count, sizeof *goals);
    generation *generations = rmt_calloc(count, sizeof *generations);
    bool ok = goals && generations;
    for (size_t i = 0; ok && i < count; i++) {
        generation *g = &generations[i];
        *g = (generation){.reply = {.model = model, .options = &resolved, .choice = (uint32_t)i}, .messages = messages};
        goals[i] = (rmt_goal){.receive = draw, .user = g};
        rmt_goal_begin(&goals[i], sessions[i], &outcomes[i]);
        if (rmt_goal_is_live(&goals[i])) outcomes[i].status = prepare(&goals[i], g, &outcomes[i].error);
        rmt_goal_expect_history(&goals[i]);
    }
    if (ok) run(goals, count, results);
    rmt_free(goals);
    rmt_free(generations);
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status generate_one(ramet_session session, const ramet_messages *messages,
                                 const ramet_generate_options *options, ramet_result **out, ramet_error *err) {
    ramet_outcome outcome = {0};
    ramet_result *result = NULL;
    ramet_status status = generate(&session, 1, messages, options, &result, &outcome, err);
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

ramet_status ramet_batch_chat(const ramet_session *sessions, size_t count, const ramet_messages *messages,
                              const ramet_generate_options *options, ramet_result **results, ramet_outcome *outcomes,
                              ramet_error *err) {
    if (count) RMT_REQUIRE(results, err);
    for (size_t i = 0; i < count; i++) results[i] = NULL;
    RMT_REQUIRE(messages, err);
    return generate(sessions, count, messages, options, results, outcomes, err);
}

ramet_status ramet_batch_generate(const ramet_session *sessions, size_t count, const ramet_generate_options *options,
                                  ramet_result **results, ramet_outcome *outcomes, ramet_error *err) {
    if (count) RMT_REQUIRE(results, err);
    for (size_t i = 0; i < count; i++) results[i] = NULL;
    return generate(sessions, count, NULL, options, results, outcomes, err);
}
