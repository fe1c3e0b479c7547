/* Brings turns to their logits: takes a worker, claims pages, and runs whatever is not cached, in shared steps. */
#ifndef RMT_ENGINE_SCHEDULER_H
#define RMT_ENGINE_SCHEDULER_H

#include "engine/policy.h"

typedef struct rmt_goal rmt_goal;

/* Receives the `row`th of the logits that a goal asked for. They and the sampler are borrowed for this call. */
typedef ramet_status rmt_logits_fn(rmt_goal *goal, size_t row, const float *logits, rmt_sampler *sampler);

/* A turn's wish for the logits after each of the last `logit_rows` tokens of its draft. Zeroed, it has no turn. */
struct rmt_goal {
    rmt_turn turn;
    size_t logit_rows;
    rmt_logits_fn *receive;
    void *user;
    ramet_outcome *outcome; /* The caller's. RAMET_ERR_CANCELLED if the turn was. */
    size_t skipped;         /* Tokens that did not have to go through the model. */

    enum { RMT_GOAL_WAITING, RMT_GOAL_RUNNING, RMT_GOAL_DONE } state; /* To ask again, set it back to waiting. */
    size_t next;                                                      /* Position to run. */
    rmt_claim claim;
};

/* Begins a turn that needs logits. If that fails, the outcome says why and the goal has no turn. */
void rmt_goal_begin(rmt_goal *goal, ramet_session session, ramet_outcome *outcome);

/* Fails a live goal whose draft has no tokens. */
void rmt_goal_expect_history(rmt_goal *goal);

/* Ends the goal's turn, if it has one. */
void rmt_goal_end(rmt_goal *goal, bool commit);

/* Whether it has a turn, and nothing has gone wrong. */
static inline bool rmt_goal_is_live(const rmt_goal *goal) {
    return goal->turn.session && goal->outcome->status == RAMET_OK;
}

/* Reaches, or fails, as many of the first waiting goals as fit the budget together, and at least one. False if none was
 * waiting. The goals are of one engine. Nothing stays claimed, so what a caller does next holds up no other. */
bool rmt_reach(rmt_goal *goals, size_t count);

/* Checks the arguments of a batch that is not empty. */
ramet_status rmt_batch_check(const ramet_session *sessions, size_t count, const ramet_outcome *outcomes,
                             ramet_error *err);

/* The status of a batch of one, with its message. */
static inline ramet_status rmt_outcome_status(const ramet_outcome *outcome, ramet_error *err) {
    if (outcome->status != RAMET_OK && err) *err = outcome->error;
    return outcome->status;
}

#endif
