/* The turns that change nothing: logits and scores. */
#include "engine/scheduler.h"

static size_t vocabulary_of(const rmt_goal *goal) { return goal->turn.engine->model->info.vocabulary; }

static ramet_status copy_row(rmt_goal *goal, size_t position, const float *logits, rmt_sampler *sampler) {
    (void)position, (void)sampler;
    memcpy(goal->user, logits, vocabulary_of(goal) * sizeof *logits);
    return RAMET_OK;
}

ramet_status ramet_batch_logits(const ramet_session *sessions, size_t count, float *logits, size_t capacity,
                                ramet_outcome *outcomes, ramet_error *err) {
    if (!count) return RAMET_OK;
    RMT_TRY(rmt_batch_check(sessions, count, outcomes, err));
    RMT_REQUIRE(logits, err);
    size_t vocabulary = sessions[0].engine->model->info.vocabulary;
    RMT_TRY(rmt_check_capacity(capacity, count, vocabulary, err));
    rmt_goal *goals = rmt_calloc(count, sizeof *goals);
    if (!goals) return rmt_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        goals[i] = (rmt_goal){.receive = copy_row, .user = logits + i * vocabulary};
        rmt_goal_begin(&goals[i], sessions[i], &outcomes[i]);
        rmt_goal_aim(&goals[i]);
    }
    rmt_reach(sessions[0].engine, goals, count);
    for (size_t i = 0; i < count; i++) rmt_goal_end(&goals[i], outcomes[i].status == RAMET_OK);
    rmt_free(goals);
    return RAMET_OK;
}

ramet_status ramet_session_logits(ramet_session session, float *logits, size_t capacity, ramet_error *err) {
    ramet_outcome outcome;
    RMT_TRY(ramet_batch_logits(&session, 1, logits, capacity, &outcome, err));
    return rmt_outcome_status(&outcome, err);
}

typedef struct {
    const ramet_token *ids;
    size_t count;
    ramet_token_score *scores;
    float *logits;
} scoring;

static ramet_status score_row(rmt_goal *goal, size_t position, const float *logits, rmt_sampler *sampler) {
    const scoring *job = goal->user;
    size_t row = position - goal->anchor;
    if (row < job->count && isnan((job->scores[row] = rmt_score(sampler, logits, job->ids[row], NULL, 0)).logprob))
        return rmt_fail_logits(&goal->outcome->error, position + 1);
    if (job->logits) memcpy(job->logits + row * vocabulary_of(goal), logits, vocabulary_of(goal) * sizeof *logits);
    return RAMET_OK;
}

static ramet_status extend_draft(rmt_goal *goal, const scoring *job, ramet_error *err) {
    rmt_conversation *draft = &goal->turn.draft;
    RMT_TRY(rmt_model_check_tokens(goal->turn.engine->model, draft->length, job->ids, job->count, err));
    if (!rmt_conversation_append(draft, job->ids, job->count)) return rmt_fail_memory(err);
    goal->tokens = draft->tokens;
    goal->known = draft->length;
    return RAMET_OK;
}

ramet_status ramet_session_score(ramet_session session, const ramet_token *ids, size_t count, ramet_token_score *scores,
                                 float *logits, size_t capacity, ramet_error *err) {
    if (count) RMT_REQUIRE(scores, err);
    if (logits && session.engine)
        RMT_TRY(rmt_check_capacity(capacity, count + 1, session.engine->model->info.vocabulary, err));
    ramet_outcome outcome;
    scoring job = {ids, count, scores, logits};
    rmt_goal goal = {.receive = score_row, .user = &job};
    rmt_goal_begin(&goal, session, &outcome);
    rmt_goal_aim(&goal);
    rmt_conversation history = rmt_conversation_share(&goal.turn.draft);
    if (rmt_goal_is_live(&goal)) outcome.status = extend_draft(&goal, &job, &outcome.error);
    if (rmt_goal_is_live(&goal)) rmt_reach(session.engine, &goal, 1);
    rmt_conversation_swap(&goal.turn.draft, &history); /* The session gains only the pages of its own tokens. */
    rmt_conversation_free(&history);
    rmt_goal_end(&goal, outcome.status == RAMET_OK);
    return rmt_outcome_status(&outcome, err);
}
