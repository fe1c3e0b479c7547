/* What a turn wants of the model, as the scheduler sees it: the logits after each of its tokens from some position on.
 * Whoever receives those may add a token, and so ask for one more row. */
#ifndef RMT_ENGINE_GOAL_H
#define RMT_ENGINE_GOAL_H

#include "engine/claim.h"
#include "engine/policy.h"

enum {
    RMT_MOST_AHEAD = 8,     /* A turn pauses while its caller has yet to take the tokens of so many steps. */
    RMT_MOST_PROPOSED = 23, /* In one step. */
};

/* Receives the logits after the token at `position`, on whichever thread ran the step, without the lock. They and the
 * sampler are borrowed. Its message goes to the goal's outcome. */
typedef ramet_status rmt_logits_fn(rmt_goal *goal, size_t position, const float *logits, rmt_sampler *sampler);

struct rmt_goal {
    /* Its caller's. Zeroed, it has no turn. */
    rmt_turn turn;
    ramet_outcome *outcome; /* The scheduler's, while the goal is in the queue. RAMET_ERR_CANCELLED if the turn was. */
    rmt_logits_fn *receive;
    void *user;
    struct rmt_drawing *drawing; /* NULL unless it generates. */
    int32_t priority;
    const ramet_token *tokens;
    size_t anchor; /* The position from which other turns are likely to branch: the last of its prompt. */
    struct {
        size_t length, draws;
        size_t reached; /* Tokens that were found in the cache or have run. */
        size_t skipped; /* Of those, the ones that did not have to go through the model. */
        bool is_done;
    } news; /* As they were when rmt_caller_wait returned. */

    /* Its step's while it is in one. Its caller sets the first two before it joins the queue. */
    size_t scored;   /* The next position whose logits it wants. */
    size_t known;    /* How many tokens it has. */
    size_t proposed; /* Tokens after those that are only guesses. Each is kept if `receive` writes the same. */
    bool is_over;    /* It wants no more rows. */

    /* Under the lock. */
    bool is_withdrawn;
    enum { RMT_GOAL_DONE, RMT_GOAL_WAITING, RMT_GOAL_RUNNING, RMT_GOAL_IN_STEP } state;
    size_t length;       /* `known` as of its last step. */
    size_t draws, taken; /* The steps that gave it tokens, and those of them that its caller has dealt with. */
    size_t reached, skipped;
    rmt_claim claim;
    struct rmt_caller *caller;
    TAILQ_ENTRY(rmt_goal) queue;
};

/* Begins a turn that needs logits. If that fails, the outcome says why and the goal has no turn. */
void rmt_goal_begin(rmt_goal *goal, ramet_session session, ramet_outcome *outcome);

/* Makes a live goal ask for the logits after the last token of its draft, or fails it if there is none. */
void rmt_goal_aim(rmt_goal *goal);

/* Ends the turn of a goal that is not in the queue, if it has one. */
void rmt_goal_end(rmt_goal *goal, bool commit);

/* Before it joins the queue: whether it has a turn, and nothing has gone wrong. */
static inline bool rmt_goal_is_live(const rmt_goal *goal) {
    return goal->turn.session && goal->outcome->status == RAMET_OK;
}

/* In its step, or under the lock: only its newest token has not run, though a recurrent state may trail by the last
 * step's. */
static inline bool rmt_goal_is_decoding(const rmt_goal *goal) {
    return goal->claim.stored + 1 >= goal->length && goal->length - goal->claim.next <= RMT_MOST_PROPOSED + 2;
}

/* Once a feed's logits have been handed out: the end of those of its rows that count. */
static inline size_t rmt_goal_reached_by(const rmt_goal *goal, const rmt_feed *feed) {
    return feed->logit_rows ? goal->scored : feed->end;
}

/* Checks the arguments of a batch that is not empty. */
ramet_status rmt_batch_check(const ramet_session *sessions, size_t count, const ramet_outcome *outcomes,
                             ramet_error *err);

/* The status of a batch of one, with its message. */
static inline ramet_status rmt_outcome_status(const ramet_outcome *outcome, ramet_error *err) {
    if (outcome->status != RAMET_OK && err) *err = outcome->error;
    return outcome->status;
}

#endif
