#include "engine/goal.h"

#include <inttypes.h>

void rmt_goal_begin(rmt_goal *goal, ramet_session session, ramet_outcome *outcome) {
    goal->outcome = outcome;
    outcome->status = rmt_turn_begin(&goal->turn, session, &outcome->error);
}

void rmt_goal_aim(rmt_goal *goal) {
    if (!rmt_goal_is_live(goal)) return;
    goal->tokens = goal->turn.draft.tokens;
    goal->known = goal->turn.draft.length;
    goal->scored = goal->anchor = goal->known - 1;
    if (!goal->known)
        goal->outcome->status =
            rmt_fail(&goal->outcome->error, RAMET_ERR_RANGE,
                     "session %" PRIu64 " is empty, and logits need a token to follow", goal->turn.session->id);
}

void rmt_goal_end(rmt_goal *goal, bool commit) {
    if (!goal->turn.session) return;
    rmt_turn_end(&goal->turn, commit);
    rmt_claim_free(&goal->claim);
}

ramet_status rmt_batch_check(const ramet_session *sessions, size_t count, const ramet_outcome *outcomes,
                             ramet_error *err) {
    RMT_REQUIRE(sessions, err);
    RMT_REQUIRE(outcomes, err);
    for (size_t i = 0; i < count; i++)
        if (!sessions[i].engine || sessions[i].engine != sessions[0].engine)
            return rmt_fail(err, RAMET_ERR_ARGUMENT, "the session at index %zu has %s engine", i,
                            sessions[i].engine ? "another" : "no");
    return RAMET_OK;
}
